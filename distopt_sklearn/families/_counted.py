"""What Multistate and MarkovChain share: a row is a bag of events, each a state drawn in some context."""

from abc import abstractmethod
from copy import copy
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, issparse

from .._data.cells import in_order, read_any
from .._data.table import Table, objects
from .._kernels.arrays import Array
from ._batch import Batch
from ._cost import multistate_cost
from .base import BatchedFamily, View

_MOST_FEATURES = 64


class CountBatch(Batch):
    """A state is the count of each kind of event that occurs, over the total weight."""

    def _bind(self) -> None:
        n, self.total = len(self.weights), self.weights.sum()
        occurrences, contexts = [], []
        self.kinds: list[Array] = []
        sizes: list[int] = []
        for family, table in zip(self.families, self.tables, strict=True):
            rows, events = family._events(table)
            occurs = np.bincount(events) > 0
            kinds = np.flatnonzero(occurs)
            occurrences.append((np.cumsum(occurs) - 1 + sum(map(len, self.kinds)), events, rows))
            used, context = np.unique(kinds // (len(family.states_) + 1), return_inverse=True)
            self.kinds.append(kinds)
            contexts.append(context + len(sizes))
            sizes += [len(family.states_)] * len(used)
        self.design = _incidence(occurrences, (sum(map(len, self.kinds)), n))
        self.context, self.n_states = np.concatenate(contexts), np.array(sizes)
        self.firsts = np.flatnonzero(np.diff(self.context, prepend=-1))
        self.bounds = np.cumsum([len(kinds) for kinds in self.kinds])[:-1]
        self.initial = np.zeros(len(self.context))
        self.cost = ((5.0 if issparse(self.design) else 0.5) * self.design.size + 30 * len(self.initial)) / n

    def evaluate(self, states: Array) -> tuple[Array, Array]:
        counts = np.maximum(states, 0.0) * self.total
        log_totals = np.log(np.add.reduceat(counts, self.firsts, axis=1) + 0.5 * self.n_states)
        log_counts = np.log(counts + 0.5)
        # Half the sum of all log probabilities, up to a constant: events that never occur have a count of 0.
        log_prior = 0.5 * (log_counts.sum(axis=1) - log_totals @ self.n_states)
        return np.ascontiguousarray((log_counts - log_totals[:, self.context]) @ self.design), log_prior

    def carried(self, states: Array, other: Any, rows: Array) -> Array:
        own = np.zeros((len(states), len(self.initial)))
        own[:, np.concatenate([np.isin(*pair) for pair in zip(self.kinds, other.kinds, strict=True)])] = states
        return own * (other.total / self.total)

    def update(self, states: Array, shares: Array) -> Array:
        return shares @ self.design.T / self.total

    def features(self) -> Array:
        features = []
        for first, kinds in zip([0, *self.bounds], self.kinds, strict=True):
            part = self.design[first : first + len(kinds)]
            commonest = np.argsort(-part.sum(axis=1), kind="stable")[:_MOST_FEATURES]
            counts = part[commonest].toarray() if issparse(part) else part[commonest]
            lengths = part.sum(axis=0)
            roots = np.sqrt(counts / np.maximum(lengths, 1))
            roots = (roots - roots.mean(axis=1, keepdims=True)) * (lengths > 0)
            features.append(roots / (np.sqrt(roots.var(axis=1).sum()) + 1e-12))
        return np.concatenate(features)

    def fitted(self, state: Array) -> list[Any]:
        families = [copy(family) for family in self.families]
        for family, kinds, shares in zip(families, self.kinds, np.split(state, self.bounds), strict=True):
            counts = family._tally(kinds, np.maximum(shares, 0.0) * self.total) + 0.5
            family._adopt(counts / counts.sum(axis=1, keepdims=True))
        return families


def _incidence(occurrences: list[tuple[Array, Array, Array]], shape: tuple[int, int]) -> Any:
    """Return how often each kind of event occurs in each row, as a sparse matrix if it is mostly zeros.

    Each family gives the place of each kind of event in the matrix, its events, and their rows.
    """
    n_events = sum(len(events) for _, events, _ in occurrences)
    if shape[0] * shape[1] > max(12 * n_events, 20_000):
        where = np.concatenate([[places[events], rows] for places, events, rows in occurrences], axis=1)
        return csr_array((np.ones(n_events), tuple(where)), shape=shape)
    counts = np.zeros(shape)
    for places, events, rows in occurrences:
        np.add.at(counts.reshape(-1), (places * shape[1])[events] + rows, 1.0)
    return counts


def _in_single_precision(label: Any) -> Any:
    """Return a label as a float32 column would hold it, so that a code such as 0.1 is one label in both precisions."""
    return float(np.float32(label)) if isinstance(label, float) and not label.is_integer() else label


class Counted(BatchedFamily):
    """Distributions over m states, one for each context, estimated with 0.5 added to every count.

    An event is numbered ``context * (m + 1) + state``. State m, and the context after the last, stand for a label
    that training never saw.
    """

    numeric = False
    discrete = True
    _most_states: ClassVar[int]

    @property
    @abstractmethod
    def _probabilities(self) -> Array:
        """The fitted (contexts, m) distributions."""

    @abstractmethod
    def _adopt(self, probabilities: Array) -> None:
        """Publish (contexts, m) distributions."""

    @abstractmethod
    def _symbols(self, table: Table) -> tuple[list[Any], Array, Array]:
        """Return the labels, and the label and row of each observed symbol in order."""

    def _n_contexts(self) -> int:
        return 1

    def _contexts(self, table: Table, states: Array) -> Array | int:
        """Return the context of each symbol, or -1 for one that is not scored."""
        return 0

    @property
    def n_parameters(self) -> float:
        """The number of free parameters."""
        return self._n_contexts() * (len(self.states_) - 1)

    def prepare(self, X: Any, weights: Array) -> None:
        """Take the states from the whole data."""
        table = self._table(X)
        labels, codes, rows = self._symbols(table)
        states = [labels[code] for code in np.flatnonzero(np.bincount(codes))]
        name = type(self).__name__
        if not states:
            raise ValueError(f"{name} finds no symbol: every cell is missing or empty.")
        fractions = sum(isinstance(state, float) and not state.is_integer() for state in states)
        n_symbols = max(weights[rows].sum(), len(rows))
        identifies = len(states) > max(100, 0.9 * n_symbols)
        if len(states) > self._most_states or identifies or fractions > max(12, min(n_symbols / 3, 100)):
            raise ValueError(
                f"{name} needs labels that recur, but finds {len(states)} distinct values, such as "
                f"{states[len(states) // 2]!r:.40}. Use Normal or the like for a measurement, drop an identifier, "
                "or merge rare labels."
            )
        self.states_ = objects(in_order(states))
        # The same in every component, so that an unseen label says nothing about the class.
        self._log_unseen = np.log(0.5 / (weights[rows].sum() + 0.5 * (len(states) + 1)))

    def log_density(self, X: Any) -> Array:
        """Return the log probability of each row."""
        table, m = self._table(X), len(self.states_)
        rows, events = self._events(table)
        logs = np.full((self._n_contexts() + 1, m + 1), -np.log(m))
        logs[:-1, :-1], logs[:, -1] = np.log(self._probabilities), self._log_unseen
        return np.bincount(rows, logs.ravel()[events], len(table)).astype(float, copy=False)

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the probabilities."""
        rows, events = self._events(self._table(X))
        return multistate_cost(self._probabilities, self._tally(events, np.asarray(weights, dtype=float)[rows]))

    def _table(self, X: Any) -> Table:
        return read_any(X, sequences=self._reads_sequences)

    def _new_view(self, table: Table) -> View:
        return View(table, slice(None), np.zeros(len(table)))

    def _events(self, table: Table) -> tuple[Array, Array]:
        """Return the row and number of each event."""
        return table.once(("events", self._origin), lambda: self._find_events(table))

    def _find_events(self, table: Table) -> tuple[Array, Array]:
        labels, codes, rows = self._symbols(table)
        m, known = len(self.states_), {state: position for position, state in enumerate(self.states_)}
        known = {_in_single_precision(state): position for state, position in known.items()} | known
        states = np.array(
            [known.get(label if label in known else _in_single_precision(label), m) for label in labels], dtype=np.intp
        )[codes]
        events = self._contexts(table, states) * (m + 1) + states
        return (rows, events) if events.min(initial=0) >= 0 else (rows[events >= 0], events[events >= 0])

    def _tally(self, events: Array, weights: Array) -> Array:
        """Return the (contexts, m) weights of the events among known states."""
        shape = (self._n_contexts() + 1, len(self.states_) + 1)
        return np.bincount(events, weights, shape[0] * shape[1]).reshape(shape)[:-1, :-1].astype(float)

    def _labels_of(self, states: Array) -> Array:
        """Return the labels of states, as numbers if they all are."""
        numeric = all(isinstance(state, int | float) and abs(state) < 2**53 for state in self.states_)
        return (np.array(self.states_.tolist()) if numeric else self.states_)[states]
