"""How much a fit depends on its seed."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array
from .._report import Report, Section
from .._validation import read_weights
from ._parameters import Parameters, describe
from ._refitting import Resampling, find_mixture, fit_quietly, quiet_copy


@dataclass(frozen=True, repr=False)
class SeedStabilityResult(Report):
    """The optimiser's noise, as in the paper's Table 1. It is not sampling error: for that, use ``bootstrap``.

    Attributes
    ----------
    table : dict of arrays
        Ready for ``pandas.DataFrame``: each ``parameter``'s ``mean``, ``sd``, ``cv`` (sd over the absolute mean), and
        its ``low`` and ``high`` percentiles (2.5 and 97.5).
    weights, means, stds, medians, boundaries : ndarray
        The values of each run, along the first axis, in the units and shapes of ``bootstrap``.
    """

    table: dict[str, Array]
    weights: Array
    means: Array
    stds: Array
    medians: Array
    boundaries: Array

    def _sections(self) -> list[Section]:
        first, table = (
            Parameters(self.weights[0], self.means[0], self.stds[0], self.medians[0], self.boundaries[0]),
            self.table,
        )
        shown = {
            "parameter": table["parameter"],
            "mean": first.formatted(table["mean"]),
            "SD": ["-" if np.isnan(sd) else f"{sd:.2g}" for sd in table["sd"]],
            "CV": ["-" if np.isnan(cv) else f"{cv:.2%}" for cv in table["cv"]],
            "2.5%": first.formatted(table["low"]),
            "97.5%": first.formatted(table["high"]),
        }
        shown = {name: np.array(column)[first.telling()] for name, column in shown.items()}
        return [f"Fits from {len(self.weights):,} seeds (the optimiser's noise, not sampling error)", shown]


def seed_stability(
    model: Any,
    X: ArrayLike,
    n_seeds: int = 100,
    *,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
) -> SeedStabilityResult:
    """Refit a Gaussian mixture to the same rows from many seeds, and tabulate how its parameters vary.

    This measures the optimiser's noise and not sampling error, so its percentiles are not a confidence interval.

    Parameters
    ----------
    model : estimator
        ``EvolutionaryGMM`` or ``EMGMM``, fitted or not, or a pipeline, search or selector that holds one.
    X : array-like of shape (n_samples,) or (n_samples, n_features)
    n_seeds : int, default=100
    sample_weight : array-like of shape (n_samples,), optional
    n_jobs, verbose
        As on the estimators.
    random_state : int, RandomState or Generator, default=0
        The first seed; the others count up from it.

    Examples
    --------
    >>> from distopt_sklearn import EvolutionaryGMM
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> bool(seed_stability(EvolutionaryGMM(2), load_old_faithful().waiting, 5).table["cv"].max() < 0.001)
    True
    """
    resampling = Resampling.checked(n_seeds, n_jobs, random_state, verbose, "n_seeds")
    wrapped = find_mixture(model, X, sample_weight, "seed_stability")
    wrapped.gaussian("seed_stability")
    values, mixture = wrapped.numbers(X), wrapped.mixture
    weights = read_weights(sample_weight, len(values))
    refit = partial(_refit, quiet_copy(mixture), values, weights, resampling.seed)
    runs = describe(wrapped, resampling.run(refit, 4, 0.02 if getattr(mixture, "polish", True) else 1.0))
    flat = runs.flat()
    low, high = np.percentile(flat, [2.5, 97.5], axis=0, method="nearest")
    with np.errstate(invalid="ignore", divide="ignore"):  # an empty group's cut-off is infinite
        mean, sd = flat.mean(axis=0), flat.std(axis=0, ddof=1)
        table = {"mean": mean, "sd": sd, "cv": sd / np.abs(mean), "low": low, "high": high}
    names = np.array(Parameters(*(part[0] for part in runs)).names())
    return SeedStabilityResult({"parameter": names} | table, *runs)


def _refit(
    mixture: Any, X: Array, weights: Array | None, first: int, numbers: range, _: np.random.Generator
) -> list[Any]:
    return [fit_quietly(quiet_copy(mixture, random_state=first + number), X, weights).density for number in numbers]
