"""Tell a pile at a detection limit from an end value that is merely common."""

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .codes import LEAST_LEVELS, bulk_span, is_customary
from .rounding import Rounding

Limits = tuple[float | None, float | None]

_EXAMINED = 48  # distinct values at each end
_MOST_STRAYS = 8
_NEIGHBOURS = 10
_SCALE_LEVELS = 12  # a grid with no more levels than this is a rating scale
_COUNT_LEVELS = 25
_SUBSTITUTES = np.array([2.0, np.sqrt(2)])  # the limit, over the value that is written for it


class Pile(NamedTuple):
    """A detection limit, and how far past it a value can lie and still stand for it."""

    limit: float | None = None
    reach: float | None = None


def find_piles(values: Array, counts: Array, rounding: Rounding, *, dilutions: bool = False) -> tuple[Pile, Pile]:
    """Return the lower and upper limit of ascending distinct values, which are logs if they are ``dilutions``."""
    if len(values) < LEAST_LEVELS or max(counts[:_MOST_STRAYS].max(), counts[-_MOST_STRAYS:].max()) < 3:
        return Pile(), Pile()
    span = bulk_span(values)
    if not dilutions and len(values) <= _SCALE_LEVELS + 2 and 0 < span < _SCALE_LEVELS * rounding.typical:
        # Strays and codes are no levels of the scale.
        levels = np.count_nonzero(np.abs(values - values[len(values) // 2]) <= _SCALE_LEVELS * rounding.typical)
        if levels <= _SCALE_LEVELS:
            return Pile(), Pile()
    low, high = (_pile(values[::way], counts[::way], way, rounding, span, dilutions) for way in (1, -1))
    return low, high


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
    near = slice(start, min(start + _EXAMINED, len(values) - 1))  # the other end may hold a pile too
    values, counts, step = values[near], counts[near], rounding.step
    if len(rounding.heaps):  # a heap is judged against other heaps, and a finer value against other fine ones
        heaped = rounding.on_heap(values)[1]
        if heaped[0]:
            return Pile(end, end - way * span) if _tops_heaps(counts[0], counts[heaped][1:], counts[1:]) else Pile()
        values, counts = values[~heaped], counts[~heaped]
        if len(values) < LEAST_LEVELS:
            return Pile(end, end - way * span) if counts[0] > 3 * counts[1:].max(initial=1.0) else Pile()
    distances, neighbours = way * (values[1:] - values[1]), min(_NEIGHBOURS, len(values) - 2)
    spacing, gap = distances[neighbours] / neighbours, way * (values[1] - end)
    may_count = step == 1 and way == 1 and end in (0, 1)
    if (may_count and few_levels) or not _is_pile(counts[0], counts[1:], distances, step, may_count):
        return Pile()
    # Laboratories also write 0 or half the limit. The limit is then where the measured values begin, abruptly.
    limit, row_spacing = end, spacing / counts[1 : neighbours + 1].mean()
    if gap > 4 * spacing and (counts[0] * row_spacing < span / 2 or others.sum() * row_spacing < 4 * span):
        named = [float(f"{limit:.7g}") for limit in end * _SUBSTITUTES if way == 1]
        named = [limit for limit in named if 0 < values[1] - limit < 5 * spacing and limit > end]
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
        return pile > 2 * counts.max() and _exceeds(pile, max(rate, _extrapolate(cells) * (cells[0] > 2)))
    first, second, later, last = cells[:2].mean(), cells[2:4].mean(), cells[4:8].mean(), cells[8:].mean()
    # The frequencies of an overdispersed count fall fast at first, then ever more slowly.
    if may_count:
        falling = cells[0] > 1.5 * cells[3:7].mean() or first > 2 * last + 1
    else:
        falling = first > 1.4 * later > 1.4 * last and first > 2 * last + 1 and pile < 10 * cells[0]
        falling = falling and (second + 0.5) / (later + 0.5) < ((first + 0.5) / (second + 0.5)) ** 1.3 + 3 / first
    expected = max(_extrapolate(cells), rate)
    return not falling and pile > 1.5 * counts[:_NEIGHBOURS].max() and _exceeds(pile, expected)


def _tops_heaps(pile: float, heaps: Array, others: Array) -> bool:
    """Whether a heap at the end is far above the heaps next to it."""
    if len(heaps) < 2:
        return False
    return pile > 1.5 * others.max() and _exceeds(pile, max(_extrapolate(heaps), heaps[:_NEIGHBOURS].mean()))


def _extrapolate(cells: Array) -> float:
    """Return the rows that the cell before these would hold if their rise toward it went on."""
    first, second = cells[:2]
    # The rise counts only as far as it is more than noise.
    return float(max(first * (first - np.sqrt(first + second) + 1) / (second + 1), (first + second) / 2))


def _exceeds(pile: float, expected: float) -> bool:
    """Whether a count lies three standard deviations above 1.5 times what is expected, by the Poisson deviance."""
    allowed = 1.5 * expected
    return bool(pile > allowed and 2 * (pile * np.log(pile / allowed) - pile + allowed) > 9)
