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
    tasks = tqdm(tasks, total=total, desc=description) if verbose else tasks
    in_processes = seconds is not None and seconds > _SECONDS_FOR_PROCESSES
    if total == 1 or (seconds is not None and not in_processes and _backend_is_ours_to_choose()):
        return [function(*task) for task in tasks]
    return Parallel(n_jobs, prefer=None if in_processes else "threads")(delayed(function)(*task) for task in tasks)


def _backend_is_ours_to_choose() -> bool:
    """Whether joblib still follows a preference, as it does until the user picks a backend."""
    return [type(get_active_backend(prefer=kind)[0]) for kind in ("threads", None)] == [ThreadingBackend, LokyBackend]


def seeded_chunks(count: int, per_task: int, seed: int) -> list[tuple[range, np.random.Generator]]:
    """Return the numbers in each chunk, with a random stream of its own."""
    return [
        (range(chunk.start, chunk.stop), np.random.default_rng([seed, chunk.start]))
        for chunk in blocks(count, per_task)
    ]
