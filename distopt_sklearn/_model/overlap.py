"""The overlap of groups on one column (the paper's eq. 3 and 4, as an area ratio). Weights and curves are (b, k)."""

from functools import cache

import numpy as np

from .._kernels.arrays import Array
from .._kernels.normal import crossings
from .borders import rising_crossings, shared_grid
from .curves import Curves

_REACH = 8.5  # standard deviations beyond which a component has no mass in double precision


def overlaps(weights: Array, curves: Curves) -> Array:
    """Return the share of each component that lies under its strongest rival."""
    if weights.shape[1] == 1:
        return np.zeros(weights.shape)
    masses = np.diff(curves.cdf(cuts(weights, curves))) * weights[..., None]
    leads, signs = ranks(masses)
    return np.clip(1 - np.vecdot(leads, (masses * signs).sum(axis=1, keepdims=True)) / weights, 0.0, 1.0)


def ranks(masses: Array) -> tuple[Array, Array]:
    """Return where each component leads, and a sign that is + there and - where it is second, from (b, k, m) masses.

    A leader overlaps by all but its margin over the second.
    """
    components = np.arange(masses.shape[1])[:, None]
    leads = masses.argmax(axis=1)[:, None] == components
    return leads, np.subtract(leads, np.where(leads, -1.0, masses).argmax(axis=1)[:, None] == components, dtype=float)


def cuts(weights: Array, curves: Curves) -> Array:
    """Return (b, 1, m + 1) points between which the ranking of the components is constant.

    For normal groups that is exact. Others are cut where neighbours cross, and at close quantiles for the rest.
    """
    k = weights.shape[1]
    if not curves.is_normal:
        order = curves.medians.argsort(axis=1)
        weights, curves = np.take_along_axis(weights, order, axis=1), curves.reordered(order)
        grid = shared_grid(curves)
        borders = rising_crossings(weights, curves, grid, np.arange(k - 1), np.arange(1, k))
        return np.sort(np.concatenate([grid, np.clip(borders[:, None], grid[..., :1], grid[..., -1:])], axis=2))
    means, stds = curves.medians, curves.widths
    stacked = np.array([weights, means, stds])
    one, other = (stacked[:, :, side] for side in _pairs(k))
    roots = np.array(crossings(tuple(one), tuple(other)))
    start, end = (means - _REACH * stds).min(axis=1, keepdims=True), (means + _REACH * stds).max(axis=1, keepdims=True)
    matters = (roots > start) & (roots < end)
    landmarks = start
    if k > 4:
        # Most crossings lie where neither component has mass. Cuts at the ends of each one's reach stand in for them.
        matters &= np.abs(roots - one[1]) < _REACH * one[2]
        landmarks = np.concatenate([start, means - _REACH * stds, means + _REACH * stds], axis=1)
    roots = np.where(matters, roots, end)
    points = np.sort(np.concatenate([landmarks, roots[0], roots[1], end], axis=1))
    return points[:, None, : landmarks.shape[1] + 1 + matters.sum(axis=(0, 2)).max()]


@cache
def _pairs(k: int) -> tuple[Array, ...]:
    return np.triu_indices(k, 1)
