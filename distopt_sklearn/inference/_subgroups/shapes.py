"""The catalogue of one-group and of several-group shapes that a column is compared with."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import betaincinv, expit, gammaincinv, ndtr, ndtri, stdtrit

from ..._kernels.arrays import Array
from ..._kernels.normal import standard_density

LEVELS = expit(np.sinh(np.linspace(-3, 3, 97)))
"""The probabilities at which every shape's quantiles are tabulated."""

PER_CLASS = 8  # neighbouring shapes, or placements of one shape, that are averaged into one class

_NORMAL = ndtri(LEVELS)
_PRIMES = (2, 3, 7, 11, 13, 19, 23, 29, 31, 41, 43, 47, 53, 59)
_SHAPES_PER_FAMILY = 24
_WEIGHT_STRATA, _DISTANCE_STRATA = 8, 12
_LEAST_WEIGHT = 0.03


def even_points(count: int, dimensions: int) -> Array:
    """Return (dimensions, count, 1) points that fill the unit cube evenly, with no random numbers."""
    return (np.outer(np.sqrt(_PRIMES[:dimensions]), np.arange(1, count + 1)) % 1)[..., None]


def _between(share: Array, low: float, high: float) -> Array:
    return low * (high / low) ** share


def _skewed_tails(skew: Array, tails: Array) -> Array:
    """Johnson's unbounded family: from the normal to the log-normal, and to heavy tails on both sides."""
    return np.sinh(_between(tails, 0.15, 1.4) * _NORMAL + 1.5 * skew)


def _two_piece(skew: Array, power: Array) -> Array:
    """exp(-|x|^power), from a cusp to a flat top, with each side on a scale of its own."""
    exponent, left = _between(power, 0.9, 6), 0.5 - 0.4 * skew
    below = left > LEVELS
    depth = np.where(below, 1 - LEVELS / left, (LEVELS - left) / (1 - left))
    return np.where(below, -left, 1 - left) * gammaincinv(1 / exponent, depth) ** (1 / exponent)


def _beta(first: Array, second: Array) -> Array:
    return betaincinv(_between(first, 0.6, 4), _between(second, 1, 8), LEVELS)


def _cut_normal(start: Array, length: Array) -> Array:
    low = 3 * start - 2.5
    return ndtri(ndtr(low) + LEVELS * (ndtr(np.maximum(low, 0) + 1 + 3 * length) - ndtr(low)))


def _triangle(peak: Array, _: Array) -> Array:
    mode = peak / 2
    return np.where(mode > LEVELS, np.sqrt(LEVELS * mode), 1 - np.sqrt((1 - LEVELS) * (1 - mode)))


def _plateau(blur: Array, _: Array) -> Array:
    """A uniform quantity measured with normal error."""
    std = 0.04 + 0.16 * blur
    grid = np.linspace(0, 1, 81) * (1 + 8 * std) - 4 * std
    rise, fall = (z * ndtr(z) + standard_density(z) for z in (grid / std, (grid - 1) / std))
    return interpolate_rows(LEVELS, std * (rise - fall), grid)


# Each family maps two (s, 1) numbers in the unit interval to (s, levels) quantiles.
_ONE_GROUP: tuple[Callable[[Array, Array], Array], ...] = (
    lambda tails, _: stdtrit(1 / (0.01 + tails**2), LEVELS),  # from the normal to the Cauchy
    lambda shape, _: gammaincinv(_between(shape, 0.3, 30), LEVELS),
    lambda spread, _: np.exp(_between(spread, 0.2, 2.5) * _NORMAL),
    lambda tilt, _: betaincinv(1, 1 + 0.3 * tilt**2, LEVELS),  # uniform, or nearly
    *(_skewed_tails, _two_piece, _beta, _cut_normal, _triangle, _plateau),
)


@cache
def one_group_shapes() -> Array:
    """Return the (classes, levels) quantiles of the one-group shapes."""
    return _with_mirror_images(np.concatenate([family(*even_points(_SHAPES_PER_FAMILY, 2)) for family in _ONE_GROUP]))


@cache
def mixture_shapes() -> tuple[Array, Array]:
    """Return the (classes * PER_CLASS, levels) quantiles of the mixtures, and each class's smallest group weight."""
    mixtures = _two_groups(), _groups_in_a_row(3, 24), _groups_in_a_row(4, 12), _groups_in_a_row(5, 8), _logs(10)
    *plain, logs = (_mixture_quantiles(*mixture) for mixture in mixtures)
    quantiles = np.concatenate([*plain, np.exp(logs)])
    smallest = np.concatenate([weights.min(axis=0) for weights, _, _ in mixtures]).reshape(-1, PER_CLASS).mean(axis=1)
    return _with_mirror_images(quantiles), np.tile(smallest, 2)


def _with_mirror_images(quantiles: Array) -> Array:
    return np.concatenate([quantiles, -quantiles[:, ::-1]])


def _mixture_quantiles(weights: Array, means: Array, stds: Array) -> Array:
    """Return the (s, levels) quantiles of normal mixtures whose parameters are (k, s, 1)."""
    grid = np.sort(np.concatenate(means + stds * np.linspace(-4.2, 4.2, 29), axis=-1))
    cdf = (weights * ndtr((grid - means) / stds)).sum(axis=0)
    return interpolate_rows(_NORMAL, ndtri(cdf), grid)


def _two_groups() -> tuple[Array, Array, Array]:
    """The smaller group holds 3% to 50%, the means are 2.9 to 10 widths apart, and the widths differ up to fourfold."""
    strata = np.indices((_WEIGHT_STRATA, _DISTANCE_STRATA, PER_CLASS)).reshape(3, -1, 1)
    share, distance, ratio = even_points(strata.shape[1], 3)
    weight = _LEAST_WEIGHT + (0.5 - _LEAST_WEIGHT) * (strata[0] + share) / _WEIGHT_STRATA
    width = np.exp(np.clip(0.25 * ndtri(ratio) ** 3, -1.4, 1.4))
    # A small group must lie further out before it is more than a shoulder.
    gap = 2.9 + 1.2 * (1 - 2 * weight) ** 2 + 6 * ((strata[1] + distance) / _DISTANCE_STRATA) ** 2.5
    gap *= (1 + width) / 2
    return np.array([1 - weight, weight]), np.array([0 * gap, gap]), np.array([np.ones_like(width), width])


def _groups_in_a_row(k: int, n_classes: int) -> tuple[Array, Array, Array]:
    sizes, widths, distances = np.split(even_points(n_classes * PER_CLASS, 3 * k - 1), [k, 2 * k])
    weights, stds = _between(sizes, 1, 12 / k), _between(widths, 1, 6 / k)
    gaps = (k / 2 + 1.5 + 4 * distances**2 / (k - 2)) * (stds[1:] + stds[:-1]) / 2
    return weights / weights.sum(axis=0), np.cumsum([0 * gaps[0], *gaps], axis=0), stds


def _logs(n_classes: int) -> tuple[Array, Array, Array]:
    """The logarithms of two log-normal groups."""
    share, distance, first, second = even_points(n_classes * PER_CLASS, 4)
    weight, stds = 0.15 + 0.6 * share, _between(np.array([first, second]), 0.2, 0.6)
    gap = (4 + 3 * distance) * stds.mean(axis=0)
    return np.array([1 - weight, weight]), np.array([0 * gap, gap]), stds


def interpolate_rows(x: Array, known_x: Array, known_y: Array) -> Array:
    """Return ``np.interp`` of each row; all three arguments broadcast to (rows, any length)."""
    rows = max(len(np.atleast_2d(part)) for part in (x, known_x, known_y))
    parts = (np.broadcast_to(part, (rows, part.shape[-1])) for part in (x, known_x, known_y))
    return np.array([np.interp(*row) for row in zip(*parts, strict=True)])
