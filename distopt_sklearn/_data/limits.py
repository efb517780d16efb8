"""Tell a pile at a detection limit from an end value that is merely common."""

from bisect import bisect
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Array
from .grids import Rounding
from .point_masses import LEAST_LEVELS, bulk_span, is_customary

Limits = tuple[float | None, float | None]

_EXAMINED = 48  # distinct values at each end
_MOST_STRAYS = 8
_NEIGHBOURS = 10
_SCALE_LEVELS = 12  # a grid with no more levels than this is a rating scale
_COUNT_LEVELS = 25
_COARSE_LEVELS = 30
_SUBSTITUTES = np.array([2.0, np.sqrt(2)])  # the limit, over the value that is written for it
# How the 16 frequencies after an end value fall: as an overdispersed count's do, or as the side of a normal's.
_PLACES = np.arange(1.0, 17.0)
_COUNT_SHAPES = np.array([-a * np.log(_PLACES) - b * _PLACES for a in (0.5, 0.75, 1, 1.5, 2) for b in (0, 0.05, 0.15)])
_NORMAL_SHAPES = np.array(
    [-0.5 * (z + h * _PLACES) ** 2 for z in np.linspace(-1, 3, 9) for h in 0.8 / 1.25 ** np.arange(16)]
)


class Pile(NamedTuple):
    """A detection limit, and how far past it a value can lie and still stand for it."""

    limit: float | None = None
    reach: float | None = None


def find_piles(values: Array, counts: Array, rounding: Rounding, *, dilutions: bool = False) -> tuple[Pile, Pile]:
    """Return the lower and upper limit of ascending distinct values, which are logs if they are ``dilutions``."""
    if len(values) < LEAST_LEVELS or max(counts[:_MOST_STRAYS].max(), counts[-_MOST_STRAYS:].max()) < 3:
        return Pile(), Pile()
    span = bulk_span(values)
    low, high = (_pile(values[::way], counts[::way], way, rounding, span, dilutions) for way in (1, -1))
    return low, high


def _is_decimal(step: float) -> bool:
    """Whether a step is one that people choose, and not what a scaler made of it."""
    return abs(100 * step - round(100 * step)) < 1e-4 and step > 0.005


def _is_rating_scale(values: Array, step: float) -> bool:
    """Whether the values, strays aside, are a few adjacent levels that are or may have been whole numbers."""
    if not step or len(values) > _SCALE_LEVELS + _MOST_STRAYS:
        return False
    levels = values[np.abs(values - values[len(values) // 2]) <= (_SCALE_LEVELS + 1) * step]
    decimal = step < 0.9 and _is_decimal(step) and abs(np.ptp(levels) - 1) > 1e-4
    return bool(np.ptp(levels) < (_SCALE_LEVELS - 0.5) * step and not decimal)


def _pile(values: Array, counts: Array, way: int, rounding: Rounding, span: float, dilutions: bool) -> Pile:
    """Return the pile, if any, at the start of values that ascend (``way`` 1) or descend (-1)."""
    gaps = way * np.diff(values[: min(_MOST_STRAYS, len(values) - LEAST_LEVELS + 1) + 1])
    # A value far from everything is a stray, a code or a class of its own, and the pile may lie behind it.
    far = [at for at in np.flatnonzero(gaps > 0.3 * span) if gaps[at] > span or is_customary(values[at])]
    start = far[-1] + 1 if far else 0
    if counts[start] < 3 or len(values) - start < LEAST_LEVELS:
        return Pile()
    few_levels, end, others = len(values) < _COUNT_LEVELS, float(values[start]), counts[start + 1 :]
    if dilutions:  # a series stops at the ends of the plate, so a commonest end value is a limit
        pile, beside = counts[start : start + 2]
        return Pile(end, end - way * span) if pile - beside > 2 * np.sqrt(pile + beside) else Pile()
    if _is_rating_scale(values, rounding.step):
        return Pile()
    if len(rounding.heaps) and rounding.on_heap(values[start : start + 1])[1][0]:
        return Pile(end, end - way * span) if _tops_heaps(values[start:-1], counts[start:-1], rounding) else Pile()
    near = slice(start, min(start + _EXAMINED, len(values) - 1))  # the other end may hold a pile too
    values, counts, step = values[near], counts[near], rounding.step
    if len(rounding.heaps):  # a finer value is judged against other fine ones
        heaped = rounding.on_heap(values)[1]
        values, counts = values[~heaped], counts[~heaped]
        if len(values) < LEAST_LEVELS:
            return Pile(end, end - way * span) if counts[0] > 3 * counts[1:].max(initial=1.0) else Pile()
    distances, neighbours = way * (values[1:] - values[1]), min(_NEIGHBOURS, len(values) - 2)
    spacing, gap = distances[neighbours] / neighbours, way * (values[1] - end)
    may_count = step == 1 and way == 1 and end in (0, 1)
    # Half the limit, written for the values under it, stands apart from the grid however few they are.
    halved = way == 1 and gap > 2.5 * step > 0 and np.abs(end * _SUBSTITUTES - values[1]).min() < 1.01 * step
    halved = halved and distances[3] < 3.5 * step and counts[0] >= max(5, counts[1:3].mean())
    coarse = span < _COARSE_LEVELS * step and _is_decimal(step) and not may_count
    shown = halved or (coarse and _cuts_a_slope(counts[0], counts[1:4], distances[2] / step))
    if not shown and ((may_count and few_levels) or not _is_pile(counts[0], counts[1:], distances, step, may_count)):
        return Pile()
    # Laboratories also write 0 or half the limit. The limit is then where the measured values begin, abruptly.
    limit, row_spacing = end, spacing / counts[1 : neighbours + 1].mean()
    abrupt = counts[0] * row_spacing < span / 2 or others.sum() * row_spacing < 4 * span
    if step:  # on a full grid even a short gap is telling
        spacing = max(row_spacing, 0.15 * step)
    if abrupt and gap > max(4 * spacing, 1.5 * step):
        named = [float(f"{limit:.7g}") for limit in end * _SUBSTITUTES if way == 1]
        named = [limit for limit in named if 0.5 * step < values[1] - limit < 5 * spacing and limit > end]
        if named:
            limit = named[0]
        elif gap > 10 * spacing:
            limit = values[1] - way * (step * max(round(spacing / step), 1) if step else spacing)
    return Pile(float(limit), end - way * span)


def _is_pile(pile: float, counts: Array, distances: Array, step: float, may_count: bool) -> bool:
    """Whether a value's rows are far more than the trend of its neighbours, at ``distances`` from the first, gives."""
    if not step:
        return bool(pile >= 3 and (counts.max() <= 1 or pile > 2 * counts.max() + 1.5 * np.sqrt(pile)))
    places = np.rint(distances / step)
    cells = np.bincount(np.minimum(places, 16).astype(np.intp), counts, 17)[:16]
    neighbours = min(_NEIGHBOURS, len(counts) - 1)
    rate = counts[:neighbours].sum() / max(places[neighbours], 1.0)
    if (
        np.median(np.diff(places[: neighbours + 1])) > 1
    ):  # a fine grid, mostly empty, on which weights alone make counts differ
        return pile > 2 * counts.max() and _exceeds(pile, max(1.5 * rate, _common_end(cells) * (cells[0] > 2)))
    if pile <= 1.5 * counts[:_NEIGHBOURS].max() or not _exceeds(pile, max(1.5 * rate, _common_end(cells))):
        return False
    if may_count:
        return bool(cells[0] <= 1.5 * cells[3:7].mean() and cells[:2].mean() <= 2 * cells[8:].mean() + 1)
    return not _falls_like_a_count(cells, pile)


def _cuts_a_slope(pile: float, following: Array, steps_to_third: float) -> bool:
    """Whether the end of a coarse grid towers over a gentle slope, which a group that wide would have continued.

    With few cells to a group, a pile is seldom more than twice its neighbour, and no trend can be told from noise.
    """
    first, second, third = following
    gentle = steps_to_third < 2.5 and second >= 0.3 * first and second + third >= max(0.5 * first, 6)
    beside = (first + max(first, second)) / 2
    return bool(gentle and pile > 1.25 * beside and pile - beside > 1.3 * np.sqrt(pile + beside))


def _falls_like_a_count(cells: Array, pile: float) -> bool:
    """Whether frequencies fall fast at first and then ever more slowly, up to the valley before any further group."""
    pairs = cells[1:] + cells[:-1]
    risen = np.flatnonzero(pairs > 2 * np.minimum.accumulate(pairs) + 5)
    cells = cells[: max(pairs[: risen[0]].argmin() + 1, 3)] if len(risen) else cells
    count, normal = (
        (shapes @ cells - cells.sum() * np.log(np.exp(shapes).sum(axis=1))).max()
        for shapes in (_COUNT_SHAPES[:, : len(cells)], _NORMAL_SHAPES[:, : len(cells)])
    )
    # Where the two fit alike, the height of the pile decides: few counts have many more zeros than ones.
    return bool(count - normal > max(6 * np.log(pile / cells[0] / 4), -0.5) and pile < 7 * cells[0])


def _tops_heaps(values: Array, counts: Array, rounding: Rounding) -> bool:
    """Whether the first value, a heap, is far above what the finer values around it, or else the next heaps, give."""
    width = rounding.widths(values[:1])[0]
    own, near = (bisect(values, reach * width, key=lambda value: abs(value - values[0])) for reach in (0.5, 10.5))
    tied = 1 + np.flatnonzero(counts[1:near] >= 2)
    heaps = counts[tied[rounding.on_heap(values[tied])[1]]]
    if len(heaps) < 2 or counts[0] <= 1.5 * heaps[:2].max():
        return False
    inside, further = counts[1:own].sum(), counts[own:near].sum() - heaps.sum()
    if inside >= 5 and further >= 20:
        return _exceeds(counts[0], 2.5 * (inside + np.sqrt(inside)) * heaps.sum() / further)
    return _exceeds(counts[0], max(1.5 * heaps.mean(), _common_end(heaps)))


def _common_end(cells: Array) -> float:
    """Return the most rows that the cell before these could hold as a plain continuation of them."""
    first, second = cells[:2]
    # A rise toward it counts only as far as it is more than noise.
    trend = first * (first - np.sqrt(first + second) + 1) / (second + 1)
    return float(max(min(1.9 * first, 1.5 * trend), 1.1 * trend, 0.75 * (first + second)))


def _exceeds(pile: float, allowed: float) -> bool:
    """Whether a count lies three standard deviations above what is allowed, by the Poisson deviance."""
    return bool(pile > allowed and 2 * (pile * np.log(pile / allowed) - pile + allowed) > 9)
