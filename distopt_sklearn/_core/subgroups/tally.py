"""A batch of columns as distinct values with counts, end to end in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array


@dataclass(frozen=True)
class Tally:
    """Column j holds the ascending ``values[bounds[j]:bounds[j + 1]]``, each ``counts`` times."""

    values: Array
    counts: Array
    bounds: Array

    @classmethod
    def of_rows(cls, columns: Array) -> "Tally":
        """Return the tally of a (b, n) array that holds one column in each row, with NaN for missing values."""
        ordered = np.array(columns, dtype=float, order="C")
        ordered.sort()
        observed = ~np.isnan(ordered)
        is_new = observed.copy()
        is_new[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
        starts = np.flatnonzero(is_new[observed])
        counts = np.diff(starts, append=np.count_nonzero(observed)).astype(float)
        return cls(ordered[is_new], counts, np.append(0, np.cumsum(is_new.sum(axis=1))))

    @classmethod
    def of_columns(cls, columns: Sequence[tuple[Array, Array]]) -> "Tally":
        """Return the tally of columns that are each given as distinct values and counts."""
        values, counts = (
            parts[0] if len(parts) == 1 else np.concatenate(parts) for parts in zip(*columns, strict=True)
        )
        return cls(values, counts, np.cumsum([0, *(len(column) for column, _ in columns)]))

    def column(self, index: int) -> tuple[Array, Array]:
        within = slice(self.bounds[index], self.bounds[index + 1])
        return self.values[within], self.counts[within]

    def select(self, kept: Array) -> "Tally":
        """Return the columns where ``kept`` (b,) is true."""
        if kept.all():
            return self
        cells = np.repeat(kept, self.n_distinct)
        return Tally(self.values[cells], self.counts[cells], np.append(0, np.cumsum(self.n_distinct[kept])))

    @cached_property
    def n_distinct(self) -> Array:
        return np.diff(self.bounds)

    @cached_property
    def cumulative(self) -> Array:
        """The number of rows before each value, over the whole batch, and last their total."""
        result = np.zeros(len(self.counts) + 1)
        np.cumsum(self.counts, out=result[1:])
        return result

    @cached_property
    def n(self) -> Array:
        return np.diff(self.cumulative[self.bounds])


@dataclass(frozen=True)
class Measured:
    """The columns of a tally, apart from any pile at a floor or ceiling: positions ``first`` to ``last`` inclusive."""

    tally: Tally
    first: Array
    last: Array

    @classmethod
    def of(cls, tally: Tally) -> "Measured":
        """Return the measured part of columns that hold at least two distinct values.

        Reading an end value that is merely common as "this or beyond" is also true, so a pile needs no proof.
        """
        first, last, counts = tally.bounds[:-1], tally.bounds[1:] - 1, tally.counts
        floored = (counts[first] >= 3) & (counts[first] > counts[first + 1])
        capped = (counts[last] >= 3) & (counts[last] > counts[last - 1])
        return cls(tally, first + floored, last - capped)

    @cached_property
    def n(self) -> Array:
        return self.tally.cumulative[self.last + 1] - self.tally.cumulative[self.first]

    @cached_property
    def piles(self) -> Array:
        """The (b, 2) rows at the floor and at the ceiling."""
        rows, bounds = self.tally.cumulative, self.tally.bounds
        return np.column_stack([rows[self.first] - rows[bounds[:-1]], rows[bounds[1:]] - rows[self.last + 1]])

    def at(self, ranks: Array, columns: Array | slice = slice(None)) -> Array:
        """Return the values at (b, m) ranks from 0 to ``n``; the i-th smallest of untied values has rank i - 1/2.

        Tied rows are spread evenly over the stretch of the scale that rounds to their value.
        """
        values, rows = self.tally.values, self.tally.cumulative
        first, last = self.first[columns, None], self.last[columns, None]
        ranks = ranks + rows[first]
        index = np.clip(rows.searchsorted(ranks, side="right") - 1, first, last)
        offset = np.clip((ranks - rows[index]) / self.tally.counts[index] - 0.5, -0.5, 0.5)
        centre = values[index]
        below, above = centre - values[np.maximum(index - 1, first)], values[np.minimum(index + 1, last)] - centre
        below, above = np.where(index == first, above, below), np.where(index == last, below, above)
        # A value beside a wide gap must not be spread across it.
        return centre + offset * np.minimum(np.where(offset < 0, below, above), 2 * np.minimum(below, above))


def even_ranks(n: Array, most: int) -> tuple[Array, Array]:
    """Return (b, m) ranks that stand for equal shares of ``n`` (b,) rows, at most ``most``, and which are in use."""
    size = np.clip(np.rint(n), 1, most)[:, None]
    steps = np.arange(size.max()) + 0.5
    return np.minimum(steps, size - 0.5) * (n[:, None] / size), steps < size
