"""Find out how a column was rounded, where one grid does not tell the whole story."""

import numpy as np

from .._kernels.arrays import Array
from .grids import HEAP_TOLERANCE, Rounding, grid_step
from .point_masses import bulk_span

_LEAST_SHARE = 0.1  # of the rows; fewer on heaps do no harm
_COMMON_VALUES = 512
_END_VALUES = 8
_DIVISORS = np.array([[1.0], [2.0], [3.0]])
_ROUND_MULTIPLES = np.repeat([2.0, 5.0, 10.0], 3)
_RUN = 5  # this many smoothly changing gaps in a row do not happen by chance


def find_rounding(values: Array, counts: Array) -> Rounding:
    """Return the grid of ascending distinct values, and those that were rounded more coarsely than the rest."""
    step = grid_step(values)
    tied = np.flatnonzero(counts >= 2)
    if len(tied) < 2 or counts[tied].sum() < _LEAST_SHARE * counts.sum():
        return Rounding(step)
    return (
        _significant_digits(values, step)
        or _coarser_grid(values, counts, tied, step)
        or _uneven_grid(values, counts, tied, step)
        or Rounding(step)
    )


def _significant_digits(values: Array, step: float) -> Rounding | None:
    """Return the rounding of values written to one, two or three digits, whose step grows with each power of ten."""
    if not 8 <= len(values) <= 10_000:
        return None
    sizes = np.abs(values[values != 0])
    units = 10.0 ** np.floor(np.log10(sizes) + 1e-6)
    for digits in (1, 2, 3):
        steps = units / 10 ** (digits - 1)
        coarse = steps > 1.5 * step
        if np.count_nonzero(coarse) < 5:
            return None
        written = sizes[coarse] / steps[coarse]
        if np.mean(np.abs(written - np.rint(written)) < HEAP_TOLERANCE) >= 0.95:
            break
    else:
        return None
    fewer = sizes / steps.max()
    if np.abs(fewer - np.rint(fewer)).max() < HEAP_TOLERANCE:  # one step does for them all
        return None
    powers = np.unique(steps[coarse])[:, None]
    heaps = (powers * np.arange(10 ** (digits - 1), 10**digits)).ravel()
    above = powers.repeat(len(heaps) // len(powers)) / 2
    # The step below a power of ten is a tenth of the step above it.
    below = np.where(np.arange(len(heaps)) % (len(heaps) // len(powers)) == 0, np.maximum(above / 10, step / 2), above)
    heaps, below, above = np.r_[-heaps[::-1], heaps], np.r_[above[::-1], below], np.r_[below[::-1], above]
    seen = (heaps + above > values[0]) & (heaps - below < values[-1])
    return Rounding(step, heaps[seen], (above + below)[seen], (above - below)[seen] / 2)


def _coarser_grid(values: Array, counts: Array, tied: Array, step: float) -> Rounding | None:
    """Return the rounding of a column of which only some rows were rounded to an even, coarser grid."""
    common = np.arange(len(values))
    if len(values) > _COMMON_VALUES:
        common = tied[np.argpartition(-counts[tied], min(_COMMON_VALUES, len(tied) - 1))[:_COMMON_VALUES]]
    points, order = values[common], np.argsort(-counts[common], kind="stable")
    leaders = points[order[: min(8, len(tied))]]
    # A pile, a code or an imputed value must not outvote the heaps.
    rows = np.minimum(counts[common], max(counts[common][order[min(3, len(order) - 1)]], 2.0))
    n = counts.sum() - (counts[common] - rows).sum()
    ordered = np.sort(leaders)
    widths, origins = (np.diff(ordered) / _DIVISORS).ravel(), np.tile(ordered[1:], len(_DIVISORS))
    if step:
        multiples = np.append(np.rint(widths / step), _ROUND_MULTIPLES)
        origins = np.append(origins, np.resize(leaders[:3], len(_ROUND_MULTIPLES)))[multiples > 1]
        widths = multiples[multiples > 1] * step
    slack = 0.25 * step / widths if step else np.full(len(widths), HEAP_TOLERANCE)
    places = (points - origins[:, None]) / widths[:, None]
    on_grid = (np.abs(places - np.rint(places)) < slack[:, None]) & (np.abs(places) < 1e6)
    share, chance = np.clip(on_grid @ rows / n, 1e-9, 1 - 1e-9), (step or HEAP_TOLERANCE * widths.min()) / widths
    gain = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    gain[(share - chance < _LEAST_SHARE * (1 - chance)) | (on_grid.sum(axis=1) < 4) | (widths > bulk_span(values))] = (
        0.0
    )
    best = np.lexsort((widths, gain))[-1]
    if gain[best] * n < 6:
        return None
    # Nor are one or two such values between the heaps a reason to divide the grid.
    reached = on_grid.sum(axis=1)
    best = np.lexsort(
        (gain, np.rint(widths / widths[best]), (gain > 0) & (reached >= max(reached[best] - 2, 0.7 * reached[best])))
    )[-1]
    width, origin = float(f"{widths[best]:.12g}"), origins[best]
    cells = np.unique(np.rint((np.append(points, values[:: 1 + len(values) // 65536]) - origin) / width))
    centres, running = origin + cells * width, np.append(0.0, np.cumsum(counts))
    first, last = (values.searchsorted(centres + side * slack[best] * width) for side in (-1, 1))
    on_heap = running[last] - running[first]
    # A run of codes, such as -999 to -996, lies on a grid too, but not among the other values.
    among = (last > _END_VALUES) & (first < len(values) - _END_VALUES)
    if np.count_nonzero(on_heap) < 4 or (len(values) > 4 * _END_VALUES and not on_heap[among].any()):
        return None
    if step:
        starts, ends = values.searchsorted(centres + np.array([[-0.5], [0.5]]) * width + step / 4)
        others = np.append(counts, 0.0)
        others[first[last > first]] = 0.0
        rivals = np.maximum.reduceat(others, np.column_stack([starts, ends]).ravel())[::2]
        if width < 3.5 * step:  # one neighbour alone would tower on any slope
            rivals = (others[np.maximum(first - 1, 0)] + others[last]) / 2
        # A heap towers over the finer values beside it, which a narrow peak does not.
        towering = on_heap @ (on_heap >= 1.5 * rivals) >= 0.75 * on_heap.sum()
        # Weighted rows come in lumps, so they vary more than counts do; on a full grid the lumps are small.
        others[others.argmax()] = 0.0  # one of them may be a pile or an imputed value
        lump = max(others @ others / max(others.sum(), 1.0), 1.0)
        if len(values) * step > bulk_span(values):
            lump = min(lump, max(3 * counts.min(), np.sqrt(lump * counts.min())))
        if not (towering and _stand_out(on_heap / lump, (running[ends] - running[starts]) / lump, chance[best])):
            return None
    # A heap keeps the spelling that the data give it.
    heaps = np.where(last - first == 1, values[np.minimum(first, len(values) - 1)], centres)
    return Rounding(step, heaps, np.full(len(heaps), width), np.zeros(len(heaps)))


def _stand_out(on_heap: Array, around: Array, chance: float) -> bool:
    """Whether heaps hold more than their share of the rows around them, leaving aside the two that hold most."""
    expected = around * chance
    surprise = (on_heap - expected) / np.sqrt(expected * (1 - chance) + 0.25)
    rest = np.argsort(surprise)[:-2]
    return bool((on_heap - expected)[rest].sum() > 3 * np.sqrt(expected[rest].sum() * (1 - chance)) > 0)


def _uneven_grid(values: Array, counts: Array, tied: Array, step: float) -> Rounding | None:
    """Return the rounding of a grid that was transformed afterwards, as by a log, or converted and rounded again."""
    if len(tied) <= _RUN or len(values) > 100_000:
        return None
    gaps = np.diff(values)
    coarse = gaps > 1.5 * step
    if np.count_nonzero(coarse) < _RUN:
        return None
    bend = np.diff(np.log(gaps))
    smooth = np.abs(np.diff(bend)) < 0.03 + 0.4 * np.minimum(np.maximum(np.abs(bend[1:]), np.abs(bend[:-1])), 0.6)
    if step:  # a second rounding moves each gap by up to a step
        level = np.abs(np.diff(gaps)) < 1.5 * step
        smooth |= level[1:] & level[:-1]
    smooth &= coarse[2:] & coarse[1:-1] & coarse[:-2]
    in_run = np.convolve(np.convolve(smooth, np.ones(_RUN - 2), "valid") == _RUN - 2, np.ones(_RUN)) > 0
    regular = np.append(in_run, False) | np.append(False, in_run)
    if counts[regular].sum() < (0.6 if step else 0.25) * counts.sum() or np.mean(counts[regular] >= 2) < 0.5:
        return None
    if gaps[in_run].max() < 0.01 * bulk_span(values):  # too fine to matter
        return None
    # Between runs, where values of the grid are absent, the spacing is that of the runs on either side.
    spacing = np.interp(values, (values[1:] + values[:-1])[in_run] / 2, gaps[in_run])
    inner = np.where(in_run, gaps, np.minimum(gaps, np.minimum(spacing[1:], spacing[:-1]))) / 2
    below, above = np.append(spacing[0] / 2, inner), np.append(inner, spacing[-1] / 2)
    return Rounding(step, values.copy(), below + above, (above - below) / 2)
