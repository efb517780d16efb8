"""Reduce a table once, to distinct rows with counts, in a fixed order and in standard units."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array
from .grids import grid_step
from .observations import Observations
from .point_masses import PointMass
from .sample import as_frequencies, codes_of, collapse
from .table import distinct_rows

_VALUES_EXAMINED = 2048
_ROWS_SHOWING_TWO_LEVELS = 10
_LARGEST_VALUE = 1e140  # variances and precisions must fit a float too


@dataclass(frozen=True)
class TableSample:
    """Rows as ``(x - centre) / scale``. A code is a missing cell."""

    observations: Observations
    centre: Array  # (d,)
    scale: Array  # (d,)
    narrowest: Array  # (d,), the spread within groups that lie far apart, in standard units; otherwise 1
    steps: Array  # (d,), the rounding steps in original units
    point_masses: tuple[tuple[PointMass, ...], ...]  # each column's codes, with their shares of its observed cells
    n_rows: float

    def log_density_shift(self) -> float:
        """Return what turns a mean log-likelihood in standard units into one in the table's own."""
        (values,), (counts,) = self.observations.values, self.observations.counts
        observed = ~np.isnan(values) @ counts / counts.sum() if self.observations.gapped else 1.0
        return -float(np.sum(observed * np.log(self.scale)))


def reduce_table(
    X: Array, weights: Array | None, resolution: str | Array | None, *, codes: bool, one_scale: bool = False
) -> TableSample:
    """Return the sample of X (n, d), without its empty and weightless rows. ``one_scale`` keeps spheres round."""
    columns, weights = _observed_rows(np.array(X.T, order="C"), weights)
    n_rows = float(columns.shape[1] if weights is None else weights.sum())
    if not columns.size:
        raise ValueError("Every row of X is missing or has zero weight, so there is nothing to fit.")
    if columns.shape[1] == 1 and n_rows <= 1:
        raise ValueError("X has only 1 sample with an observed value. A mixture needs at least 2 rows.")
    described, point_masses = [], []
    for position, column in enumerate(columns):
        values, counts = collapse(column, weights)
        if not len(values):
            raise ValueError(f"Column {position} of X has no observed value. Drop it before fitting.")
        counts = as_frequencies(counts)
        coded = codes_of(values, counts) if codes else np.empty(0, dtype=np.intp)
        point_masses.append(tuple(PointMass(values[at].item(), counts[at] / counts.sum(), True) for at in coded))
        if len(coded):
            column[np.isin(column, values[coded])] = np.nan
            values, counts = np.delete(values, coded), np.delete(counts, coded)
        described.append(_describe(values, counts))
    if any(point_masses):
        columns, weights = _observed_rows(columns, weights)

    centre, scale, narrowest, steps = np.array(described).T
    if not isinstance(resolution, str):
        steps = np.zeros(len(columns)) if resolution is None else np.asarray(resolution, dtype=float)
    if one_scale and scale.any():
        scale, narrowest = (np.full(len(scale), np.sqrt(np.mean(part**2))) for part in (scale, narrowest))
    scale, narrowest = (np.where(part > 0, part, 1.0) for part in (scale, narrowest))

    rows, counts = distinct_rows(columns, weights)
    columns, counts = columns.take(rows, axis=1), as_frequencies(counts)
    columns -= centre[:, None]
    columns /= scale[:, None]
    # Equal rows show no spread, unless rounding hides it.
    support = np.maximum(counts, 1.0) if steps.all() else np.ones(len(counts))
    support *= (1 - np.isnan(columns).mean(axis=0)) ** 2
    observations = Observations(columns[None], counts[None], support[None])
    return TableSample(observations, centre, scale, narrowest / scale, steps.copy(), tuple(point_masses), n_rows)


def _observed_rows(columns: Array, weights: Array | None) -> tuple[Array, Array | None]:
    used = ~np.isnan(columns).all(axis=0) & (True if weights is None else weights > 0)
    return (columns, weights) if used.all() else (columns[:, used], None if weights is None else weights[used])


def _describe(distinct: Array, counts: Array) -> tuple[float, float, float, float]:
    """Return a column's median, robust spread, narrowest spread and rounding step; spreads are 0 if it is constant."""
    running = np.cumsum(counts)
    n_marks = int(min(np.rint(running[-1]), _VALUES_EXAMINED))
    values = distinct[running.searchsorted((np.arange(n_marks) + 0.5) * (running[-1] / n_marks))]
    median, span = values[len(values) // 2], float(distinct[-1]) - float(distinct[0])
    size = max(-distinct[0], distinct[-1])
    if size > _LARGEST_VALUE or 0 < span < 1 / _LARGEST_VALUE:
        raise ValueError(f"X holds values of size {size:.3g}, whose variance a float cannot hold. Change their unit.")
    # Two spellings of one value, such as 0.3 and 0.1 + 0.2, are no spread.
    noise = 16 * np.finfo(float).eps * size
    if span <= noise:
        return median, 1e6 * noise * bool(span), 1e6 * noise * bool(span), 0.0
    if len(distinct) == 2:
        return median, span / 2, span / 2, span * (running[-1] >= _ROWS_SHOWING_TWO_LEVELS)
    distances = np.abs(values - median)
    distances = np.sort(distances[distances > noise])
    reach = 3 * distances[3 * (len(distances) - 1) // 4] if len(distances) else span
    spread = np.clip(values - median, -reach, reach).std() or span
    levels = distinct[:: 1 + len(distinct) // _VALUES_EXAMINED]
    stretch = max(len(levels) // 4, 2)
    # The densest quarter of one normal spans 0.64 standard deviations, so only groups far apart bring this lower.
    narrowest = np.clip((levels[stretch:] - levels[:-stretch]).min() * 16, 1e-6 * spread, spread)
    return median, spread, max(narrowest, 1e3 * noise), grid_step(distinct)
