"""Spread work through joblib in chunks that never depend on the number of workers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend
from tqdm import tqdm

from ._kernels.arrays import blocks

Result = TypeVar("Result")

_SECONDS_FOR_PROCESSES = 3.0


def run_tasks(
    function: Callable[..., Result],
    tasks: Iterable[Sequence[Any]],
    *,
    n_jobs: int | None,
    verbose: int = 0,
    description: str = "",
    total: int | None = None,
    seconds: float | None = None,
) -> list[Result]:
    """Return ``[function(*task) for task in tasks]``; pass ``total`` when ``tasks`` is a generator.

    Threads do the work, which suits large arrays. Work on small arrays holds the interpreter's lock, so its caller
    gives a rough count of its ``seconds``: it goes to processes if that repays starting them, and otherwise runs here.
    A backend chosen with ``joblib.parallel_config`` is always used.
    """
    if total is None:
        tasks = list(tasks)
        total = len(tasks)
    in_processes = seconds is not None and seconds > _SECONDS_FOR_PROCESSES and total > 1
    if _backend_is_ours_to_choose() and not in_processes and (total == 1 or seconds is not None):
        results: Iterable[Result] = (function(*task) for task in tasks)
    else:
        pool = Parallel(n_jobs=n_jobs, prefer="processes" if in_processes else "threads", return_as="generator")
        results = pool(delayed(function)(*task) for task in tasks)
    return list(tqdm(results, total=total, desc=description) if verbose else results)


def _backend_is_ours_to_choose() -> bool:
    """Whether joblib still follows a preference, as it does until the user picks a backend."""
    return [type(get_active_backend(prefer=kind)[0]) for kind in ("threads", None)] == [ThreadingBackend, LokyBackend]


def seeded_chunks(count: int, per_task: int, seed: int) -> list[tuple[range, np.random.Generator]]:
    """Return the numbers in each chunk, with a random stream of its own."""
    return [
        (range(chunk.start, chunk.stop), np.random.default_rng([seed, chunk.start]))
        for chunk in blocks(count, per_task)
    ]
