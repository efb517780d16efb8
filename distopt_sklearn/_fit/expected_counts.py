"""The counts that a batch of candidates expects in each bin, their overlaps, and the derivatives of both."""

import numpy as np
from scipy.special import ndtr

from .._kernels.arrays import Array, take
from .._model.curves import Curves, Scores
from .._model.overlap import cuts, ranks
from .genes import Layout
from .histograms import Histograms

# Of the way from the origin to the data. Zero is a true bound of a root; any other origin only sets the curvature.
_KNEES = 1e-6, 0.25


class Mixtures:
    """The weights and curves of (b, p) genes, where ``columns`` (b,) says which histogram each belongs to.

    ``straight`` leaves the curves unbent, so that the scale serves only to compare the groups' widths.
    """

    def __init__(
        self, layout: Layout, histograms: Histograms, genes: Array, columns: Array, straight: bool = False
    ) -> None:
        self.straight = straight
        self.scale: Curves | None = None
        self.layout, self.genes, self.columns, self.histograms = layout, genes, columns, histograms
        self.weights, medians, widths = layout.decode(genes)
        self.curves = Curves(medians, widths)
        normal, scaled, _ = layout.lengths
        if genes[:, normal:scaled].any():
            bend, shift = genes[:, layout.power, None], genes[:, layout.origin, None]
            zero, *ends = take(histograms.origins, columns).T[..., None]
            # A scale with an origin of its own bends the other way by moving that origin above the data.
            self.side = np.where((shift != 0) & (bend < 0), -1.0, 1.0)
            end, reach = np.where(self.side > 0, ends[:2], ends[2:])
            self.gap = (shift != 0) * self.side * reach * np.exp(shift)
            origin = np.where(shift == 0, zero, end - self.gap)
            # On a straight scale any origin will do.
            origin = np.where(bend == 0, medians.min(axis=1, keepdims=True) - 1, origin)
            knee = np.where(bend == 0, 0.5, np.abs(end - origin) * np.where((shift == 0) & (bend > 0), *_KNEES))
            heights = np.maximum(self.side * (medians - origin), knee)
            far = np.abs(take(histograms.extremes, columns) - origin).max(axis=1, keepdims=True)
            knees = np.concatenate([knee, np.maximum(far, heights.max(axis=1, keepdims=True))], axis=1)
            self.scale = Curves(origin + self.side * heights, widths, 1 - self.side * bend, origin, knees)
            self.curves = self.curves if straight else self.scale
        if genes[:, scaled:].any():
            self.curves = self.curves._replace(skews=genes[:, layout.skews], tails=genes[:, layout.tails])

    def __getitem__(self, runs: Array) -> "Mixtures":
        return Mixtures(self.layout, self.histograms, self.genes[runs], self.columns[runs], self.straight)

    def slopes(self, scores: Scores) -> list[tuple[slice | int, Array]]:
        """Return each place among the genes, with the (b, k, n) derivatives of the groups' CDFs in it."""
        slopes = scores.cdf_slopes()
        if "power" in slopes:
            slopes["power"] *= -self.side[..., None]
            slopes["origin"] *= -self.gap[..., None]
        return [(getattr(self.layout, name), slope) for name, slope in slopes.items()]

    def overlaps_with_gradient(self) -> tuple[Array, Array]:
        """Return the (b, k) overlaps and their (b, k, p) gradients."""
        (b, k), weights = self.weights.shape, self.weights[..., None]
        scores = Scores(self.curves, cuts(self.weights, self.curves))
        masses = np.diff(ndtr(scores.u))
        leads, signs = ranks(masses * weights)
        # The integrand is continuous at the crossings, so their own movement does not enter the gradient.
        gradient, leads, signed = np.zeros((b, k, self.genes.shape[1])), leads / -weights, signs * weights
        gradient[..., :k] = leads @ (masses * signed).mT
        for place, slope in self.slopes(scores):
            by_group = leads @ (np.diff(slope) * signed).mT
            gradient[..., place] = by_group if isinstance(place, slice) else by_group.sum(axis=2)
        clear = -gradient[..., :k].sum(axis=-1)
        gradient[:, range(k), range(k)] += clear
        return 1 - clear, gradient


class ExpectedCounts:
    def __init__(self, mixtures: Mixtures, background: bool) -> None:
        self.mixtures, histograms, columns = mixtures, mixtures.histograms, mixtures.columns
        self._scores = Scores(mixtures.curves, take(histograms.edges, columns)[:, None])
        self._cdfs = ndtr(self._scores.u)
        cdf = self._groups_cdf = (mixtures.weights[:, None] @ self._cdfs)[:, 0]
        self.seen = cdf[:, -1:] - cdf[:, :1]
        self.truncated = self.seen[:, 0] < 1 - 1e-9
        self._stray_cdf = None
        if background:
            odds = np.exp(mixtures.genes[:, mixtures.layout.background, None])
            self._stray_cdf = odds * take(histograms.background_cdf, columns)
            # The odds are against the groups' rows inside the truncation, or groups could leave it to evade their cap.
            cdf = cdf + self._stray_cdf * self.seen
        self._n = take(histograms.n, columns)[:, None]
        self._per_mass = self._n / np.maximum(cdf[:, -1:] - cdf[:, :1], 1e-100)
        self.counts = np.maximum(cdf[:, 1:] - cdf[:, :-1], 0.0) * self._per_mass

    def jacobian(self) -> Array:
        """Return the (b, p, m) derivatives of the counts in the genes."""
        mixtures, weights = self.mixtures, self.mixtures.weights[..., None]
        of_cdf = np.zeros((*mixtures.genes.shape, self._cdfs.shape[2]))
        np.multiply(self._cdfs - self._groups_cdf[:, None], weights, out=of_cdf[:, mixtures.layout.weights])
        for place, slope in mixtures.slopes(self._scores):
            of_cdf[:, place] = slope * weights if isinstance(place, slice) else (weights.mT @ slope)[:, 0]
        if self._stray_cdf is not None:
            if self.truncated.any():
                of_cdf += (of_cdf[..., -1:] - of_cdf[..., :1]) * self._stray_cdf[:, None]
            of_cdf[:, mixtures.layout.background] = self._stray_cdf * self.seen
        result = of_cdf[..., 1:] - of_cdf[..., :-1]
        result -= (of_cdf[..., -1:] - of_cdf[..., :1]) * (self.counts / self._n)[:, None]
        result *= self._per_mass[..., None]
        return result

    def binned_overlap(self) -> Array:
        """Return each candidate's overlap as far as the bins can show it: a cheap guide for the search."""
        weights = self.mixtures.weights
        masses = (self._cdfs[..., 1:] - self._cdfs[..., :-1]) * weights[..., None]
        first, second = masses[:, 0], 0 * masses[:, 0]
        for mass in masses.transpose(1, 0, 2)[1:]:
            first, second = np.maximum(first, mass), np.maximum(second, np.minimum(first, mass))
        return (np.minimum(masses, second[:, None]).sum(axis=2) / weights).max(axis=1)
