"""The gamma family."""

from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, zeta

from .._kernels.arrays import Array
from ._batch import ColumnsBatch, Design, halves, standardised
from ._continuous import Positive, RelativeFloor
from ._cost import log_count, stating_cost
from ._scale import corrected_spread, stacked

_LARGEST_SHAPE = 1e8  # beyond it, rounding swamps the log density


def _log_peak(shape: Any) -> Any:
    """Return the log density of log(x / mean) at 0."""
    return shape * (np.log(shape) - 1) - gammaln(shape)


def _shape_for(gap: Array) -> Array:
    """Solve log(a) - digamma(a) = gap, the excess of the log mean over the mean log, by Newton's method in 1 / a."""
    gap = np.maximum(gap, 0.5 / _LARGEST_SHAPE)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(3):
        shape = 1 / (1 / shape + (np.log(shape) - digamma(shape) - gap) / (shape - shape**2 * zeta(2, shape)))
    return shape


class GammaBatch(ColumnsBatch):
    """A state is the log of each column's mean over its median, and the log shape."""

    def _bind(self) -> None:
        x, usable, offset = self._read()
        self.medians = np.array([family._median for family in self.families])
        ratios = x / self.medians[:, None]
        self.logs = np.log(ratios)
        self.design = Design(usable, [ratios, self.logs], offset - np.nansum(np.log(x), axis=0))
        self.floor = RelativeFloor(self.families)
        self.whole_gap = 0.5 * stacked([family._scale for family in self.families], "spread") ** 2
        self.initial = np.zeros(2 * len(x))

    def _limited(self, log_means: Array, shapes: Array) -> Array:
        return np.clip(shapes, 1e-4, np.minimum(self.floor.at(log_means) ** -2, _LARGEST_SHAPE))

    def _unpack(self, states: Array) -> tuple[Array, Array]:
        log_means, log_shapes = halves(np.clip(states, -300.0, 300.0))
        return log_means, self._limited(log_means, np.exp(log_shapes))

    def evaluate(self, states: Array) -> tuple[Array, Array]:
        log_means, shapes = self._unpack(states)
        peaks = _log_peak(shapes)
        log_density = self.design.log_density(peaks + shapes * (1 - log_means), -shapes * np.exp(-log_means), shapes)
        return log_density, -peaks.sum(axis=1)

    def update(self, states: Array, shares: Array) -> Array:
        counts, (sums, log_sums) = self.design.totals(shares)
        log_means = np.log((sums + 1e-200) / counts)
        shapes = _shape_for(corrected_spread(counts * log_means - log_sums, counts, self.whole_gap))
        return np.concatenate([log_means, np.log(self._limited(log_means, shapes))], axis=1)

    def features(self) -> Array:
        # The cube root of a gamma variable is close to normal.
        return standardised(np.exp(self.logs / 3))

    def fitted(self, state: Array) -> list[Any]:
        log_means, shapes = self._unpack(state)
        means = self.medians * np.exp(log_means)
        return self._copies(mean_=means, shape_=shapes, scale_=means / shapes)


class Gamma(Positive):
    """The gamma distribution. Its shape equation has n - 1 where the normal's variance does.

    Parameters
    ----------
    accuracy : float, optional
        As for :class:`Normal`.

    Attributes
    ----------
    mean_, shape_, scale_, accuracy_ : float

    Examples
    --------
    >>> round(Gamma().fit([1.0, 2.0, 6.0]).mean_, 3)
    3.0
    """

    _batch = GammaBatch
    mean_: float
    shape_: float
    scale_: float

    def prepare(self, X: Any, weights: Array) -> None:
        """Take the priors from the whole column."""
        super().prepare(X, weights)
        if self._scale.extent and self._scale.spread**2 < 25 / _LARGEST_SHAPE:
            raise ValueError(
                "Gamma cannot resolve values that differ by less than 0.05% of their size. Use Normal, which it "
                "equals there."
            )

    def _log_density_inside(self, x: Array) -> Array:
        ratios = x / self.mean_
        logs = np.log(ratios)
        return self.shape_ * (logs - ratios + 1) - logs + (_log_peak(self.shape_) - np.log(self.mean_))

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new values."""
        return np.maximum(rng.gamma(self.shape_, self.scale_, n_samples), np.finfo(float).tiny)

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the log mean and the log coefficient of variation."""
        if not self._scale.extent:
            return 0.0
        shape = self.shape_
        information = 4 * shape**2 * (shape * zeta(2, shape) - 1)
        return stating_cost(-self._scale.log_volume, 2 * log_count(np.sum(weights)) + np.log(information), 2)
