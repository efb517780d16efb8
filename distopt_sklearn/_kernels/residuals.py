"""Rows less the means of a stack of normals, with missing cells (NaN) marginalised out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array
from .multinormal import Normals
from .normal import LOG_ROOT_TWO_PI

_MANY_COLUMNS = 24  # from which the zeros of a triangle and the symmetry of a product are worth using


def _times_lower(factors: Array, values: Array) -> Array:
    """Return ``factors @ values`` for lower triangular factors, skipping the block of zeros where it is large."""
    if factors.shape[1] < _MANY_COLUMNS:
        return factors @ values
    result, half = np.empty(values.shape), factors.shape[1] // 2
    np.matmul(factors[:, :half, :half], values[:, :half], out=result[:, :half])
    np.matmul(factors[:, half:], values, out=result[:, half:])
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

    def log_density(self, log_weights: Array) -> Array:
        """Return the (k, n) log densities of the observed cells, plus (k, 1) log weights."""
        scale = self.normals.whiteners * np.sqrt(0.5)
        white = self.values * scale[:, :, None] if self.normals.independent else _times_lower(scale, self.values)
        result = np.einsum("kdn,kdn->kn", white, white)
        return np.subtract(self.log_peaks + log_weights, result, out=result)

    def products(self, weights: Array) -> Array:
        """Return the expected sums of products under (k, n) weights, in the shape of the covariances."""
        values = self.values
        if self.normals.independent:
            return (np.square(values) @ weights[:, :, None])[:, :, 0]
        if values.shape[1] < _MANY_COLUMNS:
            sums = (values * weights[:, None, :]) @ values.mT
        else:
            # NumPy computes only one triangle of a matrix times its own transpose.
            rooted = values * np.sqrt(weights)[:, None, :]
            sums = rooted @ rooted.mT
        offsets = np.arange(0, sums.size, sums[0].size)[:, None]
        for gaps, covariances in zip(self.cells.gaps, self.gap_covariances, strict=True):
            spread = covariances * np.add.reduceat(weights.take(gaps.rows, axis=1), gaps.starts, axis=1)[:, None, None]
            sums += np.bincount((offsets + gaps.pairs.ravel()).ravel(), spread.ravel(), sums.size).reshape(sums.shape)
        return sums
