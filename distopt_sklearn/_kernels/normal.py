"""One-dimensional normal densities: values, interval masses, and where two of them cross."""

import numpy as np
from scipy.special import log_ndtr

from .arrays import Array

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


def log_normal(x: Array, mean: Array | float, std: Array | float, log_weight: Array | float = 0.0) -> Array:
    """Return the log of a weighted normal density, broadcasting."""
    result = x - mean
    result *= np.sqrt(0.5) / std
    np.square(result, out=result)
    return np.subtract(log_weight - np.log(std) - LOG_ROOT_TWO_PI, result, out=result)


def standard_density(z: Array) -> Array:
    """Return the standard normal density; ``z`` may be infinite."""
    return np.exp(np.maximum(-0.5 * z * z, -700.0) - LOG_ROOT_TWO_PI)


def log_mass(lower: Array, upper: Array) -> Array:
    """Return the log standard normal mass between two bounds, accurately in both tails."""
    near, far = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
    return near + np.log(np.maximum(-np.expm1(far - near), 1e-300))


def interval_moments(lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """Return the log standard normal mass between finite bounds, and the first two moments inside them."""
    log_masses = log_mass(lower, upper)
    at_lower, at_upper = (
        np.exp(np.maximum(-0.5 * z * z - LOG_ROOT_TWO_PI - log_masses, -700.0)) for z in (lower, upper)
    )
    # Far out in a tail these cancel, so they are held to what they can be.
    mean = np.fmin(np.fmax(at_lower - at_upper, lower), upper)
    variance = np.fmin(np.fmax(1 + lower * at_lower - upper * at_upper - mean * mean, 0.0), 1.0)
    return log_masses, mean, variance + mean * mean


def crossings(first: tuple[Array, Array, Array], second: tuple[Array, Array, Array]) -> tuple[Array, Array]:
    """Return where the second weighted normal rises above the first, and where it falls below it again.

    Each is given as (weights, means, stds), broadcasting. Equal widths put one root at infinity, and both are NaN
    where the curves never meet.
    """
    curvature, slope, level = log_ratio(first, second)
    with np.errstate(all="ignore"):
        root = np.sqrt(slope * slope - 4 * curvature * level)
        # This form of the quadratic formula does not cancel when the widths are nearly equal.
        half = -0.5 * (slope + np.copysign(root, slope))
        near, far = level / half, half / curvature
        ahead = ~np.signbit(slope)
        _, mean, std = first
        return mean + std * np.where(ahead, near, far), mean + std * np.where(ahead, far, near)


def log_ratio(first: tuple[Array, Array, Array], second: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
    """Return a, b, c with log(second / first) = a z^2 + b z + c, in the first's standard units z."""
    (weight, mean, std), (other_weight, other_mean, other_std) = first, second
    ratio, distance = std / other_std, (other_mean - mean) / other_std
    return 0.5 - 0.5 * ratio * ratio, ratio * distance, np.log(ratio * other_weight / weight) - 0.5 * distance**2
