"""Choosing the number of components."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture

from distopt_sklearn import EMGMM, EvolutionaryGMM, FamilyMixture, MixtureSelector, cutoffs
from distopt_sklearn.datasets import load_old_faithful, make_mixture
from distopt_sklearn.families import MarkovChain, Multistate, Normal, Poisson, Product
from distopt_sklearn.mixture.gaussian import EmptyGroupWarning

THREE = np.sort(make_mixture(400, means=[0, 6, 12], random_state=0)[0], axis=0)


@pytest.mark.parametrize("estimator", [None, EMGMM()])
@pytest.mark.parametrize("criterion", ["auto", "bic", "icl", "mml", "lrt", "cv"])
def test_clear_groups_are_counted(criterion, estimator):
    selector = MixtureSelector(estimator, 5, criterion, random_state=0).fit(THREE)
    assert selector.n_components_ == 3
    assert_allclose(cutoffs(selector), [3, 9], atol=0.7)
    assert pd.DataFrame(selector.results_)["n_components"].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
def test_criteria_match_scikit_learn(criterion):
    theirs = GaussianMixture(3, tol=1e-8, random_state=0).fit(THREE)
    expected = theirs.bic(THREE) if criterion == "bic" else theirs.aic(THREE) + (criterion == "aicc") * 144 / 391
    results = MixtureSelector(EMGMM(), 3, criterion, random_state=0).fit(THREE).results_
    assert results["criterion"][2] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(0, 0.7, 500),
        lambda rng: rng.random(500),
        lambda rng: rng.standard_t(3, 500),
        lambda rng: np.maximum(rng.normal(0.5, 1, 500), 0),
        lambda rng: np.r_[rng.normal(20, 2, 500).round(), -999, -999, 200],
    ],
)
def test_one_group_of_any_shape_is_not_split(draw):
    rng = np.random.default_rng(0)
    assert sum(MixtureSelector(random_state=0).fit(draw(rng)[:, None]).n_components_ == 1 for _ in range(6)) >= 5


def test_it_acts_as_the_chosen_model():
    eruptions = pd.Series(load_old_faithful().eruptions[:, 0], name="minutes")
    selector = MixtureSelector(random_state=0).fit(eruptions)
    alone = EvolutionaryGMM(2, random_state=0).fit(eruptions)
    assert_array_equal(selector.boundaries_, alone.boundaries_)
    assert_array_equal(selector.predict_proba(eruptions), alone.predict_proba(eruptions))
    assert selector.bic(eruptions) == alone.bic(eruptions)
    assert repr(selector.summary()) == repr(alone.summary())


def test_auto_depends_on_the_data_and_the_estimator():
    table = make_mixture(300, means=[[0, 0], [6, 6]], random_state=0)[0]
    counts = np.random.default_rng(0).poisson([2, 15] * 150)[:, None]
    for estimator, X, name in [(EMGMM(), table, "bic"), (FamilyMixture(Poisson()), counts, "mml")]:
        selector = MixtureSelector(estimator, 4, random_state=0).fit(X)
        assert (selector.criterion_, selector.n_components_) == (name, 2)


def test_a_number_that_the_data_cannot_support_is_skipped():
    results = MixtureSelector(EMGMM(), 5, "bic").fit(np.repeat([1.0, 2.0, 9.0], 20)[:, None]).results_
    assert not results["eligible"][3:].any()
    assert "distinct values" in results["note"][3]


@pytest.mark.parametrize("criterion", ["auto", "cv"])
def test_a_frequency_table_is_counted_as_its_rows(criterion):
    values, counts = np.unique(THREE.round(1), return_counts=True)
    selector = MixtureSelector(max_components=4, criterion=criterion, random_state=0)
    assert selector.fit(values[:, None], sample_weight=counts).n_components_ == 3


def test_workers_do_not_change_the_result():
    one, two = (MixtureSelector(None, 4, "cv", n_jobs=n_jobs, random_state=0).fit(THREE) for n_jobs in (1, 2))
    assert_array_equal(one.results_["criterion"], two.results_["criterion"])


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (MixtureSelector(FamilyMixture([Normal(), Normal()])), "list of families"),
        (MixtureSelector(GaussianMixture()), "EMGMM"),
        (MixtureSelector(criterion="best"), "criterion"),
        (MixtureSelector(max_components=0), "max_components"),
    ],
)
def test_bad_parameters_are_refused(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(THREE)


@pytest.mark.parametrize("k", [6, 8])
def test_many_small_groups_that_stand_clear_are_counted(k):
    X = np.random.default_rng(0).normal(np.repeat(12 * np.arange(k), 8))[:, None]
    assert MixtureSelector(random_state=0).fit(X).n_components_ == k


def test_flat_groups_are_not_cut_up_in_a_long_column():
    X = np.random.default_rng(0).random(3000) + 1.6 * (np.arange(3000) % 2)
    assert MixtureSelector(None, 5, random_state=0).fit(X[:, None]).n_components_ == 2


def test_codes_do_not_take_a_component_from_the_groups_that_were_counted():
    coded = MixtureSelector(EMGMM(), 4, random_state=0).fit(np.r_[THREE, [[-999]] * 9])
    assert_allclose(coded.boundaries_, [3, 9], atol=0.7)
    assert not MixtureSelector(EMGMM(), 4, random_state=0).fit(THREE).best_estimator_.background


def test_a_few_rows_do_not_each_become_a_component():
    assert MixtureSelector(None, 3, "bic").fit([[1.3], [4.72], [9.111]]).n_components_ == 1


def test_weights_that_are_shares_count_as_rows():
    selector = MixtureSelector(EMGMM(), 3, "bic", random_state=0)
    plain = selector.fit(THREE).results_["criterion"]
    assert_allclose(selector.fit(THREE, sample_weight=np.full(400, 1 / 400)).results_["criterion"], plain)


def test_the_chosen_model_warns_and_the_others_do_not():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 3, 5000), rng.normal(0.5, 0.5, 500)][:, None]
    with pytest.warns(EmptyGroupWarning) as caught:
        assert MixtureSelector(EMGMM(assignment="ordered"), 3, "bic", random_state=0).fit(X).n_components_ == 2
    assert len(caught) == 1


def test_it_is_tuned_pickled_and_inspected_like_any_estimator():
    selector = MixtureSelector(max_components=3, random_state=0).set_params(estimator__log_scale=True)
    with pytest.raises(NotFittedError):
        selector.summary()
    restored = pickle.loads(pickle.dumps(clone(selector).fit(np.exp(THREE))))
    assert_allclose(np.log(restored.boundaries_), [3, 9], atol=0.7)
    assert {"summary", "boundaries_", "results_"} <= set(dir(restored))


@pytest.mark.parametrize("criterion", ["auto", "bic", "mml", "lrt", "cv"])
def test_every_criterion_shows_progress(criterion, capsys):
    MixtureSelector(EMGMM(), 2, criterion, verbose=1).fit(THREE[::8])
    assert "%|" in capsys.readouterr().err


@pytest.mark.parametrize("criterion", ["auto", "aicc", "icl", "cv"])
def test_families_are_counted_on_mixed_tables_and_text(criterion):
    rng = np.random.default_rng(0)
    mixed = {"visits": rng.poisson([2, 15] * 40), "ward": ["a", "b"] * 39 + ["a", "rare"]}
    texts = ["".join(rng.choice(list("AT"), 40, p=[share, 1 - share])) for share in [0.1, 0.9] * 15]
    product = Product([Poisson(), Multistate()])
    for family, X in [(product, pd.DataFrame(mixed)), (product, pl.DataFrame(mixed)), (MarkovChain(), texts)]:
        assert MixtureSelector(FamilyMixture(family), 2, criterion, random_state=0).fit(X).n_components_ == 2


def test_a_fold_that_cannot_be_fitted_is_named_as_the_cause():
    with pytest.raises(ValueError, match="One fold"):
        MixtureSelector(EMGMM(), 2, "cv").fit([[0]] * 30 + [[1]])


@pytest.mark.parametrize("criterion", ["bic", "mml"])
def test_a_stray_that_collapses_every_fit_does_not_hide_the_groups(criterion):
    with pytest.warns(UserWarning, match="stray"):
        selector = MixtureSelector(EMGMM(), 6, criterion, random_state=0).fit(np.vstack([THREE, [[1e4]]]))
    assert len(set(selector.predict([[0], [6], [12]]))) == 3


def test_sequences_of_unequal_length_take_any_criterion():
    rows = [list(("ab", "aabb")[row % 2] * (6 + row % 3)) for row in range(60)]
    assert MixtureSelector(FamilyMixture(MarkovChain()), 3, "icl").fit(rows).n_components_ == 2
