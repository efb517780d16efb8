"""Bad input gets an error that names the cause, then the remedy."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture

from distopt_sklearn import EMGMM, BayesBorderClassifier, EvolutionaryGMM
from distopt_sklearn.datasets import make_mixture

both = pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])
X = make_mixture(60, means=[5, 10], random_state=0)[0]
DAYS = np.arange("2020-01-01", "2020-01-09", dtype="datetime64[D]")
BAD_DATA = {
    "empty": (np.empty((0, 1)), "empty.*Check"),
    "empty list": ([], "empty.*Check"),
    "all missing": (np.full((9, 1), np.nan), "missing.*Pass observed"),
    "one row": ([[1.0]], "1 sample.*more rows"),
    "constant": (np.ones((9, 1)), "constant.*at least 2 distinct"),
    "infinite": ([[1.0], [2.0], [np.inf]], r"infinity \(column 0, row 2.*Replace"),
    "text": (pd.Series(["1", "<2", "3"]), "text.*'<2'.*to_numeric"),
    "polars text": (pl.Series(["a", "b"]), "text.*Convert"),
    "dates": (pd.Series(DAYS), "dates.*Convert"),
    "polars dates": (pl.Series(DAYS), "dates.*Convert"),
    "ragged": ([[1, 2], [1]], "differ in length.*NaN"),
    "sparse": (sparse.csr_array(X), "Sparse.*toarray"),
    "1-D": (X[:, 0], "(?s)1D array.*reshape"),
    "huge": (X * 1e200, "variance.*Change the unit"),
    "tiny": (X * 1e-200, "variance.*Change the unit"),
}


@pytest.mark.parametrize("Estimator", [EvolutionaryGMM, EMGMM, BayesBorderClassifier])
@pytest.mark.parametrize(("data", "message"), BAD_DATA.values(), ids=BAD_DATA)
def test_bad_data(Estimator, data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Estimator().fit(data)


@both
@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"n_components": 4}, [[1], [2], [2], [3]], "3 distinct values.*n_components <= 3"),
        ({"n_components": 500}, X, "at most"),
        ({"log_scale": True}, X - 5, "positive values.*censoring"),
        ({"truncation": (5, None)}, X, "outside truncation.*Drop"),
        ({"censoring": (50, None)}, X, "nothing was measured.*censoring=None"),
        ({"censoring": (1, None), "truncation": (2, None)}, X, "inside truncation.*Use"),
        ({"resolution": 100}, X, "wider than the whole column.*'auto'"),
        ({"log_scale": True}, np.hstack([X, X]), "one column.*ColumnTransformer"),
    ],
)
def test_parameters_that_do_not_suit_the_data(Mixture, parameters, data, message):
    with pytest.raises(ValueError, match=message):
        Mixture(**parameters).fit(data)


@pytest.mark.parametrize("value", ["nonsense", -1.5, np.nan])
@pytest.mark.parametrize(
    ("Mixture", "name"), [(Mixture, name) for Mixture in (EvolutionaryGMM, EMGMM) for name in Mixture().get_params()]
)
def test_every_parameter_is_checked(Mixture, name, value):
    with pytest.raises(ValueError, match=f"{name} must"):
        Mixture(**{name: value}).fit(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [("overlap_tolerance", 0), ("overlap_tolerance", 1.1), ("n_components", 0), ("n_jobs", 0), ("censoring", (2, 1))],
)
def test_values_just_out_of_range(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        EvolutionaryGMM(**{name: value}).fit(X)


@pytest.mark.parametrize("weights", [[1, 2], -np.ones(60), np.zeros(60), np.full(60, np.nan), ["a"] * 60])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        EMGMM().fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    ("counts", "edges", "message"),
    [
        ([1, 2, 3], [0, 1, 2], "one longer"),
        ([1, 2], [0, 2, 1], "ascending"),
        ([1, -2], [0, 1, 2], "not negative"),
        ([0, 0], [0, 1, 2], "empty"),
        ([4, 5], [-np.inf, 1, np.inf], "two finite edges"),
    ],
)
def test_bad_histograms(counts, edges, message):
    with pytest.raises(ValueError, match=message):
        EMGMM().fit_histogram(counts, edges)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1], [0, 1], [1, 1]), {}, "one entry"),
        (([1, 1], [0, 1], [1, 0]), {}, "positive"),
        (([1], [0], [1]), {"truncation": (20, None)}, "no mass"),
        (([1], [[0, 0]], [[1, 1]]), {"log_scale": True}, "one column"),
    ],
)
def test_bad_known_parameters(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        EMGMM.from_parameters(*arguments, **options)


def test_bad_mixtures_for_the_classifier():
    for mixture in (EMGMM, LogisticRegression(), "em"):
        with pytest.raises(ValueError, match="mixture must be"):
            BayesBorderClassifier(mixture).fit(X)
    with pytest.raises(ValueError, match=r"no sample_weight\. Use EMGMM"):
        BayesBorderClassifier(GaussianMixture(2)).fit(X, sample_weight=np.ones(60))


@both
def test_everything_asks_for_fit_first(Mixture):
    for method in ("predict", "predict_proba", "transform", "score", "bic", "is_outlier", "cdf", "ppf", "sample"):
        with pytest.raises(NotFittedError, match="Call 'fit'"):
            getattr(Mixture(), method)(X)
    for method in ("summary", "to_dict", "to_scipy"):
        with pytest.raises(NotFittedError, match="Call 'fit'"):
            getattr(Mixture(), method)()


@both
def test_a_log_scale_model_refuses_zero_at_prediction(Mixture):
    model = Mixture(log_scale=True).fit(X)
    for method in (model.predict, model.predict_proba, model.score):
        with pytest.raises(ValueError, match="positive values"):
            method([[0.0]])


@both
def test_a_refused_refit_leaves_the_model_and_the_data_as_they_were(Mixture):
    data = np.maximum(X, 4.5)
    model = Mixture(censoring=(5, None)).fit(data)
    labels = model.predict(data)
    with pytest.raises(ValueError, match="constant"):
        model.fit(pd.Series([6, 6, 6], name="other"))
    assert_array_equal(model.predict(data), labels)
    assert_array_equal(data, np.maximum(X, 4.5))


@both
def test_three_groups_fit_in_22_rows(Mixture):
    data, groups = make_mixture(22, means=[0, 10, 20], random_state=0)
    assert_array_equal(Mixture(3, random_state=0).fit_predict(data), groups)
