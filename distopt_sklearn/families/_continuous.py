"""What the continuous one-column families share: an accuracy, and priors taken from the column's scale."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .._kernels.arrays import Array
from ._scale import NARROWEST, measure, stacked
from .base import BatchedFamily


class Continuous(BatchedFamily):
    """A family for a measurement on the whole line."""

    def __init__(self, accuracy: float | None = None) -> None:
        self.accuracy = accuracy

    @property
    def n_parameters(self) -> float:
        """The number of free parameters."""
        return 2

    def prepare(self, X: Any, weights: Array) -> None:
        """Take the priors from the whole column."""
        self._scale = self._scales[0]


class Positive(Continuous):
    """A family for a positive measurement, with priors on the log scale."""

    _domain = "numbers above 0"

    def supports(self, X: Any) -> Array:
        """Return which values are above 0."""
        return np.asarray(X) > 0

    def log_density(self, X: Any) -> Array:
        """Return the log density of each value, which is -inf at or below 0."""
        x = np.asarray(X, dtype=float).ravel()
        outside = x <= 0
        return np.where(outside, -np.inf, self._log_density_inside(np.where(outside, self._median, x)))

    @abstractmethod
    def _log_density_inside(self, x: Array) -> Array:
        """Return the log density of positive values."""

    def prepare(self, X: Any, weights: Array) -> None:
        """Take the priors from the whole column."""
        scale = self._scales[0]
        logs = np.log(X / scale.centre)
        self._median, self._relative_step = scale.centre, scale.step / scale.centre
        # A stated accuracy rules out any coarser grid that the logs may seem to lie on.
        self._scale = measure(logs, weights, self.accuracy and scale.accuracy / X.max())


class RelativeFloor:
    """The least standard deviation of the log of positive columns: rounding blurs small values most."""

    def __init__(self, families: list[Any]) -> None:
        self.overall = stacked([family._scale for family in families], "floor")
        self.at_median = NARROWEST * np.array([family._relative_step for family in families])

    def at(self, log_ratios: Array) -> Array:
        """Return the floors of components whose centres are ``exp(log_ratios)`` times the median."""
        return np.maximum(self.overall, np.minimum(self.at_median * np.exp(np.minimum(-log_ratios, 300.0)), 1.0))
