"""Draw the components' covariances towards one that they share.

Each component is charged as if it also had to explain a few rows from the shared covariance, which is fitted along
with the rest. Equal covariances cost nothing, and no linear change of the columns alters the charge.
"""

import numpy as np

from .._kernels.arrays import Array
from .._kernels.multinormal import Normals
from .._kernels.normal import LOG_ROOT_TWO_PI

_ROWS_PER_COLUMN = 4.0
_PLAINLY_UNLIKE = 0.25  # divergence per component and column at which the pull has halved


def borrowed_rows(d: int) -> float:
    """Return how many shared rows each component is given at the default strength."""
    return _ROWS_PER_COLUMN * (d + 2)


def shrink(now: Normals, weights: Array, covariances: Array, pull: float) -> tuple[Array, Array]:
    """Return the (b,) charge on mixtures, and their next (b, k, d, d) covariances drawn together.

    ``weights`` (b, k) and ``covariances`` come from an EM step at ``now``. The charge grows only as the logarithm of a
    large divergence, so that a tight group beside a wide one keeps its shape.
    """
    _, k, d, _ = covariances.shape
    shared, divergence = _shared_covariance(now, k)
    scale = _PLAINLY_UNLIKE * k * d
    pulls = pull / (1 + divergence[:, None] / scale)
    drawn = covariances + (pulls / (weights + pulls))[:, :, None, None] * (shared[:, None] - covariances)
    return pull * scale * np.log1p(divergence / scale), drawn


def _shared_covariance(normals: Normals, k: int) -> tuple[Array, Array]:
    """Return the (b, d, d) covariance nearest to each mixture's k, and the (b,) sum of its divergences from them.

    It is their harmonic mean, so one very wide component cannot inflate the others.
    """
    d = normals.means.shape[1]
    # The larger diagonal outweighs rounding error, which could leave collinear columns without a Cholesky factor.
    precision = normals.precisions.reshape(-1, k, d, d).sum(axis=1) * ((1 + 1e-14 * np.eye(d)) / k)
    # A normal with this for its covariance has the shared covariance for its precision.
    dual = Normals(normals.means[::k], precision)
    log_peaks = -dual.log_peaks - 2 * d * LOG_ROOT_TWO_PI
    return dual.precisions, k * log_peaks - normals.log_peaks.reshape(-1, k).sum(axis=1)
