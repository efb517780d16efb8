"""Reduce a column once, to distinct values with counts, in standard units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .arrays import Array
from .censoring import is_code
from .reading import Reading, ReadingOptions
from .rounding import Rounding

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
    reading: Reading
    coded_rows: float = 0.0  # rows set aside as codes, such as -999

    @cached_property
    def cumulative(self) -> Array:
        """The number of rows before each value, and last their total."""
        result = np.zeros(len(self.counts) + 1)
        np.cumsum(self.counts, out=result[1:])
        return result

    @property
    def n(self) -> float:
        return float(self.cumulative[-1])

    @cached_property
    def window(self) -> Array:
        return (self.reading.window() - self.centre) / self.scale

    @cached_property
    def std_floor(self) -> float:
        """The narrowest component that the data can show: that of one rounding step."""
        reading = self.reading
        if len(self.wide) == len(self.values):
            step = np.min(self.upper - self.lower)
        else:
            step = reading.rounding.step / self.scale
            if reading.log_scale and not reading.rounded_logs:
                step /= np.exp(self.centre + self.scale * self.values[-1])
        return float(max(step / np.sqrt(12), _SMALLEST_STD)) if np.isfinite(step) else _SMALLEST_STD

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
        if self.reading.log_scale:
            logs = self.centre + self.scale * self.values
            logs[censored] = 0.0
            shift += logs @ self.counts
        return float(-shift / self.n)

    def without_codes(self) -> "Sample":
        """Return the sample less any repeated value that lies far from all the rest."""
        codes = is_code(self.values, self.counts)
        codes = codes[~np.isin(codes, self.wide[np.isinf(self.upper - self.lower)])] if len(codes) else codes
        if not len(codes):
            return self
        kept = ~np.isin(self.wide, codes)
        return replace(
            self,
            values=np.delete(self.values, codes),
            counts=np.delete(self.counts, codes),
            wide=self.wide[kept] - codes.searchsorted(self.wide[kept]),
            lower=self.lower[kept],
            upper=self.upper[kept],
            coded_rows=float(self.counts[codes].sum()),
        )


def collapse(column: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the ascending distinct values and their counts, without missing or weightless rows."""
    if weights is None:
        values, counts = np.sort(column), None
    else:
        column, weights = column[weights > 0], weights[weights > 0]
        order = column.argsort()
        values, counts = column[order], weights[order]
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


def reduce_column(column: Array, weights: Array | None, how: ReadingOptions | Reading, n_components: int = 1) -> Sample:
    """Return the sample of a raw column, or raise a ValueError if it cannot hold ``n_components`` groups."""
    values, counts = collapse(column, weights)
    _require_distinct(len(values), counts, n_components)
    _require_in_range(values, how)
    if weights is not None:
        counts = _as_frequencies(counts)
    reading = how if isinstance(how, Reading) else how.read(values, counts)
    if reading.censoring != (None, None):
        values, counts = _merge_censored(values, counts, reading)
        _require_distinct(len(values), counts, n_components)
    working = reading.to_working(values)
    centre, scale = _centre_and_scale(working)
    steepest = 1 / values[0] if reading.log_scale and not reading.rounded_logs else 1.0
    if reading.rounding.coarsest * steepest > _NEGLIGIBLE_WIDTH * scale:
        wide = np.arange(len(values))
    else:
        wide = np.array([0, len(values) - 1])
        wide = wide[np.logical_or(*reading.censored(values[wide]))]
    lower, upper = reading.bounds(values[wide]) if len(wide) else (np.empty(0), np.empty(0))
    kept = upper - lower > _NEGLIGIBLE_WIDTH * scale
    working -= centre
    working /= scale
    lower, upper = (lower[kept] - centre) / scale, (upper[kept] - centre) / scale
    return Sample(working, counts, wide[kept], lower, upper, centre, scale, reading)


def reduce_histogram(counts: Array, edges: Array, options: ReadingOptions, n_components: int) -> Sample:
    """Return the sample of grouped data, whose outer edges may be infinite."""
    filled = counts > 0
    _require_distinct(int(filled.sum()), counts[filled], n_components, "non-empty bins")
    widths = np.diff(edges)
    step = float(np.median(widths[np.isfinite(widths)])) if options.resolution == "auto" else options.resolution
    reading = Reading(Rounding(float(step or 0.0)), (None, None), options.truncation or (None, None), options.log_scale)
    bounds = np.clip(reading.to_working(edges), *reading.window())
    lower, upper = bounds[:-1][filled], bounds[1:][filled]
    if not (lower < upper).all():
        where = "at or below zero, which log_scale=True cannot fit" if options.log_scale else "outside truncation"
        raise ValueError(f"A bin with counts lies {where}. Correct the edges or the parameter.")
    closed = np.unique(bounds[np.isfinite(bounds)])
    if len(closed) < 2:
        raise ValueError("The histogram needs at least one bin with two finite edges, to show a spread.")
    values = (np.maximum(lower, 2 * closed[0] - closed[1]) + np.minimum(upper, 2 * closed[-1] - closed[-2])) / 2
    centre, scale = _centre_and_scale(values)
    values, lower, upper = ((part - centre) / scale for part in (values, lower, upper))
    return Sample(values, _as_frequencies(counts[filled]), np.arange(len(values)), lower, upper, centre, scale, reading)


def _as_frequencies(counts: Array) -> Array:
    """Scale up weights that are shares, not counts: each distinct value was seen at least once."""
    return counts * max(1.0, len(counts) / counts.sum())


def _centre_and_scale(values: Array) -> tuple[float, float]:
    marks = values[(_LEVELS * len(values)).astype(np.intp)] if len(values) > len(_LEVELS) else values
    gaps = marks[1:] - marks[:-1]
    gaps.sort()
    return float(marks[len(marks) // 2]), float(gaps[(len(gaps) - 1) * 3 // 5] * len(gaps) / 3)


def _merge_censored(values: Array, counts: Array, reading: Reading) -> tuple[Array, Array]:
    """Gather everything past a limit into one value at that limit."""
    below, above = (int(np.count_nonzero(side)) for side in reading.censored(values))
    first, last = max(below - 1, 0), len(values) - max(above - 1, 0)
    merged = counts[first:last].copy()
    merged[0] += counts[:first].sum()
    merged[-1] += counts[last:].sum()
    values = values[first:last]
    if below:
        values[0] = reading.censoring[0]
    if above:
        values[-1] = reading.censoring[1]
    return values, merged


def _require_distinct(n_distinct: int, counts: Array, n_components: int, what: str = "distinct values") -> None:
    if n_distinct == 0:
        raise ValueError("The column is empty: every value is missing or has zero weight. Pass observed values.")
    if n_distinct == 1 and counts[0] <= 1:
        raise ValueError("The column holds 1 sample, and a spread needs at least 2 distinct values. Pass more rows.")
    if n_distinct == 1:
        raise ValueError(f"The column is constant, so it has no groups to find. It needs at least 2 {what}.")
    if n_distinct < n_components:
        raise ValueError(
            f"n_components={n_components} is more than the column's {n_distinct} {what}. "
            f"Use n_components <= {n_distinct}, or more data."
        )


def _require_in_range(values: Array, how: ReadingOptions | Reading) -> None:
    if how.log_scale and values[0] <= 0:
        raise ValueError(
            f"log_scale=True needs positive values, but the column holds {values[0]:g}. Replace values at or below "
            "zero with the detection limit or with NaN, or use log_scale=False."
        )
    if max(-values[0], values[-1]) > 1e150:
        raise ValueError("The column holds values beyond 1e150, whose variance overflows. Change its unit.")
    low, high = how.truncation or (None, None)
    if (low is not None and values[0] < low) or (high is not None and values[-1] > high):
        raise ValueError(
            f"The column runs from {values[0]:g} to {values[-1]:g}, outside truncation={how.truncation}. "
            "Drop those rows, or widen the limits."
        )
