"""Bootstrap intervals for the groups and their cut-offs."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._data.sample import Sample
from .._fit.columns import redraw_counts
from .._fit.genes import decode, in_order
from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .._report import Report, Section
from .._validation import check_number, read_weights
from ..mixture.wrapped import Wrapped
from ._parameters import Parameters, aligned, components_of, describe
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
    weights, means, stds, boundaries : Interval
        Each has ``estimate``, ``low`` and ``high``: of shape (k,), or (k - 1,) for the boundaries. With several
        columns, means and stds are (k, n_features) and there are no boundaries. Under ``log_scale`` or a curved
        pipeline step, a mean is the group's median, and a std half the width of its central 68%. Groups are
        numbered as ``predict`` numbers them, and the boundaries ascend, as those of ``cutoffs`` do.
    confidence_level : float
    n_resamples : int
    """

    weights: Interval
    means: Interval
    stds: Interval
    boundaries: Interval
    confidence_level: float
    n_resamples: int

    def _sections(self) -> list[Section]:
        parts = zip(self.weights, self.means, self.stds, self.boundaries, strict=True)
        estimate, low, high = (Parameters(*part) for part in parts)
        table = {"parameter": estimate.names()} | {
            name: estimate.formatted(part.flat())
            for name, part in (("estimate", estimate), ("low", low), ("high", high))
        }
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
    >>> bool(62 < cutoff.low[0] < cutoff.estimate[0] < cutoff.high[0] < 71)
    True
    """
    resampling = Resampling.checked(n_resamples, n_jobs, random_state, verbose)
    check_number("confidence_level", confidence_level, 0, 1 - 1e-9, above=True)
    wrapped = find_mixture(model, X, sample_weight, "bootstrap")
    density, values, mixture = wrapped.gaussian("bootstrap"), wrapped.numbers(X), quiet_copy(wrapped.mixture)
    weights = as_row_counts(values, read_weights(sample_weight, len(values)))
    wrapped = _fitted_to(wrapped, values, weights)
    fitted = components_of(wrapped.mixture)
    estimate = describe(wrapped, fitted[None])
    refits = None
    if isinstance(density, ColumnDensity):
        sample = mixture._reduce(values[:, 0], weights)
        starts, rng = mixture._column_tasks(mixture.random_state)[0]
        refits = mixture._column_plan().resampler(sample, len(starts), rng)
    if refits is not None:
        drawn = resampling.run(partial(_refit_column, refits, sample), _RESAMPLES_PER_TASK, 2e-4)
    else:
        counts = np.ones(len(values)) if weights is None else weights
        drawn = resampling.run(partial(_refit_rows, mixture, values, counts, fitted), 8, 0.05)
    drawn = drawn[~np.isnan(drawn).any(axis=(1, 2, 3))]
    if not len(drawn):
        raise ValueError("No resample had enough distinct rows to fit. Use more data or fewer components.")
    # Order statistics, because a cut-off is infinite in a resample where its group is empty.
    rank = max(int((len(drawn) + 1) * (1 - confidence_level) / 2 + 1e-9) - 1, 0)
    ordered = (np.sort(part, axis=0) for part in describe(wrapped, drawn))
    shares, means, stds, boundaries = (
        Interval(point[0], part[rank], part[-1 - rank]) for point, part in zip(estimate, ordered, strict=True)
    )
    return BootstrapResult(shares, means, stds, boundaries, confidence_level, len(drawn))


def _fitted_to(wrapped: Wrapped, values: Array, weights: Array | None) -> Wrapped:
    """Return the model if it is the fit of these rows to within their noise, or else their own fit."""
    own = quiet_copy(wrapped.mixture)
    n_rows, given = fit_quietly(own, values, weights).n_rows, components_of(wrapped.mixture)
    if len(own.weights_) == given.shape[-1]:
        units = np.array([np.sqrt(given[0]), given[2], given[2]])
        if (np.abs(aligned(components_of(own), given) - given) <= units / np.sqrt(n_rows)).all():
            return wrapped
    message = "The model is not the fit of X, so the estimates and intervals are those of a refit to X."
    warnings.warn(f"{message} Pass the rows and weights that it was fitted to.", UserWarning, stacklevel=3)
    return Wrapped(own, wrapped.steps)


def _refit_column(refits: Any, sample: Sample, numbers: range, rng: np.random.Generator) -> Array:
    weights, means, stds = decode(in_order(refits(len(numbers), rng)))
    return np.stack([weights, sample.centre + sample.scale * means, sample.scale * stds], axis=1)[:, :, None]


def _refit_rows(
    mixture: Any, X: Array, counts: Array, fitted: Array, numbers: range, rng: np.random.Generator
) -> Array:
    drawn = np.full((len(numbers), *fitted.shape), np.nan)
    for position in range(len(numbers)):
        model = quiet_copy(mixture)
        try:
            fit_quietly(model, X, redraw_counts(counts, 1, rng)[0])
        except ValueError:  # too few distinct rows
            continue
        drawn[position] = aligned(components_of(model), fitted)
    return drawn
