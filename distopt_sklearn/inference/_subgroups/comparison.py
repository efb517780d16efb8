"""The Bayes factor of a catalogue of mixtures against a catalogue of one-group shapes.

Column and shapes are standardised alike and binned on one grid, so all the likelihoods are one matrix product.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from ..._kernels.arrays import Array, blocks
from ..._model.background import Background
from .shapes import LEVELS, PER_CLASS, even_points, interpolate_rows, mixture_shapes, one_group_shapes
from .tally import Measured

LEAST_GROUP = 4.0
SHORT_COLUMN = 60

_EDGES = 1.3 * np.sinh(np.linspace(-2.4, 2.4, 47))  # values beyond these are strays, and count for neither side
_CORE = np.linspace(0.1, 0.9, 17)
_PILE_SHARES = np.array([0.0, 0.012, 0.035, 0.08, 0.15, 0.25, 0.38, 0.55, 0.75])
_LIMIT_TO_CENTRE = 1.3
_JITTER, _SHORT_JITTER = 0.035, 0.08
_FAINTEST = -80.0  # float32 exp is slow where it underflows
# Whole counts times multiples of this add up exactly in float32, in whatever order BLAS's threads take them.
_LOG_QUANTUM = 2.0**-9
_COLUMNS_IN_CACHE = 32


def n_one_group_classes() -> int:
    return len(one_group_shapes())


def n_classes() -> int:
    return n_one_group_classes() + len(mixture_shapes()[1])


def class_likelihoods(measured: Measured) -> Array:
    """Return the (b, classes) likelihoods, one-group classes first, each column's on a scale of its own."""
    points, used = measured.outline
    pile_levels = _pile_levels(measured)
    limits = measured.at(measured.n[:, None] * [0, 1])
    centre, scale = _anchored(*centre_and_scale(points, used), limits, pile_levels > 0)
    bins = _EDGES.searchsorted((points - centre) / scale) + (len(_EDGES) + 1) * np.arange(len(points))[:, None]
    counts = np.bincount(bins[used], minlength=len(points) * (len(_EDGES) + 1))
    counts = counts.reshape(len(points), -1)[:, 1:-1].astype(np.float32)

    result = np.empty((len(points), n_classes()), dtype=np.float32)
    kinds = np.column_stack([pile_levels, np.rint(measured.tally.n) < SHORT_COLUMN])
    for kind in set(map(tuple, kinds.tolist())):
        templates, alike = _templates(*kind), np.flatnonzero((kinds == kind).all(axis=1))
        for block in blocks(len(alike), _COLUMNS_IN_CACHE):
            likelihoods = counts[alike[block]] @ templates
            likelihoods -= likelihoods.max(axis=1, keepdims=True)
            np.exp(np.maximum(likelihoods, _FAINTEST, out=likelihoods), out=likelihoods)
            result[alike[block]] = likelihoods.reshape(len(likelihoods), PER_CLASS, -1).sum(axis=1)
    result[:, n_one_group_classes() :] *= mixture_shapes()[1] * measured.tally.n[:, None] >= LEAST_GROUP
    return result


def is_piled(measured: Measured) -> Array:
    """Return which columns are compared with shapes that are cut off at a limit."""
    return _pile_levels(measured).sum(axis=1) > 0


def _pile_levels(measured: Measured) -> Array:
    return ((_PILE_SHARES[1:] + _PILE_SHARES[:-1]) / 2).searchsorted(measured.piles / measured.tally.n[:, None])


def log_bayes_factor(likelihoods: Array) -> Array:
    """Return the log of the mean likelihood of the mixtures over that of the one-group shapes."""
    one, several = np.split(likelihoods, [n_one_group_classes()], axis=1)
    return np.log(several.mean(axis=1, dtype=float) / one.mean(axis=1, dtype=float))


def centre_and_scale(points: Array, used: Array) -> tuple[Array, Array]:
    """Return the (b, 1) winsorised mean and standard deviation of ascending (b, m) points, less far strays."""
    core = np.take_along_axis(points, (_CORE * used.sum(axis=1, keepdims=True)).astype(np.intp), axis=1)
    centre = core.mean(axis=1, keepdims=True)
    scale = 1.7 * np.abs(core - centre).mean(axis=1, keepdims=True)
    # A pile may fill the whole core.
    scale = np.where(core[:, :1] < core[:, -1:], scale, np.ptp(points, axis=1, keepdims=True) / 6)
    z = (points - centre) / scale
    kept = used & (np.abs(z) < _EDGES[-1])
    z = np.clip(z, -2.5, 2.5) * kept
    size = kept.sum(axis=1, keepdims=True)
    mean = z.sum(axis=1, keepdims=True) / size
    variance = np.vecdot(z, z)[:, None] / size - mean**2
    return centre + scale * mean, scale * np.sqrt(np.maximum(variance, 1e-6))


def _anchored(centre: Array, scale: Array, limits: Array, piled: Array) -> tuple[Array, Array]:
    """Return a centre and scale that put each detection limit at a fixed place on the grid."""
    low, high, floored, capped = limits[:, :1], limits[:, 1:], piled[:, :1], piled[:, 1:]
    centre = np.where(floored & capped, (low + high) / 2, centre)
    distance = np.where(floored, centre - low, high - centre)
    return centre, np.where(floored | capped, np.maximum(distance / _LIMIT_TO_CENTRE, 1e-3 * scale), scale)


@lru_cache(maxsize=64)
def _templates(floor: int, ceiling: int, short: bool) -> Array:
    """Return the (bins, PER_CLASS * classes) log bin shares of what each shape leaves between two piles."""
    piles = _PILE_SHARES[[floor, ceiling]]
    piles *= 0.9 / max(piles.sum(), 0.9)
    start, length = piles[0], 1 - piles.sum()
    shapes = np.concatenate([one_group_shapes(), mixture_shapes()[0]])
    points = interpolate_rows(start + length * np.r_[0, (np.arange(100) + 0.5) / 100, 1], LEVELS, shapes)
    centre, scale = centre_and_scale(points[:, 1:-1], np.ones_like(points[:, 1:-1], dtype=bool))

    masked = piles.any() & ~_shows_valley(points[:, 1:-1], scale, piles / length)

    # A column's own centre and scale are uncertain, so each one-group shape is tried in several placements.
    n_one = n_one_group_classes()
    shape = np.concatenate([np.repeat(np.arange(n_one), PER_CLASS), np.arange(n_one, len(shapes))])
    shift, stretch, strays = even_points(len(shape), 3)
    jitter = np.where(shape < n_one, 1.0, 0.6)[:, None] * (_SHORT_JITTER if short else _JITTER)
    centre, scale = centre[shape] + scale[shape] * jitter * ndtri(shift), scale[shape] * np.exp(jitter * ndtri(stretch))
    centre, scale = _anchored(centre, scale, points[:, [0, -1]][shape], piles[None] > 0)

    shares = np.diff(np.clip(interpolate_rows(centre + scale * _EDGES, shapes[shape], LEVELS), start, start + length))
    # A mixture would pass for one group if its small group lay off the grid, or its valley inside a pile.
    hidden = length - shares.sum(axis=1) > np.repeat(np.r_[np.ones(n_one), mixture_shapes()[1] / 3], PER_CLASS)
    hidden |= masked[shape] & (shape >= n_one)
    shares = shares / length + 0.002 * 40 ** (strays**3) * np.diff(Background(0.0, 4.0).cdf(_EDGES))
    logs = np.log(shares / shares.sum(axis=1, keepdims=True))
    logs[hidden] = _FAINTEST
    logs = np.rint(logs / _LOG_QUANTUM) * _LOG_QUANTUM
    logs = logs.reshape(-1, PER_CLASS, len(_EDGES) - 1)
    return np.ascontiguousarray(logs.T, dtype=np.float32).reshape(len(_EDGES) - 1, -1)


def _shows_valley(points: Array, scale: Array, piles: Array) -> Array:
    """Return which rows of even quantiles have a valley, if each pile is spread over two units of ``scale``."""
    density = np.hstack([piles[0] / (2 * scale), 1 / (points.shape[1] * np.diff(points)), piles[1] / (2 * scale)])
    left, right = np.maximum.accumulate(density, axis=1), np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1]
    return (np.minimum(left, right) > 1.1 * density).any(axis=1)
