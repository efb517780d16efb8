"""A batch of columns as distinct values with counts, end to end in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._kernels.arrays import Array, running_totals

MAX_POINTS = 300  # about the most rows whose shape the catalogue is fine enough to follow
AROUND = np.arange(-2, 3)[:, None]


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

    def column_of(self, index: Array) -> Array:
        return self.bounds.searchsorted(index, side="right") - 1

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
        return running_totals(self.counts)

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
        index, share = self._locate(ranks, columns)
        result = self.tally.values[index]
        spread = (share != 0.5) | (self.tally.counts[index] >= 2)
        index, share = index[spread], share[spread]
        below, above = self.reach(index)
        # An untied value is the middle of its row; tied rows fill the stretch evenly.
        untied = (2 * share - 1) * np.where(share < 0.5, below, above)
        result[spread] += np.where(self.tally.counts[index] >= 2, share * (below + above) - below, untied)
        return result

    def rounding_at(self, ranks: Array, columns: Array) -> Array:
        """Return the step of the grid at (b, m) ranks, or 0 where the value is not tied."""
        index = self._locate(ranks, columns)[0].ravel()
        return (np.add(*self.reach(index)) * (self.tally.counts[index] >= 3)).reshape(ranks.shape)

    def reach(self, index: Array) -> tuple[Array, Array]:
        """Return how far below and above each of the values at ``index`` (m,) the scale rounds to it."""
        column = self.tally.column_of(index)
        near = np.clip(index + AROUND, self.first[column], self.last[column])
        further_below, below, above, further_above = np.diff(self.tally.values[near], axis=0)
        below, above = np.where(below > 0, below, above), np.where(above > 0, above, below)
        # A value is not spread across a lone wide gap; a run of them is a coarser stretch of the grid.
        return (
            np.minimum(below / 2, np.maximum(above, further_below)),
            np.minimum(above / 2, np.maximum(below, further_above)),
        )

    def _locate(self, ranks: Array, columns: Array | slice) -> tuple[Array, Array]:
        """Return the position of the value at each rank, and the share of its rows that lie below the rank."""
        rows, first, last = self.tally.cumulative, self.first[columns, None], self.last[columns, None]
        ranks = ranks + rows[first]
        index = np.clip(rows.searchsorted(ranks, side="right") - 1, first, last)
        return index, np.clip((ranks - rows[index]) / self.tally.counts[index], 0.0, 1.0)

    @cached_property
    def outline(self) -> tuple[Array, Array]:
        """The (b, m) quantiles that stand for each column, and which are in use. A short column's are its values."""
        ranks, used = even_ranks(self.n, MAX_POINTS)
        return self.at(ranks), used


def even_ranks(n: Array, most: int) -> tuple[Array, Array]:
    """Return (b, m) ranks that stand for equal shares of ``n`` (b,) rows, at most ``most``, and which are in use."""
    size = np.clip(np.rint(n), 1, most)[:, None]
    steps = np.arange(size.max()) + 0.5
    return np.minimum(steps, size - 0.5) * (n[:, None] / size), steps < size
