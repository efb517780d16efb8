"""to_dict and from_dict."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture

from distopt_sklearn import (
    EMGMM,
    BayesBorderClassifier,
    EvolutionaryGMM,
    FamilyMixture,
    MixtureDiscretizer,
    MixtureSelector,
)
from distopt_sklearn import families as f
from distopt_sklearn.datasets import load_old_faithful, make_mixture

STORED = json.loads((Path(__file__).parent / "data" / "models_v1.json").read_text())
X = make_mixture(300, means=[5, 10], random_state=0)[0]
FAITHFUL = load_old_faithful()
CASES = {
    "named": (EvolutionaryGMM(random_state=np.random.default_rng(0)), pd.DataFrame({"level": X[:, 0]})),
    "edges": (EvolutionaryGMM(n_bins=np.r_[-np.inf, 3:13, np.inf], truncation=(0, np.inf)), X),
    "heaped": (EMGMM(np.int64(2), covariance_type="tied"), np.vstack([X[:150].round(), X[150:]])),
    "spoilt": (EvolutionaryGMM(), np.append(np.maximum(X, 4.5), [-999] * 9 + [7.3] * 40 + [np.nan, 90])[:, None]),
    "dilutions": (EMGMM(log_scale=True, censoring=(10, None)), 2 ** X.round()),
    "started": (EMGMM(means_init=np.array([[5.0], [10.0]])), X),
    "table": (EvolutionaryGMM(), FAITHFUL.data),
    "coded table": (EvolutionaryGMM(), np.r_[FAITHFUL.data, [[2, -999], [4, -999], [4.2, -999]]]),
    **{kind: (EMGMM(covariance_type=kind), FAITHFUL.data) for kind in ("full", "tied", "diag", "spherical")},
}


def through_json(model):
    return type(model).from_dict(json.loads(json.dumps(model.to_dict(), allow_nan=False)))


@pytest.mark.parametrize(("model", "data"), CASES.values(), ids=CASES)
def test_a_round_trip_through_strict_json_is_exact(model, data):
    restored = through_json(model.fit(data))
    for name in [name for name in vars(model) if name.endswith("_")]:
        assert_array_equal(getattr(restored, name), getattr(model, name), err_msg=name)
    for method in ("predict", "predict_proba", "score_samples", "bic"):
        assert_array_equal(getattr(restored, method)(data), getattr(model, method)(data))
    assert repr(restored.summary()) == repr(model.summary())
    assert restored.to_dict() == model.to_dict()
    assert_allclose(restored.fit(data).means_, model.means_, rtol=1e-2)


def test_known_parameters_and_histograms_round_trip():
    for model in (EMGMM.from_parameters([1, 3], [0, 4], [1, 2]), EMGMM().fit_histogram(*np.histogram(X))):
        assert_array_equal(through_json(model).score_samples(X), model.score_samples(X))


def test_a_stored_column_model_still_loads_and_scores_alike():
    model, case = EvolutionaryGMM.from_dict(STORED["column"]["model"]), STORED["column"]
    rows = np.array(case["rows"])
    assert (model.censoring_, model.resolution_) == ((4.5, None), 1)
    assert_allclose(model.score_samples(rows), case["score_samples"], rtol=1e-10)
    assert_allclose(model.boundaries_, case["boundaries"], rtol=1e-10)


def test_a_stored_table_model_still_loads():
    model, stored = EMGMM.from_dict(STORED["table"]), STORED["table"]["density"]
    parts = zip(stored["weights"], stored["means"], stored["covariances"], strict=True)
    expected = [np.log(weight) + multivariate_normal(*shape).logpdf(FAITHFUL.data) for weight, *shape in parts]
    table = pd.DataFrame(FAITHFUL.data, columns=FAITHFUL.feature_names)
    assert_allclose(model.score_samples(table), logsumexp(expected, axis=0))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content.update(format_version=99), "version 99.*Upgrade"),
        (lambda content: content.pop("format_version"), "not a stored model"),
        (lambda content: content.pop("checksum"), "damaged: 'checksum' is missing"),
        (lambda content: content.update(state=None), "damaged"),
        (lambda content: content["state"].update(seed_=10**400), "damaged.*checksum"),
        (lambda content: content["state"]["_result"]["fields"].pop("density"), "damaged.*checksum"),
    ],
)
def test_damage_is_refused(spoil, message):
    content = EMGMM.from_parameters([1, 3], [0, 4], [1, 2]).to_dict()
    spoil(content)
    with pytest.raises(ValueError, match=message):
        EMGMM.from_dict(content)


def test_the_other_estimator_is_named():
    with pytest.raises(ValueError, match=r"Use EMGMM\.from_dict"):
        EvolutionaryGMM.from_dict(STORED["table"])


def test_an_absurd_number_in_format_1_is_damage():
    content = json.loads(json.dumps(STORED["table"]))
    content["fit"]["n_rows"] = 10**400
    with pytest.raises(ValueError, match="damaged"):
        EMGMM.from_dict(content)


@pytest.mark.parametrize("stored", [STORED["column"]["model"], STORED["table"]])
def test_format_1_is_migrated_whole(stored):
    model = {"EMGMM": EMGMM, "EvolutionaryGMM": EvolutionaryGMM}[stored["estimator"]].from_dict(stored)
    again = through_json(model)
    assert again.to_dict()["format_version"] == 2
    assert (again.seed_, again.converged_) == (stored["fit"]["seed"], stored["fit"]["converged"])
    assert again.history_.tolist() == stored["fit"]["history"]
    assert repr(again.summary()) == repr(model.summary())


MIXED = pd.DataFrame({"crp": X[:, 0], "visits": X[::-1, 0].round(), "sex": np.where(X[:, 0] > 6, "m", "f")})
BY_NAME = f.Product({"crp": f.Gamma(), "visits": f.Poisson(), "sex": f.Multistate()})
LABELS = np.where(X[:, 0] > 7.5, "ill", "well")
OTHERS = {
    **{repr(family): (FamilyMixture(family), FAITHFUL.data, None) for family in [
        f.Normal(), f.LogNormal(), f.Gamma(), f.StudentT(), f.MultivariateNormal(), f.Factor(1),
    ]},
    "product": (FamilyMixture(BY_NAME), MIXED, None),
    "listed": (FamilyMixture([f.Normal(accuracy=0.01), f.LogNormal()]), X, None),
    "chains": (FamilyMixture(f.MarkovChain()), ["aaab", "aaaa", "abab", "baba", "aaba"], None),
    "selector": (MixtureSelector(EMGMM(), 3, "bic"), MIXED[["crp"]], None),
    "classifier": (BayesBorderClassifier(), X, LABELS),
    "frozen": (BayesBorderClassifier(FrozenEstimator(EMGMM().fit(X))), X, LABELS == "ill"),
    "discretizer": (MixtureDiscretizer(encode="proba"), np.c_[X, np.ones(len(X))], None),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:1 column")
@pytest.mark.parametrize(("model", "data", "y"), OTHERS.values(), ids=OTHERS)
def test_every_other_estimator_round_trips(model, data, y):
    restored = through_json(model.fit(data, y))
    assert restored.to_dict() == model.to_dict()
    assert {name for name in vars(restored) if name[-1] == "_"} == {name for name in vars(model) if name[-1] == "_"}
    for method in ("predict", "predict_proba", "transform", "message_length"):
        if hasattr(model, method):
            assert_array_equal(getattr(restored, method)(data), getattr(model, method)(data))
    if hasattr(model, "sample"):
        assert_array_equal(restored.sample(9, 0)[0], model.sample(9, 0)[0])


def test_a_mixture_opens_from_the_selector_that_chose_it():
    selector = MixtureSelector(random_state=0).fit(X)
    assert_array_equal(EvolutionaryGMM.from_dict(selector.to_dict()).boundaries_, selector.boundaries_)


def test_what_is_not_ours_is_refused_with_a_remedy():
    class Mine(f.Normal):
        pass

    for model in (FamilyMixture(Mine(), 1), BayesBorderClassifier(GaussianMixture(2))):
        with pytest.raises(TypeError, match="pickle"):
            model.fit(X).to_dict()
