"""The interval behind each recorded value, and the grid that a column lies on."""

from dataclasses import dataclass, field

import numpy as np

from .._kernels.arrays import Array

HEAP_TOLERANCE = 2e-4  # of its width: how near a heap a value must lie to be on it

_GAPS_EXAMINED = 512
_DIVISORS = np.arange(1, 11)


@dataclass(frozen=True)
class Rounding:
    """How wide an interval each recorded value stands for."""

    step: float = 0.0  # the grid of the whole column
    heaps: Array = field(default_factory=lambda: np.empty(0))  # ascending values that were rounded more coarsely
    heap_widths: Array = field(default_factory=lambda: np.empty(0))
    heap_shifts: Array = field(default_factory=lambda: np.empty(0))  # from each heap to the middle of its interval

    @property
    def typical(self) -> float:
        """The step to report: that of the heaps if there are any."""
        steps = np.sort(self.heap_widths + 2 * np.abs(self.heap_shifts))
        return float(steps[len(steps) // 2]) if len(steps) else self.step

    @property
    def coarsest(self) -> float:
        return float(self.heap_widths.max()) if len(self.heaps) else self.step

    def widths(self, values: Array) -> Array:
        """Return the width of the interval behind each value."""
        if not len(self.heaps):
            return np.broadcast_to(self.step, values.shape)
        nearest, heaped = self.on_heap(values)
        return np.where(heaped, self.heap_widths[nearest], self.step)

    def intervals(self, values: Array) -> tuple[Array, Array]:
        """Return the bounds of the true values that round to each recorded one."""
        if not len(self.heaps):
            return values - self.step / 2, values + self.step / 2
        nearest, heaped = self.on_heap(values)
        middles = np.where(heaped, (self.heaps + self.heap_shifts)[nearest], values)
        half = np.where(heaped, self.heap_widths[nearest], self.step) / 2
        return middles - half, middles + half

    def nearest_heap(self, values: Array) -> Array:
        return np.searchsorted(0.5 * (self.heaps[1:] + self.heaps[:-1]), values)

    def on_heap(self, values: Array) -> tuple[Array, Array]:
        """Return the nearest heap of each value, and whether the value is that heap."""
        nearest = self.nearest_heap(values)
        return nearest, np.abs(values - self.heaps[nearest]) <= HEAP_TOLERANCE * self.heap_widths[nearest]

    def within_heap(self, values: Array) -> tuple[Array, Array]:
        """Return the nearest heap of each value, and whether the value lies in that heap's interval."""
        nearest = self.nearest_heap(values)
        return nearest, np.abs(values - (self.heaps + self.heap_shifts)[nearest]) <= 0.501 * self.heap_widths[nearest]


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


def dilution_step(logs: Array, counts: Array) -> float:
    """Return the step of a dilution series from its ascending logs, or 0.0 if it is none."""
    if 3 < len(logs) <= 64 and counts.max() > 1:
        # Laboratories shorten the labels of a twofold series, as in 0.015, 0.03, 0.06, 0.12, 0.25.
        doublings = np.diff(logs) / np.log(2)
        whole = np.rint(doublings)
        if whole.min() > 0 and np.abs(doublings - whole).max() < 0.1:
            return float(np.log(2) * np.gcd.reduce(whole.astype(int)))
    step = grid_step(logs)
    return step if step > 0.05 else 0.0
