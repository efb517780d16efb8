"""What a whole column says about its measurement: range, accuracy and the narrowest believable component."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._data.grids import grid_step
from .._kernels.arrays import Array

# A normal this narrow, in steps, gives one recorded value a probability of 1; a narrower one would claim more.
NARROWEST = 1 / np.sqrt(2 * np.pi)
_LEAST_SHARE_OF_SPREAD = 3e-4
_MOST_GRID_POINTS = 5000


@dataclass(frozen=True)
class Scale:
    """A summary of one column, from which its families take their priors."""

    centre: float  # the median
    spread: float  # the standard deviation
    bulk: float  # a standard deviation that ignores outliers
    extent: float  # the range, 0 for a constant column
    step: float  # the stated accuracy or the rounding step, 0 if there is neither
    accuracy: float
    floor: float  # the least standard deviation of a component

    @property
    def log_std_range(self) -> float:
        """The width of the prior on a log standard deviation: from the floor to the range, and at least 1."""
        return float(np.log(max(self.extent / self.floor, np.e)))

    @property
    def log_volume(self) -> float:
        """The log size of the prior's box, for a mean anywhere in the range and a log standard deviation."""
        return float(np.log(self.extent) + np.log(self.log_std_range)) if self.extent else -np.inf

    def grid_excess(self, log_density: Callable[[Array], Array]) -> Array:
        """Return the log of how far densities (..., n) times the step add up to more than 1 over the column's grid.

        A narrow component on a grid point claims more probability than there is, and would pass for a real class.
        """
        reach = int(min(self.extent / self.step + 5, _MOST_GRID_POINTS)) if self.step else -1
        grid = self.centre + self.step * np.arange(-reach, reach + 1)
        return np.log(np.maximum(np.exp(log_density(grid)).sum(axis=-1) * self.step, 1.0))


def measure(x: Array, weights: Array, accuracy: float | None = None) -> Scale:
    """Summarise observed values with positive weights."""
    if weights.min() == weights.max():
        x = np.sort(x)
    else:
        order = np.argsort(x)
        x, weights = x[order], weights[order]
    running = np.cumsum(weights)
    low, centre, high = x[np.searchsorted(running, running[-1] * np.array([0.16, 0.5, 0.84]))]
    extent = x[-1] - x[0]
    if extent <= 4 * np.spacing(abs(centre)):
        unit = accuracy or abs(centre) or 1.0
        return Scale(centre, NARROWEST * unit, unit, 0.0, accuracy or 0.0, unit, NARROWEST * unit)
    relative = (x - centre) / extent
    relative -= relative @ weights / running[-1]
    spread = extent * np.sqrt(relative**2 @ weights / running[-1])
    distinct = x[np.append(True, x[1:] > x[:-1])]
    if accuracy:
        step, floor = accuracy, NARROWEST * accuracy
    else:
        step = grid_step(distinct)
        gaps = np.sort(np.diff(distinct))
        # Gaps far below the others separate two spellings of one value.
        gaps = gaps[gaps > 1e-7 * gaps[3 * len(gaps) // 4]]
        median_gap = gaps[(len(gaps) - 1) // 2]
        accuracy = step or gaps[len(gaps) // 10]
        floor = max(NARROWEST * accuracy, _LEAST_SHARE_OF_SPREAD * median_gap * len(gaps))
    spread = max(spread, floor)
    return Scale(centre, spread, max((high - low) / 2 or spread, floor), extent, step, accuracy, floor)


def stacked(scales: list[Scale], name: str) -> Array:
    """Return one field of several columns' scales."""
    return np.array([getattr(scale, name) for scale in scales])


def corrected_spread(scatter: Array, counts: Array, fallback: Array | float, least_rows: float = 2.0) -> Array:
    """Return ``scatter / (counts - 1)``; a component short of ``least_rows`` borrows the rest at ``fallback``."""
    borrowed = np.maximum(least_rows - counts, 0.0)
    return (scatter + borrowed * fallback) / (np.maximum(counts - 1, 0.0) + borrowed)
