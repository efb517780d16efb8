"""One pass over the rows for a whole batch of mixtures: log-likelihoods, and the moments for the next step."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._data.observations import Table
from .._kernels.arrays import Array, blocks
from .._kernels.multinormal import (
    CACHED_CELLS,
    LARGEST_CANCELLATION,
    TINY,
    Cells,
    MomentSums,
    Normals,
    Residuals,
    central_moments,
)
from .._kernels.normal import LOG_ROOT_TWO_PI
from .._model.density import normalise

_STORED_CELLS = 2**24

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
        self._stored_terms: dict[int, Array] = {}

    def __call__(self, log_weights: Array, normals: Normals, rough: bool) -> tuple[Array, Array, Moments]:
        """Return the (b,) mean log-likelihoods, the (b, k) shares of the components, and their moments.

        A ``rough`` pass keeps six decimals where an exact one keeps ten.
        """
        affordable = self.n_terms < (3.5 if self.stored else 1.5) * normals.means.size
        if affordable and (self.independent or not self.table.gapped):
            precisions = normals.precisions
            own, variances = precisions, normals.covariances
            if not self.independent:
                own, variances = own.diagonal(0, 1, 2), variances.diagonal(0, 1, 2)
            if np.vecdot(own, normals.means**2 + variances).max() < LARGEST_CANCELLATION * (1e4 if rough else 1):
                return self._by_terms(log_weights, normals, precisions)
        return self._by_residuals(log_weights, normals)

    def _by_terms(self, log_weights: Array, normals: Normals, precisions: Array) -> tuple[Array, Array, Moments]:
        coefficients = self._coefficients(log_weights.ravel(), normals, precisions)
        likelihood, totals = np.zeros(len(log_weights)), np.zeros(log_weights.shape)
        sums = np.zeros(coefficients.shape)
        for block, terms in self._term_blocks(len(coefficients)):
            joint = coefficients @ terms
            stacked, shares = joint.reshape(*log_weights.shape, -1), self.table.shares[block]
            if self.table.gapped:
                stacked += log_weights[:, :, None]
            likelihood += normalise(stacked, shares) @ shares
            sums += joint @ terms.T
            if self.table.gapped:
                totals += stacked.sum(axis=2)
        split = self.n_counts + self.d
        counts, first, second = sums[:, : self.n_counts] + TINY, sums[:, self.n_counts : split], sums[:, split:]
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
            likelihood += normalise(stacked, shares) @ shares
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

    def _term_blocks(self, n_components: int) -> Iterator[tuple[slice, Array]]:
        """Yield runs of rows with their terms, each short enough to stay in the cache through a step."""
        rows = max(CACHED_CELLS // (self.n_terms // 4 + 6), 512)
        for outer in blocks(self.table.n_rows, rows):
            terms = self._stored_terms.get(outer.start)
            if terms is None:
                terms = self._terms(outer)
                if self.stored:
                    self._stored_terms[outer.start] = terms
            for inner in blocks(terms.shape[1], max(CACHED_CELLS // n_components, 512)):
                yield slice(outer.start + inner.start, outer.start + inner.stop), terms[:, inner]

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
        size = max(CACHED_CELLS // (2 if table.gapped else 4) // self.d, 256)
        return [(block, Cells(table.columns[:, block], gapped=table.gapped)) for block in blocks(table.n_rows, size)]
