"""Find the few rows that lie so far from all others that a fit would spend a component on them."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtri

from .._kernels.arrays import Array
from .t_model import Model

_MOST_STRAYS = 0.05  # of the weight: any more are part of the data
_MOST_SUSPECTS = 2000
_REFERENCE_ROWS = 400
_ISOLATION = 3.0
_SURPRISE = 1e-9
_HARMLESS_LOSS = 0.03  # of log-likelihood per cell
_MOST_MOVED = 0.1
_ONE_SIDED = 0.8  # the length of the mean of unit vectors


def isolated_rows(model: Model) -> Array:
    """Return a mask of rows far from the bulk, with too few neighbours out there to be a group."""
    table = model.table
    rows = table.filled.T
    nobody = np.zeros(table.n_rows, dtype=bool)
    company = int(np.ceil(model.fewest_rows))
    if table.evidence < 2 * model.k * company or table.n_rows < 2 * company:
        return nobody
    # The radius is that within which nine rows in ten find a fair part of a group.
    reference = rows[np.linspace(0, table.n_rows - 1, min(_REFERENCE_ROWS, table.n_rows)).astype(int)]
    rank = min(max(len(reference) // (5 * model.k), 2), len(reference) - 1)
    spacing = np.partition(cdist(reference, reference), rank, axis=1)[:, rank]
    radius = _ISOLATION * np.quantile(spacing, 0.9)
    suspects = np.arange(table.n_rows)
    for anchor in reference[np.argsort(spacing, kind="stable")[: len(reference) // 2 : max(len(reference) // 16, 1)]]:
        suspects = suspects[cdist(anchor[None], rows[suspects])[0] > radius]
    suspects = suspects[cdist(rows[suspects], reference[spacing <= radius / _ISOLATION]).min(axis=1) > radius]
    if not len(suspects):
        return nobody
    peers = suspects[:: 1 + len(suspects) // _MOST_SUSPECTS]
    neighbours = np.array(
        [(cdist(row[None], rows[peers])[0] <= radius) @ table.support[peers] for row in rows[suspects]]
    )
    lonely = suspects[neighbours * len(suspects) / len(peers) < model.fewest_rows]
    nobody[lonely] = table.shares[lonely].sum() <= _MOST_STRAYS or len(lonely) <= 2
    return nobody


def unexplained_rows(model: Model, state: Array, suspects: Array) -> Array:
    """Return the mask of those suspects that no component of a mixture could have produced."""
    normals, rows = model.decode(state[None]).normals, model.table.columns.T[suspects]
    peaks = [normals.log_density(np.where(np.isnan(rows), np.nan, mean))[j] for j, mean in enumerate(normals.means)]
    squared_distances = 2 * (peaks - normals.log_density(rows)).min(axis=0)
    strays = suspects.copy()
    strays[suspects] = squared_distances > chdtri((~np.isnan(rows)).sum(axis=1), _SURPRISE)
    return strays


def form_a_group(model: Model, rows: Array) -> bool:
    """Return whether a mask of rows is a loose cloud of its own, unlike strays that lie all around the table."""
    table = model.table
    if table.support[rows].sum() < model.fewest_rows:
        return False
    # The origin is the table's median.
    directions = table.filled[:, rows] / np.linalg.norm(table.filled[:, rows], axis=0)
    return bool(np.linalg.norm(directions.mean(axis=1)) > _ONE_SIDED)


def absorbs(bulk: Model, without: Array, including: Array) -> bool:
    """Return whether taking in the suspects left the other rows in their groups, and nearly as well fitted."""
    states, table = np.stack([without, including]), bulk.summary.table
    before, after = bulk.summary.step(states)[0]
    mixtures = bulk.decode(states)
    joint = mixtures.normals.log_density(table.columns.T).reshape(2, bulk.k, -1)
    labels = (joint + np.log(mixtures.weights)[:, :, None]).argmax(axis=1)
    return bool(before - after < _HARMLESS_LOSS * bulk.d and table.shares @ (labels[0] != labels[1]) < _MOST_MOVED)
