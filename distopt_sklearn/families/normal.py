"""The normal and log-normal families."""

from typing import Any

import numpy as np

from .._kernels.arrays import Array
from .._kernels.multinormal import Normals
from .._kernels.normal import log_normal
from .._kernels.sweep import NormalRows
from ._batch import ColumnsBatch, halves, standardised
from ._continuous import Continuous, Positive, RelativeFloor
from ._cost import normal_cost
from ._scale import corrected_spread, stacked


class NormalBatch(ColumnsBatch):
    """A state is the mean and log standard deviation of each column, in the column's standard units."""

    def _bind(self) -> None:
        scales = [family._scale for family in self.families]
        self.centre, self.spread = stacked(scales, "centre"), stacked(scales, "spread")
        self.floor = stacked(scales, "floor") / self.spread
        x, self.usable, self.offset = self._read()
        self.z = self._transformed(x)
        self.z -= self.centre[:, None]
        self.z /= self.spread[:, None]
        self.offset -= (
            np.log(self.spread) @ self.usable if len(self.usable) > 1 else np.log(self.spread).sum() * self.usable[0]
        )
        self.initial = np.zeros(2 * len(x))
        self.rows = NormalRows(self.z[None], True)

    def _transformed(self, x: Array) -> Array:
        return x

    def _floors(self, means: Array) -> Array:
        return self.floor

    def _unpack(self, states: Array) -> tuple[Array, Array]:
        means, log_stds = halves(states)
        return means, np.maximum(np.exp(np.minimum(log_stds, 50.0)), self._floors(means))

    def _normals(self, states: Array) -> Normals:
        means, stds = self._unpack(states)
        return Normals(means, stds * stds)

    def evaluate(self, states: Array) -> tuple[Array, Array]:
        normals = self._normals(states)
        (log_density,) = self.rows.log_density(normals, np.zeros((1, len(states))))
        log_density += self.offset
        return log_density, -np.log(normals.whiteners).sum(axis=1)

    def update(self, states: Array, shares: Array) -> Array:
        moments = self.rows.moments(self._normals(states), shares)
        means, variances = moments.normal_parameters()
        variances = corrected_spread(moments.counts * variances, moments.counts, 1.0)
        return np.concatenate([means, 0.5 * np.log(np.maximum(variances, self._floors(means) ** 2))], axis=1)

    def features(self) -> Array:
        return standardised(self.z)

    def fitted(self, state: Array) -> list[Any]:
        means, stds = self._unpack(state)
        return self._copies(mean_=self.centre + self.spread * means, std_=self.spread * stds)


class LogNormalBatch(NormalBatch):
    """The normal batch on the log of each column's ratio to its median."""

    def _transformed(self, x: Array) -> Array:
        self.medians = np.array([family._median for family in self.families])
        self.relative_floor = RelativeFloor(self.families)
        self.offset -= np.nansum(np.log(x), axis=0)
        return np.log(x / self.medians[:, None])

    def _floors(self, means: Array) -> Array:
        return self.relative_floor.at(self.centre + self.spread * means) / self.spread

    def fitted(self, state: Array) -> list[Any]:
        means, stds = self._unpack(state)
        log_means = np.log(self.medians) + self.centre + self.spread * means
        return self._copies(log_mean_=log_means, log_std_=self.spread * stds)


class Normal(Continuous):
    """The normal distribution, with n - 1 in the variance.

    Parameters
    ----------
    accuracy : float, optional
        The width of the interval that a recorded value stands for. By default it is read from the column's rounding.

    Attributes
    ----------
    mean_, std_, accuracy_ : float

    Examples
    --------
    >>> model = Normal().fit([1.0, 2.0, 6.0])
    >>> round(model.mean_, 3), round(model.std_**2, 3)
    (3.0, 7.0)
    """

    _batch = NormalBatch
    mean_: float
    std_: float

    def log_density(self, X: Any) -> Array:
        """Return the log density of each value."""
        return log_normal(np.asarray(X, dtype=float).ravel(), self.mean_, self.std_)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new values."""
        return rng.normal(self.mean_, self.std_, n_samples)

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the mean and standard deviation."""
        return normal_cost(self._scale.log_volume, np.log(self.std_), np.sum(weights))


class LogNormal(Positive):
    """A positive measurement whose log is normal.

    Parameters
    ----------
    accuracy : float, optional
        As for :class:`Normal`, in the column's own units.

    Attributes
    ----------
    log_mean_, log_std_ : float
        The mean and standard deviation of the natural log.
    accuracy_ : float

    Examples
    --------
    >>> round(LogNormal().fit(np.exp([1.0, 2.0, 6.0])).log_mean_, 3)
    3.0
    """

    _batch = LogNormalBatch
    log_mean_: float
    log_std_: float

    def _log_density_inside(self, x: Array) -> Array:
        logs = np.log(x)
        return log_normal(logs, self.log_mean_, self.log_std_) - logs

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new values."""
        return rng.lognormal(self.log_mean_, self.log_std_, n_samples)

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the mean and standard deviation of the log."""
        return normal_cost(self._scale.log_volume, np.log(self.log_std_), np.sum(weights))
