"""The Poisson family, for counts."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from .._kernels.arrays import Array
from ._batch import ColumnsBatch, Design, standardised
from ._cost import log_count, stating_cost
from .base import BatchedFamily


def _log_factorials(counts: Array) -> Array:
    """Return log(x!), and 0 for NaN, from a look-up table if that is shorter."""
    counts = np.fmax(counts, 0.0)
    largest = counts.max(initial=0.0)
    return gammaln(np.arange(largest + 1) + 1)[counts.astype(np.intp)] if largest < counts.size else gammaln(counts + 1)


class PoissonBatch(ColumnsBatch):
    """A state is the log rate of each column."""

    def _bind(self) -> None:
        self.x, usable, offset = self._read()
        self.design = Design(usable, [self.x], offset - _log_factorials(self.x).sum(axis=0))
        self.prior_means = np.array([family._prior_mean for family in self.families])
        self.initial = np.log(self.prior_means)

    def evaluate(self, states: Array) -> tuple[Array, Array]:
        rates = np.exp(np.minimum(states, 100.0))
        return self.design.log_density(-rates, states), (0.5 * states - rates / self.prior_means).sum(axis=1)

    def update(self, states: Array, shares: Array) -> Array:
        counts, (sums,) = self.design.totals(shares)
        return np.log((sums + 0.5) / (counts + 1 / self.prior_means))

    def features(self) -> Array:
        return standardised(np.sqrt(self.x))

    def fitted(self, state: Array) -> list[Any]:
        return self._copies(rate_=np.exp(state))


class Poisson(BatchedFamily):
    """The Poisson distribution, with an exponential prior on the rate whose mean ``a`` is the column's.

    The rate is ``(total + 0.5) / (n + 1 / a)``.

    Attributes
    ----------
    rate_ : float

    Examples
    --------
    >>> round(Poisson().fit([1, 2, 3, 2]).rate_, 3)
    1.889
    """

    discrete = True
    _batch = PoissonBatch
    _domain = "whole numbers from 0"
    rate_: float

    @property
    def n_parameters(self) -> float:
        """The number of free parameters."""
        return 1

    def supports(self, X: Any) -> Array:
        """Return which values are counts."""
        return (np.asarray(X) >= 0) & (np.floor(X) == X)

    def prepare(self, X: Any, weights: Array) -> None:
        """Take the prior from the whole column."""
        self._prior_mean = float((X @ weights or 0.5) / weights.sum())

    def log_density(self, X: Any) -> Array:
        """Return the log probability of each value, which is -inf unless it is a count."""
        counts = np.asarray(X, dtype=float).ravel()
        result = counts * np.log(self.rate_) - self.rate_ - _log_factorials(counts)
        return np.where(self.supports(counts) | np.isnan(counts), result, -np.inf)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new counts."""
        return rng.poisson(self.rate_, n_samples)

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the rate."""
        log_prior = -np.log(self._prior_mean) - self.rate_ / self._prior_mean
        return stating_cost(log_prior, log_count(np.sum(weights)) - np.log(self.rate_))
