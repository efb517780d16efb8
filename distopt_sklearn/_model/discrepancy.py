"""Distances between observed and expected bin counts, on the scale of a chi-square."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._kernels.arrays import Array, take

_LEAST_EXPECTED = 0.4


class Discrepancy(Protocol):
    def value(self, observed: Array, expected: Array, columns: Array) -> Array:
        """Return the (b,) distances between (b, m) counts."""

    def derivatives(self, observed: Array, expected: Array, jacobian: Array, columns: Array) -> tuple[Array, ...]:
        """Return the distances, their (b, p) gradients, and (b, p, m) factors F with Hessian about 2 F F'."""


def pearson(observed: Array, expected: Array) -> Array:
    """Return Pearson's chi-square (the paper's eq. 2, squared), finite even where a bin expects nothing."""
    return ((observed - expected) ** 2 / (expected + _cushion(expected))).sum(axis=-1)


def _cushion(expected: Array) -> Array:
    """A smooth addition to the denominator that vanishes once a bin expects a row or two."""
    return _LEAST_EXPECTED * np.exp(np.maximum(expected * (-1 / _LEAST_EXPECTED), -50.0))


class Pearson:
    def value(self, observed: Array, expected: Array, columns: Array) -> Array:
        return pearson(observed, expected)

    def derivatives(self, observed: Array, expected: Array, jacobian: Array, columns: Array) -> tuple[Array, ...]:
        cushion = _cushion(expected)
        inverse_root = (expected + cushion) ** -0.5
        residual = (expected - observed) * inverse_root
        slope = inverse_root * (1 - residual * inverse_root * (0.5 - cushion * (0.5 / _LEAST_EXPECTED)))
        factors = jacobian * slope[:, None]
        return np.vecdot(residual, residual), 2 * np.vecdot(factors, residual[:, None]), factors


class Deviance:
    """Twice the log-likelihood that the bins lose against a perfect fit."""

    def value(self, observed: Array, expected: Array, columns: Array) -> Array:
        return 2 * np.vecdot(observed, np.log((observed + 1e-12) / (expected + 1e-12)))

    def derivatives(self, observed: Array, expected: Array, jacobian: Array, columns: Array) -> tuple[Array, ...]:
        inverse = 1 / (expected + 1e-12)
        ratio = observed * inverse
        factors = jacobian * np.sqrt(np.maximum(ratio, 0.5) * inverse)[:, None]
        return self.value(observed, expected, columns), -2 * np.vecdot(jacobian, ratio[:, None]), factors


@dataclass(frozen=True)
class WindowDistance:
    """The squared distance between the counts summed over weighted windows of bins."""

    windows: Array  # (p, m, number of windows)

    def value(self, observed: Array, expected: Array, columns: Array) -> Array:
        residual = self._sum((expected - observed)[:, None], columns)[:, 0]
        return np.vecdot(residual, residual)

    def derivatives(self, observed: Array, expected: Array, jacobian: Array, columns: Array) -> tuple[Array, ...]:
        residual, factors = self._sum((expected - observed)[:, None], columns), self._sum(jacobian, columns)
        return np.vecdot(residual, residual)[:, 0], 2 * np.vecdot(factors, residual), factors

    def _sum(self, counts: Array, columns: Array) -> Array:
        if len(self.windows) == 1:
            return (counts.reshape(-1, counts.shape[-1]) @ self.windows[0]).reshape(*counts.shape[:2], -1)
        return counts @ take(self.windows, columns)
