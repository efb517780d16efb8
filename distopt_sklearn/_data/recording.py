"""How recorded values relate to true ones: rounding, detection limits, truncation and scale."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._kernels.arrays import Array
from .grids import Rounding, dilution_step
from .heaps import find_rounding
from .limits import Limits, Pile, find_piles
from .point_masses import bulk_span, find_fill

_LIMIT_SLACK = 2e-7  # a limit typed as 0.1 must catch the float32 nearest to it
OPEN: Limits = (None, None)


def closed(limits: Limits) -> Array:
    """Return a pair of limits with infinity for an open end."""
    return np.array([-np.inf if limits[0] is None else limits[0], np.inf if limits[1] is None else limits[1]], float)


def loosened(limits: Limits) -> Array:
    """Return ``closed`` limits, each widened to the float32 nearest to it, which data stored that way may hold."""
    exact = closed(limits)
    single = np.where(np.abs(exact) < 1e38, np.clip(exact, -1e38, 1e38).astype(np.float32), exact)
    return np.array([min(exact[0], single[0]), max(exact[1], single[1])])


@dataclass(frozen=True)
class Recording:
    """The way a column was recorded. Limits are in original units; the model lives on the working scale."""

    rounding: Rounding = field(default_factory=Rounding)
    censoring: Limits = OPEN
    truncation: Limits = OPEN
    log_scale: bool = False
    rounded_logs: bool = False  # the grid is even on the log scale, as in a dilution series
    reach: Limits = OPEN  # past a limit that was found and not given, values beyond these are strays
    exact_limits: tuple[bool, bool] = (False, False)  # a limit that is off the grid was not rounded
    fill: float | None = None  # the value that was written in the gaps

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
        return self.to_working(closed(self.truncation)) if self.truncation != OPEN else closed(OPEN)

    @property
    def takes_zeros(self) -> bool:
        """Whether values at or below zero have a meaning: on a log scale, only under a limit that the user gave."""
        return not self.log_scale or ((self.censoring[0] or 0.0) > 0 and self.reach[0] is None)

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
            return self.rounding.intervals(self.to_working(values))
        lower, upper = self.rounding.intervals(values)
        return self.to_working(lower), self.to_working(upper)

    @cached_property
    def measurable(self) -> Array:
        """The bounds, on the working scale, between which a true value is not censored."""
        if self.censoring == OPEN:
            return closed(OPEN)
        limits = closed(self.censoring)
        lower, upper = self.rounded_bounds(limits)
        return np.where(self.exact_limits, self.to_working(limits), [upper[0], lower[1]])

    def bounds(self, values: Array) -> tuple[Array, Array]:
        """Return the interval behind each value once the limits are allowed for too."""
        lower, upper = self.rounded_bounds(values)
        if self.censoring != OPEN:
            (below, above), (low, high) = self.censored(values), self.measurable
            lower, upper = np.clip([lower, upper], low, high)
            lower[below], upper[below] = -np.inf, low
            lower[above], upper[above] = high, np.inf
        if self.truncation != OPEN:
            lower, upper = np.clip([lower, upper], *self.window())
        return lower, upper

    def record(self, true_values: Array, anchor: float, heaped_share: float, rng: np.random.Generator) -> Array:
        """Return values in original units as this recording would record them; ``anchor`` is a value on the grid."""
        values, origin = (np.log(true_values), np.log(anchor)) if self.rounded_logs else (true_values, anchor)
        exact, rounding = values, self.rounding
        if rounding.step:
            values = origin + np.rint((exact - origin) / rounding.step) * rounding.step
        if len(rounding.heaps):
            nearest, within = rounding.within_heap(exact)
            values = np.where(within & (rng.random(exact.shape) < heaped_share), rounding.heaps[nearest], values)
        if self.rounded_logs:
            values = np.exp(values)
        elif self.log_scale:
            values = np.where(values > 1e-6 * rounding.step, values, true_values)
        return values if self.censoring == OPEN else np.clip(values, *self.censoring)


@dataclass(frozen=True)
class RecordingOptions:
    """What the user said about a column; "auto" leaves it to the data."""

    resolution: float | str | None = "auto"
    censoring: Limits | str | None = "auto"
    truncation: Limits | None = None
    log_scale: bool = False

    @property
    def takes_zeros(self) -> bool:
        return self._given().takes_zeros

    def _given(self) -> Recording:
        """Return the recording of a column in which nothing is found."""
        step = 0.0 if isinstance(self.resolution, str) else float(self.resolution or 0.0)
        censoring = OPEN if isinstance(self.censoring, str) else self.censoring or OPEN
        return Recording(Rounding(step), censoring, self.truncation or OPEN, self.log_scale)

    def read(self, values: Array, counts: Array) -> Recording:
        """Return the recording of ascending distinct values with their counts."""
        recording = self._given()
        if not len(values):
            return recording
        if isinstance(self.resolution, str):
            recording = _with_rounding(recording, values, counts)
        if recording.truncation != OPEN and recording.rounding.step:
            recording = _with_whole_steps(recording, values, counts)
        if isinstance(self.censoring, str):
            recording = _with_piles(recording, values, counts)
        return recording if recording.censoring == OPEN else _with_exact_limits(recording, values)


def _with_rounding(recording: Recording, values: Array, counts: Array) -> Recording:
    if recording.log_scale:
        first = values.searchsorted(0.0, "right")
        middle = max((first + len(values)) // 2 - 512, first)
        if step := dilution_step(np.log(values[middle : middle + 1024]), counts[middle : middle + 1024]):
            return replace(recording, rounding=Rounding(step), rounded_logs=True)
    rounding = find_rounding(values, counts)
    fill = find_fill(values, counts, rounding)
    return replace(recording, rounding=rounding, fill=fill) if rounding.coarsest or fill is not None else recording


def _with_whole_steps(recording: Recording, values: Array, counts: Array) -> Recording:
    """Move each truncation to the edge of the last grid value that it admits, since rows are kept as recorded."""
    step, limits = recording.rounding.step, closed(recording.truncation)
    if recording.rounded_logs:
        values, limits = recording.to_working(values), recording.to_working(limits)
    elif 100 * step < bulk_span(values):
        return recording
    ways, ends = np.array([1, -1]), values[[0, -1]]
    known = np.isfinite(limits) & np.isfinite(ends)
    steps = ways * (np.where(known, ends, 0.0) - np.where(known, limits, 0.0)) / step
    # A limit on the grid with no row of its own, beside a common value, was itself excluded.
    admitted = np.where((np.abs(steps - 1) < 1e-3) & (counts[[0, -1]] >= 10), 0.0, np.floor(steps + 1e-3))
    edges = ends - ways * (admitted + 0.5) * step
    low, high = (np.exp(edges) if recording.rounded_logs else edges).tolist()
    return replace(recording, truncation=(low if known[0] else recording.truncation[0], high if known[1] else None))


def _with_piles(recording: Recording, values: Array, counts: Array) -> Recording:
    if recording.rounded_logs:
        found = find_piles(np.log(values), counts, recording.rounding, dilutions=True)
        low, high = (Pile(*(None if at is None else float(f"{np.exp(at):.12g}") for at in pile)) for pile in found)
    else:
        low, high = find_piles(values, counts, recording.rounding)
    if low.limit is None and high.limit is None:
        return recording
    # Nothing lies past a truncation, so a pile there stands for itself.
    if recording.truncation != OPEN:
        (lower, upper), (start, end) = recording.rounded_bounds(closed((low.limit, high.limit))), recording.window()
        low = Pile() if recording.truncation[0] is not None and np.isclose(lower[0], start, 1e-9, 0) else low
        high = Pile() if recording.truncation[1] is not None and np.isclose(upper[1], end, 1e-9, 0) else high
    return replace(recording, censoring=(low.limit, high.limit), reach=(low.reach, high.reach))


def _with_exact_limits(recording: Recording, values: Array) -> Recording:
    step, measured = recording.rounding.step, np.flatnonzero(~np.logical_or(*recording.censored(values)))
    if not step or not len(measured):
        return recording
    limits, nearest = closed(recording.censoring), values[measured[[0, -1]]]
    if recording.rounded_logs:
        limits, nearest = recording.to_working(limits), np.log(nearest)
    steps = np.where(np.isfinite(limits), limits - nearest, 0.0) / step
    low, high = np.abs(steps - np.rint(steps)) > 0.1
    return replace(recording, exact_limits=(bool(low), bool(high)))
