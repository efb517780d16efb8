"""A test of unimodality: is some stretch of the scale emptier than a stretch on each side of it?

Stretches run between order statistics. Where the density is flat, the share of their joint length that one of two
stretches takes has a beta law, whose tail the signed root of the likelihood ratio gives. A unimodal density cannot
fall towards a stretch from both sides, so a weighted Bonferroni bound over the pairs holds for every such density.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr

from ..._kernels.arrays import Array, blocks
from .artefacts import rippled
from .comparison import LEAST_GROUP
from .tally import Measured

BOUND_POWER = 0.9  # overlapping stretches make the bound loose, but less so far out: p is a multiple of this power

_CELLS = np.array([2, 4, 8, 12, 16, 20, 28, 40, 56, 80])
_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_LEAST_SHARE = 0.005
# Strays are few and thinly spread, so a peak with a small share of the rows must have some height.
_STRAY_SHARE, _STRAY_HEIGHT = 0.08, 0.007
# Values that were rounded twice, as from inches to centimetres, lie off their true places by about this many steps.
_STEP_DOUBT = 0.2
_PAIRS_IN_CACHE = 2**16


def deepest_valleys(measured: Measured) -> tuple[Array, Array]:
    """Return each column's Bonferroni bound, which may exceed 1, and the share of its rows below the valley."""
    bound, share_below = np.empty((2, len(measured.n)))
    most_cells = np.minimum(measured.n - 1, np.maximum(2.1 * np.sqrt(measured.n), 20))
    n_cells = _CELLS[np.maximum(_CELLS.searchsorted(most_cells + 1e-6) - 1, 0)]
    step_doubt = _STEP_DOUBT * rippled(measured)
    for size in np.unique(n_cells).tolist():
        columns = np.flatnonzero(n_cells == size)
        bound[columns], share_below[columns] = _deepest_among(measured, columns, size, step_doubt[columns])
    return bound, share_below


def _deepest_among(measured: Measured, columns: Array, n_cells: int, step_doubt: Array) -> tuple[Array, Array]:
    ranks, positions, steps = _knots(measured, columns, n_cells)
    starts, ends, _ = _stretches(n_cells + 2)
    rows, lengths = (knots[:, ends] - knots[:, starts] for knots in (ranks, positions))
    doubt = step_doubt[:, None] * (steps[:, starts] + steps[:, ends])
    n = measured.tally.n[columns, None]
    tall = rows >= _STRAY_HEIGHT * measured.n[columns, None] / 2 * lengths
    may_peak = (rows >= np.maximum(LEAST_GROUP, _LEAST_SHARE * n)) & (tall | (rows >= _STRAY_SHARE * n))
    precision = np.float64 if n_cells == _CELLS[-1] else np.float32
    # An absent pile, or two knots on one row, makes an empty stretch.
    as_peak, as_valley = (np.clip((lengths + d) * (rows > 0), 1e-12, 1e12).astype(precision) for d in (doubt, -doubt))
    rows = np.maximum(rows, 1e-6).astype(precision)
    scans = [
        _scan(rows[block], as_peak[block], as_valley[block], may_peak[block], n_cells + 2)
        for block in blocks(len(columns), max(_PAIRS_IN_CACHE // len(starts) ** 2, 1))
    ]
    bound, best = (np.concatenate(parts) for parts in zip(*scans, strict=True))
    middle = np.take_along_axis(ranks, np.column_stack([starts[best], ends[best]]), axis=1).mean(axis=1)
    return bound, (middle + 0.5) / n[:, 0]


def _knots(measured: Measured, columns: Array, n_cells: int) -> tuple[Array, Array, Array]:
    """Return the ranks that bound the cells and piles, their positions, and the rounding step at each.

    Cells are smaller in the tails. Positions are in interquartile ranges.
    """
    n, piles = measured.n[columns, None], measured.piles[columns]
    even = np.linspace(0, 1, n_cells + 1)
    ranks = np.rint((even - 0.75 * np.sin(2 * np.pi * even) / (2 * np.pi)) * (n - 1) + 1e-3)
    points, used = measured.outline
    _close_in_on_widest_gap(ranks, points[columns], used[columns], n)
    low, lower, upper, high = measured.at(n * [0.025, 0.25, 0.75, 0.975], columns).T[..., None]
    unit = np.maximum(upper - lower, np.spacing(np.abs(upper)))
    positions = (measured.at(ranks + 0.5, columns) - lower) / unit
    steps = measured.rounding_at(ranks + 0.5, columns) / unit
    # A pile is the tail beyond a limit, given room enough that a heavy tail makes no peak.
    reach = 2 * (high - low) / unit * measured.tally.n[columns, None] / n
    ranks += piles[:, :1]
    return (
        np.hstack([np.zeros_like(n), ranks, ranks[:, -1:] + piles[:, 1:]]),
        np.hstack([positions[:, :1] - reach, positions, positions[:, -1:] + reach]),
        np.pad(steps, [(0, 0), (1, 1)]),
    )


def _close_in_on_widest_gap(ranks: Array, points: Array, used: Array, n: Array) -> None:
    """Shrink the cell that holds a short column's widest inner gap to that gap, so that a small group stays whole."""
    below, size = np.arange(1, points.shape[1]), used.sum(axis=1, keepdims=True)
    # Ties in width, as on a grid, go to the first whatever the rounding error.
    gaps = np.diff(points) * (np.minimum(below, size - below) > LEAST_GROUP) * (1 - 1e-4 * below)
    gap = gaps.argmax(axis=1)
    short = np.flatnonzero((size == np.rint(n))[:, 0] & (gaps.max(axis=1) > 0))
    cell = (ranks[short] <= gap[short, None]).sum(axis=1) - 1
    ranks[short, cell], ranks[short, cell + 1] = gap[short], gap[short] + 1


@cache
def _stretches(n_cells: int) -> tuple[Array, Array, Array]:
    """Return the first and last knot of each stretch, and log weights that give every size an equal share."""
    sizes = [size for size in _SIZES if size <= max(n_cells // 2.5, 1)]
    starts = [
        np.arange((n_cells - size) % (stride := (size + 2) // 3) // 2, n_cells - size + 1, stride) for size in sizes
    ]
    numbers = np.array([len(part) for part in starts])
    first = np.concatenate(starts)
    return first, first + np.repeat(sizes, numbers), -np.log(np.repeat(numbers * len(sizes), numbers))


@cache
def _peak_weights(n_cells: int) -> Array:
    """Return the (2, peak, valley) log weight of a peak on the left and on the right; -inf where it is not there."""
    starts, ends, log_weights = _stretches(n_cells)
    before = ends[:, None] <= starts
    return np.where([before, before.T], log_weights[:, None], -np.inf).astype(np.float32)


def _scan(rows: Array, as_peak: Array, as_valley: Array, may_peak: Array, n_cells: int) -> tuple[Array, Array]:
    """Return the bound and the number of the best valley, for (b, stretches) rows, and lengths in either role."""
    log_weights = _stretches(n_cells)[2]
    peak_density, valley_density = np.log(rows / as_peak), np.log(rows / as_valley)
    pooled_rows, gain = rows[:, :, None] + rows[:, None], as_peak[:, :, None] + as_valley[:, None]
    np.log(np.divide(pooled_rows, gain, out=gain), out=gain)
    gain *= pooled_rows
    np.subtract((rows * peak_density)[:, :, None], gain, out=gain)
    gain += (rows * valley_density)[:, None]
    gain *= np.where(may_peak, peak_density, -np.inf)[:, :, None] > valley_density[:, None]

    sides = _peak_weights(n_cells)
    left, right = (np.add(gain, side, out=pooled_rows).max(axis=1) for side in sides)
    valley = (np.minimum(left, right) + log_weights).argmax(axis=1)
    column = np.arange(len(rows))
    gain = gain[column, :, valley]
    peaks = (gain + sides.transpose(0, 2, 1)[:, valley]).argmax(axis=2)
    tails = ndtr(-np.sqrt(2 * np.maximum(gain[column, peaks], 0.0, dtype=float)))
    return (tails / np.exp(log_weights[peaks] + log_weights[valley])).max(axis=0), valley
