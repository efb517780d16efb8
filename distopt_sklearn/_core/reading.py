"""How recorded values relate to true ones: rounding, detection limits, truncation and scale."""

from dataclasses import dataclass, field

import numpy as np

from .arrays import Array
from .censoring import Limits, find_censoring
from .rounding import Rounding, find_rounding, grid_step

_LIMIT_SLACK = 2e-7  # a limit typed as 0.1 must catch the float32 nearest to it


@dataclass(frozen=True)
class Reading:
    """The way a column was recorded. Limits are in original units; the model lives on the working scale."""

    rounding: Rounding = field(default_factory=Rounding)
    censoring: Limits = (None, None)
    truncation: Limits = (None, None)
    log_scale: bool = False
    rounded_logs: bool = False  # the grid is even on the log scale, as in a dilution series

    def to_working(self, values: Array) -> Array:
        if not self.log_scale:
            return values
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0.0))

    def to_original(self, values: Array) -> Array:
        if not self.log_scale:
            return values
        with np.errstate(over="ignore"):
            return np.exp(values)

    def window(self) -> Array:
        """Return the bounds, on the working scale, outside which nothing is recorded."""
        low, high = self.truncation
        if low is None and high is None:
            return np.array([-np.inf, np.inf])
        return self.to_working(np.array([-np.inf if low is None else low, np.inf if high is None else high], float))

    def censored(self, values: Array) -> tuple[Array, Array]:
        """Return which values are at or past the lower limit, and which the upper."""
        low, high = self.censoring
        slack = [min(abs(limit or 0.0) * _LIMIT_SLACK, 1e-3 * (self.rounding.step or 1.0)) for limit in (low, high)]
        return (
            values <= (-np.inf if low is None else low + slack[0]),
            values >= (np.inf if high is None else high - slack[1]),
        )

    def rounded_bounds(self, values: Array) -> tuple[Array, Array]:
        """Return the interval, on the working scale, of the true values that round to each recorded one."""
        if self.rounded_logs:
            logs = self.to_working(values)
            half = self.rounding.widths(logs) / 2
            return logs - half, logs + half
        half = self.rounding.widths(values) / 2
        return self.to_working(values - half), self.to_working(values + half)

    def bounds(self, values: Array) -> tuple[Array, Array]:
        """Return the interval behind each value once the limits are allowed for too."""
        lower, upper = self.rounded_bounds(values)
        below, above = self.censored(values)
        low, high = self.censoring
        if low is not None:
            lower[below], upper[below] = -np.inf, self.rounded_bounds(np.array([low], dtype=float))[1]
        if high is not None:
            lower[above], upper[above] = self.rounded_bounds(np.array([high], dtype=float))[0], np.inf
        start, end = self.window()
        return np.clip(lower, start, end), np.clip(upper, start, end)

    def record(self, true_values: Array, anchor: float, heaped_share: float, rng: np.random.Generator) -> Array:
        """Return values in original units as this reading would record them; ``anchor`` is a value on the grid."""
        values, origin = (np.log(true_values), np.log(anchor)) if self.rounded_logs else (true_values, anchor)
        exact, rounding = values, self.rounding
        if rounding.step:
            values = origin + np.rint((exact - origin) / rounding.step) * rounding.step
        if len(rounding.heaps):
            nearest = rounding.nearest_heap(exact)
            within = np.abs(exact - rounding.heaps[nearest]) <= rounding.heap_widths[nearest] / 2
            values = np.where(within & (rng.random(exact.shape) < heaped_share), rounding.heaps[nearest], values)
        if self.rounded_logs:
            values = np.exp(values)
        elif self.log_scale:
            values = np.where(values > 1e-6 * rounding.step, values, true_values)
        return values if self.censoring == (None, None) else np.clip(values, *self.censoring)


@dataclass(frozen=True)
class ReadingOptions:
    """What the user said about a column; "auto" leaves it to the data."""

    resolution: float | str | None = "auto"
    censoring: Limits | str | None = "auto"
    truncation: Limits | None = None
    log_scale: bool = False

    def read(self, values: Array, counts: Array) -> Reading:
        """Return the reading of ascending distinct values with their counts."""
        rounded_logs = False
        if not isinstance(self.resolution, str):
            rounding = Rounding(float(self.resolution or 0.0))
        elif self.log_scale and (log_step := grid_step(np.log(values))) > 0.05:
            rounding, rounded_logs = Rounding(log_step), True
        else:
            rounding = find_rounding(values, counts)
        if isinstance(self.censoring, str):
            censoring = find_censoring(values, counts, 0.0 if rounded_logs else rounding.step)
        else:
            censoring = self.censoring or (None, None)
        return Reading(rounding, censoring, self.truncation or (None, None), self.log_scale, rounded_logs)
