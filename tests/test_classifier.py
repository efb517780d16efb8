"""BayesBorderClassifier."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from distopt_sklearn import EMGMM, BayesBorderClassifier, EvolutionaryGMM, FamilyMixture, MixtureSelector
from distopt_sklearn.datasets import make_mixture

X, GROUP = make_mixture(400, weights=[0.7, 0.3], means=[2, 7], stds=[0.4, 1.2], random_state=0)
Y = np.array(["well", "ill"])[GROUP]
GAUSSIAN = {
    "default": None,
    "em": EMGMM(2),
    "scikit-learn": GaussianMixture(2),
    "selector": MixtureSelector(max_components=3),
    "search": GridSearchCV(EMGMM(), {"n_components": [1, 2]}, cv=2),
    "decreasing pipeline": make_pipeline(FunctionTransformer(np.negative, np.negative), EMGMM(2)),
}


@pytest.mark.parametrize("mixture", GAUSSIAN.values(), ids=GAUSSIAN)
def test_without_labels_the_groups_ascend_with_the_values(mixture):
    model, grid = BayesBorderClassifier(mixture, random_state=0).fit(X), np.linspace(-30, 30, 601)[:, None]
    assert_array_equal(model.classes_, [0, 1])
    assert_array_equal(model.predict(grid), grid[:, 0] > model.boundaries_[0])
    assert_array_equal(model.predict_proba(grid).argmax(axis=1), model.predict(grid))


@pytest.mark.parametrize("mixture", [*GAUSSIAN.values(), FamilyMixture()], ids=[*GAUSSIAN, "families"])
def test_with_labels_each_group_stands_for_a_class(mixture):
    model = BayesBorderClassifier(mixture, random_state=0).fit(X, Y)
    assert model.classes_.tolist() == ["ill", "well"]
    assert model.score(X, Y) == (model.predict(X) == Y).mean() > 0.98
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_labels_do_not_move_the_cut_off():
    labelled = BayesBorderClassifier(random_state=0).fit(X, X[:, 0] > 6)
    assert_array_equal(labelled.boundaries_, EvolutionaryGMM(2, random_state=0).fit(X).boundaries_)


def test_the_default_has_one_component_per_class():
    iris, species = load_iris(return_X_y=True)
    for columns in ([2], [0, 1, 2, 3]):
        model = BayesBorderClassifier(random_state=0).fit(iris[:, columns], species)
        assert model.mixture_.n_components == 3
        assert model.score(iris[:, columns], species) > 0.85
    assert not hasattr(model, "boundaries_")


def test_two_groups_can_share_a_class():
    Z, group = make_mixture(300, means=[0, 6, 12], random_state=0)
    model = BayesBorderClassifier(EMGMM(3), random_state=0).fit(Z, np.where(group == 1, "normal", "abnormal"))
    assert model.predict([[0], [6], [12]]).tolist() == ["abnormal", "normal", "abnormal"]


def test_a_missing_row_gets_the_priors_or_no_group():
    column, rows = pd.Series(X[:, 0], name="a"), pd.Series([pd.NA], name="a", dtype="Float64")
    labelled = BayesBorderClassifier(random_state=0).fit(column, Y)
    assert labelled.predict(rows) == "well"
    assert_allclose(labelled.predict_proba(rows), [[GROUP.mean(), 1 - GROUP.mean()]])
    assert labelled.fit(column).predict(rows) == -1
    assert np.isnan(labelled.predict_proba(rows)).all()


def test_a_fitted_mixture_predicts_at_once_and_is_kept_when_frozen():
    known = EMGMM.from_parameters([1, 1], [2, 7], [1, 1])
    model = BayesBorderClassifier(known)
    assert_array_equal(model.predict([[4.4], [4.6]]), model.classes_)
    frozen = BayesBorderClassifier(FrozenEstimator(known), random_state=0).fit(X, Y, sample_weight=GROUP + 1)
    assert frozen.predict([[4.4], [4.6]]).tolist() == ["well", "ill"]
    model.fit(X + 100)
    assert known.boundaries_ == 4.5


@pytest.mark.parametrize("mixture", [None, make_pipeline(StandardScaler(), EMGMM(2))])
def test_weights_are_repeated_rows(mixture):
    weights = np.random.default_rng(0).integers(0, 4, 400)
    weighted = BayesBorderClassifier(mixture, random_state=0).fit(X, Y, sample_weight=weights)
    repeated = BayesBorderClassifier(mixture, random_state=0).fit(X.repeat(weights, axis=0), Y.repeat(weights))
    assert_allclose(weighted.boundaries_, repeated.boundaries_, atol=1e-4)
    assert_allclose(weighted.class_prior_, repeated.class_prior_)
