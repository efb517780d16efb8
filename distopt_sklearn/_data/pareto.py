"""Ultsch's Pareto density estimate: the share of rows within one fixed radius of each point."""

import numpy as np

from .._kernels.arrays import Array
from .bins import snap, tidy_edges
from .sample import Sample

_PAIR_SHARE = 0.18
_FULL_RADIUS_ROWS = 1024
_PROBES = 512


def pareto_radius(sample: Sample) -> float:
    """Return the 18th percentile of the distances between rows, narrowed as n^(-1/5) past 1,024 rows.

    Pairs are counted by binary search in the sorted values, so no distance matrix is formed.
    """
    if len(sample.values) <= _PROBES:
        probes, shares = sample.values, sample.counts / sample.n
    else:
        probes, shares = sample.values[sample.index_at((np.arange(_PROBES) + 0.5) / _PROBES)], np.array(1 / _PROBES)
    wanted = 1 + _PAIR_SHARE * (sample.n - 1)  # each row is also its own neighbour
    low, high = sample.std_floor, sample.values[-1] - sample.values[0]
    for _ in range(22):
        radius = np.sqrt(low * high)
        neighbours = np.sum((sample.rows_below(probes + radius) - sample.rows_below(probes - radius)) * shares)
        low, high = (radius, high) if neighbours < wanted else (low, radius)
    return float(max(high * min(1.0, (_FULL_RADIUS_ROWS / sample.n) ** 0.2), 2 * sample.std_floor))


def pareto_density(sample: Sample, points: Array) -> Array:
    """Return the estimate at points in the sample's standard units. Rows are mirrored at the ends of the data."""
    lower, upper = _windows(sample, points, pareto_radius(sample))
    first, last = sample.quantiles(np.array([0.0, 1.0]))
    rows = sample.rows_below(upper) - sample.rows_below(lower)
    rows += (lower < first) * sample.rows_below(2 * first - lower)
    rows += (upper > last) * (sample.n - sample.rows_below(2 * last - upper))
    rows *= (points >= first) & (points <= last)
    return np.divide(rows, sample.n * (upper - lower), out=np.zeros(len(points)), where=upper > lower)


def pareto_windows(sample: Sample, points: Array) -> tuple[Array, Array]:
    """Return inner bin edges, and the (bins, points) weights that sum those bins into the estimate at each point.

    The model is summed over the same windows, so that the smoothing does not widen its components.
    """
    radius = pareto_radius(sample)
    lower, upper = _windows(sample, points, radius)
    edges = tidy_edges(sample, np.concatenate([lower, upper]))
    centres = np.concatenate([edges[:1] - 1e-9, (edges[1:] + edges[:-1]) / 2, edges[-1:] + 1e-9])[:, None]
    inside = (centres > lower) & (centres < upper)
    # Quadrature weights, scaled by a window's typical count so that shrinkage weighs as it does on a chi-square.
    spacing = np.minimum(np.gradient(points) / (2 * radius), 1.0) if len(points) > 1 else 1.0
    rows = sample.rows_below(upper) - sample.rows_below(lower)
    return edges, inside * np.sqrt(spacing / max(rows.mean(), 1.0))


def _windows(sample: Sample, points: Array, radius: float) -> tuple[Array, Array]:
    lower, upper = np.clip([snap(sample, points - radius), snap(sample, points + radius)], *sample.window)
    return lower, upper
