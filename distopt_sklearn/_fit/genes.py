"""A one-column mixture as a flat vector of genes.

They are k log weights, k medians, k log widths and the log odds of the background; then the bend and the origin of the
scale; then k skews and k tail weights. Each of these last four is a trait. A trait whose genes are all 0 is absent: it
costs nothing and the solver leaves it alone. A vector may stop short before the scale or before the skews.
"""

from functools import cached_property

import numpy as np

from .._kernels.arrays import Array
from .._model.background import MAX_SHARE

BEND, ORIGIN, SKEWS, TAILS = TRAITS = range(4)


class Layout:
    """Where each gene lies, with k components."""

    def __init__(self, k: int) -> None:
        self.k = k
        self.weights, self.medians, self.widths = (slice(part * k, (part + 1) * k) for part in range(3))
        self.background, self.power, self.origin = range(3 * k, 3 * k + 3)
        self.skews, self.tails = slice(3 * k + 3, 4 * k + 3), slice(4 * k + 3, 5 * k + 3)

    @property
    def lengths(self) -> tuple[int, int, int]:
        """The lengths of a normal mixture, of one with a scale, and of one with shapes too."""
        return 3 * self.k + 1, 3 * self.k + 3, 5 * self.k + 3

    @cached_property
    def trait_genes(self) -> Array:
        """The (traits, p) mask of each trait's genes."""
        return np.repeat([-1, *TRAITS], [3 * self.k + 1, 1, 1, self.k, self.k]) == np.array(TRAITS)[:, None]

    def traits(self, genes: Array) -> Array:
        """Return which (..., traits) are present."""
        return (genes != 0) @ self.trait_genes[:, : genes.shape[-1]].T

    def trimmed(self, genes: Array) -> Array:
        """Return the shortest vectors that hold every trait present."""
        normal, scaled, _ = self.lengths
        return genes if genes[..., scaled:].any() else genes[..., : scaled if genes[..., normal:].any() else normal]

    def padded(self, genes: Array) -> Array:
        whole = np.zeros((*genes.shape[:-1], self.lengths[-1]))
        whole[..., : genes.shape[-1]] = genes
        return whole

    def decode(self, genes: Array) -> tuple[Array, Array, Array]:
        """Return the weights, medians and widths, each (..., k)."""
        weights = np.exp(genes[..., self.weights])
        weights /= weights.sum(axis=-1, keepdims=True)
        return weights, genes[..., self.medians], np.exp(genes[..., self.widths])

    def encode(self, weights: Array, medians: Array, widths: Array, rest: Array) -> Array:
        """Return the genes of components, with the ``rest`` from the background on."""
        genes = np.empty((*medians.shape[:-1], 3 * self.k + rest.shape[-1]))
        genes[..., self.weights], genes[..., self.medians] = np.log(weights), medians
        genes[..., self.widths], genes[..., self.background :] = np.log(widths), rest
        return genes

    def in_order(self, genes: Array) -> Array:
        """Return the genes with the components in ascending order, so that like is crossed with like."""
        order, result = genes[..., self.medians].argsort(axis=-1), genes.copy()
        own = [self.weights, self.medians, self.widths, self.skews, self.tails]
        for part in own if genes.shape[-1] == self.lengths[-1] else own[:3]:
            result[..., part] = np.take_along_axis(genes[..., part], order, axis=-1)
        return result

    def background_share(self, genes: Array) -> Array:
        odds = np.exp(genes[..., self.background])
        return np.minimum(odds / (1 + odds), MAX_SHARE)
