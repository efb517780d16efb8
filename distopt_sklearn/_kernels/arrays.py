"""Array aliases, blocks that keep a pass inside the cache, and the batch axis."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK_ROWS = 16384
CACHED_CELLS = 2**16  # the floats of one working array that stay in a core's cache
FAR = 1e100  # stands for an open end, and keeps the arithmetic finite
_FAINTEST = -700.0  # exp is many times slower where it underflows


def blocks(n_rows: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    """Yield the slices that cover ``n_rows`` rows, ``size`` at a time."""
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def take(per_problem: Array, problems: Array) -> Array:
    """Return the entry of each run's problem, by broadcasting where there is only one."""
    return per_problem if len(per_problem) == 1 else per_problem[problems]


def stack_padded(rows: Sequence[Array], *, repeat: bool) -> Array:
    """Stack arrays of unequal length, padding each with zeros or by repeating its last entry."""
    if rows[0].ndim == 0:
        return np.array(rows)
    if len(rows) == 1:
        return rows[0][None]
    stacked = np.zeros((len(rows), max(map(len, rows))))
    for target, row in zip(stacked, rows, strict=True):
        target[: len(row)] = row
        if repeat and len(row):
            target[len(row) :] = row[-1]
    return stacked


def normalise(log_joint: Array, counts: Array | None = None, rival: Array | None = None) -> Array:
    """Turn log weighted densities (..., k, n) into memberships in place; return the log of their sums (..., n).

    With ``counts`` (..., n), each row's memberships add up to its count. A ``rival`` (..., n) takes its share too.
    """
    peak = log_joint.max(axis=-2)
    if rival is not None:
        np.maximum(peak, rival, out=peak)
    log_joint -= peak[..., None, :]
    np.exp(np.maximum(log_joint, _FAINTEST, out=log_joint), out=log_joint)
    total = log_joint.sum(axis=-2)
    if rival is not None:
        total += np.exp(np.maximum(rival - peak, _FAINTEST))
    log_joint *= ((1.0 if counts is None else counts) / total)[..., None, :]
    np.log(total, out=total)
    total += peak
    return total


def running_totals(counts: Array) -> Array:
    """Return the sum before each count, and last that of them all."""
    result = np.zeros(len(counts) + 1)
    np.cumsum(counts, out=result[1:])
    return result
