"""The counts that a batch of candidates expects in each bin, and their derivatives."""

import numpy as np
from scipy.special import ndtr

from .._kernels.arrays import Array, take
from .._kernels.normal import standard_density
from .._model.shape import Warp
from .genes import BACKGROUND, N_EXTRAS, SKEW, TAILS, decode
from .histograms import Histograms

_Z_LIMIT = 1e3


class ExpectedCounts:
    """Expected counts of (b, p) genes, where ``columns`` (b,) says which histogram each candidate belongs to."""

    def __init__(
        self, histograms: Histograms, genes: Array, columns: Array, *, background: bool, shaped: bool = False
    ) -> None:
        self.weights, self.means, self.stds = decode(genes)
        z = take(histograms.edges, columns)[:, None] - self.means[..., None]
        z /= self.stds[..., None]
        self._z = self._normal = np.minimum(np.maximum(z, -_Z_LIMIT, out=z), _Z_LIMIT, out=z)
        self._warp = Warp(z, genes[:, SKEW], genes[:, TAILS]) if shaped else None
        if self._warp is not None:
            self._normal = self._warp.normal
        self._cdfs = ndtr(self._normal)
        cdf = self._groups_cdf = (self.weights[:, None] @ self._cdfs)[:, 0]
        self._stray_cdf = None
        if background:
            self._stray_cdf = np.exp(genes[:, BACKGROUND, None]) * take(histograms.background_cdf, columns)
            cdf = cdf + self._stray_cdf
        self._n = take(histograms.n, columns)[:, None]
        self._per_mass = self._n / np.maximum(cdf[:, -1:] - cdf[:, :1], 1e-100)
        self.counts = np.maximum(cdf[:, 1:] - cdf[:, :-1], 0.0) * self._per_mass

    def jacobian(self) -> Array:
        """Return the (b, p, m) derivatives of the counts in the genes."""
        b, k, n_edges = self._z.shape
        weights = self.weights[..., None]
        of_cdf = np.zeros((b, 3 * k + N_EXTRAS, n_edges))
        np.multiply(self._cdfs - self._groups_cdf[:, None], weights, out=of_cdf[:, :k])
        falling = standard_density(self._normal) * -weights
        if self._warp is not None:
            in_z, in_skew, in_tails = self._warp.slopes()
            of_cdf[:, SKEW], of_cdf[:, TAILS] = -(falling * in_skew).sum(axis=1), -(falling * in_tails).sum(axis=1)
            falling *= in_z
        np.divide(falling, self.stds[..., None], out=of_cdf[:, k : 2 * k])
        np.multiply(falling, self._z, out=of_cdf[:, 2 * k : 3 * k])
        if self._stray_cdf is not None:
            of_cdf[:, BACKGROUND] = self._stray_cdf
        result = of_cdf[..., 1:] - of_cdf[..., :-1]
        result -= (of_cdf[..., -1:] - of_cdf[..., :1]) * (self.counts / self._n)[:, None]
        result *= self._per_mass[..., None]
        return result

    def binned_overlap(self) -> Array:
        """Return each candidate's overlap as far as the bins can show it: a cheap guide for the search."""
        masses = (self._cdfs[..., 1:] - self._cdfs[..., :-1]) * self.weights[..., None]
        first, second = masses[:, 0], 0.0
        for mass in masses.transpose(1, 0, 2)[1:]:
            first, second = np.maximum(first, mass), np.maximum(second, np.minimum(first, mass))
        return (np.minimum(masses, np.asarray(second)[..., None, :]).sum(axis=2) / self.weights).max(axis=1)
