"""Fewer observations with nearly the same likelihood, on which a search or the crawl of EM is cheap."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._kernels.arrays import Array, stack_padded
from .observations import Observations

_CELL_WIDTH = {2: 0.15, 3: 0.35}  # in standard units; more columns would leave most rows a cell of their own
_FEWEST_ROWS = {2: 10_000, 3: 40_000}
_REACH = 3.0  # beyond which cells widen
_OUTERMOST = 50


def pool(observations: Observations, edges: Sequence[Array | None]) -> Observations:
    """Pool each column's values between its edges into cells that share memberships; None leaves it as it is."""
    n, cells = observations.n_rows, []
    if all(own is None or len(own) >= n for own in edges):
        return observations
    spreads = np.broadcast_to(0.0, (len(edges), n)) if observations.variances is None else observations.variances
    for (values,), counts, variances, own in zip(observations.values, observations.counts, spreads, edges, strict=True):
        used = slice(np.count_nonzero(counts[:n]))
        cell = values[used], counts[used], variances[used]
        cells.append(cell if own is None or len(own) >= used.stop else _pooled(*cell, own))
    values, counts, variances = (stack_padded(part, repeat=at == 0) for at, part in enumerate(zip(*cells, strict=True)))
    counts = np.concatenate([counts, observations.counts[:, n:]], axis=1)
    return replace(observations, values=values[:, None], counts=counts, support=counts, variances=variances)


def _pooled(values: Array, counts: Array, variances: Array, edges: Array) -> tuple[Array, Array, Array]:
    starts = np.unique(values.searchsorted(np.append(-np.inf, edges)))
    starts = starts[starts < len(values)]
    # Moments about each cell's first value do not cancel, however far out the cell lies.
    offsets = values[starts].repeat(np.diff(starts, append=len(values)))
    np.subtract(values, offsets, out=offsets)
    totals, offsets = np.add.reduceat(counts, starts), np.multiply(offsets, counts, out=offsets)
    shift = np.add.reduceat(offsets, starts) / totals
    squares = np.divide(np.square(offsets, out=offsets), counts, out=offsets)  # in place: this sets a fit's peak memory
    if variances.any():
        squares += counts * variances
    return values[starts] + shift, totals, np.maximum(np.add.reduceat(squares, starts) / totals - shift * shift, 0.0)


def thin(observations: Observations, size: int) -> Observations:
    """Return a systematic sample of about ``size`` of a table's sorted rows, the same for every seed."""
    (counts,), total = observations.counts, observations.total[0]
    if observations.n_rows <= size:
        return observations
    # A place drawn within each stretch cannot fall in step with a pattern in the rows.
    places = (np.arange(size) + np.random.default_rng(0).random(size)) * (total / size)
    rows, repeats = np.unique(np.cumsum(counts)[:-1].searchsorted(places), return_counts=True)
    counts = repeats[None] * min(total / size, 1.0)
    support = np.minimum(observations.support[:, rows], counts)
    in_whole = rows if observations.rows is None else observations.rows[rows]
    return Observations(observations.values.take(rows, axis=2), counts, support, rows=in_whole)


def condense(observations: Observations) -> Observations:
    """Replace a table's rows in each cell of a grid by 2 d of the same mean and covariance, if that saves work."""
    (columns,), (counts,), d = observations.values, observations.counts, observations.values.shape[1]
    if observations.n_rows < _FEWEST_ROWS.get(d, np.inf) or observations.gapped:
        return observations
    places = np.arcsinh(columns / _REACH) * (_REACH / _CELL_WIDTH[d])
    # The odd offset keeps rounded values off the edges of the cells.
    places = (places.clip(-_OUTERMOST, _OUTERMOST) + (_OUTERMOST + 0.4142)).astype(np.intp)
    cells = np.ravel_multi_index(tuple(places), (2 * _OUTERMOST + 1,) * d)
    occupied = np.bincount(cells) > 0
    if 2 * d * occupied.sum() > observations.n_rows / 2:
        return observations
    cells = (np.cumsum(occupied) - 1)[cells]
    totals = np.bincount(cells, counts)
    within = counts / totals[cells]
    means = np.array([np.bincount(cells, within * column) for column in columns])
    residuals = columns - means.take(cells, axis=1)
    covariances = np.empty((len(totals), d, d))
    for i, j in zip(*np.tril_indices(d), strict=True):
        covariances[:, i, j] = np.bincount(cells, within * residuals[i] * residuals[j])
    values, vectors = np.linalg.eigh(covariances)
    arms = (vectors * np.sqrt(d * np.maximum(values, 0.0))[:, None]).transpose(1, 0, 2)
    points = means[:, :, None] + np.concatenate([arms, -arms], axis=2)
    split = np.repeat([totals, np.bincount(cells, observations.support[0])], 2 * d, axis=1) / (2 * d)
    return Observations(points.reshape(1, d, -1), split[:1], split[1:])
