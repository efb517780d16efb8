"""Cut-offs through pipelines and searches."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from distopt_sklearn import EMGMM, BayesBorderClassifier, EmptyGroupWarning, FamilyMixture, cutoffs
from distopt_sklearn.datasets import make_mixture

X, Y = make_mixture(300, means=[100, 160, 220], stds=10, random_state=0)
TABLE = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=300), "level": X[:, 0], "site": ["a", "b"] * 150})
EXPECTED = EMGMM(3, random_state=0).fit(X).boundaries_


def fitted(steps, data):
    return make_pipeline(*steps, EMGMM(3, random_state=0)).fit(data, Y)


@pytest.mark.parametrize(
    ("steps", "data"),
    [
        ([pre.StandardScaler()], X),
        ([pre.StandardScaler()], X.astype(np.float32)),
        (["passthrough", SimpleImputer(), pre.RobustScaler()], X),
        ([KNNImputer(), pre.MinMaxScaler(clip=True)], X),
        ([FrozenEstimator(pre.StandardScaler().fit(X))], X),
        ([pre.FunctionTransformer(np.negative, np.negative)], X),
        ([make_column_transformer((make_pipeline(SimpleImputer(), pre.StandardScaler()), ["level"]))], TABLE),
        ([make_column_transformer(("drop", ["noise", "site"]), remainder="passthrough")], TABLE),
        ([ColumnTransformer([("z", pre.StandardScaler(), [1])], transformer_weights={"z": 2})], TABLE),
        ([make_column_transformer((pre.StandardScaler(), ["noise", "level"])), SelectKBest(k=1)], TABLE),
        (
            [pre.StandardScaler().set_output(transform="pandas"), make_column_transformer(("passthrough", ["level"]))],
            TABLE[["noise", "level"]],
        ),
    ],
)
def test_linear_steps_leave_the_cut_offs_where_they_were(steps, data):
    assert_allclose(cutoffs(fitted(steps, data)), EXPECTED, atol=0.01)


@pytest.mark.parametrize(
    "step",
    [pre.PowerTransformer(), pre.FunctionTransformer(np.log, np.exp), pre.FunctionTransformer(*[np.reciprocal] * 2)],
)
def test_curved_steps_give_the_values_at_which_the_prediction_changes(step):
    pipeline = fitted([step], X)
    cuts = cutoffs(pipeline)[:, None]
    assert_allclose(cuts[:, 0], EXPECTED, atol=6)
    assert (pipeline.predict(cuts - 1e-3) != pipeline.predict(cuts + 1e-3)).all()


@pytest.mark.parametrize(
    ("step", "data"),
    [
        (pre.FunctionTransformer(np.log), X),
        (pre.FunctionTransformer(lambda values: values + 1), X + 1e7),
        (PCA(1), TABLE[["noise", "level"]]),
    ],
)
def test_a_step_that_cannot_be_undone_is_refused(step, data):
    with pytest.raises(ValueError, match="Cannot invert"):
        cutoffs(fitted([step], data))


@pytest.mark.parametrize(
    "model",
    [
        GaussianMixture(3, tol=1e-8, random_state=0),
        make_pipeline(pre.StandardScaler(), EMGMM(3, random_state=0), LogisticRegression()),
        make_pipeline(pre.StandardScaler(), BayesBorderClassifier(EMGMM(3, random_state=0))),
        GridSearchCV(make_pipeline(pre.StandardScaler(), EMGMM(random_state=0)), {"emgmm__n_components": [1, 3]}),
    ],
)
def test_the_mixture_is_found_wherever_it_sits(model):
    with pytest.raises(NotFittedError):
        cutoffs(model)
    assert_allclose(cutoffs(model.fit(X, Y)), EXPECTED, atol=0.01)


def test_an_empty_group_keeps_its_end_through_a_decreasing_step():
    mixture = EMGMM.from_parameters([0.9, 0.1], [0, 0.1], [1, 0.5])
    with pytest.warns(EmptyGroupWarning):
        assert cutoffs(make_pipeline(pre.FunctionTransformer(np.negative, np.negative), mixture)) == -np.inf


def test_models_without_cut_offs_are_refused():
    with pytest.raises(ValueError, match="one column"):
        cutoffs(EMGMM(1).fit(TABLE[["noise", "level"]]))
    with pytest.raises(ValueError, match="Gaussian"):
        cutoffs(FamilyMixture(n_components=1).fit(X))
    with pytest.raises(TypeError, match="mixture"):
        cutoffs(pre.StandardScaler().fit(X))
