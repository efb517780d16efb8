"""Strays, gaps, weights, histograms and the log scale; and the distribution that a fit describes."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from distopt_sklearn import EMGMM, EvolutionaryGMM
from distopt_sklearn._data.recording import RecordingOptions
from distopt_sklearn._data.sample import reduce_column
from distopt_sklearn.datasets import make_mixture
from distopt_sklearn.metrics import chi_square

both = pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])
X = make_mixture(400, means=[5, 10], random_state=0)[0]


def plus(X, extra):
    return np.append(X, extra)[:, None]


@pytest.mark.parametrize("decimals", [12, 0])
@pytest.mark.parametrize(
    "strays", [[90], [-999], [1e30], [-60, 75, 400], [-999] * 200, [-99] * 50 + [99] * 9, [-999] * 9 + [-998] * 9]
)
def test_strays_and_codes_are_flagged_and_move_nothing(strays, decimals):
    clean, spoilt = X.round(decimals), plus(X.round(decimals), strays)
    model = EvolutionaryGMM(2, random_state=0).fit(spoilt)
    assert_allclose(model.boundaries_, EvolutionaryGMM(2, random_state=0).fit(clean).boundaries_, atol=0.1)
    assert_array_equal(np.flatnonzero(model.is_outlier(spoilt)), 400 + np.arange(len(strays)))


@pytest.mark.filterwarnings("ignore::distopt_sklearn.EmptyGroupWarning")
@pytest.mark.parametrize("strays", [[1e7], [-999] * 40])
def test_strays_do_not_decide_bic(strays):
    spoilt = plus(X, strays)
    assert np.argmin([EvolutionaryGMM(k, random_state=0).fit(spoilt).bic(spoilt) for k in (1, 2, 3)]) == 1


def test_a_code_is_found_beside_typing_errors_of_the_same_size():
    spoilt = plus(X.round(1), [99] * 60 + [98.2, 104])
    assert EvolutionaryGMM(2, random_state=0).fit(spoilt).is_outlier(spoilt).sum() == 62


def test_many_zeros_apart_from_the_rest_are_a_group():
    zeroed = np.where(X < 7.5, 0.0, X + 20)
    assert_array_equal(EvolutionaryGMM(2, random_state=0).fit_predict(zeroed), zeroed[:, 0] > 0)


def test_codes_leave_the_chi_square_alone():
    spoilt = plus(X, [-999] * 200)
    model = EvolutionaryGMM(2, random_state=0).fit(spoilt)
    assert model.chi_square_ == pytest.approx(EvolutionaryGMM(2, random_state=0).fit(X).chi_square_)
    assert model.chi_square_ == pytest.approx(chi_square(model, spoilt))
    assert model.background_weight_ == pytest.approx(1 / 3, abs=0.005)


def test_em_has_a_background_only_on_request():
    spoilt = plus(X, [-999])
    assert not EMGMM(2, random_state=0).fit(spoilt).is_outlier(spoilt).any()
    model = EMGMM(2, background=True, random_state=0).fit(spoilt)
    assert_allclose(model.means_[:, 0], [5, 10], atol=0.15)
    assert np.flatnonzero(model.is_outlier(spoilt)).tolist() == [400]


@pytest.mark.parametrize("decimals", [12, 1, 0])
def test_a_small_tight_distant_group_is_a_group(decimals):
    spoilt = plus(X, np.random.default_rng(0).normal(40, 0.2, 8)).round(decimals)
    model = EvolutionaryGMM(3, random_state=0).fit(spoilt)
    assert_allclose(model.means_[:, 0], [5, 10, 40], atol=0.3)
    assert not model.is_outlier(spoilt).any()


WHOLE = [*np.rint(10 * X[:, 0]).astype(int).tolist(), None]
HOLDERS = {
    "float32": lambda: np.array(WHOLE, dtype=np.float32)[:, None],
    "list": lambda: [[value] for value in [*WHOLE[:-1], pd.NA]],
    "masked": lambda: np.ma.masked_equal([*WHOLE[:-1], -1], -1)[:, None],
    "nullable": lambda: pd.Series(WHOLE, dtype="Int64"),
    "nullable frame": lambda: pd.DataFrame({"a": pd.array(WHOLE, dtype="Float32")}),
    "object": lambda: pd.Series([*WHOLE[:-1], pd.NA], dtype=object),
    "polars": lambda: pl.Series("a", WHOLE),
    "polars frame": lambda: pl.DataFrame({"a": WHOLE}),
}


@both
@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_missing_rows_are_left_out_however_they_are_held(Mixture, hold):
    plain = np.array(WHOLE[:-1], dtype=float)[:, None]
    model, reference = Mixture(2, random_state=0).fit(hold()), Mixture(2, random_state=0).fit(plain)
    assert_array_equal(model.means_, reference.means_)
    assert_array_equal(model.predict(hold()), [*reference.predict(plain), -1])
    assert np.isnan(model.predict_proba(hold())[-1]).all()
    assert model.bic(hold()) == pytest.approx(reference.bic(plain))


@both
@pytest.mark.parametrize("column", [X, X.round(), np.maximum(X, 4.5), plus(X[1:], [-999])])
def test_weights_are_repeated_rows(Mixture, column):
    weights = np.random.default_rng(0).integers(0, 4, 400)
    repeated = column.repeat(weights, axis=0)
    model, reference = Mixture(2, random_state=0).fit(column, None, weights), Mixture(2, random_state=0).fit(repeated)
    assert_array_equal(model.means_, reference.means_)
    for measure in ("score", "aic", "bic"):
        assert getattr(model, measure)(column, sample_weight=weights) == pytest.approx(
            getattr(model, measure)(repeated)
        )


@both
@pytest.mark.parametrize("log_scale", [False, True])
def test_a_histogram_with_open_and_unequal_bins_gives_back_its_mixture(Mixture, log_scale):
    edges = np.array([-np.inf, 3, 4.5, 5, 6, 8, 9, 10, 10.5, np.inf])
    counts = 1e5 * np.diff(stats.norm.cdf(edges[:, None], [4, 10], [1, 1.5]) @ [0.3, 0.7])
    model = Mixture(2, log_scale=log_scale, random_state=0).fit_histogram(counts, np.exp(edges) if log_scale else edges)
    assert_allclose(model.means_[:, 0], [4, 10], atol=0.01)
    assert_allclose(model.stds_[:, 0], [1, 1.5], atol=0.01)


def test_a_limit_opens_the_histogram_bin_that_holds_it():
    counts, edges = np.histogram(np.maximum(X, 5), np.arange(5, 14.0))
    given = EMGMM(2, censoring=(5, None), random_state=0).fit_histogram(counts, edges)
    opened = EMGMM(2, random_state=0).fit_histogram(counts, [-np.inf, *edges[1:]])
    assert_allclose(given.means_, opened.means_)


@both
def test_log_scale_is_the_fit_of_the_logs_in_original_units(Mixture):
    model, of_logs = Mixture(2, log_scale=True, random_state=0).fit(np.exp(X)), Mixture(2, random_state=0).fit(X)
    assert_allclose(np.log(model.boundaries_), of_logs.boundaries_, atol=1e-4)
    assert model.score(np.exp(X)) == pytest.approx(of_logs.score(X) - X.mean(), abs=1e-4)


FITS = {
    "plain": ({}, X),
    "rounded": ({}, X.round()),
    "log": ({"log_scale": True}, np.exp(X / 5)),
    "dilutions": ({"log_scale": True}, 2 ** X.round()),
    "truncated": ({"truncation": (4.5, 11)}, X[np.abs(X[:, 0] - 7.75) < 3.25]),
    "truncated log": ({"truncation": (2.5, None), "log_scale": True}, np.exp(X[X[:, 0] > 4.6] / 5)),
}
fits = pytest.mark.parametrize(("options", "column"), FITS.values(), ids=FITS)


@both
@fits
def test_the_density_integrates_to_one(Mixture, options, column):
    grid = np.exp(np.linspace(-8, 14, 200_001))
    density = np.exp(Mixture(2, random_state=0, **options).fit(column).score_samples(grid[:, None]))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=2e-3)


@both
def test_a_censored_pile_holds_the_mass_that_the_density_lacks(Mixture):
    model, grid = Mixture(2, random_state=0).fit(np.maximum(X, 4.5)), np.geomspace(4.50001, 1e4, 50_001)
    density = np.exp(model.score_samples(grid[:, None]))
    assert np.trapezoid(density, grid) + np.exp(model.score_samples([[4.5]])[0]) == pytest.approx(1, abs=1e-4)


@fits
def test_cdf_ppf_sample_and_to_scipy_describe_one_distribution(options, column):
    model, levels = EMGMM(2, random_state=0, **options).fit(column), np.array([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])
    points = model.ppf(levels)
    assert_allclose(model.cdf(points), levels, rtol=1e-6)
    assert_allclose(model.to_scipy().cdf(points), levels, rtol=1e-6)
    assert stats.kstest(model.sample(5000)[0][:, 0], model.cdf).pvalue > 1e-3
    if not model.resolution_:
        grid = np.linspace(points[0], points[-1], 20_001)
        area = cumulative_trapezoid(np.exp(model.score_samples(grid[:, None])), grid, initial=0)
        assert_allclose(area, model.cdf(grid), atol=1e-5)


def test_cdf_and_ppf_take_numbers_gaps_and_ends():
    model = EMGMM.from_parameters([1, 1], [-2, 2], [1, 1])
    assert model.cdf(0) == pytest.approx(0.5)
    assert_allclose(model.cdf([-np.inf, pd.NA, np.inf]), [0, np.nan, 1])
    assert_allclose(model.ppf([0, np.nan, 1]), [-np.inf, np.nan, np.inf])


@pytest.mark.parametrize("spoil", [np.copy, lambda x: np.maximum(x, 4), lambda x: np.where(x < 7, x.round(), x)])
def test_a_long_column_is_reduced_within_five_times_its_memory(spoil):
    x = spoil(make_mixture(1_000_000, means=[5, 10], random_state=0)[0][:, 0])
    tracemalloc.start()
    reduce_column(x, None, RecordingOptions()).without_codes()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * x.nbytes


@both
def test_a_row_of_weight_zero_is_not_scored(Mixture):
    positive = np.exp(X)
    model = Mixture(2, log_scale=True, random_state=0).fit(positive)
    assert model.bic(np.vstack([positive, [[-1.0]]]), np.append(np.ones(len(X)), 0)) == pytest.approx(
        model.bic(positive)
    )
