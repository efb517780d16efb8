"""One pass over the rows for a whole batch of mixtures: log-likelihoods, and the moments for the next step."""

from functools import cached_property

import numpy as np

from ..arrays import BLOCK_ROWS, Array, blocks
from ..density import normalise
from ..gaussian import LOG_ROOT_TWO_PI
from .data import Table
from .normal import TINY, Cells, MomentSums, Normals, Residuals, central_moments

_STORED_CELLS = 2**24
_CACHED_CELLS = 2**16
_LARGEST_CANCELLATION = 3e7  # leaves a log density about eight decimals

Moments = tuple[Array, Array, Array]
"""The weight behind each mean (K, d) or (K, 1), the means (K, d) and the covariances of K components."""


class Sweep:
    """The E-step on one table.

    A log density is linear in 1, x and the products of x, and the moments are weighted sums of the same terms, so two
    matrix products serve every component of every mixture. Residuals are used instead where that would lose precision
    or cost more, and for missing cells in correlated columns.
    """

    def __init__(self, table: Table, covariance_type: str) -> None:
        self.table = table
        self.independent = covariance_type in ("diag", "spherical")
        self.tied = covariance_type == "tied"
        self.d = d = len(table.columns)
        self.n_counts = d if table.gapped else 1
        self.n_terms = self.n_counts + d + (d if self.independent else 0 if self.tied else d * (d + 1) // 2)
        self.stored = self.n_terms * table.n_rows <= _STORED_CELLS

    def __call__(self, log_weights: Array, normals: Normals) -> tuple[Array, Array, Moments]:
        """Return the (b,) mean log-likelihoods, the (b, k) shares of the components, and their moments."""
        affordable = self.n_terms < (8 if self.stored else 1.5) * normals.means.size
        if affordable and (self.independent or not self.table.gapped):
            precisions = normals.precisions()
            diagonal = precisions if self.independent else precisions.diagonal(0, 1, 2)
            risky = np.vecdot(diagonal, normals.means**2).max() > _LARGEST_CANCELLATION
            if not risky:
                return self._by_terms(log_weights, normals, precisions)
        return self._by_residuals(log_weights, normals)

    def _by_terms(self, log_weights: Array, normals: Normals, precisions: Array) -> tuple[Array, Array, Moments]:
        coefficients = self._coefficients(log_weights.ravel(), normals, precisions)
        likelihood, totals = np.zeros(len(log_weights)), np.zeros(log_weights.shape)
        sums = np.zeros(coefficients.shape)
        size = int(np.clip(_CACHED_CELLS // (len(coefficients) + self.n_terms // 2), 256, BLOCK_ROWS))
        for block in blocks(self.table.n_rows, size):
            terms = self._all_terms[:, block] if self.stored else self._terms(block)
            joint = coefficients @ terms
            stacked, shares = joint.reshape(*log_weights.shape, -1), self.table.shares[block]
            if self.table.gapped:
                stacked += log_weights[:, :, None]
            likelihood += normalise(stacked) @ shares
            joint *= shares
            sums += joint @ terms.T
            if self.table.gapped:
                totals += stacked.sum(axis=2)
        counts, first, second = np.split(sums, [self.n_counts, self.n_counts + self.d], axis=1)
        counts = counts + TINY
        if not self.table.gapped:
            totals = counts.reshape(log_weights.shape)
        if self.tied:
            k = log_weights.shape[1]
            likelihood -= 0.5 * np.einsum("bij,ij->b", precisions[::k], self._products)
            # Only the pooled covariance is wanted, so the products may be shared out in any way.
            second = counts[:, :, None] * self._products
        elif not self.independent:
            second = second[:, self._pairs[2]]
        return likelihood, totals, (counts, *central_moments(counts, first, second))

    def _by_residuals(self, log_weights: Array, normals: Normals) -> tuple[Array, Array, Moments]:
        likelihood, totals = np.zeros(len(log_weights)), np.zeros(log_weights.shape)
        sums = MomentSums(normals)
        for block, cells in self._cells:
            residuals, shares = Residuals(normals, cells), self.table.shares[block]
            joint = residuals.log_density()
            stacked = joint.reshape(*log_weights.shape, -1)
            stacked += log_weights[:, :, None]
            likelihood += normalise(stacked) @ shares
            stacked *= shares
            totals += stacked.sum(axis=2)
            sums.add(residuals, stacked.reshape(joint.shape))
        return likelihood, totals + TINY, sums.moments()

    def _coefficients(self, log_weights: Array, normals: Normals, precisions: Array) -> Array:
        means = normals.means
        linear = precisions * means if self.independent else (precisions @ means[:, :, None])[:, :, 0]
        if self.table.gapped:
            constant = np.log(normals.whiteners) - LOG_ROOT_TWO_PI - 0.5 * linear * means
        else:
            constant = (log_weights + normals.log_peaks - 0.5 * np.vecdot(linear, means))[:, None]
        if self.tied:
            return np.hstack([constant, linear])
        if self.independent:
            return np.hstack([constant, linear, -0.5 * precisions])
        left, right, _ = self._pairs
        return np.hstack([constant, linear, precisions[:, left, right] * (0.5 * (left == right) - 1)])

    def _terms(self, block: slice) -> Array:
        """Return 1 (or which cells are observed), x and the products of x, as (terms, rows)."""
        values = self.table.filled[:, block]
        terms = np.empty((self.n_terms, values.shape[1]))
        terms[: self.n_counts] = ~np.isnan(self.table.columns[:, block]) if self.table.gapped else 1.0
        start = self.n_counts + self.d
        terms[self.n_counts : start] = values
        if self.independent:
            np.square(values, out=terms[start:])
        elif not self.tied:
            for column in range(self.d):
                np.multiply(values[column:], values[column], out=terms[start : start + self.d - column])
                start += self.d - column
        return terms

    @cached_property
    def _all_terms(self) -> Array:
        return self._terms(slice(None))

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array]:
        """The two columns behind each product, and the (d, d) place of each pair among the products."""
        left, right = np.triu_indices(self.d)
        places = np.empty((self.d, self.d), dtype=np.intp)
        places[left, right] = places[right, left] = np.arange(len(left))
        return left, right, places

    @cached_property
    def _products(self) -> Array:
        return (self.table.columns * self.table.shares) @ self.table.columns.T

    @cached_property
    def _cells(self) -> list[tuple[slice, Cells]]:
        table = self.table
        size = max(_CACHED_CELLS // (1 if table.gapped else 8) // self.d, 256)
        return [(block, Cells(table.columns[:, block], gapped=table.gapped)) for block in blocks(table.n_rows, size)]
