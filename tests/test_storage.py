"""to_dict and from_dict."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from distopt_sklearn import EMGMM, EvolutionaryGMM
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
        (lambda content: content.pop("density"), "damaged: 'density' is missing"),
        (lambda content: content.update(density=None), "damaged"),
        (lambda content: content["density"]["means"].pop(), "damaged"),
        (lambda content: content["density"].update(stds=[1, -1]), "damaged"),
        (lambda content: content["density"].update(means=[0, 4.1]), "damaged.*checksum"),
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
