"""Rows of numbers, labels and sequences, held so that they slice and sort like one array."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .._kernels.arrays import Array

Derived = TypeVar("Derived")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of floats with NaN for missing cells. A column with ``levels`` holds positions in them."""

    values: Array  # (d, n)
    levels: Sequence[Array | None]
    names: Sequence[Any]
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.values.shape[1]

    def __getitem__(self, rows: slice | Array) -> "Table":
        values = self.values[:, rows] if isinstance(rows, slice) else self.values.take(rows, axis=1)
        return Table(values, self.levels, self.names)

    @property
    def width(self) -> int:
        return len(self.values)

    def once(self, key: Hashable, derive: Callable[[], Derived]) -> Derived:
        """Return ``derive()``, computed once for all the components that read this table."""
        if key not in self._derived:
            self._derived[key] = derive()
        return self._derived[key]

    def columns(self) -> list["Table"]:
        """Return each column as a table."""
        parts = (slice(j, j + 1) for j in range(self.width))
        return self.once("columns", lambda: [Table(self.values[j], self.levels[j], self.names[j]) for j in parts])

    def title(self, column: int = 0) -> str:
        """Name a column in an error message."""
        return f"column {self.names[column]!r}"

    def describe(self, row: int) -> str:
        """Name a row's cells in an error message."""
        cells = self[row : row + 1].cells()[:, 0]
        return ", ".join(f"{cell!r:.40} in {self.title(column)}" for column, cell in enumerate(cells))

    def cells(self) -> Array:
        """Return the (d, n) cells as objects, with NaN for the missing ones."""
        cells = self.values.astype(object)
        for column, levels in enumerate(self.levels):
            if levels is not None:
                cells[column] = _decode(self.values[column], levels)
        return cells

    def numbers(self, reader: str) -> Array:
        """Return the (d, n) cells as floats, or say which column ``reader`` cannot use."""
        if all(levels is None for levels in self.levels):
            return self.values
        return self.once("numbers", lambda: np.array([column._parsed(reader) for column in self.columns()]))

    def _parsed(self, reader: str) -> Array:
        if self.levels[0] is None:
            return self.values[0]
        numbers = np.full(len(self.levels[0]), np.nan)
        for position, level in enumerate(self.levels[0]):
            try:
                numbers[position] = float(level)
            except (TypeError, ValueError):
                numbers[position] = np.inf
            if np.isinf(numbers[position]):
                raise ValueError(
                    f"{reader} needs numbers, but {self.title()} holds text or dates, such as {level!r:.40}. Convert "
                    "it, for example with pandas.to_numeric: write '<0.5' as its limit, and a gap as NaN. For "
                    "categories, use FamilyMixture with Product([...]) and Multistate()."
                )
        return _decode(self.values[0], numbers)

    def labelled(self) -> tuple[list[Any], Array]:
        """Return the distinct cells of the whole table, and the (d, n) position of each cell, or -1 if missing."""
        return self.once("labelled", self._labelled)

    def _labelled(self) -> tuple[list[Any], Array]:
        numeric = [levels is None for levels in self.levels]
        numbers = np.unique(self.values[numeric])
        numbers = numbers[~np.isnan(numbers)]
        labels = [int(number) if number.is_integer() else number for number in numbers.tolist()]
        positions = {label: position for position, label in enumerate(labels)}
        codes = np.empty(self.values.shape, dtype=np.intp)
        for column, (values, levels) in enumerate(zip(self.values, self.levels, strict=True)):
            if levels is None:
                codes[column] = np.where(np.isnan(values), -1, np.searchsorted(numbers, values))
            else:
                places = [positions.setdefault(level, len(positions)) for level in levels]
                codes[column] = np.array([*places, -1])[_positions(values)]
        return list(positions), codes

    def collapse(self, weights: Array | None) -> tuple["Table", Array]:
        """Return the distinct rows of positive weight, in an order free of the units, and their total weights."""
        table = self
        if weights is not None and not weights.all():
            table, weights = self[np.flatnonzero(weights)], weights[weights > 0]
        rows, counts = distinct_rows(table.values, weights)
        return table[rows], counts


def distinct_rows(columns: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return one row number for each distinct row of (d, n) cells, in lexicographic order, and their total weights."""
    ranks, n_distinct = np.zeros(columns.shape[1], dtype=np.intp), 1
    for column in columns:
        if n_distinct > 1:
            # Sorting is needed only if the column tells apart rows that are still tied.
            example = np.empty(n_distinct)
            example[ranks] = column
            if np.array_equal(example[ranks], column, equal_nan=True):
                continue
        levels, codes = np.unique(np.fmin(column, np.inf), return_inverse=True)
        if n_distinct > 1:
            levels, codes = np.unique(ranks * len(levels) + codes, return_inverse=True)
        ranks, n_distinct = codes, len(levels)
        if n_distinct == columns.shape[1]:
            break
    rows = np.empty(n_distinct, dtype=np.intp)
    rows[ranks] = np.arange(columns.shape[1])
    return rows, np.bincount(ranks, weights).astype(float)


def any_cell(columns: Array) -> Array:
    """Return which rows of (d, n) numbers are not wholly missing."""
    return np.asarray(~np.isnan(columns).all(axis=0))


def _positions(values: Array) -> Array:
    return np.fmax(values, -1).astype(np.intp)


def _decode(values: Array, levels: Array) -> Array:
    return np.append(levels, np.nan)[_positions(values)]


def objects(items: Sequence[Any]) -> Array:
    """Return a 1-D object array, even of tuples that NumPy would unpack."""
    return np.fromiter(items, dtype=object, count=len(items))
