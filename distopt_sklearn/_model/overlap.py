"""The exact overlap of one-dimensional normal components (the paper's eq. 3 and 4, as an area ratio)."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from .._kernels.arrays import Array
from .._kernels.normal import crossings, standard_density

_REACH = 8.5  # standard deviations beyond which a component has no mass in double precision


@cache
def pairs(k: int) -> tuple[Array, Array]:
    """Return the indices i < j of every pair of components."""
    first, second = np.triu_indices(k, 1)
    return first, second


def overlaps(weights: Array, means: Array, stds: Array) -> Array:
    """Return the share of each component that lies under its strongest rival; all arrays are (b, k)."""
    if weights.shape[1] == 1:
        return np.zeros(weights.shape)
    z, leads, signed = _pieces(weights, means, stds)
    cdf = ndtr(z)
    margin = ((cdf[..., 1:] - cdf[..., :-1]) * signed).sum(axis=1, keepdims=True)
    return np.clip(1 - np.vecdot(leads, margin) / weights, 0.0, 1.0)


def overlaps_with_gradient(weights: Array, means: Array, stds: Array) -> tuple[Array, Array]:
    """Return the overlaps (b, k) and their gradients (b, k, 3k) in log weights, means and log stds."""
    b, k = weights.shape
    z, leads, signed = _pieces(weights, means, stds)
    # The integrand is continuous at the crossings, so their own movement does not enter the gradient.
    parts = np.empty((b, 3, k, z.shape[-1]))
    ndtr(z, out=parts[:, 0])
    density = standard_density(z)
    np.divide(density, -stds[..., None], out=parts[:, 1])
    np.multiply(density, -z, out=parts[:, 2])
    pieces = (parts[..., 1:] - parts[..., :-1]) * signed[:, None]
    gradient = (leads / -weights[..., None]) @ pieces.reshape(b, 3 * k, -1).mT
    clear = -gradient[..., :k].sum(axis=-1)
    gradient.reshape(b, -1)[:, :: 3 * k + 1] += clear
    return 1 - clear, gradient


def _pieces(weights: Array, means: Array, stds: Array) -> tuple[Array, Array, Array]:
    """Cut the line where any two components cross, so that their ranking is constant on each piece.

    Return the cuts in each component's standard units, where each component leads, and its weight, signed + where it
    leads and - where it is second. A leader overlaps by all but its margin over the second.
    """
    k = weights.shape[1]
    first, second = pairs(k)
    stacked = np.array([weights, means, stds])
    one, other = stacked[:, :, first], stacked[:, :, second]
    roots = np.array(crossings(tuple(one), tuple(other)))
    start, end = (means - _REACH * stds).min(axis=1, keepdims=True), (means + _REACH * stds).max(axis=1, keepdims=True)
    matters = (roots > start) & (roots < end)
    landmarks = start
    if k > 4:
        # Most crossings lie where neither component has mass. Cuts at the ends of each one's reach stand in for them.
        matters &= np.abs(roots - one[1]) < _REACH * one[2]
        landmarks = np.concatenate([start, means - _REACH * stds, means + _REACH * stds], axis=1)
    roots = np.where(matters, roots, end)
    cuts = np.concatenate([landmarks, roots[0], roots[1], end], axis=1)
    cuts.sort(axis=1)
    if k > 4:
        cuts = cuts[:, : landmarks.shape[1] + 1 + matters.sum(axis=(0, 2)).max()]
    z = (cuts[:, None] - means[..., None]) / stds[..., None]
    middle = (z[..., 1:] + z[..., :-1]) / 2
    height = np.log(weights / stds)[..., None] - 0.5 * middle * middle
    components = np.arange(k)[:, None]
    leads = height.argmax(axis=1)[:, None] == components
    height[leads] = -np.inf
    signed = np.subtract(leads, height.argmax(axis=1)[:, None] == components, dtype=float)
    return z, leads, signed * weights[..., None]
