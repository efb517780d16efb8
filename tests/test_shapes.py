"""Groups on a learned scale and of any shape, against quadrature and SciPy."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from distopt_sklearn import EMGMM, EvolutionaryGMM, cutoffs
from distopt_sklearn._model.curves import LOG_POWER, Curves
from distopt_sklearn.inference import bootstrap

both = pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])
rng = np.random.default_rng(0)
HIGH = rng.random(2000) < 0.35
COLUMNS = {
    "log-normal": rng.lognormal(3.0 * HIGH, 0.6),
    "facing": np.where(HIGH, 14 - rng.exponential(1.5, 2000), rng.exponential(1, 2000)),
    "under a ceiling": 50 - rng.lognormal(2.5 * ~HIGH, 0.5),
    "flat": rng.uniform(-1, 1, 2000) + 2.6 * HIGH,
}
each = pytest.mark.parametrize("x", COLUMNS.values(), ids=COLUMNS)


def fitted(Mixture, x, **options):
    return Mixture(2, shape="auto", random_state=0, **options).fit(x[:, None])


def test_a_log_scale_gives_scipys_log_normal():
    curves = Curves(np.array([3.0]), np.array([1.5]), np.array([LOG_POWER]), np.zeros(1), np.array([1e-9, 1e9]))
    oracle, x = stats.lognorm(0.5, scale=3), np.array([0.4, 3, 20])
    assert_allclose(curves.log_density(x)[0], oracle.logpdf(x), atol=1e-4)
    assert_allclose(np.ravel(curves.moments()), [oracle.mean(), oracle.std()], rtol=1e-3)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(LOG_POWER, 2), st.sampled_from([-6.0, 9.0]), st.floats(-2, 2), st.floats(-1.5, 0.5))
def test_quantiles_cdf_and_density_agree(power, origin, skew, tails):
    curves = Curves(*(np.atleast_1d(part) for part in (1.0, 1.2, power, origin, [0.5, 9.0], skew, tails)))
    u = np.linspace(-3, 3, 25)
    x = curves.quantiles(u)
    assert_allclose(curves.cdf(x)[0], stats.norm.cdf(u), atol=1e-7)
    slope = (curves.cdf(x + 1e-5) - curves.cdf(x - 1e-5)) / 2e-5
    assert_allclose(np.exp(curves.log_density(x)), slope, rtol=1e-3, atol=1e-5)


@both
@each
def test_every_view_is_of_one_density(Mixture, x):
    model = fitted(Mixture, x, background=False)
    edges = np.unique(model.group_ppf(stats.norm.cdf(np.linspace(-5, 5, 20_001))))
    middles, masses = (edges[1:] + edges[:-1]) / 2, np.diff(model.group_cdf(edges), axis=0)
    weighted = masses * model.weights_
    assert_allclose(middles @ masses, model.means_[:, 0], atol=2e-3 * x.std())
    assert_allclose(np.sqrt(middles**2 @ masses - (middles @ masses) ** 2), model.stds_[:, 0], rtol=0.01)
    assert_allclose(np.exp(model.score_samples(middles[:, None])) * np.diff(edges), weighted.sum(axis=1), atol=1e-6)
    assert model.overlap_ == pytest.approx(weighted.min(axis=1).sum() / model.weights_.min(), abs=1e-3)
    assert model.boundaries_[0] == pytest.approx(edges[1 + np.cumsum(weighted @ [1, -1]).argmax()], abs=0.01)
    assert_array_equal(model.predict_proba(middles[:, None]).argmax(axis=1), model.predict(middles[:, None]))
    assert_allclose(model.cdf(model.ppf([0.01, 0.6, 0.99])), [0.01, 0.6, 0.99])
    distribution = model.to_scipy()
    assert_allclose(distribution.cdf(edges[::900]), model.cdf(edges[::900]), atol=1e-9)
    assert distribution.mean() == pytest.approx(model.weights_ @ model.means_[:, 0])
    assert stats.kstest(model.sample(20_000, 0)[0][:, 0], model.cdf).statistic < 0.015
    restored = Mixture.from_dict(json.loads(json.dumps(model.to_dict())))
    assert_array_equal(restored.score_samples(x[:, None]), model.score_samples(x[:, None]))


@both
@each
def test_groups_have_their_own_share_mean_and_spread(Mixture, x):
    model = fitted(Mixture, x)
    assert model.weights_[1] == pytest.approx(HIGH.mean(), abs=0.015)
    for group, rows in enumerate([x[~HIGH], x[HIGH]]):
        assert model.means_[group, 0] == pytest.approx(rows.mean(), abs=0.08 * rows.std())
        assert model.stds_[group, 0] == pytest.approx(rows.std(), rel=0.12)
    assert model.bic(x[:, None]) < EMGMM(2).fit(x[:, None]).bic(x[:, None])


@each
def test_ordered_memberships_never_turn_back(x):
    grid = np.linspace(x.min() - 3 * x.std(), x.max() + 3 * x.std(), 20_001)[:, None]
    assert np.diff(fitted(EvolutionaryGMM, x).predict_proba(grid)[:, 1]).min() > -1e-12


@each
def test_the_cap_holds_for_shaped_groups(x):
    model = EvolutionaryGMM(3, overlap_tolerance=0.02, random_state=0).fit(x[:, None])
    assert model.overlap_ <= 0.02 + 1e-6
    assert "cap on overlap binds" in str(model.summary())


@both
@pytest.mark.parametrize("shift", [0, 30])
def test_normal_data_stay_normal(Mixture, shift):
    draws = np.random.default_rng(1).normal(size=(20, 2000)) + 5 * HIGH + shift
    assert sum(fitted(Mixture, x)._density.curves.is_normal for x in draws) >= 17


def test_neither_the_unit_nor_a_scaler_loses_the_scale():
    x = COLUMNS["log-normal"]
    plain = fitted(EvolutionaryGMM, x)
    assert_allclose(fitted(EvolutionaryGMM, 1e-7 * x).boundaries_, 1e-7 * plain.boundaries_, rtol=1e-4)
    scaled = make_pipeline(StandardScaler(), EvolutionaryGMM(2, random_state=0)).fit(x[:, None])
    assert_allclose(cutoffs(scaled), plain.boundaries_, rtol=0.05)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("log-normal", "logarithm"),
        ("facing", "0 is skewed to the right"),
        ("facing", "1 is skewed to the left"),
        ("flat", "flat"),
        ("under a ceiling", "distance below"),
    ],
)
def test_the_summary_says_what_was_found(name, words):
    assert words in str(fitted(EvolutionaryGMM, COLUMNS[name]).summary())


def test_bootstrap_tells_means_from_medians():
    x = COLUMNS["log-normal"][:, None]
    for model in (EvolutionaryGMM(random_state=0), EMGMM(log_scale=True), EMGMM(shape="auto")):
        result = bootstrap(model, x, n_resamples=39, random_state=0)
        assert_allclose(result.medians.estimate, np.exp([0, 3]), rtol=0.06)
        assert_allclose(result.means.estimate, np.exp([0.18, 3.18]), rtol=0.06)
        assert "median 1" in str(result)


def test_resamples_keep_a_separate_group_to_itself():
    lengths = load_iris().data[:, [2]]
    result = bootstrap(EvolutionaryGMM(3, random_state=0), lengths, n_resamples=399, random_state=0)
    assert result.weights.low[0] > 0.22
    assert result.means.low[1] > 3.3


@pytest.mark.parametrize("seed", range(5, 10))
def test_curvature_beyond_the_data_does_not_inflate_the_moments(seed):
    x = np.random.default_rng(seed).gamma(0.1, size=400)
    model = EvolutionaryGMM(random_state=0).fit(x[:, None])
    assert model.stds_.max() < 3 * x.std()
    assert model.weights_ @ model.means_[:, 0] == pytest.approx(x.mean(), rel=0.5)


def test_one_group_on_two_values_stays_between_them():
    assert EvolutionaryGMM(1).fit(np.tile([0.0, 1.0], 30)[:, None]).means_[0, 0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("options", "unit"), [({"n_bins": 6}, 1), ({"binning": "uniform"}, 1), ({}, 1e100), ({}, 1e-100)]
)
def test_log_normal_groups_survive_coarse_bins_and_odd_units(options, unit):
    rng = np.random.default_rng(0)
    low, high = unit * rng.lognormal(0, 0.5, 200), unit * rng.lognormal(2.5, 0.4, 100)
    model = EvolutionaryGMM(random_state=0, **options).fit(np.r_[low, high][:, None])
    assert_allclose(model.means_[:, 0], [low.mean(), high.mean()], rtol=0.15)


def test_the_tied_variance_of_curved_groups_is_the_pooled_one():
    rng = np.random.default_rng(0)
    X = np.r_[rng.lognormal(0, 0.5, 200), rng.lognormal(2.5, 0.5, 100)][:, None]
    model = EMGMM(shape="auto", covariance_type="tied").fit(X)
    assert model.stds_[1, 0] > 5 * model.stds_[0, 0]
    assert_allclose(model.covariances_, [model.weights_ @ model.stds_**2])


@pytest.mark.parametrize("shape", ["auto", "normal"])
def test_groups_do_not_hide_behind_a_truncation(shape):
    X = np.random.default_rng(108).geometric(0.2, 300)[:, None]
    model = EvolutionaryGMM(3, truncation=(1, None), shape=shape, random_state=0).fit(X)
    assert model.background_weight_ < 0.05
    assert model.cdf(5.5) == pytest.approx((X <= 5).mean(), abs=0.05)
