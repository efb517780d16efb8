"""The protocol that every family follows."""

from abc import ABCMeta, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._data.cells import read_weighted
from .._data.table import Table, any_cell, objects
from .._kernels.arrays import Array
from .._kernels.squarem import run_em
from .._validation import check_number
from ._batch import Batch
from ._protocol import ProtocolBatch
from ._scale import Scale, measure, stacked


@dataclass(frozen=True)
class View:
    """The rows of a table that a family can use, in the form that its methods take."""

    cells: Any
    rows: Array | slice
    offset: Array  # (n,), -inf for a row outside the family's support, else 0

    @property
    def size(self) -> int:
        return len(self.cells)

    def log_density(self, family: "Family") -> Array:
        """Return the log density of every row of the table, with 0 for a missing one."""
        own = np.ravel(family.log_density(self.cells) if self.size else ())
        if len(own) != self.size:
            name = type(family).__name__
            raise ValueError(f"{name}.log_density gave {len(own)} value(s) for {self.size} rows. Return one per row.")
        if isinstance(self.rows, slice):
            return own
        result = self.offset.copy()
        result[self.rows] = own
        return result


class Family(BaseEstimator, metaclass=ABCMeta):
    """Base class of the component models: a distribution and its weighted estimator.

    A subclass writes ``fit``, ``log_density``, ``sample``, ``n_parameters`` and ``parameter_cost``. Its methods get
    one column as a 1-D float array, without the missing cells or those outside ``supports``. As in scikit-learn,
    ``__init__`` only stores its arguments; one called ``accuracy`` states the measurement accuracy.

    Attributes
    ----------
    multivariate : bool, default=False
        Set it in the subclass to get all columns as an (n, d) array, which may hold NaN.
    numeric : bool, default=True
        Unset it to get the cells as they are, in an object array.
    discrete : bool, default=False
        Set it if ``log_density`` is a log probability, which needs no measurement accuracy.
    """

    multivariate: ClassVar[bool] = False
    numeric: ClassVar[bool] = True
    discrete: ClassVar[bool] = False

    _domain: ClassVar[str] = "the values for which its 'supports' is true"
    _reads_sequences: ClassVar[bool] = False
    _in_mixture = False  # then the priors are the mixture's, and a fit leaves them alone

    @abstractmethod
    def fit(self, X: Any, weights: Any) -> Self:
        """Estimate the parameters from rows with fractional weights (n,), and return self."""

    @abstractmethod
    def log_density(self, X: Any) -> Array:
        """Return the (n,) log density, or log probability, of each row."""

    @abstractmethod
    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return ``n_samples`` new rows."""

    @property
    @abstractmethod
    def n_parameters(self) -> float:
        """The number of free parameters."""

    @abstractmethod
    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats needed to state the fitted parameters, for use on these weighted rows."""

    def prepare(self, X: Any, weights: Array) -> None:
        """See all the data once, before any component is fitted: the place to set priors. Optional."""

    def supports(self, X: Any) -> Array:
        """Return which rows this family can produce under some parameters. Optional."""
        return np.ones(np.shape(X)[: 1 if self.multivariate else None], dtype=bool)

    def _parts(self, table: Table) -> list[tuple["Family", Table]]:
        """Return the independent families that make up this one, each with its columns."""
        return [(self, table)]

    def _with_parts(self, parts: list["Family"]) -> "Family":
        """Return this family with its parts replaced by fitted ones."""
        return parts[0]

    def _batch_class(self) -> type[Batch]:
        return ProtocolBatch

    def _check_size(self, k: int, d: int) -> None:
        """Refuse k components on d columns if they would not fit in memory."""

    def _drawn(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return ``sample`` as an array, in which a cell that is a sequence stays one cell."""
        rows = self.sample(n_samples, rng)
        return np.asarray(rows) if self.numeric or self.multivariate or isinstance(rows, np.ndarray) else objects(rows)

    def _view(self, table: Table) -> View:
        return table.once(("view", self._origin), lambda: self._new_view(table))

    def _suited_view(self, table: Table) -> View:
        """Return the view of rows that this family must explain on its own."""
        view = self._view(table)
        if view.offset.any():
            raise ValueError(f"X does not suit its family: {self._refusal(table, int(np.argmin(view.offset)))}.")
        return view

    def _new_view(self, table: Table) -> View:
        cells = table.numbers(type(self).__name__) if self.numeric else table.cells()
        observed = self._observed(table)
        cells = cells.T if self.multivariate else cells[0]
        usable = observed.copy()
        usable[observed] = self.supports(cells if observed.all() else cells[observed])
        if usable.all():
            return View(cells, slice(None), np.zeros(len(table)))
        return View(cells[usable], np.flatnonzero(usable), np.where(observed & ~usable, -np.inf, 0.0))

    def _observed(self, table: Table) -> Array:
        """Return which rows say anything."""
        return any_cell(table.numbers(type(self).__name__) if self.numeric else table.values)

    def _refusal(self, table: Table, row: int) -> str:
        """Say why this family cannot produce a row."""
        return f"{type(self).__name__} produces only {self._domain}, not {table.describe(row)}"

    def _prepare(self, table: Table, weights: Array) -> None:
        """Check that the data suit this family, and take the priors from them."""
        if callable(type(self).n_parameters):
            raise TypeError(f"{type(self).__name__}.n_parameters is a method. Make it a number, or add @property.")
        for column in [] if self._reads_sequences else table.columns():
            if not self._observed(column).any():
                raise ValueError(f"Every cell of {column.title()} is missing. Drop the column.")
        self._origin = Origin()
        view = self._view(table)
        if not view.size:
            reason = self._refusal(table, int(np.argmin(view.offset)))
            raise ValueError(f"No value suits its family: {reason}. Choose another family.")
        try:
            self._take_priors(view.cells, weights[view.rows])
        except ValueError as error:
            if table.width > 1:
                raise
            raise ValueError(f"In {table.title()}: {error}") from error

    def _take_priors(self, X: Any, weights: Array) -> None:
        self._scales: list[Scale] = []
        if self.numeric and not self.discrete:
            columns = np.atleast_2d(X.T)
            for x, accuracy in zip(columns, self._stated_accuracies(len(columns)), strict=True):
                self._scales.append(measure(x[~np.isnan(x)], weights[~np.isnan(x)], accuracy))
            accuracies = stacked(self._scales, "accuracy")
            self.accuracy_: Any = accuracies if self.multivariate else float(accuracies[0])
        self.prepare(X, weights)

    def _stated_accuracies(self, n_columns: int) -> Any:
        stated = np.array(self.get_params(deep=False).get("accuracy"), dtype=object)
        if stated.shape not in ((), (n_columns,)):
            raise ValueError(f"accuracy must be one number, or one for each of {n_columns} columns; got {stated}.")
        for accuracy in stated.flat:
            check_number("accuracy", accuracy, 0, above=True, also=[None])
        return np.broadcast_to(stated, n_columns)

    def _log_accuracy(self, table: Table) -> Array | float:
        """Return the log volume of the cell behind each row, which turns a density into a probability."""
        if not self._scales:
            return 0.0
        excess = [scale.grid_excess(partial(self._log_marginal, j)) for j, scale in enumerate(self._scales)]
        return (np.log(self.accuracy_) - excess) @ ~np.isnan(table.numbers(type(self).__name__))

    def _log_marginal(self, column: int, x: Array) -> Array:
        """Return the log density of one column at those values of x that it supports, where that is known."""
        x = x[:0] if self.multivariate else x[self.supports(x)]
        return self.log_density(x) if len(x) else x


class Origin:
    """An identity that a prepared family shares with its copies, so that they can share what they derive."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "Origin":
        return self


class BatchedFamily(Family):
    """A family whose estimator is a batched batch."""

    _batch: ClassVar[type[Batch]]

    def fit(self, X: Any, weights: Any = None) -> Self:
        """Fit this family alone to rows X with frequencies ``weights`` (n,), and return self."""
        table, frequencies = read_weighted(X, weights, sequences=self._reads_sequences)
        if not self._in_mixture:
            if table.width > 1 and not self.multivariate:
                raise ValueError(f"{type(self).__name__} describes one column; for {table.width}, use Product.")
            self._check_size(1, table.width)
            self._prepare(table, frequencies)
        self._suited_view(table)
        batch = self._batch([self], [table], frequencies)

        def step(states: Array, runs: Array) -> tuple[Array, Array]:
            log_density, log_prior = batch.evaluate(states)
            return (log_density @ frequencies + log_prior) / frequencies.sum(), batch.update(states, frequencies[None])

        start = batch.update(batch.initial[None], frequencies[None])
        self.__dict__.update(vars(batch.fitted(run_em(step, start, tol=1e-12, max_iter=500).states[0])[0]))
        return self

    def _batch_class(self) -> type[Batch]:
        # A subclass may have changed the estimator or the density, which the batch would not know.
        return self._batch if "_batch" in vars(type(self)) else ProtocolBatch
