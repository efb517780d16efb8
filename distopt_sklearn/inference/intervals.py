"""Bootstrap intervals for the groups and their cut-offs."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._fit.resampling import redraw_counts
from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .._report import Report, Section
from .._validation import check_number, read_weights
from ..mixture.wrapped import Wrapped
from ._parameters import Parameters, describe, order_like
from ._refitting import Resampling, as_row_counts, find_mixture, fit_quietly, quiet_copy

_RESAMPLES_PER_TASK = 256


class Interval(NamedTuple):
    """The fitted values, and the ends of their intervals."""

    estimate: Array
    low: Array
    high: Array


@dataclass(frozen=True, repr=False)
class BootstrapResult(Report):
    """Intervals in original units.

    Attributes
    ----------
    weights, means, stds, medians, boundaries : Interval
        Each has ``estimate``, ``low`` and ``high``: of shape (k,), or (k - 1,) for the boundaries. With several
        columns, means, stds and medians are (k, n_features) and there are no boundaries. Means and stds are NaN after
        a pipeline step that cannot be undone in the groups' tails. Groups are numbered as ``predict`` numbers them,
        and the boundaries ascend, as those of ``cutoffs`` do.
    confidence_level : float
    n_resamples : int
    """

    weights: Interval
    means: Interval
    stds: Interval
    medians: Interval
    boundaries: Interval
    confidence_level: float
    n_resamples: int

    def _sections(self) -> list[Section]:
        parts = zip(self.weights, self.means, self.stds, self.medians, self.boundaries, strict=True)
        estimate, low, high = (Parameters(*part) for part in parts)
        table = {"parameter": estimate.names()} | {
            name: estimate.formatted(part.flat())
            for name, part in (("estimate", estimate), ("low", low), ("high", high))
        }
        table = {name: np.array(column)[estimate.telling()].tolist() for name, column in table.items()}
        title = f"{self.confidence_level * 100:g}% intervals from {self.n_resamples:,} bootstrap resamples"
        needed = int(np.ceil(2 / (1 - self.confidence_level) - 1 - 1e-6))
        doubt = [f"These are too narrow: that level needs at least {needed:,} resamples."]
        return [title, table, *(doubt if self.n_resamples < needed else [])]


def bootstrap(
    model: Any,
    X: ArrayLike,
    *,
    n_resamples: int = 999,
    confidence_level: float = 0.95,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> BootstrapResult:
    """Return percentile intervals for a Gaussian mixture's parameters and cut-offs, from refits to resampled rows.

    The number of components, the pipeline's steps and what was found about rounding and limits stay as they are.
    The scale and the shapes are learned afresh in each resample.

    Parameters
    ----------
    model : estimator
        ``EvolutionaryGMM`` or ``EMGMM``, or a pipeline, search, selector or classifier that holds one.
    X : array-like of shape (n_samples,) or (n_samples, n_features)
        The rows that the model was fitted to. Otherwise it is refitted to them, with a warning.
    n_resamples : int, default=999
    confidence_level : float, default=0.95
    sample_weight : array-like of shape (n_samples,), optional
    n_jobs, random_state, verbose
        As on the estimators.

    Examples
    --------
    >>> from distopt_sklearn import EvolutionaryGMM
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> X = load_old_faithful().waiting
    >>> cutoff = bootstrap(EvolutionaryGMM(2).fit(X), X, n_resamples=199, random_state=0).boundaries
    >>> bool(62 < cutoff.low[0] < cutoff.estimate[0] < cutoff.high[0] < 73)
    True
    """
    resampling = Resampling.checked(n_resamples, n_jobs, random_state, verbose)
    check_number("confidence_level", confidence_level, 0, 1 - 1e-9, above=True)
    wrapped = find_mixture(model, X, sample_weight, "bootstrap")
    density, values, mixture = wrapped.gaussian("bootstrap"), wrapped.numbers(X), quiet_copy(wrapped.mixture)
    weights = as_row_counts(values, read_weights(sample_weight, len(values)))
    wrapped = _fitted_to(wrapped, values, weights)
    refits = None
    if isinstance(density, ColumnDensity):
        starts, rng = mixture._column_tasks(mixture.random_state)[0]
        refits = mixture._column_plan().resampler(mixture._reduce(values[:, 0], weights), len(starts), rng)
    if refits is not None:
        drawn = resampling.run(refits, _RESAMPLES_PER_TASK, 1e-3)
    else:
        counts = np.ones(len(values)) if weights is None else weights
        drawn = resampling.run(partial(_refit_rows, mixture, values, counts), 8, 0.05)
    if not len(drawn):
        raise ValueError("No resample had enough distinct rows to fit. Use more data or fewer components.")

    # Order statistics, because a cut-off is infinite in a resample where its group is empty.
    rank = max(int((len(drawn) + 1) * (1 - confidence_level) / 2 + 1e-9) - 1, 0)
    estimate, ordered = (
        describe(wrapped, [wrapped.mixture._fitted()]),
        (np.sort(part, axis=0) for part in describe(wrapped, drawn)),
    )
    shares, means, stds, medians, boundaries = (
        Interval(point[0], part[rank], part[-1 - rank]) for point, part in zip(estimate, ordered, strict=True)
    )
    return BootstrapResult(shares, means, stds, medians, boundaries, confidence_level, len(drawn))


def _fitted_to(wrapped: Wrapped, values: Array, weights: Array | None) -> Wrapped:
    """Return the model if it is the fit of these rows to within their noise, or else their own fit."""
    own, given = quiet_copy(wrapped.mixture), wrapped.mixture
    noise = fit_quietly(own, values, weights).n_rows ** -0.5
    order = order_like(own._fitted(), given._fitted())
    units = {"weights_": np.sqrt(given.weights_), "means_": given.stds_, "stds_": given.stds_}
    if len(order) == len(given.weights_) == len(own.weights_) and all(
        (np.abs(getattr(own, name)[order] - getattr(given, name)) <= unit * noise).all() for name, unit in units.items()
    ):
        return wrapped
    message = "The model is not the fit of X, so the estimates and intervals are those of a refit to X."
    warnings.warn(f"{message} Pass the rows and weights that it was fitted to.", UserWarning, stacklevel=3)
    return Wrapped(own, wrapped.steps)


def _refit_rows(mixture: Any, X: Array, counts: Array, numbers: range, rng: np.random.Generator) -> list[Any]:
    densities = []
    for redrawn in redraw_counts(counts, len(numbers), rng):
        with suppress(ValueError):  # too few distinct rows
            densities.append(fit_quietly(quiet_copy(mixture), X, redrawn).density)
    return densities
