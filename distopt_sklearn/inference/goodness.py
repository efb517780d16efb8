"""Does a fitted mixture describe its column?"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.bins import Binning, default_bin_count
from .._data.sample import Sample
from .._kernels.arrays import Array
from .._model.chi_square import chi_square
from .._model.column import ColumnDensity
from .._validation import check_choice, read_weights
from ._refitting import Resampling, find_mixture, monte_carlo_pvalue, quiet_copy
from ._simulation import Simulator, measured_values, refit_columns
from ._test_result import SimulationTestResult

_NAMES = {"chi2": "Pearson's chi-square", "ks": "Kolmogorov-Smirnov", "ad": "Anderson-Darling"}


def goodness_of_fit(
    model: Any,
    X: ArrayLike,
    statistic: str = "chi2",
    *,
    n_resamples: int = 199,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> SimulationTestResult:
    """Test whether one column could have come from a Gaussian mixture like ``model``.

    The model is refitted to X and to each simulated column, which is rounded, censored and truncated as X was. A model
    made by ``from_parameters`` is tested as it stands. A small p-value means a poor fit.

    Parameters
    ----------
    model : estimator
        ``EvolutionaryGMM`` or ``EMGMM``, or a pipeline, search or selector that holds one. Steps are not refitted.
    X : array-like of shape (n_samples,) or (n_samples, 1)
    statistic : {"chi2", "ks", "ad"}, default="chi2"
        Pearson's chi-square, Kolmogorov-Smirnov or Anderson-Darling.
    n_resamples : int, default=199
    sample_weight : array-like of shape (n_samples,), optional
    n_jobs, random_state, verbose
        As on the estimators.

    Examples
    --------
    >>> from distopt_sklearn import EMGMM
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> X = load_old_faithful().waiting
    >>> goodness_of_fit(EMGMM(1).fit(X), X, n_resamples=99, random_state=0).pvalue
    0.01
    """
    check_choice("statistic", statistic, list(_NAMES))
    resampling = Resampling.checked(n_resamples, n_jobs, random_state, verbose)
    wrapped = find_mixture(model, X, sample_weight, "goodness_of_fit")
    density, column, mixture = wrapped.column("goodness_of_fit"), wrapped.numbers(X)[:, 0], quiet_copy(wrapped.mixture)
    values, counts, sample = measured_values(mixture, column, read_weights(sample_weight, len(column)))
    is_given = np.isnan(wrapped.mixture._n_rows)
    if is_given:
        density, mixture = replace(density, recording=sample.recording), mixture.set_params(n_components=1)
    else:
        density = mixture._fit_samples([sample], mixture.random_state)[0].density
    simulator = Simulator.like(values, counts, density)
    draw = partial(_simulate, mixture, simulator, sample, statistic, is_given)
    simulated = resampling.run(draw, simulator.per_task, simulator.seconds_each)
    observed = distance(statistic, sample, density)
    title = f"Goodness of fit of {len(density.weights)} component(s), by {_NAMES[statistic]}"
    return SimulationTestResult(title, observed, monte_carlo_pvalue(observed, simulated), simulated)


def _simulate(
    mixture: Any,
    simulator: Simulator,
    like: Sample,
    name: str,
    is_given: bool,
    numbers: range,
    rng: np.random.Generator,
) -> Array:
    refits = refit_columns(mixture, [simulator.draw(rng) for _ in numbers], like)
    return np.array(
        [distance(name, refit[0], simulator.density if is_given else refit[1]) if refit else np.nan for refit in refits]
    )


def distance(name: str, sample: Sample, density: ColumnDensity) -> float:
    """Return the named statistic; a rounded or censored value is compared at the ends of its interval."""
    if name == "chi2":
        # Heaps are known only where the real column has values, so bins that follow the data would single it out.
        levels = np.linspace(0, 1, default_bin_count(sample.n) + 1)
        binning = Binning(density.ppf(levels) if len(sample.recording.rounding.heaps) else None)
        return chi_square(density, sample, binning.edges(sample))
    ends = np.array([sample.values, sample.values])
    ends[:, sample.wide] = sample.lower, sample.upper
    start, end = sample.centre + sample.scale * ends
    before, after = _recorded_cdf(density, start), _recorded_cdf(density, end)
    seen = sample.cumulative / sample.n
    if name == "ks":
        return float(max(np.abs(seen[:-1] - before).max(), np.abs(seen[1:] - after).max()))
    # The exact integral of (seen - F)^2 / (F (1 - F)) dF over each step; a step runs between the middles of intervals.
    middles = np.concatenate([[0.0], np.clip(np.maximum.accumulate((before + after) / 2), 1e-12, 1 - 1e-12), [1.0]])
    low, high = middles[:-1], middles[1:]
    on_grid = np.append(False, (before[1:] < after[1:]) & (before[:-1] < after[:-1]))
    with np.errstate(all="ignore"):
        rising = np.where(seen > 0, seen**2 * np.log(high / low), 0.0)
        falling = np.where(seen < 1, (1 - seen) ** 2 * np.log((1 - low) / (1 - high)), 0.0)
    pieces = rising + falling - (high - low)
    # Between two intervals the data show the CDF at one point only.
    border = np.clip((after[:-1] + before[1:]) / 2, 1e-12, 1 - 1e-12)
    at_border = (seen[1:-1] - border) ** 2 / (border * (1 - border)) * (high - low)[1:-1]
    pieces[1:-1] = np.where(on_grid[1:], at_border, pieces[1:-1])
    return float(sample.n * pieces.sum())


def _recorded_cdf(density: ColumnDensity, working: Array) -> Array:
    """Return the CDF, strays included, at points on the working scale."""
    groups = density.cdf(density.recording.to_original(working))
    if density.background is None:
        return groups
    start, end = density.background.cdf(density.recording.window())
    strays = np.clip((density.background.cdf(working) - start) / (end - start), 0.0, 1.0)
    return groups + density.background_share * (strays - groups)
