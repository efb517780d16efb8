"""Fit a Gaussian mixture to several columns, by EM or by evolution."""

from dataclasses import replace

import numpy as np

from .._data.observations import reduce_table
from .._fit.restarts import best_fit, run_restarts
from .._fit.t_batch import Mixtures
from .._fit.t_evolution import Breeding
from .._fit.t_finish import UNHURRIED, finish_em, fit_population, search_em, shortlist
from .._fit.t_model import Model
from .._fit.t_starts import draw_starts, start_at_means
from .._kernels.arrays import Array
from .._model.density import Fit

_STARTS_PER_TASK = 32
_PLAIN_STARTS = 10
_SAME_LOSS = 1e-10
_WORK_PER_STEP = 1.5e7
_LARGEST_STATE = 2**27  # numbers in the covariances of one mixture
_LARGEST_POPULATION = 2**29


def fit_em_table(
    X: Array,
    weights: Array | None,
    *,
    n_components: int,
    covariance_type: str,
    tol: float,
    reg_covar: float | str,
    max_iter: int,
    n_init: int | str,
    init_params: str,
    weights_init: Array | None,
    means_init: Array | None,
    precisions_init: Array | None,
    resolution: str | Array | None,
    seed: int,
    n_jobs: int | None,
    verbose: int,
) -> Fit:
    """Return the most likely mixture that EM finds for X (n, d); the parameters are those of ``EMGMM``."""
    model = _model(X, weights, n_components, covariance_type, resolution)
    model = replace(model, ridge=None if isinstance(reg_covar, str) else float(reg_covar))
    summary, table = model.summary, model.table
    guided = any(part is not None for part in (weights_init, means_init, precisions_init))
    unhurried = max_iter >= UNHURRIED
    searching = init_params == "auto" and n_init != 1 and not guided and unhurried and _worth_searching(model)

    def fit_task(numbers: range, rng: np.random.Generator) -> Fit:
        if not searching or numbers.start > 0:
            return fit_starts(numbers, rng)
        breeding = Breeding(_affordable(model, 32), 20, mutation_rate=1.0, crossover_rate=0.2, elitism=0.2, patience=4)
        found = best_fit(search_em(model, breeding, tol, max_iter, rng))
        if n_init == "auto":
            return found
        # Starts are added to the search, so that asking for more never gives a worse fit.
        started = fit_starts(numbers, rng)
        return best_fit([found, replace(started, loss=started.loss + _SAME_LOSS)])

    def fit_starts(numbers: range, rng: np.random.Generator) -> Fit:
        if means_init is None:
            states = draw_starts(summary, numbers, init_params, rng)
        else:
            states = start_at_means(summary, (means_init - table.centre) / table.scale)
        given = Mixtures.unpack(states, model.k, model.d)
        if weights_init is not None:
            given.weights[:] = np.maximum(weights_init, 1e-100)
        if precisions_init is not None:
            given.covariances[:] = model.standard_covariances(precisions_init)
        if len(states) > 1 and unhurried and (summary is not model or not _worth_searching(model)):
            states = shortlist(model, states, None)
        return finish_em(model, states, tol, max_iter)

    if (searching and n_init == "auto") or means_init is not None or n_components == 1:
        n_starts = 1
    else:
        n_starts = _affordable(model, _PLAIN_STARTS) if isinstance(n_init, str) else n_init
    per_task = min(_STARTS_PER_TASK, max(model.batch_size, 4))
    return run_restarts(fit_task, n_starts, per_task=per_task, seed=seed, n_jobs=n_jobs, verbose=verbose)


def fit_evolution_table(
    X: Array,
    weights: Array | None,
    *,
    n_components: int,
    overlap_tolerance: float,
    shrinkage: float,
    population_size: int | str,
    n_generations: int | str,
    mutation_rate: float,
    crossover_rate: float,
    elitism: float,
    n_init: int | str,
    resolution: str | Array | None,
    seed: int,
    n_jobs: int | None,
    verbose: int,
) -> Fit:
    """Return the best mixture found under the cap for X (n, d); the parameters are those of ``EvolutionaryGMM``."""
    model = _model(X, weights, n_components, "full", resolution).shrunk(shrinkage)
    searching = _worth_searching(model)
    # Shrinkage leaves few maxima where each component has few parameters.
    wanted = int(np.clip(12 + model.k * model.d / 3, 16, 32)) if model.borrowed else 32
    size = _affordable(model, wanted if searching else 6) if isinstance(population_size, str) else population_size
    if size * model.k * model.d**2 > _LARGEST_POPULATION:
        raise ValueError(f"{size} mixtures of {model.d} columns do not fit in memory. Lower population_size.")
    generations, patience = (40 if searching else 1, 6) if isinstance(n_generations, str) else (n_generations, None)
    breeding = Breeding(size, generations, mutation_rate, crossover_rate, elitism, patience)

    def fit_one(numbers: range, rng: np.random.Generator) -> Fit:
        return fit_population(model, breeding, overlap_tolerance, rng)

    n_populations = 1 if isinstance(n_init, str) else n_init
    return run_restarts(fit_one, n_populations, per_task=1, seed=seed, n_jobs=n_jobs, verbose=verbose)


def _model(X: Array, weights: Array | None, k: int, covariance_type: str, resolution: str | Array | None) -> Model:
    d = X.shape[1]
    if covariance_type in ("full", "tied") and k * d * d > _LARGEST_STATE:
        raise ValueError(
            f"{k} covariance matrices of {d} columns do not fit in memory. Reduce the columns first, for example with "
            "PCA, or use EMGMM(covariance_type='diag')."
        )
    table = reduce_table(X, weights, resolution, one_scale=covariance_type == "spherical")
    if table.n_rows < k:
        raise ValueError(
            f"n_components={k} is more than the {table.n_rows} distinct rows of X (n_samples={len(X)}). "
            "Lower n_components."
        )
    return Model(table, k, covariance_type)


def _worth_searching(model: Model) -> bool:
    """One component has one maximum, and a search among collapsed fits would only find the most collapsed."""
    return model.k > 1 and model.can_be_proper and not model.wide


def _affordable(model: Model, wanted: int) -> int:
    """Return how many mixtures to try at once: fewer where each is very large."""
    return (
        1 if model.k == 1 else min(wanted, max(int(_WORK_PER_STEP / model.summary.work), 6), max(model.batch_size, 2))
    )
