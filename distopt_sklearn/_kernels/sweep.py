"""The one pass that evaluates stacks of normals on rows and gathers the moments to refit them.

A log density is linear in 1, x and the products of x, and the moments are weighted sums of the same terms, so two
matrix products serve every component of every mixture. Residuals are used instead where that would lose precision or
cost more, and for missing cells in correlated columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import CACHED_CELLS, Array, blocks, take
from .multinormal import Normals
from .normal import LOG_ROOT_TWO_PI
from .residuals import Cells, Residuals

_STORED_CELLS = 2**24
_LARGEST_CANCELLATION = 1e5  # a squared distance may be expanded into terms this large, and keep ten decimals
_ONLY = np.zeros(1, dtype=np.intp)
_TINY = 1e-290  # the weight of an empty component


@dataclass
class Moments:
    """Weighted sums of 1, x and the products of x for K normals, with x measured from ``origin``."""

    sizes: Array  # (K,), the rows
    counts: Array  # (K, 1), or (K, d) where independent columns miss cells: the rows behind each mean
    first: Array  # (K, d)
    second: Array  # (K, d, d), or (K, d) for independent columns
    origin: Array | float

    def normal_parameters(self) -> tuple[Array, Array]:
        """Return the most likely means and covariances."""
        shift = self.first / self.counts
        if self.second.ndim == 2:
            return self.origin + shift, self.second / self.counts - shift * shift
        return self.origin + shift, self.second / self.counts[:, :, None] - shift[:, :, None] * shift[:, None, :]


class NormalRows:
    """The (problems, d, n) values that normals are fitted to, with NaN for missing cells.

    Only one column may come as several problems, or with the (problems, n) ``variances`` of cells behind its values.

    With ``pooled`` (n,) weights, the components of a mixture share a covariance and all the rows between them. The
    products of x are then summed once, and a sweep's log densities lack the part that the components have in common.
    """

    def __init__(
        self,
        values: Array,
        independent: bool,
        *,
        variances: Array | None = None,
        pooled: Array | None = None,
        reused: bool = True,
    ) -> None:
        self.values, self.independent, self.pooled = values, independent, pooled
        self.variances = variances
        _, self.d, self.n = values.shape
        self.gapped = bool(np.isnan(values).any())
        self.n_counts = self.d if self.gapped else 1
        n_products = self.d if independent else self.d * (self.d + 1) // 2
        self.n_terms = self.n_counts + self.d + n_products * (pooled is None)
        self.stored = reused and self.n_terms * self.n <= _STORED_CELLS
        self._terms: dict[int, Array] = {}

    def sweep(self, normals: Normals, log_weights: Array, problems: Array = _ONLY, rough: bool = False) -> "Sweep":
        """Return a pass for (b, k) weighted normals. A ``rough`` one keeps six decimals, and otherwise ten."""
        if self.d == 1 and self.independent and not self.gapped:
            return _OneColumn(self, normals, log_weights, problems)
        # Terms that have to be made afresh cost about twice as much.
        affordable = self.n_terms < (3.5 if self.stored else 1.5) * normals.means.size
        precise = affordable and normals.reach < _LARGEST_CANCELLATION * (1e4 if rough else 1)
        way = _ByTerms if precise and (self.independent or not self.gapped) else _ByResiduals
        return way(self, normals, log_weights, problems)

    def log_density(self, normals: Normals, log_weights: Array) -> Array:
        """Return the (b, k, n) log weighted densities of the observed cells."""
        way = (
            self.sweep(normals, log_weights) if self.pooled is None else _ByResiduals(self, normals, log_weights, _ONLY)
        )
        parts = [way.log_joint(part) for _, part in way.parts()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)

    def moments(self, normals: Normals, weights: Array) -> Moments:
        """Return the moments under (K, n) weights. The normals fill the missing cells, and centre the sums."""
        log_weights = np.zeros((1, len(weights)))
        way = (
            self.sweep(normals, log_weights) if self.pooled is None else _ByResiduals(self, normals, log_weights, _ONLY)
        )
        for block, part in way.parts():
            way.add(part, weights[None, :, block])
        return way.moments()

    def terms(self, block: slice) -> Array:
        """Return 1 (or which cells are observed), x and the products of x, as (terms, rows)."""
        if block.start in self._terms:
            return self._terms[block.start]
        values, start = self.values[0][:, block], self.n_counts + self.d
        terms = np.empty((self.n_terms, values.shape[1]))
        terms[: self.n_counts] = ~np.isnan(values) if self.gapped else 1.0
        terms[self.n_counts : start] = values = np.nan_to_num(values) if self.gapped else values
        if self.independent:
            np.square(values, out=terms[start:])
        elif self.pooled is None:
            for column in range(self.d):
                np.multiply(values[column:], values[column], out=terms[start : start + self.d - column])
                start += self.d - column
        if self.stored:
            self._terms[block.start] = terms
        return terms

    @cached_property
    def pairs(self) -> tuple[Array, Array, Array]:
        """The two columns behind each product, and the (d, d) place of each pair among the products."""
        left, right = np.triu_indices(self.d)
        places = np.empty((self.d, self.d), dtype=np.intp)
        places[left, right] = places[right, left] = np.arange(len(left))
        return left, right, places

    @cached_property
    def products(self) -> Array:
        return (self.values[0] * self.pooled) @ self.values[0].T

    @cached_property
    def cells(self) -> list[tuple[slice, Cells]]:
        size = max(CACHED_CELLS // (2 if self.gapped else 4) // self.d, 256)
        return [(block, Cells(self.values[0][:, block], gapped=self.gapped)) for block in blocks(self.n, size)]


class Sweep(ABC):
    """One pass, a block of rows at a time, so that the E-step between ``log_joint`` and ``add`` stays in the cache."""

    common: Array | float = 0.0  # (b,), the log-likelihood that ``log_joint`` leaves out

    def __init__(self, rows: NormalRows, normals: Normals, log_weights: Array, problems: Array) -> None:
        self.rows, self.normals, self.log_weights, self.problems = rows, normals, log_weights, problems
        self._begin()

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def parts(self) -> Iterator[tuple[slice, Any]]:
        """Yield each block of rows, with what the next two methods need of it."""

    @abstractmethod
    def log_joint(self, part: Any) -> Array:
        """Return a block's (b, k, m) log weighted densities."""

    @abstractmethod
    def add(self, part: Any, weights: Array) -> None:
        """Add a block to the moments, under (b, k, m) weights."""

    @abstractmethod
    def moments(self) -> Moments: ...


class _ByTerms(Sweep):
    def _begin(self) -> None:
        rows, normals = self.rows, self.normals
        means, precisions = normals.means, normals.precisions
        linear = precisions * means if rows.independent else (precisions @ means[:, :, None])[:, :, 0]
        if rows.gapped:
            constant = np.log(normals.whiteners) - LOG_ROOT_TWO_PI - 0.5 * linear * means
        else:
            constant = (self.log_weights.ravel() + normals.log_peaks - 0.5 * np.vecdot(linear, means))[:, None]
        if rows.independent:
            quadratic = -0.5 * precisions
        elif rows.pooled is None:
            left, right, _ = rows.pairs
            quadratic = precisions[:, left, right] * (0.5 * (left == right) - 1)
        else:
            quadratic = linear[:, :0]
            self.common = -0.5 * np.einsum("bij,ij->b", precisions[:: self.log_weights.shape[1]], rows.products)
        self._coefficients = np.concatenate([constant, linear, quadratic], axis=1)
        self._sums = np.zeros(self._coefficients.shape)
        self._sizes = np.zeros(len(means))

    def parts(self) -> Iterator[tuple[slice, Array]]:
        for outer in blocks(self.rows.n, max(CACHED_CELLS // (self.rows.n_terms // 4 + 6), 512)):
            terms = self.rows.terms(outer)
            for inner in blocks(terms.shape[1], max(CACHED_CELLS // self.log_weights.size, 512)):
                yield slice(outer.start + inner.start, outer.start + inner.stop), terms[:, inner]

    def log_joint(self, part: Array) -> Array:
        joint = (self._coefficients @ part).reshape(*self.log_weights.shape, -1)
        if self.rows.gapped:
            joint += self.log_weights[:, :, None]
        return joint

    def add(self, part: Array, weights: Array) -> None:
        self._sums += weights.reshape(-1, part.shape[1]) @ part.T
        if self.rows.gapped:
            self._sizes += weights.sum(axis=2).ravel()

    def moments(self) -> Moments:
        rows, sums = self.rows, self._sums
        split = rows.n_counts + rows.d
        counts, first, second = sums[:, : rows.n_counts] + _TINY, sums[:, rows.n_counts : split], sums[:, split:]
        if rows.pooled is not None:  # only their pooled covariance is wanted, so any sharing out will do
            second = (counts / rows.pooled.sum())[:, :, None] * rows.products
        elif not rows.independent:
            second = second[:, rows.pairs[2]]
        return Moments(self._sizes + _TINY if rows.gapped else counts[:, 0].copy(), counts, first, second, 0.0)


class _ByResiduals(Sweep):
    def _begin(self) -> None:
        means, covariances = self.normals.means, self.normals.covariances
        counts = np.full((len(means), self.rows.n_counts if self.rows.independent else 1), _TINY)
        sums = np.zeros(means.shape), np.zeros(covariances.shape)
        self._moments = Moments(np.full(len(means), _TINY), counts, *sums, origin=means)

    def parts(self) -> Iterator[tuple[slice, Residuals]]:
        return ((block, Residuals(self.normals, cells)) for block, cells in self.rows.cells)

    def log_joint(self, part: Residuals) -> Array:
        return part.log_density(self.log_weights.reshape(-1, 1)).reshape(*self.log_weights.shape, -1)

    def add(self, part: Residuals, weights: Array) -> None:
        moments, weights, observed = self._moments, weights.reshape(-1, weights.shape[2]), part.cells.observed
        sizes = weights.sum(axis=1)
        moments.sizes += sizes
        moments.counts += weights @ observed.T if self.rows.independent and observed is not None else sizes[:, None]
        moments.first += (part.values @ weights[:, :, None])[:, :, 0]
        moments.second += part.products(weights)

    def moments(self) -> Moments:
        return self._moments


class _OneColumn(Sweep):
    """Residuals and their squares, which cost no more than terms here and never cancel."""

    def _begin(self) -> None:
        normals, shape = self.normals, (*self.log_weights.shape, 1)
        self._means, self._curvatures = normals.means.reshape(shape), (-0.5 / normals.covariances).reshape(shape)
        self._heights = (self.log_weights.ravel() + normals.log_peaks).reshape(shape)
        self._sums = np.zeros((3, *self.log_weights.shape))

    def parts(self) -> Iterator[tuple[slice, tuple[Array, Array]]]:
        rows = self.rows
        for block in blocks(rows.n, max(CACHED_CELLS // 2 // self.log_weights.size, 256)):
            residuals = take(rows.values[..., block], self.problems) - self._means
            squares = residuals * residuals
            if rows.variances is not None:
                squares += take(rows.variances[:, None, block], self.problems)
            yield block, (residuals, squares)

    def log_joint(self, part: tuple[Array, Array]) -> Array:
        joint = part[1] * self._curvatures
        joint += self._heights
        return joint

    def add(self, part: tuple[Array, Array], weights: Array) -> None:
        self._sums[0] += weights.sum(axis=2)
        self._sums[1] += np.vecdot(weights, part[0])
        self._sums[2] += np.vecdot(weights, part[1])

    def moments(self) -> Moments:
        sizes, first, second = self._sums.reshape(3, -1, 1)
        return Moments(sizes[:, 0], sizes + _TINY, first, second, self.normals.means)
