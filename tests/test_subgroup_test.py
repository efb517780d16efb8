"""The p-value for more than one group: its level, its power, and the ways a column can arrive."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture

from distopt_sklearn import SubgroupScreen
from distopt_sklearn.inference import subgroup_test


def two_groups(n=200, distance=5.0, share=0.3, seed=0):
    x = np.random.default_rng(seed).normal(size=n)
    x[: round(share * n)] += distance
    return x


def heaped(x):
    return np.where(np.arange(len(x)) % 3 == 0, x.round(-1), x.round())


def with_rows(x, share, value):
    return np.where((np.arange(len(x)) < share * len(x)).reshape(-1, 1), value, x)


def same(x):
    return x


ONE_GROUP = {
    "normal": (stats.norm(), same),
    "skewed left": (stats.gamma(3), np.negative),
    "log-normal": (stats.lognorm(1.2), same),
    "heavy": (stats.t(2), same),
    "uniform": (stats.uniform(), same),
    "trapezoid": (stats.trapezoid(0.2, 0.7), same),
    "percentages": (stats.beta(3, 1.5), lambda x: (100 * x).round()),
    "counts": (stats.poisson(3), same),
    "floored": (stats.norm(), lambda x: np.maximum(x, -0.3)),
    "mostly zeros": (stats.nbinom(0.05, 0.02), same),
    "clipped": (stats.norm(), lambda x: np.clip(x, -0.5, 0.5)),
    "zero below a limit": (stats.lognorm(0.8), lambda x: x * (x > 0.6)),
    "coded": (stats.norm(50, 5), lambda x: with_rows(x, 0.15, -999)),
    "imputed": (stats.expon(), lambda x: with_rows(x, 0.2, 1.0)),
    "typos": (stats.norm(100, 15), lambda x: with_rows(x, 0.02, 10 * x)),
    "heaped": (stats.norm(120, 15), lambda x: heaped(x.ravel()).reshape(x.shape)),
    "differences": (stats.norm(0, 0.4), lambda x: (x + (base := 1e4 * x % 70)).round(1) - base.round(1)),
    "rounded twice": (stats.norm(67, 4), lambda x: (2.54 * x.round()).round()),
}


@pytest.mark.parametrize("shape", ONE_GROUP)
@pytest.mark.parametrize("n", [25, 150])
def test_one_group_is_rejected_no_more_often_than_the_level(shape, n):
    distribution, record = ONE_GROUP[shape]
    X = record(distribution.rvs((n, 300), random_state=n))
    pvalues = SubgroupScreen().fit(X).results_["pvalue"]
    assert np.isfinite(pvalues).mean() > (0.1 if shape == "mostly zeros" else 0.9)
    assert np.sum(pvalues <= 0.05) <= stats.binom.ppf(0.999, 300, 0.05)


@pytest.mark.parametrize("shape", ONE_GROUP)
def test_a_long_column_of_one_group_is_not_rejected(shape):
    distribution, record = ONE_GROUP[shape]
    assert subgroup_test(record(distribution.rvs((200_000, 1), random_state=1))).pvalue > 0.01


def test_a_long_column_needs_a_valley():
    assert subgroup_test(two_groups(100_000, 2.8, 0.15)).pvalue > 0.05  # a shoulder
    assert subgroup_test(two_groups(100_000, 2.7, 0.5)).pvalue < 1e-6


@pytest.mark.parametrize(
    "x",
    [
        two_groups(),
        two_groups(400, 7, 0.04),
        two_groups(100, 1000, 0.1),
        two_groups(20_000, 9, 0.01),
        two_groups(300).round(),
        two_groups(100_000, 4).round(),
        heaped(100 + 15 * two_groups(2000)),
        np.maximum(two_groups(300), -0.5),
        np.exp(0.5 * two_groups(300, 6)),
        np.r_[two_groups(), -999, -999, 1e9],
        np.r_[np.zeros(100), 7 + two_groups(200, 0)],
        two_groups(300, 0) + 5 * (np.arange(300) % 4),
        load_iris().data[:, 2],
    ],
)
def test_groups_are_found(x):
    assert subgroup_test(x).pvalue < 1e-3


def test_the_description_is_the_maximum_likelihood_fit():
    x = two_groups(250, 6)
    result, oracle = subgroup_test(x), GaussianMixture(2, means_init=[[0], [6]], tol=1e-8).fit(x[:, None])
    np.testing.assert_allclose(result.weights, oracle.weights_, atol=0.01)
    np.testing.assert_allclose(result.means, oracle.means_[:, 0], atol=0.05)
    np.testing.assert_allclose(result.stds, np.sqrt(oracle.covariances_.ravel()), rtol=0.06)
    low, high = result.weights * stats.norm.pdf(result.cutoff, result.means, result.stds)
    assert low == pytest.approx(high)
    pooled = np.sqrt(np.dot(result.weights, np.square(result.stds)))
    assert result.separation == pytest.approx(np.diff(result.means)[0] / pooled)


def test_a_pile_does_not_draw_the_cutoff_to_itself():
    assert subgroup_test(np.maximum(two_groups(1000, 4), -0.7)).cutoff == pytest.approx(2.2, abs=0.35)
    assert 1 < subgroup_test(np.r_[np.zeros(100), 7 + two_groups(200, 0)]).cutoff < 4


def test_a_small_distant_group_is_described_beside_strays():
    result = subgroup_test(np.r_[two_groups(200, 50, 0.1), -1e6])
    assert result.means == pytest.approx((0, 50), abs=0.5)
    assert result.weights[1] == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    "hold",
    [
        list,
        pd.Series,
        pl.Series,
        lambda x: x[::-1, None],
        lambda x: x.astype(np.float32),
        lambda x: x.astype(int),
        lambda x: pd.Series([*x, None], dtype="Int64"),
        lambda x: np.r_[np.nan, x],
    ],
)
def test_the_container_does_not_matter(hold):
    x = (10 * two_groups(distance=4)).round()
    assert subgroup_test(hold(x), random_state=3) == subgroup_test(x)


@pytest.mark.parametrize("decimals", [1, 8])
@pytest.mark.parametrize(("factor", "offset"), [(1e-100, 0), (1e100, 0), (2.54, 1e6)])
def test_the_unit_does_not_matter(factor, offset, decimals):
    x = two_groups(distance=4).round(decimals)
    plain, scaled = subgroup_test(x), subgroup_test(x * factor + offset)
    assert scaled.pvalue == pytest.approx(plain.pvalue, rel=1e-3)
    assert (scaled.cutoff - offset) / factor == pytest.approx(plain.cutoff, abs=0.01)


def test_weights_count_rows():
    x = two_groups(distance=4).round(1)
    values, counts = np.unique(x, return_counts=True)
    assert subgroup_test(np.r_[values, 99], sample_weight=np.r_[counts, 0]) == subgroup_test(x)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.full(30, np.nan), {}, "empty"),
        (np.ones(30), {}, "constant"),
        (np.arange(9), {}, "fewer than 10"),
        (np.arange(50), {"sample_weight": np.full(50, 0.02)}, "sum to 1"),
        (np.ones((30, 2)), {}, "SubgroupScreen"),
        (np.r_[np.arange(30), np.inf], {}, "infinity"),
        (np.arange(30), {"random_state": "a"}, "random_state"),
    ],
)
def test_bad_input_is_refused(x, options, message):
    with pytest.raises(ValueError, match=message):
        subgroup_test(x, **options)


def test_the_report_says_what_was_found():
    found = subgroup_test(two_groups())
    assert f"cut at {found.cutoff:.2f}" in repr(found)
    assert "<table>" in found._repr_html_()
    assert "No evidence" in repr(subgroup_test(two_groups(distance=0)))
    binary = subgroup_test(np.arange(40) % 2)
    assert binary.pvalue == 1
    assert "too few distinct values" in repr(binary)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 9), st.integers(1, 300)),
        min_size=10,
        max_size=40,
    )
)
def test_any_column_gets_a_pvalue(rows):
    x, counts = np.array(rows, dtype=float).T
    if x.min() < x.max():
        result = subgroup_test(x, sample_weight=counts)
        assert 0 < result.pvalue <= 1
        assert result.reason or result.means[0] <= result.means[1]
