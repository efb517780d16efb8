"""Refit a mixture many times: the settings, chunks and seeds that the resampling methods share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from .._kernels.arrays import Array
from .._model.density import Fit
from .._parallel import run_tasks, seeded_chunks
from .._validation import check_n_jobs, check_number, check_verbose, resolve_seed
from ..mixture.base import BaseMixture
from ..mixture.wrapped import Wrapped, unwrap

MAX_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class Resampling:
    """How many resamples to draw, and how to spread them."""

    n_resamples: int
    n_jobs: int | None
    seed: int
    verbose: int

    @classmethod
    def checked(cls, count: int, n_jobs: int | None, random_state: Any, verbose: int, name: str = "n_resamples") -> Any:
        check_number(name, count, 2, MAX_RESAMPLES, integer=True)
        check_n_jobs(n_jobs)
        check_verbose(verbose)
        return cls(count, n_jobs, resolve_seed(random_state), verbose)

    def run(self, draw: Callable[[range, np.random.Generator], Any], per_task: int, seconds_each: float) -> Array:
        """Return the rows that ``draw(resample numbers, rng)`` gives for each chunk; the time is a rough guess."""
        tasks = seeded_chunks(self.n_resamples, max(per_task, 1), self.seed)
        seconds = seconds_each * self.n_resamples
        return np.concatenate(
            run_tasks(draw, tasks, n_jobs=self.n_jobs, verbose=self.verbose, description="resamples", seconds=seconds)
        )


def find_mixture(model: Any, X: Any, sample_weight: Any, asked: str) -> Wrapped:
    """Return one of our mixtures from a model, which is fitted to X first if it is not fitted yet."""
    try:
        wrapped = unwrap(model)
    except NotFittedError:
        weights = {} if sample_weight is None else {_weight_keyword(model): sample_weight}
        wrapped = unwrap(clone(model).fit(Wrapped(model).transform(X), **weights))
    if not isinstance(wrapped.mixture, BaseMixture):
        raise TypeError(f"{asked} refits the model, and needs one of our mixtures. Use EMGMM for GaussianMixture.")
    return wrapped


def _weight_keyword(model: Any) -> str:
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    return "sample_weight"


def as_row_counts(rows: Any, weights: Array | None) -> Array | None:
    """Scale up weights that are shares, as the Gaussian estimators do: each distinct row was seen at least once."""
    if weights is None or not isinstance(rows, np.ndarray) or rows.dtype != float or weights.sum() >= len(rows):
        return weights
    seen = rows[(weights > 0) & ~np.isnan(rows).all(axis=1)]
    return weights * max(len(np.unique(np.nan_to_num(seen), axis=0)) / weights.sum(), 1.0)


def quiet_copy(mixture: Any, **parameters: Any) -> Any:
    """Return an unfitted copy that works on one core, shows no progress and repeats the fit's seed."""
    seed = getattr(mixture, "seed_", mixture.random_state)
    return clone(mixture).set_params(**{"n_jobs": 1, "verbose": 0, "random_state": seed} | parameters)


def fit_quietly(model: Any, X: Any, weights: Array | None) -> Fit:
    """Fit a mixture in place without its warnings, which cannot be filtered safely across threads."""
    model._check_parameters()
    seed = resolve_seed(model.random_state)
    fit = model._fit(model._read(X, reset=True), weights, seed)
    model._adopt(fit, seed)
    return fit


def monte_carlo_pvalue(observed: float, simulated: Array) -> float:
    """Return the share of simulations at least as extreme, counting the data as one; a failed one (NaN) is left out."""
    if np.isnan(simulated).mean() > 0.5:
        raise ValueError(
            "Most of the simulated data sets could not be fitted, so there is no p-value. Use fewer components or more "
            "data."
        )
    simulated = simulated[~np.isnan(simulated)]
    return float((1 + np.count_nonzero(simulated >= observed - 1e-9 * (1 + abs(observed)))) / (1 + len(simulated)))
