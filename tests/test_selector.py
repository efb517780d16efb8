"""Choosing the number of components."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture

from distopt_sklearn import EMGMM, EvolutionaryGMM, FamilyMixture, MixtureSelector, cutoffs
from distopt_sklearn.datasets import load_old_faithful, make_mixture
from distopt_sklearn.families import Normal, Poisson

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
