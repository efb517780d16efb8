"""Share the starts of a search among workers."""

from collections.abc import Callable, Iterable

import numpy as np

from .._model.density import Fit
from .._parallel import run_tasks, seeded_chunks


def run_restarts(
    fit_starts: Callable[[range, np.random.Generator], Fit],
    n_init: int,
    *,
    per_task: int,
    seed: int,
    n_jobs: int | None,
    verbose: int = 0,
) -> Fit:
    """Return the best fit of ``n_init`` starts; ``fit_starts(start numbers, rng)`` gives the best of one chunk."""
    tasks = seeded_chunks(n_init, per_task, seed)
    return best_fit(run_tasks(fit_starts, tasks, n_jobs=n_jobs, verbose=verbose, description="restarts"))


def best_fit(fits: Iterable[Fit]) -> Fit:
    """Return the fit of least loss, preferring any proper fit to a collapsed one."""
    return min(fits, key=lambda fit: (fit.collapsed, fit.loss))
