"""A table reduced for fitting: distinct rows with weights, in a fixed order and in standard units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._kernels.arrays import Array
from .grids import grid_step

_VALUES_EXAMINED = 2048
_ROWS_SHOWING_TWO_LEVELS = 10
_LARGEST_VALUE = 1e140  # variances and precisions must fit a float too


@dataclass(frozen=True)
class Table:
    """Rows in standard units, ``(x - centre) / scale``, stored columns first."""

    columns: Array  # (d, n), NaN where missing
    shares: Array  # (n,), summing to 1
    support: Array  # (n,), how much each row adds to the rows that a component rests on
    centre: Array  # (d,)
    scale: Array  # (d,)
    narrowest: Array  # (d,), the spread within groups that lie far apart, in standard units; otherwise 1
    steps: Array  # (d,), the rounding steps in original units
    evidence: float  # the support of all the rows that these stand for
    gapped: bool
    condensed: bool = False

    @property
    def n_rows(self) -> int:
        return self.columns.shape[1]

    @cached_property
    def filled(self) -> Array:
        """The columns with medians in the missing cells: good enough for choosing starts."""
        return np.nan_to_num(self.columns) if self.gapped else self.columns

    @cached_property
    def log_scale(self) -> float:
        """What the mean log-likelihood gains from standard units."""
        observed = ~np.isnan(self.columns) @ self.shares if self.gapped else 1.0
        return float(np.sum(observed * np.log(self.scale)))

    def without(self, rows: Array) -> "Table":
        """Return the rows outside a mask, in the same units."""
        if not rows.any():
            return self
        kept = np.flatnonzero(~rows)
        return replace(self._take(kept, self.shares[kept]), evidence=self.support[kept].sum())

    def _take(self, rows: Array, shares: Array) -> "Table":
        return replace(
            self, columns=self.columns.take(rows, 1), shares=shares / shares.sum(), support=self.support[rows]
        )

    def summary(self, size: int) -> "Table":
        """Return about ``size`` weighted rows that stand for the table, or the table if it is not much longer."""
        if self.n_rows <= 1.5 * size:
            return self
        # Remote rows are favoured, so that a small distant group is not missed.
        remoteness = self.shares * np.minimum(np.einsum("dn,dn->n", self.filled, self.filled), 1e3 * len(self.scale))
        chance = 0.7 * self.shares + 0.3 * remoteness / remoteness.sum()
        picks = np.searchsorted(np.cumsum(chance), (np.arange(size) + 0.4142) / size)
        rows, repeats = np.unique(picks, return_counts=True)
        return self._take(rows, self.shares[rows] * repeats / chance[rows])


def reduce_table(X: Array, weights: Array | None, resolution: str | Array | None, *, one_scale: bool = False) -> Table:
    """Return the table of X (n, d), without its empty and weightless rows. ``one_scale`` keeps spheres round."""
    missing = np.isnan(X)
    gapped = bool(missing.any())
    weights = np.ones(len(X)) if weights is None else weights
    used = (weights > 0) & ~missing.all(axis=1) if gapped else weights > 0
    if not used.all():
        X, weights, missing = X[used], weights[used], missing[used]
        gapped = bool(missing.any())
    if not len(X):
        raise ValueError("Every row of X is missing or has zero weight, so there is nothing to fit.")
    if len(X) == 1 and weights[0] <= 1:
        raise ValueError("X has only 1 sample with an observed value. A mixture needs at least 2 rows.")
    if gapped and (empty := missing.all(axis=0)).any():
        raise ValueError(f"Column {np.argmax(empty)} of X has no observed value. Drop it before fitting.")
    rows, counts = _distinct_rows(X, weights)
    columns = np.ascontiguousarray(X.take(rows, axis=0).T)
    centre, scale, narrowest, steps = np.array([_describe(column, counts.sum()) for column in columns]).T
    if not isinstance(resolution, str):
        steps = np.zeros(len(columns)) if resolution is None else np.asarray(resolution, dtype=float)
    if one_scale and scale.any():
        scale, narrowest = (np.full(len(scale), np.sqrt(np.mean(part**2))) for part in (scale, narrowest))
    scale, narrowest = (np.where(part > 0, part, 1.0) for part in (scale, narrowest))
    columns -= centre[:, None]
    columns /= scale[:, None]
    # Equal rows show no spread, unless rounding hides it.
    support = np.maximum(counts, 1.0) if steps.all() else np.ones(len(counts))
    if gapped:
        support *= (1 - np.isnan(columns).mean(axis=0)) ** 2
    shares = counts / counts.sum()
    return Table(columns, shares, support, centre, scale, narrowest / scale, steps.copy(), support.sum(), gapped)


def _distinct_rows(X: Array, weights: Array) -> tuple[Array, Array]:
    """Return one row number for each distinct row, in lexicographic order, and their total weights."""
    ranks, n_distinct = np.zeros(len(X), dtype=np.intp), 1
    for column in X.T:
        if n_distinct > 1:
            # Sorting is needed only if the column tells apart rows that are still tied.
            example = np.empty(n_distinct)
            example[ranks] = column
            if np.array_equal(example[ranks], column, equal_nan=True):
                continue
        levels, codes = np.unique(np.fmin(column, np.inf), return_inverse=True)
        if n_distinct > 1:
            levels, codes = np.unique(ranks * len(levels) + codes, return_inverse=True)
        ranks, n_distinct = codes, len(levels)
        if n_distinct == len(X):
            break
    rows = np.empty(n_distinct, dtype=np.intp)
    rows[ranks] = np.arange(len(X))
    return rows, np.bincount(ranks, weights)


def _describe(column: Array, n_rows: float) -> tuple[float, float, float, float]:
    """Return a column's median, robust spread, narrowest spread and rounding step; spreads are 0 if it is constant."""
    values = np.sort(column)
    values = values[: np.searchsorted(values, np.nan)]
    distinct = values[np.append(True, values[1:] != values[:-1])]
    median, span = values[len(values) // 2], float(distinct[-1]) - float(distinct[0])
    size = max(-distinct[0], distinct[-1])
    if size > _LARGEST_VALUE or 0 < span < 1 / _LARGEST_VALUE:
        raise ValueError(f"X holds values of size {size:.3g}, whose variance a float cannot hold. Change their unit.")
    # Two spellings of one value, such as 0.3 and 0.1 + 0.2, are no spread.
    noise = 16 * np.finfo(float).eps * size
    if span <= noise:
        return median, 1e6 * noise * bool(span), 1e6 * noise * bool(span), 0.0
    if len(distinct) == 2:
        return median, span / 2, span / 2, span * (n_rows >= _ROWS_SHOWING_TWO_LEVELS)
    values = values[:: 1 + len(values) // _VALUES_EXAMINED]
    distances = np.abs(values - median)
    distances = np.sort(distances[distances > noise])
    reach = 3 * distances[3 * (len(distances) - 1) // 4] if len(distances) else span
    spread = np.clip(values - median, -reach, reach).std() or span
    levels = distinct[:: 1 + len(distinct) // _VALUES_EXAMINED]
    stretch = max(len(levels) // 4, 2)
    # The densest quarter of one normal spans 0.64 standard deviations, so only groups far apart bring this lower.
    narrowest = np.clip((levels[stretch:] - levels[:-stretch]).min() * 16, 1e-6 * spread, spread)
    return median, spread, max(narrowest, 1e3 * noise), grid_step(distinct)
