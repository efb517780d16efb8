"""The Markov chain family, for sequences."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from .._data.cells import factorise
from .._data.table import Table, objects
from .._kernels.arrays import Array
from ._counted import CountBatch, Counted


@dataclass(frozen=True)
class _Sequences:
    """The observed symbols of all rows, end to end."""

    labels: list[Any]
    codes: Array
    rows: Array
    places: Array  # consecutive for neighbours, unless a missing symbol lay between them
    form: str  # "text", "lists" or "matrix"


def _spell_out(table: Table, words: bool) -> _Sequences:
    """Read each row as a sequence. In a single column, a string is a sequence of letters, or one of the ``words``."""
    if table.width > 1 or table.levels[0] is None:
        labels, matrix = table.labelled()
        codes, lengths, form = matrix.T.ravel(), np.full(len(table), table.width), "matrix"
    else:
        cells = [cell if cell == cell else "" for cell in table.cells()[0]]
        spelled = tuple if words else str | tuple
        cells = [cell if isinstance(cell, spelled) or cell == "" else (cell,) for cell in cells]
        lengths = np.fromiter(map(len, cells), dtype=np.intp, count=len(cells))
        if all(isinstance(cell, str) for cell in cells):
            letters = np.frombuffer("".join(cells).encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
            occurs = np.bincount(letters) > 0
            labels, codes, form = list(map(chr, np.flatnonzero(occurs))), (np.cumsum(occurs) - 1)[letters], "text"
        else:
            positions, levels = factorise(list(chain.from_iterable(cells)))
            labels, codes, form = levels.tolist(), np.fmax(positions, -1).astype(np.intp), "lists"
    places = np.flatnonzero(codes >= 0)
    return _Sequences(labels, codes[places], np.repeat(np.arange(len(table)), lengths)[places], places, form)


class MarkovChain(Counted):
    """A first-order Markov chain over symbols, with 0.5 added to every count.

    X is a list or column of strings, a list of lists of symbols, or a matrix with one sequence in each row.
    Sequences may differ in length (pad a matrix with NaN or None); the lengths themselves are not modelled.
    After a missing symbol, the chain resumes from the next one without scoring it. At most 1000 symbols may occur.

    Attributes
    ----------
    states_ : ndarray of shape (m,)
        The sorted symbols seen in training.
    initial_ : ndarray of shape (m,)
        The probability of each first symbol.
    transitions_ : ndarray of shape (m, m)
        The probability that the row's symbol is followed by the column's.

    Examples
    --------
    >>> MarkovChain().fit(["aaab", "aa"]).transitions_
    array([[0.7, 0.3],
           [0.5, 0.5]])
    """

    multivariate = True
    _batch = CountBatch
    _most_states = 1000
    _reads_sequences = True
    _words = False

    @property
    def _probabilities(self) -> Array:
        return np.vstack([self.initial_, self.transitions_])

    def _adopt(self, probabilities: Array) -> None:
        self.initial_, self.transitions_ = probabilities[0], probabilities[1:]

    def _n_contexts(self) -> int:
        return len(self.states_) + 1

    def _sequences(self, table: Table) -> _Sequences:
        return table.once(("sequences", self._words), lambda: _spell_out(table, self._words))

    def _symbols(self, table: Table) -> tuple[list[Any], Array, Array]:
        sequences = self._sequences(table)
        return sequences.labels, sequences.codes, sequences.rows

    def _contexts(self, table: Table, states: Array) -> Array:
        sequences = self._sequences(table)
        contexts = np.roll(states, 1) + 1
        contexts[np.diff(sequences.places, prepend=-1) > 1] = -1
        contexts[np.diff(sequences.rows, prepend=-1) > 0] = 0
        return contexts

    def _observed(self, table: Table) -> Array:
        return np.bincount(self._sequences(table).rows, minlength=len(table)) > 0

    def prepare(self, X: Any, weights: Array) -> None:
        """Take the symbols, and the lengths that ``sample`` draws from, from the whole data."""
        table, self._words = self._table(X), False
        super().prepare(table, weights)
        sequences = self._sequences(table)
        frequencies = np.bincount(np.bincount(sequences.rows, minlength=len(table)), weights)
        frequencies[0] = 0.0
        self._lengths = np.flatnonzero(frequencies)
        self._length_shares, self._form = frequencies[self._lengths] / frequencies.sum(), sequences.form
        if any(isinstance(state, str) and len(state) > 1 for state in self.states_):
            self._words = self._form == "matrix" or not any(isinstance(cell, str) and cell for cell in table.cells()[0])

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new sequences, with lengths like those in training: strings, lists or the rows of a matrix."""
        lengths = rng.choice(self._lengths, n_samples, p=self._length_shares)
        thresholds = self._probabilities.cumsum(axis=1)[:, :-1]
        states, contexts = np.empty((n_samples, self._lengths[-1]), dtype=np.intp), np.zeros(n_samples, dtype=np.intp)
        for place in range(lengths.max(initial=0)):
            states[:, place] = (rng.random((n_samples, 1)) > thresholds[contexts]).sum(axis=1)
            contexts = states[:, place] + 1
        inside = np.arange(states.shape[1]) < lengths[:, None]
        symbols = self._labels_of(states * inside)
        if self._form == "matrix":
            return symbols if len(self._lengths) == 1 else np.where(inside, symbols, np.nan)
        rows = [row[:length] for row, length in zip(symbols.tolist(), lengths, strict=True)]
        return objects(["".join(row) for row in rows] if self._form == "text" else rows)
