"""Stacks of K multivariate normals. Covariances are matrices (K, d, d), or variances (K, d) for independent columns."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from .arrays import Array
from .normal import LOG_ROOT_TWO_PI

_LEAST_VARIANCE_SHARE = 1e-11  # of a column's own variance: any less is lost to rounding in a Cholesky factor


def floor_covariances(covariances: Array, floor: Array) -> Array:
    """Return the most likely covariances that are at least ``diag(floor)`` in every direction; ``floor`` is (d,)."""
    if covariances.ndim == 2:
        return np.maximum(covariances, floor)
    root = np.sqrt(np.maximum(floor, _LEAST_VARIANCE_SHARE * covariances.diagonal(0, 1, 2)))
    unit = root[:, :, None] * root[:, None, :]
    excess = covariances / unit - np.eye(len(floor))
    try:
        np.linalg.cholesky(excess)
    except np.linalg.LinAlgError:
        low = np.flatnonzero([dpotrf(matrix.T, clean=0)[1] for matrix in excess])
        values, vectors = np.linalg.eigh(excess[low])
        values = np.maximum(values + 1, np.maximum(1.0, 1e-3 * _LEAST_VARIANCE_SHARE * values[:, -1:]))
        vectors *= np.sqrt(values)[:, None, :]
        covariances = covariances.copy()
        covariances[low] = vectors @ vectors.mT * unit[low]
    return covariances


def whiteners(covariances: Array) -> tuple[Array, Array]:
    """Return the inverse lower Cholesky factors (or 1 / std), and the (k,) log densities at the means."""
    if covariances.ndim == 2:
        inverse = diagonal = 1 / np.sqrt(covariances)
    else:
        inverse = _invert_lower(np.linalg.cholesky(covariances))
        diagonal = inverse.diagonal(0, 1, 2)
    return inverse, np.log(diagonal).sum(axis=1) - diagonal.shape[1] * LOG_ROOT_TWO_PI


def _invert_lower(factors: Array) -> Array:
    """Invert triangular matrices in place, looping over the matrices or their rows, whichever is cheaper."""
    count, size, _ = factors.shape
    if count < 4 * size or size > 12:
        for factor in factors:
            factor[:] = dtrtri(factor.T)[0].T
        return factors
    for row in range(size):
        pivot = 1 / factors[:, row, row]
        factors[:, row, :row] = np.einsum("ki,kij,k->kj", factors[:, row, :row], factors[:, :row, :row], -pivot)
        factors[:, row, row] = pivot
    return factors


class Normals:
    """A stack of normals, factorised once."""

    def __init__(self, means: Array, covariances: Array) -> None:
        self.means, self.covariances = means, covariances
        self.independent = covariances.ndim == 2
        self.whiteners, self.log_peaks = whiteners(covariances)

    @cached_property
    def precisions(self) -> Array:
        return self.whiteners**2 if self.independent else self.whiteners.mT @ self.whiteners

    @property
    def variances(self) -> Array:
        return self.covariances if self.independent else self.covariances.diagonal(0, 1, 2)

    @property
    def reach(self) -> float:
        """The largest term that arises when a squared distance is expanded about the origin."""
        precisions = self.precisions if self.independent else self.precisions.diagonal(0, 1, 2)
        return float(np.vecdot(precisions, self.means * self.means + self.variances).max())
