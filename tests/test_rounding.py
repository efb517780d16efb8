"""Rounded columns: what is detected, and that the fit allows for it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from distopt_sklearn import EMGMM, EvolutionaryGMM, cutoffs
from distopt_sklearn._data.recording import RecordingOptions
from distopt_sklearn._data.sample import reduce_column
from distopt_sklearn.datasets import make_mixture

both = pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])


def column(n=600, seed=0):
    return make_mixture(n, means=[3, 8], random_state=seed)[0]


def recording(X, weights=None, **options):
    return reduce_column(np.ravel(X).astype(float), weights, RecordingOptions(**options)).recording


def partly(X, share, coarse, fine=None, seed=0):
    rest = X if fine is None else np.round(X / fine) * fine
    return np.where(np.random.default_rng([seed, 1]).random(X.shape) < share, np.round(X / coarse) * coarse, rest)


def digits(X, count):
    return np.array([[float(f"{value:.{count}g}")] for value in X[:, 0]])


@pytest.mark.parametrize("n", [40, 3000])
@pytest.mark.parametrize(("step", "offset"), [(1, 0), (0.1, 0), (0.01, 0.003), (0.37, 0.123), (2, 1), (1 / 3, 1e6)])
def test_any_step_and_offset_is_found(step, offset, n):
    for seed in range(10):
        found = recording(np.round(column(n, seed) / step) * step + offset).rounding
        assert found.typical == pytest.approx(step, rel=1e-6)


def test_a_grid_is_found_through_float32_and_a_scaler():
    X = (column().round(1) + 5000).astype(np.float32)
    assert EMGMM().fit(X).resolution_ == pytest.approx(0.1, rel=1e-3)
    pipeline = make_pipeline(StandardScaler(), EMGMM()).fit(X)
    assert pipeline[-1].resolution_ * pipeline[0].scale_[0] == pytest.approx(0.1, rel=1e-3)


@pytest.mark.parametrize("n", [150, 3000])
@pytest.mark.parametrize(("share", "fine"), [(0.3, None), (0.9, None), (0.5, 0.1), (0.4, 0.01)])
def test_partly_rounded_columns_report_the_coarse_step(share, fine, n):
    for seed in range(5):
        assert recording(partly(column(n, seed), share, 1, fine, seed)).rounding.typical == pytest.approx(1)


@pytest.mark.parametrize("floor", [2.5, 2.7, 3.0])
def test_a_pile_in_a_partly_rounded_column_is_no_heap(floor):
    found = recording(np.maximum(partly(column(2000), 0.5, 1), floor))
    assert (found.rounding.typical, found.censoring) == (1, (floor, None))


def test_significant_digits_widen_with_each_power_of_ten():
    rounding = recording(digits(np.exp(column(3000) / 2), 2)).rounding
    lower, upper = rounding.intervals(np.array([4.2, 10.0, 42.0, 100.0, 120.0]))
    assert_allclose(lower, [4.15, 9.95, 41.5, 99.5, 115])
    assert_allclose(upper, [4.25, 10.5, 42.5, 105, 125])


@pytest.mark.parametrize("n", [30, 200, 2000])
def test_nothing_is_found_in_continuous_weighted_or_resampled_data(n):
    found = []
    for seed in range(20):
        rng, x = np.random.default_rng(seed), column(n, seed)[:, 0]
        found += [recording(x), recording(rng.choice(x, n)), recording(rng.choice(x, 5 * n)), recording(np.exp(x))]
        found += [recording(x, weights) for weights in (rng.exponential(size=n), rng.lognormal(3, 0.7, n))]
    assert not any(one.rounding.coarsest or one.fill is not None for one in found)
    assert sum(one.censoring != (None, None) for one in found) <= 1


def test_weights_do_not_make_heaps_on_a_plain_grid():
    for seed in range(20):
        weights = np.random.default_rng(seed).lognormal(5, 1, 60)
        assert recording(column(60, seed).round(1), weights).rounding.coarsest == pytest.approx(0.1)


RECORDINGS = {
    "whole numbers": np.round,
    "steps of two": lambda X: np.round(X / 2) * 2,
    "half rounded": lambda X: partly(X, 0.5, 1),
    "digit preference": lambda X: partly(X, 0.5, 1, 0.1),
    "halves and wholes": lambda X: partly(X, 0.5, 1, 0.5),
    "converted and rounded again": lambda X: np.round(X.round() * 2.54) / 2.54,
}


@both
@pytest.mark.parametrize("record", RECORDINGS.values(), ids=RECORDINGS)
def test_rounding_neither_moves_the_groups_nor_breeds_more(Mixture, record):
    X = record(column(2000))
    two, three = (Mixture(k, random_state=0).fit(X) for k in (2, 3))
    assert_allclose(two.means_[:, 0], [3, 8], atol=0.15)
    assert_allclose(two.stds_[:, 0], 1, atol=0.1)
    assert two.bic(X) < three.bic(X)


@both
def test_logs_of_whole_numbers_get_no_component_on_one_value(Mixture):
    X = np.log(np.maximum(np.exp(column(2000) / 2.5).round(), 1))
    assert_allclose(Mixture(2, random_state=0).fit(X).stds_[:, 0], 0.4, atol=0.06)


def test_em_maximises_the_likelihood_of_the_intervals_on_the_density_scale():
    X = np.round(column() / 1.5) * 1.5

    def loss(p):
        mass = norm.cdf(X + 0.75, p[1:3], p[3:]) - norm.cdf(X - 0.75, p[1:3], p[3:])
        return -np.log(mass @ [p[0], 1 - p[0]] / 1.5).mean()

    best = minimize(loss, [0.5, 3, 8, 1, 1], method="SLSQP", bounds=[(0.1, 0.9)] + [(0.5, 9)] * 4, tol=1e-12)
    model = EMGMM(2, random_state=0).fit(X)
    assert_allclose(np.r_[model.weights_[0], model.means_[:, 0], model.stds_[:, 0]], best.x, atol=2e-3)
    assert model.score(X) == pytest.approx(-best.fun, abs=1e-6)


@both
@pytest.mark.parametrize("label", [lambda X: 10 * X, lambda X: digits(X / 64, 2)], ids=["exact", "shortened"])
def test_a_dilution_series_is_rounded_on_the_log_scale(Mixture, label):
    model = Mixture(2, log_scale=True, random_state=0).fit(label(2 ** column(2000).round()))
    assert model.resolution_ == pytest.approx(np.log(2))
    assert_allclose(model.stds_[:, 0] / np.log(2), 1, atol=0.08)


@both
@pytest.mark.parametrize("strategy", ["mean", "median"])
@pytest.mark.parametrize("decimals", [12, 1])
def test_an_imputed_value_takes_no_component(Mixture, strategy, decimals):
    X = column().round(decimals)
    holed = np.vstack([X, np.full((90, 1), np.nan)])
    pipeline = make_pipeline(SimpleImputer(strategy=strategy), Mixture(2, random_state=0)).fit(holed)
    assert_allclose(cutoffs(pipeline), Mixture(2, random_state=0).fit(X).boundaries_, atol=0.1)


@both
def test_resolution_overrides_the_guess(Mixture):
    X = column(3000).round()
    exact, rounded = (Mixture(1, resolution=step, background=False).fit(X) for step in (None, 1.0))
    assert (exact.resolution_, rounded.resolution_) == (0, 1)
    if Mixture is EMGMM:  # Sheppard's correction
        assert exact.covariances_.item() - rounded.covariances_.item() == pytest.approx(1 / 12, abs=0.002)
