"""Tell a pile at a detection limit from an end value that is merely common."""

import numpy as np

from .arrays import Array

Limits = tuple[float | None, float | None]

_NEIGHBOURS = 10
_SCALE_LEVELS = 12  # a column with no more distinct values than this is a rating scale
_COUNT_LEVELS = 25


def find_censoring(values: Array, counts: Array, step: float) -> Limits:
    """Return the detection limits of ascending distinct values, with None for an open end."""
    if len(values) <= _SCALE_LEVELS:
        return None, None
    inner = values[len(values) // 20 + 1], values[-(len(values) // 20) - 2]
    span = inner[1] - inner[0]
    near = slice(_NEIGHBOURS + 2)
    may_count = step == 1 and values[0] == 0
    if may_count and (len(values) < _COUNT_LEVELS or _falls_steeply(values[near], counts[near])):
        low = None
    else:
        low = _limit(values[near], counts[near], step, span)
    high = _limit(-values[::-1][near], counts[::-1][near], step, span)
    return low, None if high is None else -high


def _limit(values: Array, counts: Array, step: float, span: float) -> float | None:
    """Return the limit below which the first value stands for all, if it is a pile."""
    pile, gap = counts[0], values[1] - values[0]
    if pile < 3 or gap > span:  # far from everything, it is a code or a class of its own
        return None
    # A value that is merely common continues the trend of its neighbours.
    trend = np.clip(counts[1:3].sum() / counts[3:5].sum(), 1.0, 4.0)
    expected = max(counts[1:3].mean() * trend**0.75, counts[1:-1].mean())
    if counts[1:].max() <= 1 and not step:
        significant = True  # the only tie among measured values
    else:
        significant = pile > 1.5 * expected + 3 * np.sqrt(pile) and pile > counts[1:].max() * 1.5
    if not significant:
        return None
    # Laboratories also write 0 or half the limit. The limit is then where the measured values begin.
    spacing = (values[-1] - values[1]) / _NEIGHBOURS
    return float(values[1] - spacing if gap > 10 * spacing else values[0])


def _falls_steeply(values: Array, counts: Array) -> bool:
    """Whether the frequencies after zero fall away, as those of an overdispersed count do."""
    ones, later = counts[values == 1].sum(), counts[(values >= 4) & (values <= 7)].sum() / 4
    return bool(ones > 1.5 * later)


def is_code(values: Array, counts: Array) -> Array:
    """Return the positions of end values, such as -999, that are repeated but cannot be measurements."""
    if len(values) <= _SCALE_LEVELS:
        return np.empty(0, dtype=np.intp)
    trim = max(3, len(values) // 50)
    span = values[-trim - 1] - values[trim]
    ends = np.array([0, 1, 2, len(values) - 3, len(values) - 2, len(values) - 1])
    below = np.where(ends > 0, values[ends] - values[ends - 1], np.inf)
    above = np.where(ends < len(values) - 1, values[(ends + 1) % len(values)] - values[ends], np.inf)
    isolation = np.minimum(below, above) / span
    if isolation.max() <= 1:
        return np.empty(0, dtype=np.intp)
    share = counts[ends] / counts.sum()
    return ends[(counts[ends] > 1) & (((isolation > 1) & (share <= 0.1)) | (isolation > 15))]
