"""Does a richer mixture fit better than chance allows?"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.frames import shaped_like, take_rows
from .._data.sample import Sample
from .._data.table import Table
from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .._validation import read_weights
from ._refitting import Resampling, as_row_counts, find_mixture, fit_quietly, monte_carlo_pvalue, quiet_copy
from ._simulation import Simulator, measured_values, refit_columns, rows_to_simulate
from ._test_result import SimulationTestResult


def likelihood_ratio_test(
    null: Any,
    alternative: Any,
    X: ArrayLike,
    *,
    n_resamples: int = 199,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> SimulationTestResult:
    """Test a mixture against a richer one, by twice the log of their likelihood ratio.

    That statistic is not chi-square for mixtures, so both models are refitted to X and to data simulated from the
    null, rounded and censored as X was. A small p-value rejects the null model, which a single skewed group also does:
    to ask whether there are subgroups, use ``subgroup_test``.

    Parameters
    ----------
    null, alternative : estimator
        Any of our mixtures, fitted or not, or pipelines with the same steps that hold one.
    X : array-like
    n_resamples : int, default=199
    sample_weight : array-like of shape (n_samples,), optional
    n_jobs, random_state, verbose
        As on the estimators.

    Examples
    --------
    >>> from distopt_sklearn import EMGMM
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> X = load_old_faithful().waiting
    >>> likelihood_ratio_test(EMGMM(1), EMGMM(2), X, n_resamples=99, random_state=0).pvalue
    0.01
    """
    resampling = Resampling.checked(n_resamples, n_jobs, random_state, verbose)
    wrapped = [find_mixture(model, X, sample_weight, "likelihood_ratio_test") for model in (null, alternative)]
    first, second = wrapped
    if (first.steps or second.steps) and not _are_alike(first.transform(X), second.transform(X)):
        raise ValueError(
            "The two pipelines transform X differently, so their likelihoods do not compare. Share the steps."
        )
    sizes = [len(one.mixture.weights_) for one in wrapped]
    if sizes[0] > sizes[1]:
        raise ValueError(f"The null has more components ({sizes[0]}) than the alternative ({sizes[1]}). Swap them.")
    mixtures, data = [quiet_copy(one.mixture, random_state=resampling.seed) for one in wrapped], wrapped[0].transform(X)
    weights = read_weights(sample_weight, len(data))
    if all(isinstance(one.mixture._fitted(), ColumnDensity) for one in wrapped):
        observed, simulated = _on_column(mixtures, wrapped[0].numbers(X)[:, 0], weights, resampling)
    else:
        rows = first.numbers(X)
        weights = as_row_counts(rows, weights)
        observed = _refitted_ratio(mixtures, data, weights)
        counts = np.ones(len(data)) if weights is None else weights[weights > 0]
        draw = partial(
            _simulate_tables, mixtures, rows_to_simulate(counts), _holes(rows, weights), take_rows(data, np.arange(1))
        )
        simulated = resampling.run(draw, 4, 0.1)
    title = f"Likelihood ratio test of {sizes[0]} against {sizes[1]} component(s)"
    return SimulationTestResult(title, observed, monte_carlo_pvalue(observed, simulated), simulated)


def _are_alike(first: Any, second: Any) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    if first.dtype.kind != "f" or second.dtype.kind != "f":
        return np.array_equal(first.astype(str), second.astype(str))
    return first.shape == second.shape and np.allclose(first, second, atol=0, equal_nan=True)


def _on_column(
    mixtures: list[Any], column: Array, weights: Array | None, resampling: Resampling
) -> tuple[float, Array]:
    values, counts, _ = measured_values(mixtures[0], column, weights)
    samples = [mixture._reduce(values, counts) for mixture in mixtures]
    densities = [
        m._fit_samples([sample], m.random_state)[0].density for m, sample in zip(mixtures, samples, strict=True)
    ]
    simulator = Simulator.like(values, counts, densities[0])
    draw = partial(_simulate_columns, mixtures, simulator, samples)
    return _ratio(densities, values, counts), resampling.run(draw, simulator.per_task, 2 * simulator.seconds_each)


def _ratio(densities: list[ColumnDensity], values: Array, counts: Array | float) -> float:
    null, alternative = (density.log_density(values[:, None]) for density in densities)
    return 2 * float(np.sum((alternative - null) * counts))


def _simulate_columns(
    mixtures: list[Any], simulator: Simulator, like: list[Sample], numbers: range, rng: np.random.Generator
) -> Array:
    columns = [simulator.draw(rng) for _ in numbers]
    refits = (refit_columns(mixture, columns, sample) for mixture, sample in zip(mixtures, like, strict=True))
    return np.array(
        [
            _ratio([null[1], alternative[1]], column, 1.0) if null and alternative else np.nan
            for column, null, alternative in zip(columns, *refits, strict=True)
        ]
    )


def _refitted_ratio(mixtures: list[Any], X: Any, weights: Array | None) -> float:
    """Fit both mixtures in place, and return the statistic."""
    for mixture in mixtures:
        fit_quietly(mixture, X, weights)
    null, alternative = (mixture._log_likelihood(X, weights)[0] for mixture in mixtures)
    return 2 * (alternative - null)


def _holes(rows: Array | Table, weights: Array | None) -> Array | None:
    """Return which cells are missing, one row per row observed; None if there are none."""
    missing = np.isnan(rows.values.T if isinstance(rows, Table) else rows)
    if not missing.any():
        return None
    return missing if weights is None else missing.repeat(np.ceil(weights).astype(np.intp), axis=0)


def _simulate_tables(
    mixtures: list[Any], n_rows: int, holes: Array | None, like: Any, numbers: range, rng: np.random.Generator
) -> Array:
    null, ratios = mixtures[0], np.full(len(numbers), np.nan)
    for position in range(len(numbers)):
        rows = null.sample(n_rows, rng)[0]
        if hasattr(null, "resolution_"):
            steps = np.broadcast_to(null.resolution_, rows.shape[1:])
            rounded = steps > 0
            rows[:, rounded] = np.rint(rows[:, rounded] / steps[rounded]) * steps[rounded]
        if holes is not None and getattr(rows, "ndim", 1) == 2 and rows.shape[1] == holes.shape[1]:  # not sequences
            rows = np.where(holes[:n_rows], np.nan, rows if rows.dtype.kind == "f" else rows.astype(object))
        if not hasattr(null, "resolution_") and rows.shape[1:] != (1,):  # families may be matched to columns by name
            rows = shaped_like(like, rows)
        try:
            ratios[position] = _refitted_ratio([quiet_copy(mixture) for mixture in mixtures], rows, None)
        except ValueError:  # too few distinct rows
            continue
    return ratios
