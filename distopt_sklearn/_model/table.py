"""A fitted Gaussian mixture of several columns."""

from functools import cached_property

import numpy as np

from .._fit.t_batch import Mixtures
from .._kernels.arrays import Array, blocks
from .._kernels.multinormal import CACHED_CELLS, LARGEST_CANCELLATION, Normals
from .density import Density
from .table_overlap import FINE_POINTS, overlaps

_LONG_ROW = 16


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


class TableDensity(Density):
    """A Gaussian mixture over rows, with missing cells marginalised out.

    Parameters
    ----------
    weights : ndarray of shape (k,)
    means : ndarray of shape (k, d)
    covariances : ndarray
        Of shape (k, d, d), (d, d), (k, d) or (k,), as in scikit-learn.
    covariance_type : {"full", "tied", "diag", "spherical"}
    resolution : ndarray of shape (d,), optional
        The rounding step of each column, or 0. It does not affect the density.

    Examples
    --------
    >>> density = TableDensity(np.array([0.5, 0.5]), np.array([[0.0, 0.0], [4.0, 4.0]]), np.ones(2), "spherical")
    >>> density.labels(np.array([[0.5, 1.0], [np.nan, 3.0], [np.nan, np.nan]])).tolist()
    [0, 1, -1]
    """

    def __init__(
        self, weights: Array, means: Array, covariances: Array, covariance_type: str, resolution: Array | None = None
    ) -> None:
        self.weights, self.means, self.covariances = (
            np.ascontiguousarray(part, dtype=float) for part in (weights, means, covariances)
        )
        self.covariance_type = covariance_type
        self.resolution = np.zeros(self.means.shape[1]) if resolution is None else resolution

    @cached_property
    def _normals(self) -> Normals:
        return Normals(self.means, expand_covariances(self.covariances, self.covariance_type, *self.means.shape))

    @property
    def stds(self) -> Array:
        """The (k, d) standard deviations."""
        normals = self._normals
        return np.sqrt(normals.covariances if normals.independent else normals.covariances.diagonal(0, 1, 2))

    @property
    def precisions(self) -> Array:
        """The inverse covariances, in their shape."""
        return compact_covariances(self._normals.precisions, self.covariance_type)

    @property
    def precisions_cholesky(self) -> Array:
        """Upper triangular U with ``U @ U.T`` the precision, or its square root for independent columns."""
        normals = self._normals
        return compact_covariances(
            normals.whiteners if normals.independent else normals.whiteners.mT, self.covariance_type
        )

    @cached_property
    def overlap(self) -> float:
        """The largest share of a component that lies under its rivals, estimated on fixed Sobol points."""
        mixture = Mixtures(self.weights[None], self.means[None], self._normals.covariances[None])
        return float(overlaps(mixture, FINE_POINTS).max())

    @property
    def n_parameters(self) -> int:
        return count_parameters(self.covariance_type, *self.means.shape)

    def log_joint(self, rows: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            log_weights = np.log(self.weights)[:, None]
            result = self._complete_log_joint(rows, log_weights)
            if np.isfinite(result.min(initial=0.0)):
                return result
            gapped = np.flatnonzero(np.isnan(result[0]))
            partial = rows[gapped]
            result[:, gapped] = self._normals.log_density(partial) + log_weights
            # A row too remote for a float is still an observed row.
            np.fmax(result, -1e300, out=result)
            result[:, gapped[np.isnan(partial).all(axis=1)]] = np.nan
        return result

    def _complete_log_joint(self, rows: Array, log_weights: Array) -> Array:
        """Return the log weighted densities, with NaN for a row that misses any cell."""
        normals, (k, d) = self._normals, self.means.shape
        expansion = self._expansion
        if expansion is None and normals.independent:
            return np.where(np.isnan(rows).any(axis=1), np.nan, normals.log_density(rows) + log_weights)
        result = np.empty((k, len(rows)))
        size = max(CACHED_CELLS // (d * (k if expansion is None else 2)), 256)
        for block in blocks(len(rows), size):
            # NumPy loops fastest along a long axis, so short rows are turned on their side.
            centred = np.subtract(rows[block].T, self._centre[:, None], order="C" if d < _LONG_ROW else "F")
            if expansion is None:
                matrix, offsets = self._stacked_whitener
                white = matrix @ centred
                white += offsets
                np.einsum("kdn,kdn->kn", white.reshape(k, d, -1), white.reshape(k, d, -1), out=result[:, block])
                continue
            constant, linear, quadratic = expansion
            distances = linear @ centred
            if self.covariance_type == "diag":
                distances += quadratic @ np.square(centred, out=centred)
            else:
                white = centred if normals.independent else normals.whiteners[0] @ centred
                distances += quadratic * np.einsum("dn,dn->n", white, white)
            np.add(distances, constant, out=result[:, block])
        return np.subtract(normals.log_peaks[:, None] + log_weights, result, out=result)

    @property
    def _centre(self) -> Array:
        return self.means[np.argmax(self.weights)]

    @cached_property
    def _expansion(self) -> tuple[Array, Array, Array] | None:
        """The coefficients of half the squared distances in 1, x and squares; None if too costly or too imprecise."""
        if self.covariance_type == "full":
            return None
        precisions, offsets = self.precisions, self.means - self._centre
        if self.covariance_type == "tied":
            linear, quadratic = offsets @ precisions, np.ones((len(offsets), 1))
        else:
            quadratic = precisions.reshape(len(offsets), -1)
            linear = offsets * quadratic
        if np.abs(linear * offsets).sum(axis=1).max() > LARGEST_CANCELLATION:
            return None
        return 0.5 * np.vecdot(linear, offsets)[:, None], -linear, 0.5 * quadratic

    @cached_property
    def _stacked_whitener(self) -> tuple[Array, Array]:
        """The (k * d, d) matrix and offsets from a centred row to every component's standard units, over root two."""
        matrices = np.sqrt(0.5) * self._normals.whiteners
        offsets = matrices @ (self._centre - self.means)[:, :, None]
        return matrices.reshape(offsets.size, -1), offsets.reshape(-1, 1)

    def draw(self, n_samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
        labels = rng.choice(len(self.weights), n_samples, p=self.weights / self.weights.sum())
        rows = rng.standard_normal((n_samples, self.means.shape[1]))
        for label, (mean, covariance) in enumerate(zip(self.means, self._normals.covariances, strict=True)):
            own = np.flatnonzero(labels == label)
            noise = rows[own]
            rows[own] = mean + (
                noise * np.sqrt(covariance) if covariance.ndim == 1 else noise @ np.linalg.cholesky(covariance).T
            )
        return rows, labels
