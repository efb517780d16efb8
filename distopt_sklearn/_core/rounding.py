"""Find out how a column was rounded, from its distinct values and their counts."""

from dataclasses import dataclass, field

import numpy as np

from .arrays import Array

_GAPS_EXAMINED = 512
_DIVISORS = np.arange(1, 11)
_NEIGHBOURS = np.array([-1, 1, -2, 2, -3, 3, -4, 4])[:, None]
_RUN = 4  # this many equal gaps in a row do not happen by chance


@dataclass(frozen=True)
class Rounding:
    """How wide an interval each recorded value stands for."""

    step: float = 0.0  # the grid of the whole column
    heaps: Array = field(default_factory=lambda: np.empty(0))  # ascending values that were rounded more coarsely
    heap_widths: Array = field(default_factory=lambda: np.empty(0))

    @property
    def typical(self) -> float:
        """The step to report: that of the heaps if there are any."""
        return float(np.median(self.heap_widths)) if len(self.heaps) else self.step

    @property
    def coarsest(self) -> float:
        return float(self.heap_widths.max()) if len(self.heaps) else self.step

    def widths(self, values: Array) -> Array:
        """Return the width of the interval behind each value."""
        if not len(self.heaps):
            return np.broadcast_to(self.step, values.shape)
        nearest = self.nearest_heap(values)
        width = self.heap_widths[nearest]
        return np.where(np.abs(values - self.heaps[nearest]) <= 1e-4 * width, width, self.step)

    def nearest_heap(self, values: Array) -> Array:
        return np.searchsorted(0.5 * (self.heaps[1:] + self.heaps[:-1]), values)


def find_rounding(values: Array, counts: Array) -> Rounding:
    """Return the column's grid, and the values that were rounded more coarsely than the rest."""
    step = grid_step(values)
    tied = np.flatnonzero(counts >= (3 if step else 2))
    if len(tied) <= _RUN or counts[tied].sum() < 0.1 * counts.sum():
        return Rounding(step)
    beside = np.concatenate([np.zeros(4), counts, np.zeros(4)])[tied + 4 + _NEIGHBOURS]
    towering = [tied[counts[tied] >= 2 * beside[:reach].max(axis=0)] for reach in (8, 2)]
    # Heaps either tower over the finer values between them, or have a stretch of the scale to themselves.
    for candidates in (*towering, tied):
        if len(candidates) <= _RUN:
            continue
        heaps = values[candidates]
        widths, regular = _regular_widths(heaps)
        coarse = widths > 1.5 * step
        if (regular & coarse).sum() > _RUN and counts[candidates[regular & coarse]].sum() >= 0.1 * counts.sum():
            # A stretch of the fine grid with all its values present is not a heap.
            stands_out = counts[candidates] >= 2 * _typical_between(values, counts, candidates, widths)
            if stands_out[regular & coarse].mean() >= 0.8:
                return Rounding(step, heaps[coarse], widths[coarse])
    return Rounding(step)


def grid_step(values: Array) -> float:
    """Return the step of the grid that ascending distinct values lie on, or 0.0 if there is none.

    Any offset, the blur of float32 or of a scaler, and a few values off the grid are allowed for.
    """
    middle, reach = len(values) // 2, _GAPS_EXAMINED // 2
    gaps = np.diff(values[max(middle - reach, 0) : middle + reach + 1])
    if len(gaps) < 2:
        return 0.0
    gaps.sort()
    # Gaps far below the others separate two spellings of one value, such as 0.3 and 0.1 + 0.2.
    gaps = gaps[gaps > 1e-5 * gaps[3 * len(gaps) // 4 - (len(gaps) < 5)]]
    if len(gaps) < 2:
        return 0.0
    steps = (gaps[[(len(gaps) - 1) // 2, len(gaps) // 8, 0], None] / _DIVISORS).reshape(-1, 1)
    multiples = np.rint(gaps / steps)
    # Blur adds up over a long gap unless the step is first averaged over the short ones.
    short = (multiples <= 10) & (np.abs(gaps / steps - multiples) < 0.05) & (multiples > 0)
    steps = ((short @ gaps) / (short * multiples).sum(axis=1))[:, None]
    ratios = gaps / steps
    multiples = np.rint(ratios)
    tolerance = 0.03 if len(gaps) >= 8 else 1e-3
    telling = multiples <= 200
    fitting = (np.abs(ratios - multiples) < tolerance) & (multiples > 0) & telling
    n_telling = telling.sum(axis=1)
    valid = (fitting.sum(axis=1) >= 0.9 * n_telling) & (n_telling >= max(2, 0.6 * len(gaps)))
    if not valid.any():
        return 0.0
    best = np.argmax(np.where(valid, steps[:, 0], 0.0))
    return float(f"{gaps[fitting[best]].sum() / multiples[best, fitting[best]].sum():.12g}")


def _regular_widths(heaps: Array) -> tuple[Array, Array]:
    """Return the local spacing at each heap, and which heaps lie in an evenly (or smoothly) spaced run."""
    gaps = np.diff(heaps)
    even = np.abs(gaps[1:] - gaps[:-1]) < 0.15 * gaps[1:]
    run_starts = np.convolve(even, np.ones(_RUN - 1), "valid") == _RUN - 1
    regular_gaps = np.convolve(run_starts, np.ones(_RUN)) > 0
    if not regular_gaps.any():
        return np.zeros(len(heaps)), np.zeros(len(heaps), dtype=bool)
    room = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    regular = np.append(regular_gaps, False) | np.append(False, regular_gaps)
    spacing = np.interp(heaps, heaps[:-1][regular_gaps] + gaps[regular_gaps] / 2, gaps[regular_gaps])
    return np.minimum(spacing, room), regular


def _typical_between(values: Array, counts: Array, heaps: Array, widths: Array) -> Array:
    """Return the mean count of the other values within each heap's interval, or 0 if it has none."""
    first = np.searchsorted(values, values[heaps] - 0.501 * widths)
    last = np.searchsorted(values, values[heaps] + 0.501 * widths)
    running = np.append(0.0, np.cumsum(counts))
    return (running[last] - running[first] - counts[heaps]) / np.maximum(last - first - 1, 1)
