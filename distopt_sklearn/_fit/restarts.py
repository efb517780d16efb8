"""Share the starts of a search among workers."""

from collections.abc import Iterable

import numpy as np

from .._model.density import Fit

Task = tuple[range, np.random.Generator]
"""The numbers of some starts, and their random stream."""


def fixed_task(n_starts: int) -> Task:
    """Return the task of a default search. Where optima are many, only a fixed stream gives every seed the same one."""
    return range(n_starts), np.random.default_rng(0)


def best_fit(fits: Iterable[Fit]) -> Fit:
    """Return the fit of least loss, preferring any proper fit to a collapsed one, and the first among equals."""
    return min(fits, key=lambda fit: (fit.collapsed, round(fit.loss, 6)))
