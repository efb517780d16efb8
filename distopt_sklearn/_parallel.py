"""Spread work through joblib in chunks that never depend on the number of workers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from tqdm import tqdm

from ._core.arrays import blocks
from ._core.density import Fit

Result = TypeVar("Result")


def run_tasks(
    function: Callable[..., Result],
    tasks: Iterable[Sequence[Any]],
    *,
    n_jobs: int | None,
    verbose: int = 0,
    description: str = "",
    total: int | None = None,
    heavy: bool = False,
) -> list[Result]:
    """Return ``[function(*task) for task in tasks]``; pass ``total`` when ``tasks`` is a generator.

    Starting processes costs seconds, so threads do the work unless it is ``heavy``. A backend chosen with
    ``joblib.parallel_config`` overrides both.
    """
    if total is None:
        tasks = list(tasks)
        total = len(tasks)
    # A pool of threads cannot speed up a lone task, and takes 10 ms to notice that it has ended.
    if total == 1 and type(get_active_backend(prefer="threads")[0]) is ThreadingBackend:
        results: Iterable[Result] = (function(*task) for task in tasks)
    else:
        pool = Parallel(n_jobs=n_jobs, prefer="processes" if heavy else "threads", return_as="generator")
        results = pool(delayed(function)(*task) for task in tasks)
    return list(tqdm(results, total=total, desc=description) if verbose else results)


def run_restarts(
    fit_starts: Callable[[range, np.random.Generator], Fit],
    n_init: int,
    *,
    per_task: int,
    seed: int,
    n_jobs: int | None,
    verbose: int = 0,
    heavy: bool = False,
) -> Fit:
    """Return the best fit of ``n_init`` starts; ``fit_starts(start numbers, rng)`` gives the best of one chunk."""
    tasks = restart_tasks(n_init, per_task, seed)
    return best_fit(run_tasks(fit_starts, tasks, n_jobs=n_jobs, verbose=verbose, description="restarts", heavy=heavy))


def restart_tasks(n_init: int, per_task: int, seed: int) -> list[tuple[range, np.random.Generator]]:
    """Return the start numbers of each chunk, with a random stream of its own."""
    return [
        (range(chunk.start, chunk.stop), np.random.default_rng([seed, chunk.start]))
        for chunk in blocks(n_init, per_task)
    ]


def best_fit(fits: Iterable[Fit]) -> Fit:
    """Return the fit of least loss, preferring any proper fit to a collapsed one."""
    return min(fits, key=lambda fit: (fit.collapsed, fit.loss))
