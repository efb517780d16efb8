"""Checks on what users pass in: weights, parameters and seeds."""

import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ._kernels.arrays import Array

MAX_COMPONENTS = 1000
MAX_STARTS = 100_000


@contextmanager
def unchanged_on_error(estimator: Any) -> Iterator[None]:
    """Leave an estimator whole, with its old fit and column names, if a refit is refused or interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def as_numbers(name: str, value: Any) -> Array:
    """Return a copy of an argument as floats."""
    try:
        cells = np.asarray(value)
        if cells.dtype == object:  # float refuses pd.NA
            cells = np.asarray(
                np.frompyfunc(lambda cell: None if type(cell).__name__ == "NAType" else cell, 1, 1)(cells)
            )
        return cells.astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers; got {reprlib.repr(value)}.") from None


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Return the frequencies of the rows, or None if each counts once."""
    if sample_weight is None:
        return None
    weights = as_numbers("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; give one weight per row, shape ({n_rows},).")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError(
            "sample_weight holds a negative, missing or infinite value. Weights count rows: use 0 or more."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give at least one row a positive weight.")
    return weights


def resolve_seed(random_state: Any) -> int:
    """Return the integer that stands for ``random_state`` in one fit."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    raise ValueError(f"random_state must be None, an integer >= 0, a RandomState or a Generator; got {random_state!r}.")


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float = np.inf,
    *,
    integer: bool = False,
    above: bool = False,
    also: Collection[Any] = (),
) -> None:
    """Require a finite number from ``low`` (or ``above`` it) to ``high``, or one of the words in ``also``."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    number: Any = value
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if is_number and low <= number <= high and number < np.inf and not (above and number == low):
        return
    wanted = f"{'an integer' if integer else 'a number'} {'above' if above else 'of at least'} {low:g}"
    wanted += f" and at most {high:g}" if high < np.inf else ""
    raise ValueError(f"{name} must be {' or '.join([*map(repr, also), wanted])}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of the given words or flags."""
    if not (value is None or isinstance(value, str | bool | np.bool_)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_n_jobs(n_jobs: Any) -> None:
    """Require a number of workers that joblib accepts."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer (-1 for all cores); got {n_jobs!r}.")


def check_verbose(verbose: Any) -> None:
    if not isinstance(verbose, bool | np.bool_):
        check_number("verbose", verbose, 0, integer=True)
