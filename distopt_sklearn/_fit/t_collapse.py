"""Tell a group from a component that has collapsed onto a few rows."""

import numpy as np
from scipy.special import chdtri

from .._data.observations import Table
from .._kernels.arrays import Array, blocks
from .._model.density import normalise
from .t_batch import Mixtures

_SMALL = 3.0  # times the fewest rows: among all sets this small, some lie nearly flat by chance
_FLAT = 0.02  # of the host's variance in the same direction
_INSIDE = 1e-4  # the host's mass beyond a component that is inside it


def may_have_collapsed(weights: Array, table: Table, fewest_rows: float) -> Array:
    """Return which of the (b, k) weights leave room for doubt, without a pass over the rows."""
    return weights.min(axis=1) < _SMALL * fewest_rows * (table.shares / table.support).max()


def have_collapsed(mixtures: Mixtures, table: Table, fewest_rows: float) -> Array:
    """Return which mixtures have a component on too few rows, or a small flat one inside a larger one."""
    normals, rows = mixtures.normals, np.zeros(mixtures.weights.shape)
    for block in blocks(table.n_rows, 4096):
        joint = normals.log_density(table.columns.T[block]).reshape(*rows.shape, -1)
        joint += np.log(mixtures.weights)[:, :, None]
        normalise(joint)
        rows += joint @ table.support[block]
    collapsed = rows.min(axis=1) < fewest_rows
    small = (rows < _SMALL * fewest_rows) & ~collapsed[:, None]
    which, guest, host = np.nonzero(small[:, :, None] & (rows[:, None, :] > 1.5 * rows[:, :, None]))
    whiteners = normals.whiteners.reshape(mixtures.covariances.shape)[which, host]
    offsets, covariances = (
        mixtures.means[which, guest] - mixtures.means[which, host],
        mixtures.covariances[which, guest],
    )
    if normals.independent:
        offsets, variances = whiteners * offsets, whiteners**2 * covariances
    else:
        offsets = (whiteners @ offsets[:, :, None])[:, :, 0]
        variances = np.linalg.eigvalsh(whiteners @ covariances @ whiteners.mT)
    inside = np.vecdot(offsets, offsets) < chdtri(offsets.shape[1], _INSIDE)
    collapsed[which[inside & (variances.min(axis=1) < _FLAT)]] = True
    return collapsed
