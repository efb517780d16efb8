"""The multistate family, for categories."""

from typing import Any

import numpy as np

from .._data.table import Table
from .._kernels.arrays import Array
from ._counted import CountBatch, Counted


class Multistate(Counted):
    """One of a set of unordered states: codes, strings, booleans or pandas categories.

    Each probability is ``(count + 0.5) / (n + m / 2)`` for m states. A state unseen in training gets about
    ``0.5 / n``, with n the weight of the whole column, in every component alike.

    Attributes
    ----------
    states_ : ndarray of shape (m,)
        The sorted labels seen in training.
    probabilities_ : ndarray of shape (m,)

    Examples
    --------
    >>> Multistate().fit(["a", "a", "a", "b"]).probabilities_
    array([0.7, 0.3])
    """

    _batch = CountBatch
    _most_states = 100_000

    @property
    def _probabilities(self) -> Array:
        return self.probabilities_[None]

    def _adopt(self, probabilities: Array) -> None:
        self.probabilities_ = probabilities[0]

    def _symbols(self, table: Table) -> tuple[list[Any], Array, Array]:
        labels, (codes,) = table.labelled()
        rows = np.flatnonzero(codes >= 0)
        return labels, codes[rows], rows

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new labels."""
        return self._labels_of(rng.choice(len(self.states_), n_samples, p=self.probabilities_))
