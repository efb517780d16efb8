"""Reduce a column once, to distinct values with counts, in standard units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._kernels.arrays import Array, blocks, running_totals
from .checks import LARGEST_VALUE, require_distinct, require_in_range, require_measured
from .point_masses import PointMass, find_codes
from .recording import OPEN, Recording, RecordingOptions, closed

_LEVELS = (np.arange(33) + 0.5) / 33
_NEGLIGIBLE_WIDTH = 1e-3
_SMALLEST_STD = 1e-5


@dataclass(frozen=True)
class Sample:
    """Distinct values as ``(working value - centre) / scale``. Those at ``wide`` stand for intervals."""

    values: Array
    counts: Array
    wide: Array
    lower: Array
    upper: Array
    centre: float
    scale: float  # about the standard deviation, blind to strays and to empty space between groups
    recording: Recording
    coded_rows: float = 0.0  # all the rows set aside: point_masses, and strays past a limit
    point_masses: tuple[PointMass, ...] = ()
    beyond: tuple[PointMass, ...] = ()  # values in a censored pile that lie too far out to belong to it

    @cached_property
    def cumulative(self) -> Array:
        """The number of rows before each value, and last their total."""
        return running_totals(self.counts)

    @property
    def n(self) -> float:
        return float(self.cumulative[-1])

    @cached_property
    def window(self) -> Array:
        return (self.recording.window() - self.centre) / self.scale

    @cached_property
    def std_floor(self) -> float:
        """The narrowest component that the data can show: that of one rounding step."""
        recording = self.recording
        if self.counts[self.wide].sum() >= (0.8 if len(recording.rounding.heaps) else 1 - 1e-12) * self.n:
            widths = self.upper - self.lower
            # A limit or a truncation may have cut the outer intervals short.
            step = np.min(widths[1:-1] if len(widths) > 2 else widths)
        else:
            step = self._step
        return float(max(step / np.sqrt(12), _SMALLEST_STD)) if np.isfinite(step) else _SMALLEST_STD

    @property
    def _step(self) -> float:
        """The finest rounding step, in standard units."""
        recording = self.recording
        stretch = np.exp(self.centre + self.scale * self.values[-1]) if recording.log_scale else 1.0
        return float(recording.rounding.step / self.scale / (1.0 if recording.rounded_logs else stretch))

    def index_at(self, levels: Array) -> Array:
        """Return the position of the value at each level of the empirical CDF."""
        # The nudge settles a level that falls exactly between two values the same way in every unit.
        return np.minimum(self.cumulative[1:].searchsorted(levels * (self.n * (1 + 1e-11))), len(self.values) - 1)

    def quantiles(self, levels: Array) -> Array:
        """Return the values at levels of the empirical CDF, with the rows of an interval spread across it."""
        index = self.index_at(levels)
        if not len(self.wide):
            return self.values[index]
        cell = np.minimum(self.wide.searchsorted(index), len(self.wide) - 1)
        # How far the rows of an open interval reach is unknown; one unit is a start.
        lower = np.where(np.isinf(self.lower), self.upper - 1, self.lower)[cell]
        upper = np.where(np.isinf(self.upper), self.lower + 1, self.upper)[cell]
        within = (levels * self.n - self.cumulative[index]) / self.counts[index]
        return np.where(self.wide[cell] == index, lower + within * (upper - lower), self.values[index])

    def rows_below(self, edges: Array) -> Array:
        return self.cumulative[self.values.searchsorted(edges)]

    def log_density_shift(self) -> float:
        """Return what turns a mean log-likelihood in standard units into one in the column's own."""
        censored = self.wide[np.isinf(self.upper - self.lower)]
        shift = np.log(self.scale) * (self.n - self.counts[censored].sum())
        if self.recording.log_scale:
            logs = self.centre + self.scale * self.values
            logs[censored] = 0.0
            shift += logs @ self.counts
        return float(-shift / self.n)

    def without_codes(self) -> "Sample":
        """Return the sample less any repeated value that lies far from all the rest, and strays past a limit."""
        sample = self
        if self.beyond:
            counts = self.counts.copy()
            for point in self.beyond:
                counts[0 if point.value < closed(self.recording.reach)[0] else -1] -= point.size
            if counts.min() > 0:
                rows = self.coded_rows + sum(point.size for point in self.beyond)
                point_masses = (*self.point_masses, *(point for point in self.beyond if point.is_code))
                sample = replace(self, counts=counts, coded_rows=rows, point_masses=point_masses, beyond=())
        codes = find_codes(sample.values, sample.counts, self._step, self._recorded)
        codes = codes[~np.isin(codes, self.wide[np.isinf(self.upper - self.lower)])] if len(codes) else codes
        if not len(codes):
            return sample
        kept = ~np.isin(self.wide, codes)
        return replace(
            sample,
            values=np.delete(sample.values, codes),
            counts=np.delete(sample.counts, codes),
            wide=self.wide[kept] - codes.searchsorted(self.wide[kept]),
            lower=self.lower[kept],
            upper=self.upper[kept],
            coded_rows=sample.coded_rows + float(sample.counts[codes].sum()),
            point_masses=(
                *sample.point_masses,
                *(PointMass(self._recorded(self.values[at]), float(self.counts[at]), True) for at in codes),
            ),
        )

    def _recorded(self, value: float) -> float:
        return float(f"{self.recording.to_original(np.array(self.centre + self.scale * value)):.14g}")


def collapse(column: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the ascending distinct values and their counts, without missing or weightless rows."""
    if weights is None:
        values, counts = np.sort(column), None
    else:
        order = column.argsort()
        order = order if weights.all() else order[weights[order] > 0]
        values, counts = column[order], weights[order]
        del order
    values = values[: values.searchsorted(np.nan)]
    is_new = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=is_new[1:])
    if is_new.all():
        return values, np.ones(len(values)) if counts is None else counts[: len(values)]
    starts = np.flatnonzero(is_new)
    if counts is not None:
        return values[starts], np.add.reduceat(counts[: len(values)], starts)
    counts = np.empty(len(starts))
    np.subtract(starts[1:], starts[:-1], out=counts[:-1])
    counts[-1] = len(values) - starts[-1]
    return values[starts], counts


def reduce_column(
    column: Array, weights: Array | None, how: RecordingOptions | Recording, n_components: int = 1
) -> Sample:
    """Return the sample of a raw column, or raise a ValueError if it cannot hold ``n_components`` groups."""
    values, counts = collapse(column, weights)
    require_distinct(len(values), counts, n_components)
    require_in_range(values, how)
    if weights is not None:
        counts = as_frequencies(counts)
    recording = how if isinstance(how, Recording) else how.read(values, counts)
    point_masses: tuple[PointMass, ...] = ()
    beyond: tuple[PointMass, ...] = ()
    if (
        recording.fill is not None
        and len(values) > max(n_components, 2)
        and len(at := np.flatnonzero(values == recording.fill))
    ):
        point_masses = (PointMass(recording.fill, float(counts[at[0]]), False),)
        values, counts = np.delete(values, at), np.delete(counts, at)
    if recording.censoring != OPEN:
        low, high = closed(recording.reach)
        far = np.r_[: values.searchsorted(low), values.searchsorted(high, "right") : len(values)]
        beyond = tuple(PointMass(float(values[at]), float(counts[at]), bool(counts[at] > 1)) for at in far)
        values, counts = _merge_censored(values, counts, recording)
        require_distinct(len(values), counts, n_components)
    working = recording.to_working(values)
    centre, scale = centre_and_scale(working)
    wide, lower, upper = _intervals(values, recording, _NEGLIGIBLE_WIDTH * scale)
    working -= centre
    working /= scale
    lower, upper = (lower - centre) / scale, (upper - centre) / scale
    if len(wide) and wide[0] == 0:
        # A value on an edge counts in the bin above it, and a pile at a lower limit belongs below.
        working[0] = min(working[0], upper[0] - 1e-9)
    set_aside = sum(point.size for point in point_masses)
    sample = Sample(working, counts, wide, lower, upper, centre, scale, recording, set_aside, point_masses, beyond)
    return _halved_on_edges(sample) if len(recording.rounding.heaps) and recording.rounding.step else sample


def codes_of(values: Array, counts: Array) -> Array:
    """Return the positions of the codes among ascending distinct values: those that a fit of them sets aside."""
    if not len(find_codes(values, counts, 0.0, float)) or max(-values[0], values[-1]) > LARGEST_VALUE:
        return np.empty(0, dtype=np.intp)  # the whole reading is dear, and can only clear a suspect
    masses = reduce_column(values, counts, RecordingOptions()).without_codes().point_masses
    return np.unique([np.abs(values - point.value).argmin() for point in masses if point.is_code]).astype(np.intp)


def _halved_on_edges(sample: Sample) -> Sample:
    """Put half the rows of a finer value that lies on the edge between two heaps, such as 4.5, on either side."""
    values, counts, edges = sample.values, sample.counts, sample.upper[:-1]
    at = np.minimum(values.searchsorted(edges - 0.1 * sample._step), len(values) - 1)
    on_edge = (np.abs(values[at] - edges) < 0.1 * sample._step) & ~np.isin(at, sample.wide)
    at, edges = at[on_edge], edges[on_edge]
    values[at], counts[at] = edges + 3e-9, counts[at] / 2
    values, counts = np.insert(values, at, edges - 3e-9), np.insert(counts, at, counts[at])
    return replace(sample, values=values, counts=counts, wide=sample.wide + at.searchsorted(sample.wide))


def _intervals(values: Array, recording: Recording, least_width: float) -> tuple[Array, Array, Array]:
    """Return the positions of the values that stand for intervals, and their ascending bounds on the working scale."""
    rounding = recording.rounding
    steepest = 1 / values[0] if recording.log_scale and not recording.rounded_logs else 1.0
    if rounding.coarsest * steepest > least_width:
        wide = np.concatenate(
            [_rounded(values[block], recording) + block.start for block in blocks(len(values), 2**18)]
        )
    elif recording.censoring != OPEN:
        wide = np.array([0, len(values) - 1])
    else:
        return np.empty(0, dtype=np.intp), np.empty(0), np.empty(0)
    lower, upper = recording.bounds(values[wide])
    if recording.rounded_logs:  # shortened labels leave slivers between neighbours
        meet = np.flatnonzero(np.abs(lower[1:] - upper[:-1]) < 0.2 * rounding.step)
        lower[meet + 1] = upper[meet] = (lower[meet + 1] + upper[meet]) / 2
    kept = upper - lower > least_width
    return wide[kept], lower[kept], upper[kept]


def _rounded(values: Array, recording: Recording) -> Array:
    """Return the positions of all values but the finer ones inside a heap's interval, which count as exact."""
    rounding = recording.rounding
    if not len(rounding.heaps):
        return np.arange(len(values))
    apart = ~rounding.within_heap(values)[1] if rounding.step else False
    return np.flatnonzero(rounding.on_heap(values)[1] | apart | np.logical_or(*recording.censored(values)))


def as_frequencies(counts: Array) -> Array:
    """Scale up weights that are shares, not counts: each distinct value was seen at least once."""
    return counts if counts.sum() >= len(counts) else counts * (len(counts) / counts.sum())


def centre_and_scale(values: Array) -> tuple[float, float]:
    marks = values[(_LEVELS * len(values)).astype(np.intp)] if len(values) > len(_LEVELS) else values
    gaps = marks[1:] - marks[:-1]
    gaps.sort()
    return float(marks[len(marks) // 2]), float(gaps[(len(gaps) - 1) * 3 // 5] * len(gaps) / 3)


def _merge_censored(values: Array, counts: Array, recording: Recording) -> tuple[Array, Array]:
    """Gather everything past a limit into one value at that limit."""
    below, above = (int(np.count_nonzero(side)) for side in recording.censored(values))
    require_measured(len(values) - below - above, recording.censoring)
    first, last = max(below - 1, 0), len(values) - max(above - 1, 0)
    merged = counts[first:last].copy()
    merged[0] += counts[:first].sum()
    merged[-1] += counts[last:].sum()
    values = values[first:last]
    if below:
        values[0] = recording.censoring[0]
    if above:
        values[-1] = recording.censoring[1]
    return values, merged
