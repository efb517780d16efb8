"""Multivariate normal densities and weighted moments, with missing cells (NaN) marginalised out.

Everything takes a stack of k normals. Covariances are matrices (k, d, d), or variances (k, d) for independent columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from .arrays import BLOCK_ROWS, Array, blocks
from .normal import LOG_ROOT_TWO_PI

CACHED_CELLS = 2**16
_MANY_COLUMNS = 24
_LEAST_VARIANCE_SHARE = 1e-11  # of a column's own variance: any less is lost to rounding in a Cholesky factor
TINY = 1e-290
LARGEST_CANCELLATION = 1e5  # a squared distance may be expanded into terms this large, and keep ten decimals


def log_normal_rows(X: Array, means: Array, covariances: Array) -> Array:
    """Return the (k, n) log densities of the observed cells of X (n, d); a row with none gets 0.

    >>> log_normal_rows(np.array([[0.0, np.nan]]), np.zeros((1, 2)), np.eye(2)[None]).round(4)
    array([[-0.9189]])
    """
    return Normals(means, covariances).log_density(X)


def weighted_moments(X: Array, weights: Array, means: Array, covariances: Array) -> tuple[Array, Array]:
    """Return the means and covariances of X (n, d) under each row of ``weights`` (k, n).

    With missing cells this is one EM step from the given normals. Otherwise they only centre the sums.

    >>> X = np.array([[0.0, 1.0], [2.0, 5.0]])
    >>> weighted_moments(X, np.ones((1, 2)), np.zeros((1, 2)), np.ones((1, 2)))
    (array([[1., 3.]]), array([[1., 4.]]))
    """
    normals = Normals(means, covariances)
    sums = MomentSums(normals)
    for block in normals.blocks(len(X)):
        sums.add(Residuals(normals, Cells(X[block].T)), weights[:, block])
    return sums.moments()[1:]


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


def _times_lower(factors: Array, values: Array) -> Array:
    """Return ``factors @ values`` for lower triangular factors, skipping the block of zeros where it is large."""
    if factors.shape[1] < _MANY_COLUMNS:
        return factors @ values
    result, half = np.empty(values.shape), factors.shape[1] // 2
    np.matmul(factors[:, :half, :half], values[:, :half], out=result[:, :half])
    np.matmul(factors[:, half:], values, out=result[:, half:])
    return result


class Normals:
    """A stack of normals, factorised once."""

    def __init__(self, means: Array, covariances: Array) -> None:
        self.means, self.covariances = means, covariances
        self.independent = covariances.ndim == 2
        self.whiteners, self.log_peaks = whiteners(covariances)

    @cached_property
    def precisions(self) -> Array:
        return self.whiteners**2 if self.independent else self.whiteners.mT @ self.whiteners

    def blocks(self, n_rows: int) -> Iterator[slice]:
        """Yield runs of rows whose residuals fit the cache."""
        return blocks(n_rows, int(np.clip(CACHED_CELLS // self.means.size, 256, BLOCK_ROWS)))

    def log_density(self, X: Array) -> Array:
        """Return the (k, n) log densities of the observed cells."""
        result = np.empty((len(self.means), len(X)))
        gapped = np.isnan(X).any()
        for block in blocks(len(X), 2048) if gapped else self.blocks(len(X)):
            result[:, block] = Residuals(self, Cells(X[block].T, gapped=gapped)).log_density()
        return result


@dataclass(frozen=True)
class _Gaps:
    """The r rows of a block that miss m cells each, sorted into p patterns."""

    rows: Array  # (r,)
    cells: Array  # (m, r), places in the flattened block
    pairs: Array  # (m, m, p), places in a flattened covariance
    starts: Array  # (p,), where each pattern's rows begin
    which: Array  # (r,), the pattern of each row


class Cells:
    """A block of data, columns first (d, n), with its rows grouped by the cells they miss."""

    def __init__(self, columns: Array, *, gapped: bool | np.bool_ = True) -> None:
        self.values = np.ascontiguousarray(columns)
        self.observed: Array | None = None
        if gapped and (missing := np.isnan(self.values)).any():
            self.values, self.observed = np.where(missing, 0.0, self.values), 1.0 - missing

    @cached_property
    def gaps(self) -> list[_Gaps]:
        if self.observed is None:
            return []
        missing, (d, n) = self.observed == 0, self.values.shape
        counts, packed = missing.sum(axis=0), np.packbits(missing, axis=0)
        order = np.lexsort(packed)
        groups = []
        for count in np.unique(counts[counts > 0]):
            rows = order[counts[order] == count]
            columns = np.nonzero(missing.T[rows])[1].reshape(-1, count).T
            fresh = np.append(True, (columns[:, 1:] != columns[:, :-1]).any(axis=0))
            patterns = columns[:, fresh]
            pairs = patterns[:, None] * d + patterns
            groups.append(_Gaps(rows, columns * n + rows, pairs, np.flatnonzero(fresh), np.cumsum(fresh) - 1))
        return groups


def _invert_blocks(matrices: Array) -> Array:
    """Invert (k, m, m, p) positive definite matrices in place by Gauss-Jordan; return their log determinants."""
    log_determinants = np.zeros(matrices[:, 0, 0].shape)
    for place in range(matrices.shape[1]):
        column = matrices[:, :, place].copy()
        pivot = column[:, place]
        log_determinants += np.log(pivot)
        matrices[:, :, place] = 0.0
        matrices[:, place, place] = 1.0
        row = matrices[:, place] / pivot[:, None]
        matrices -= column[:, :, None] * row[:, None]
        matrices[:, place] = row
    return log_determinants


class Residuals:
    """A block less each mean (k, d, n). A missing cell holds its expectation given the rest of its row."""

    def __init__(self, normals: Normals, cells: Cells) -> None:
        self.normals, self.cells = normals, cells
        self.values = np.subtract(cells.values, normals.means[:, :, None], order="C")
        self.log_peaks = normals.log_peaks[:, None]
        self.gap_covariances: list[Array] = []
        if cells.observed is None:
            return
        self.values *= cells.observed
        if normals.independent:
            self.log_peaks = (np.log(normals.whiteners) - LOG_ROOT_TWO_PI) @ cells.observed
            return
        # A marginal density is the joint one over the conditional one, whose precision is a block of the joint's.
        precisions, k = normals.precisions, len(normals.means)
        pull, flat = (precisions @ self.values).reshape(k, -1), self.values.reshape(k, -1)
        # A table of each pattern's log peak, whose first entry serves the complete rows.
        corrections, entry = [np.zeros((k, 1))], np.zeros(self.values.shape[2], dtype=np.intp)
        for gaps in cells.gaps:
            covariances = precisions.reshape(k, -1).take(gaps.pairs, axis=1)
            entry[gaps.rows] = gaps.which + sum(part.shape[1] for part in corrections)
            corrections.append(len(gaps.pairs) * LOG_ROOT_TWO_PI - 0.5 * _invert_blocks(covariances))
            self.gap_covariances.append(covariances)
            by_row = np.negative(covariances).take(gaps.which, axis=3)
            flat[:, gaps.cells] = np.einsum("kijr,kjr->kir", by_row, pull.take(gaps.cells, axis=1))
        self.log_peaks = (self.log_peaks + np.hstack(corrections)).take(entry, axis=1)

    def log_density(self) -> Array:
        """Return the (k, n) log densities of the observed cells."""
        scale = self.normals.whiteners * np.sqrt(0.5)
        white = self.values * scale[:, :, None] if self.normals.independent else _times_lower(scale, self.values)
        result = np.einsum("kdn,kdn->kn", white, white)
        return np.subtract(self.log_peaks, result, out=result)


class MomentSums:
    """Running weighted sums of residuals and their products."""

    def __init__(self, normals: Normals) -> None:
        self.normals = normals
        self.counts = np.full(normals.means.shape, TINY)
        self.first = np.zeros(normals.means.shape)
        self.second = np.zeros(normals.covariances.shape)

    def add(self, residuals: Residuals, weights: Array) -> None:
        """Add a block under (k, n) weights."""
        values, cells = residuals.values, residuals.cells
        self.first += (values @ weights[:, :, None])[:, :, 0]
        if self.normals.independent:
            self.counts += weights.sum(axis=1, keepdims=True) if cells.observed is None else weights @ cells.observed.T
            self.second += (np.square(values) @ weights[:, :, None])[:, :, 0]
            return
        self.counts += weights.sum(axis=1, keepdims=True)
        if values.shape[1] < _MANY_COLUMNS:
            self.second += (values * weights[:, None, :]) @ values.mT
        else:
            # NumPy computes only one triangle of a matrix times its own transpose.
            rooted = values * np.sqrt(weights)[:, None, :]
            self.second += rooted @ rooted.mT
        offsets = np.arange(0, self.second.size, self.second[0].size)[:, None]
        for gaps, covariances in zip(cells.gaps, residuals.gap_covariances, strict=True):
            spread = covariances * np.add.reduceat(weights.take(gaps.rows, axis=1), gaps.starts, axis=1)[:, None, None]
            places = offsets + gaps.pairs.ravel()
            self.second += np.bincount(places.ravel(), spread.ravel(), self.second.size).reshape(self.second.shape)

    def moments(self) -> tuple[Array, Array, Array]:
        """Return the weight behind each mean (k, d), the means and the covariances."""
        shift, covariances = central_moments(self.counts, self.first, self.second)
        return self.counts, self.normals.means + shift, covariances


def central_moments(counts: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """Return means and covariances from weighted sums of 1, x and products of x."""
    means = first / counts
    if second.ndim == 2:
        return means, second / counts - means * means
    return means, second / counts[:, :, None] - means[:, :, None] * means[:, None, :]
