"""Detection limits and truncation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from distopt_sklearn import EMGMM, EvolutionaryGMM
from distopt_sklearn._data.recording import RecordingOptions
from distopt_sklearn._data.sample import reduce_column
from distopt_sklearn.datasets import make_mixture

both = pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])


def column(n=2000, seed=0):
    return make_mixture(n, means=[3, 8], random_state=seed)[0]


def limits(x, **options):
    return reduce_column(np.ravel(x).astype(float), None, RecordingOptions(**options)).recording.censoring


@pytest.mark.parametrize("decimals", [12, 2, 1])
@pytest.mark.parametrize("given", [(2.5, None), (None, 8.5), (2.5, 8.5)])
def test_a_pile_is_found_at_either_end(given, decimals):
    for seed in range(10):
        assert limits(np.clip(column(500, seed), *given).round(decimals)) == given


@pytest.mark.parametrize("step", [0.1, 0.2, 0.25])
def test_a_pile_past_the_peak_of_a_rounded_group_is_no_count(step):
    for seed in range(10):
        assert limits(np.maximum(np.round(column(1500, seed) / step), round(3.5 / step)) * step)[0] is not None


@pytest.mark.parametrize(("step", "limit"), [(0.1, 1.6), (0.5, 3.0)])
def test_half_the_limit_is_seen_on_a_grid_even_if_it_is_no_higher_than_its_neighbours(step, limit):
    X = np.round(column() / step) * step
    assert limits(np.where(limit - step / 2 > X, limit / 2, X))[0] == pytest.approx(limit - step)


def test_a_floor_inside_a_group_is_found_on_a_coarse_grid():
    floored = [np.maximum(np.round(column(400, seed) * 2) / 2, 2.5) for seed in range(20)]
    assert sum(limits(x) == (2.5, None) for x in floored) >= 16
    assert all(limits(np.round(column(400, seed) * 2) / 2) == (None, None) for seed in range(100))


def test_three_equal_values_are_a_pile_and_two_are_not():
    x = np.sort(column(200)[:, 0])
    assert limits(np.maximum(x, x[2])) == (x[2], None)
    assert limits(np.maximum(x, x[1])) == (None, None)


@pytest.mark.parametrize("written", [1.25, 2.5 / np.sqrt(2), 0.0])
def test_a_substitute_for_the_limit_is_seen_through(written):
    X = column()
    assert limits(np.where(X < 2.5, written, X))[0] == pytest.approx(2.5, abs=0.02)


def test_the_first_dilution_of_a_series_is_a_limit():
    assert limits(10 * 2 ** np.maximum(column().round(), 3), log_scale=True) == (80, None)


NOT_CENSORED = {
    "counts": lambda rng: np.r_[rng.poisson(2, 500), rng.poisson(20, 500)],
    "rare counts": lambda rng: np.r_[rng.poisson(0.2, 500), rng.poisson(40, 500)],
    "overdispersed counts": lambda rng: rng.negative_binomial(0.3, 0.03, 5000),
    "geometric": lambda rng: rng.geometric(0.1, 1000),
    "power law": lambda rng: rng.zipf(1.8, 5000).clip(max=10**6),
    "rating scale": lambda rng: np.clip(rng.normal(2, 4, 1000).round(), 0, 10),
    "rounded exponential": lambda rng: rng.exponential(size=1000).round(1),
    "percentages": lambda rng: rng.beta(0.5, 0.5, 1000).round(2),
    "partly rounded": lambda rng: np.append(rng.exponential(2, 500).round(), rng.exponential(2, 500)),
    "tight group": lambda rng: np.r_[rng.normal(0, 0.3, 500), rng.normal(20, 4, 500)].round(),
}


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("draw", NOT_CENSORED.values(), ids=NOT_CENSORED)
def test_a_common_end_value_is_not_a_limit(draw, scaled):
    columns = [draw(np.random.default_rng(seed)) for seed in range(20)]
    assert sum(limits(stats.zscore(x) if scaled else x) != (None, None) for x in columns) <= 1


@both
@pytest.mark.parametrize("given", [(2.5, None), (3.5, None), (None, 8), (2.5, 8.5)])
@pytest.mark.parametrize("decimals", [12, 1])
def test_censored_groups_are_recovered(Mixture, given, decimals):
    model = Mixture(2, random_state=0).fit(np.clip(column(), *given).round(decimals))
    assert model.censoring_ == given
    assert_allclose(model.means_[:, 0], [3, 8], atol=0.2)
    assert_allclose(model.stds_[:, 0], 1, atol=0.15)


def test_one_censored_normal_agrees_with_scipy_in_fit_score_and_bic():
    x = np.clip(np.random.default_rng(0).normal(size=400), -0.5, 1.5)
    data = stats.CensoredData(x[(x > -0.5) & (x < 1.5)], left=x[x == -0.5], right=x[x == 1.5])
    model = EMGMM(1).fit(x[:, None])
    assert_allclose([model.means_.item(), model.stds_.item()], stats.norm.fit(data), atol=1e-3)
    normal = stats.norm(model.means_.item(), model.stds_.item())
    total = np.select([x == -0.5, x == 1.5], [normal.logcdf(x), normal.logsf(x)], normal.logpdf(x)).sum()
    assert model.score(x[:, None]) * 400 == pytest.approx(total)
    assert model.bic(x[:, None]) == pytest.approx(-2 * total + 2 * np.log(400))


@pytest.mark.parametrize("copies", [1, 300])
def test_a_stray_past_the_limit_neither_hides_nor_joins_the_pile(copies):
    X = np.maximum(column(600), 2.5)
    spoilt = np.vstack([X, np.full((copies, 1), -999.0)])
    model = EvolutionaryGMM(2, random_state=0).fit(spoilt)
    assert model.censoring_ == (2.5, None)
    assert_allclose(model.means_, EvolutionaryGMM(2, random_state=0).fit(X).means_, atol=1e-6)
    assert_array_equal(model.is_outlier(spoilt), spoilt[:, 0] == -999)


@both
@pytest.mark.parametrize("way", [1, -1])
def test_a_group_wholly_past_the_limit_keeps_its_rows(Mixture, way):
    X, y = make_mixture(600, means=[0, 10], random_state=0)
    X, y = way * np.maximum(X, 6.5), y if way == 1 else 1 - y
    model = Mixture(2, random_state=0).fit(X)
    assert (model.predict(X) == y).mean() > 0.99
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


@both
def test_given_limits_override_the_guess(Mixture):
    X = column(500)
    assert Mixture(2, censoring=None, random_state=0).fit(np.maximum(X, 2.5)).censoring_ == (None, None)
    raw, floored = (Mixture(2, censoring=(2.5, None), random_state=0).fit(Z) for Z in (X, np.maximum(X, 2.5)))
    assert_allclose(raw.means_, floored.means_)


@both
def test_zeros_under_a_given_limit_are_censored_on_the_log_scale(Mixture):
    X = np.exp(column())
    X[X < 10] = 0
    model = Mixture(2, log_scale=True, censoring=(10, None), random_state=0).fit(X)
    assert_allclose(model.means_[:, 0], [3, 8], atol=0.12)
    assert model.predict([[0.0]]) == 0
    assert_allclose(np.exp(model.score_samples([[0.0], [10.0]])), (X == 0).mean(), atol=0.015)


@both
@pytest.mark.parametrize("log_scale", [False, True])
@pytest.mark.parametrize("decimals", [12, 0])
def test_truncated_groups_are_recovered_with_their_full_weights(Mixture, log_scale, decimals):
    X, window = column(8000).round(decimals), np.array([2.0, 9.0])
    X = X[(X[:, 0] >= 2) & (X[:, 0] <= 9)]
    X, window = (np.exp(X), np.exp(window)) if log_scale else (X, window)
    model = Mixture(2, truncation=tuple(window), log_scale=log_scale, random_state=0).fit(X)
    assert_allclose(model.means_[:, 0], [3, 8], atol=0.12)
    assert_allclose(model.weights_, 0.5, atol=0.03)


@both
def test_truncation_at_one_end_and_censoring_at_the_other(Mixture):
    X = np.exp(column(6000))
    X = np.minimum(X[X[:, 0] > 8], 4000)
    model = Mixture(2, truncation=(8, None), log_scale=True, random_state=0).fit(X)
    assert model.censoring_ == (None, 4000)
    assert_allclose(model.means_[:, 0], [3, 8], atol=0.15)
    assert model.score_samples([[7.0]]) == -np.inf
