"""Condense a long table of two or three columns to a few thousand points with nearly the same likelihood."""

from dataclasses import replace

import numpy as np

from .observations import Table

_CELL_WIDTH = {2: 0.15, 3: 0.35}  # in standard units; more columns would leave most rows a cell of their own
_FEWEST_ROWS = {2: 10_000, 3: 40_000}
_REACH = 3.0  # beyond which cells widen
_OUTERMOST = 50


def condense(table: Table) -> Table:
    """Replace the rows in each cell of a grid by 2 d points of the same mean and covariance, if that saves work."""
    d = len(table.columns)
    if table.gapped or table.condensed or table.n_rows < _FEWEST_ROWS.get(d, np.inf):
        return table
    places = np.arcsinh(table.columns / _REACH) * (_REACH / _CELL_WIDTH[d])
    # The odd offset keeps rounded values off the edges of the cells.
    places = (places.clip(-_OUTERMOST, _OUTERMOST) + (_OUTERMOST + 0.4142)).astype(np.intp)
    cells = np.ravel_multi_index(tuple(places), (2 * _OUTERMOST + 1,) * d)
    occupied = np.bincount(cells) > 0
    if 2 * d * occupied.sum() > table.n_rows / 2:
        return table
    cells = (np.cumsum(occupied) - 1)[cells]
    shares = np.bincount(cells, table.shares)
    within = table.shares / shares[cells]
    means = np.array([np.bincount(cells, within * column) for column in table.columns])
    residuals = table.columns - means.take(cells, axis=1)
    covariances = np.empty((len(shares), d, d))
    for i, j in zip(*np.tril_indices(d), strict=True):
        covariances[:, i, j] = np.bincount(cells, within * residuals[i] * residuals[j])
    values, vectors = np.linalg.eigh(covariances)
    arms = (vectors * np.sqrt(d * np.maximum(values, 0.0))[:, None]).transpose(1, 0, 2)
    points = means[:, :, None] + np.concatenate([arms, -arms], axis=2)
    split = np.repeat([shares, np.bincount(cells, table.support)], 2 * d, axis=1) / (2 * d)
    return replace(table, columns=points.reshape(d, -1), shares=split[0], support=split[1], condensed=True)
