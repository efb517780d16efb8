"""Covariance models: their shapes, their restrictions, and the prior that draws them together."""

import numpy as np

from .._kernels.arrays import Array
from .._kernels.multinormal import Normals
from .._kernels.normal import LOG_ROOT_TWO_PI

_LARGEST_MATRICES = 2**27  # numbers in the covariances of one mixture
_PLAINLY_UNLIKE = 0.25  # divergence per component and column at which the pull has halved


def is_independent(covariance_type: str, d: int) -> bool:
    return d == 1 or covariance_type in ("diag", "spherical")


def check_matrices(k: int, d: int, remedy: str) -> None:
    """Refuse covariance matrices that would not fit in memory."""
    if k * d * d > _LARGEST_MATRICES:
        raise ValueError(
            f"{k} covariance matrices of {d:,} columns do not fit in memory. Reduce the columns first, for example "
            f"with PCA, or {remedy}."
        )


def expand_covariances(covariances: Array, covariance_type: str, k: int, d: int) -> Array:
    """Return covariances in scikit-learn's shapes as (k, d, d) matrices or (k, d) variances."""
    if covariance_type == "tied":
        return covariances[None].repeat(k, axis=0)
    return covariances[:, None].repeat(d, axis=1) if covariance_type == "spherical" else covariances


def compact_covariances(covariances: Array, covariance_type: str) -> Array:
    """Undo ``expand_covariances``."""
    if covariance_type == "tied":
        return covariances[0].copy()
    return covariances[:, 0].copy() if covariance_type == "spherical" else covariances.copy()


def count_parameters(covariance_type: str, k: int, d: int) -> int:
    """Return the free parameters of a mixture, its weights included."""
    matrix = d * (d + 1) // 2
    return k - 1 + k * d + {"full": k * matrix, "tied": matrix, "diag": k * d, "spherical": k}[covariance_type]


def restrict(covariances: Array, covariance_type: str, counts: Array) -> Array:
    """Return the most likely covariances of a type, from (b, k, ...) free ones and their (b, k, 1 or d) rows."""
    if covariance_type not in ("tied", "spherical"):
        return covariances
    axis = 1 if covariance_type == "tied" else 2
    counts = np.broadcast_to(counts[..., None] if covariances.ndim == 4 else counts, covariances.shape)
    pooled = (covariances * counts).sum(axis=axis, keepdims=True) / counts.sum(axis=axis, keepdims=True)
    return np.broadcast_to(pooled, covariances.shape)


def shrink(now: Normals, sizes: Array, covariances: Array, borrowed: Array) -> tuple[Array, Array]:
    """Return the (b,) log prior of mixtures, and their next (b, k, ...) covariances drawn together.

    Each component is charged as if it also had to explain ``borrowed`` (b,) rows from a shared covariance. Equal
    covariances cost nothing, and no linear change of the columns alters the charge. It grows only as the logarithm of
    a large divergence, so that a tight group beside a wide one keeps its shape.
    """
    _, k, d = covariances.shape[:3]
    shared, divergence = _shared_covariance(now, k)
    scale = _PLAINLY_UNLIKE * k * d
    pulls = (borrowed / (1 + divergence / scale))[:, None]
    shares = np.expand_dims(pulls / (sizes + pulls), tuple(range(2, covariances.ndim)))
    return -borrowed * scale * np.log1p(divergence / scale), covariances + shares * (shared[:, None] - covariances)


def _shared_covariance(normals: Normals, k: int) -> tuple[Array, Array]:
    """Return the covariance nearest to each mixture's k, and the (b,) sum of its divergences from them.

    It is their harmonic mean, so one very wide component cannot inflate the others.
    """
    d = normals.means.shape[1]
    # The larger diagonal outweighs rounding error, which could leave collinear columns without a Cholesky factor.
    precision = normals.precisions.reshape(-1, k, *normals.covariances.shape[1:]).mean(axis=1)
    precision *= 1 if normals.independent else 1 + 1e-14 * np.eye(d)
    # A normal with this for its covariance has the shared covariance for its precision.
    dual = Normals(normals.means[::k], precision)
    log_peaks = -dual.log_peaks - 2 * d * LOG_ROOT_TWO_PI
    return dual.precisions, k * log_peaks - normals.log_peaks.reshape(-1, k).sum(axis=1)
