"""The counts that a batch of candidates expects in each bin, and their derivatives."""

import numpy as np
from scipy.special import ndtr

from .arrays import Array
from .gaussian import standard_density
from .genes import BACKGROUND, SKEW, decode
from .histograms import Histograms, take

# A skewed group is Jones & Pewsey's sinh-arcsinh of a normal u: y = u sqrt(1 + s^2) + s sqrt(1 + u^2).
_MEAN_PER_SKEW = 1.3545308064813153  # E sqrt(1 + u^2)
_VARIANCE_PER_SKEW = 3 - _MEAN_PER_SKEW**2
_Z_LIMIT = 30.0


class Expectation:
    """Expected counts of (b, p) genes, where ``columns`` (b,) says which histogram each candidate belongs to."""

    def __init__(
        self, histograms: Histograms, genes: Array, columns: Array, *, background: bool, skewed: bool = False
    ) -> None:
        self.weights, self.means, self.stds = decode(genes)
        z = take(histograms.edges, columns)[:, None] - self.means[..., None]
        z /= self.stds[..., None]
        self._z = self._normal = np.minimum(np.maximum(z, -_Z_LIMIT, out=z), _Z_LIMIT, out=z)
        self._skew = genes[:, SKEW, None, None] if skewed else None
        if self._skew is not None:
            self._cosh, self._spread = np.sqrt(1 + self._skew**2), np.sqrt(1 + _VARIANCE_PER_SKEW * self._skew**2)
            self._y = z * self._spread + _MEAN_PER_SKEW * self._skew
            self._root = np.sqrt(1 + self._y * self._y)
            self._normal = self._cosh * self._y - self._skew * self._root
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
        of_cdf = np.zeros((b, 3 * k + 2, n_edges))
        np.multiply(self._cdfs - self._groups_cdf[:, None], weights, out=of_cdf[:, :k])
        falling = standard_density(self._normal) * -weights
        if self._skew is not None:
            in_y = self._cosh - self._skew * self._y / self._root
            of_y = self._z * (_VARIANCE_PER_SKEW * self._skew / self._spread) + _MEAN_PER_SKEW
            of_cdf[:, SKEW] = -(falling * (self._y * (self._skew / self._cosh) - self._root + in_y * of_y)).sum(axis=1)
            falling *= in_y * self._spread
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
