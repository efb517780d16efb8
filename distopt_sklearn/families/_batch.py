"""Batches: a family bound to data, which evaluates and refits a whole batch of components at once."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any

import numpy as np

from .._data.table import Table
from .._kernels.arrays import Array

IMPOSSIBLE = -1e100  # stands for log 0, which would turn a matrix product into NaN


class Batch(ABC):
    """Prepared families of one class, each with its own table of the same n rows.

    A component is a state: a vector of p numbers, free of the data's units. Any finite vector must be safe to
    evaluate, because the EM loop extrapolates.
    """

    initial: Array  # (p,), a state for the whole data, from which a first update can start
    cost = 1.0  # the rough time to evaluate and update one row of one component, in columns of a linear batch

    def __init__(self, families: list[Any], tables: list[Table], weights: Array) -> None:
        self.families, self.tables, self.weights = families, tables, weights
        self._bind()

    @abstractmethod
    def _bind(self) -> None:
        """Do the work that depends on the data alone."""

    @abstractmethod
    def evaluate(self, states: Array) -> tuple[Array, Array]:
        """Return new (b, n) log densities, and the (b,) log_prior whose sum with the likelihood ``update`` raises."""

    @abstractmethod
    def update(self, states: Array, shares: Array) -> Array:
        """Return the (b, p) states fitted, or improved, for rows weighted by ``shares`` (b, n)."""

    @abstractmethod
    def fitted(self, state: Array) -> list[Any]:
        """Return a fitted copy of each family."""

    def carried(self, states: Array, other: Any, rows: Array) -> Array:
        """Return the states that stand here for those of a batch bound to some of these rows."""
        return states

    def features(self) -> Any:
        """Return (f, n) coordinates in which like rows lie close, for choosing starts."""
        parts = []
        for family, table in zip(self.families, self.tables, strict=True):
            parts.append(table.numbers(type(family).__name__) if family.numeric else table.values)
        return standardised(np.concatenate(parts))

    def _copies(self, **attributes: Array) -> list[Any]:
        """Return copies of the families, each with its own element of every attribute."""
        copies = [copy(family) for family in self.families]
        for name, values in attributes.items():
            for family, value in zip(copies, values.tolist(), strict=True):
                setattr(family, name, value)
        return copies


def standardised(columns: Array) -> Array:
    """Return (d, n) columns with unit variance once outliers are pulled in, and 0 for missing cells."""
    ordered = np.sort(columns, axis=1)
    last = np.maximum((~np.isnan(columns)).sum(axis=1, keepdims=True) - 1, 0)
    places = np.rint(last * np.array([0.0, 0.1, 0.5, 0.9, 1.0])).astype(np.intp)
    least, low, middle, high, most = np.take_along_axis(ordered, places, axis=1).T[:, :, None]
    reach = np.where(high > low, high - low, np.where(most > least, most - least, 1.0))
    pulled = np.clip(np.nan_to_num((columns - middle) / reach), -3.0, 3.0)
    return (pulled - pulled.mean(axis=1, keepdims=True)) / (pulled.std(axis=1, keepdims=True) + 1e-12)


class ColumnsBatch(Batch):
    """A batch for numeric one-column families, side by side."""

    def _read(self) -> tuple[Array, Array, Array]:
        """Return the (d, n) cells, NaN where unusable; the mask of the others; and each row's impossibility.

        The mask has one row if all cells are usable.
        """
        x = np.concatenate([table.numbers(type(self.families[0]).__name__) for table in self.tables])
        missing = np.isnan(x)
        usable = self.families[0].supports(x) & ~missing
        self.cost = len(x)
        if usable.all():
            return x, np.ones((1, x.shape[1])), np.zeros(x.shape[1])
        return np.where(usable, x, np.nan), usable.astype(float), IMPOSSIBLE * (~usable & ~missing).any(axis=0)


class Design:
    """The sufficient statistics of each cell, which turn both EM steps into one matrix product."""

    def __init__(self, usable: Array, statistics: list[Array], offset: Array) -> None:
        self.n_masks, self.n_columns = len(usable), len(statistics[0])
        self.rows = np.concatenate([usable, *statistics, offset[None]])
        if not usable.all():
            np.copyto(self.rows, 0.0, where=np.isnan(self.rows))

    def log_density(self, constants: Array, *coefficients: Array) -> Array:
        """Return the (b, n) sums over usable cells of constant + coefficients x statistics, each given as (b, d)."""
        if self.n_masks == 1:
            constants = constants.sum(axis=1, keepdims=True)
        return np.concatenate([constants, *coefficients, np.ones((len(constants), 1))], axis=1) @ self.rows

    def totals(self, shares: Array) -> tuple[Array, Array]:
        """Return the weight behind each column, (b, d) or (b, 1), and the (s, b, d) sums of each statistic."""
        sums = shares @ self.rows[:-1].T
        statistics = sums[:, self.n_masks :].reshape(len(sums), -1, self.n_columns)
        return sums[:, : self.n_masks] + 1e-200, statistics.swapaxes(0, 1)


def halves(states: Array) -> tuple[Array, Array]:
    """Split states that hold two parameters for each column."""
    middle = states.shape[-1] // 2
    return states[..., :middle], states[..., middle:]
