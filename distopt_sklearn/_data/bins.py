"""Bin edges for a sample: fine where the rows are, and still open to valleys and distant groups."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array, running_totals
from .sample import Sample

MAX_BINS = 10_000

_MAX_KNOTS = 1024
_NUDGE = 1e-9
_TAIL_SHARE = 0.4
_ROBUST_LEVELS = np.array([0.025, 0.975])


def default_bin_count(n: float) -> int:
    return int(min(max(3 * n**0.4, 10), 200))


def adaptive_edges(sample: Sample, n_bins: int, *, extra_edges: bool = True) -> Array:
    """Return the inner edges of about ``n_bins`` bins, at equal steps of the mean of rank and position."""
    values = sample.values
    if len(sample.wide) == len(values) <= (n_bins * 1.25 if extra_edges else n_bins - 2):
        ends = np.concatenate([sample.lower, sample.upper])
        return tidy_edges(sample, ends[np.isfinite(ends)])
    knots = _knots(sample)
    positions = values[knots]
    gaps = positions[1:] - positions[:-1]
    ranks = sample.cumulative[knots] + sample.counts[knots] / 2
    rows = ranks[1:] - ranks[:-1]
    low, high = values[sample.index_at(_ROBUST_LEVELS)]
    span = max(high - low, 1.0)
    # Empty space earns bins only as far as there are rows to put in them.
    by_length = np.minimum(gaps * (n_bins / 2 / span), np.minimum(rows * 0.5, 2.0))
    in_tails = (positions[1:] <= low) | (positions[:-1] >= high)
    by_length[in_tails] *= min(1.0, _TAIL_SHARE * n_bins / (by_length @ in_tails + 1e-300))
    measure = running_totals(by_length + rows * (n_bins / 2 / sample.n))
    # The odd offset keeps an edge from landing exactly on a value, where rounding error would pick its side.
    edges = np.interp((np.arange(1, n_bins) + 1.37e-4) * (measure[-1] / n_bins), measure, positions)
    if extra_edges:
        edges = np.concatenate([edges, _fences(positions, gaps, 2 * span / n_bins)])
    return tidy_edges(sample, edges)


def uniform_edges(sample: Sample, n_bins: int | None) -> Array:
    """Return the inner edges of equal-width bins; by default Scott's 3.49 s / n^(1/3) wide, as in the paper."""
    values = sample.values
    if n_bins is None:
        std = np.sqrt(np.cov(values, aweights=sample.counts, ddof=0))
        n_bins = int(np.clip(np.ceil(np.ptp(values) * sample.n ** (1 / 3) / (3.49 * std)), 10, 200))
    return tidy_edges(sample, np.linspace(values[0], values[-1], n_bins + 1)[1:-1] + _NUDGE)


def fenced(sample: Sample, edges: Array) -> Array:
    """Add an empty bin at each end, so that a curve pays for what it puts beyond the data."""
    return tidy_edges(sample, np.concatenate([edges, adaptive_edges(sample, default_bin_count(sample.n))[[0, -1]]]))


def snap(sample: Sample, edges: Array) -> Array:
    """Move any edge that cuts the interval behind a rounded or censored value to that interval's nearer end."""
    if not len(sample.wide):
        return edges
    cell = np.maximum(sample.lower.searchsorted(edges) - 1, 0)
    # A pile at a lower limit lies on its interval's upper end, and must stay below the edge.
    lower, upper = sample.lower[cell], sample.upper[cell] + _NUDGE
    return np.where((edges > lower) & (edges < upper), np.where(edges - lower < upper - edges, lower, upper), edges)


def tidy_edges(sample: Sample, edges: Array) -> Array:
    """Return ascending distinct edges that respect the rounding, the limits and the truncation."""
    if len(sample.wide):
        limits = [sample.upper[:1][np.isinf(sample.lower[:1])] + _NUDGE, sample.lower[-1:][np.isinf(sample.upper[-1:])]]
        edges = np.concatenate([snap(sample, edges), *limits])
    edges = np.sort(edges[(edges > sample.window[0]) & (edges < sample.window[1])])
    distinct = np.ones(len(edges), dtype=bool)
    distinct[1:] = edges[1:] - edges[:-1] > 0.3 * sample.std_floor
    return edges[distinct]


def _knots(sample: Sample) -> Array:
    """Return the positions of enough values to outline the column, its far tails included."""
    size = len(sample.values)
    if size <= _MAX_KNOTS:
        return np.arange(size)
    tail = (2 ** np.arange(0, np.log2(size / 4), 0.25)).astype(np.intp) - 1
    return np.unique(np.concatenate([tail, sample.index_at(np.linspace(0, 1, _MAX_KNOTS // 2)), size - 1 - tail]))


def _fences(positions: Array, gaps: Array, least_gap: float) -> Array:
    """Return an edge just past each cluster that ends at a wide gap, so that the gap is a bin of its own."""
    if len(positions) < 4:
        return np.concatenate([positions[:1] - gaps[:1] / 2, positions[:-1] + gaps / 2, positions[-1:] + gaps[-1:] / 2])
    spacing = (positions[3:] - positions[:-3]) / 3
    around = np.concatenate([[np.inf], gaps, [np.inf]])
    least = np.maximum(6 * spacing, least_gap)
    starts, ends = around[:-4] > least, around[4:] > least
    return np.concatenate([(positions[:-3] - 1.5 * spacing)[starts], (positions[3:] + 1.5 * spacing)[ends]])


@dataclass(frozen=True)
class Binning:
    """The user's choice of bins: a count, edges in original units, or None to follow the size of the sample."""

    bins: int | Array | None = None
    uniform: bool = False

    def edges(self, sample: Sample, k: int = 1, refinement: int = 1) -> Array:
        """Return the inner edges in the sample's standard units."""
        if isinstance(self.bins, np.ndarray):
            return tidy_edges(sample, (sample.recording.to_working(self.bins[1:-1]) - sample.centre) / sample.scale)
        if self.uniform:
            return uniform_edges(sample, self.bins)
        if self.bins is not None:
            return adaptive_edges(sample, self.bins, extra_edges=False)
        # Only a model with nearly as many parameters as bins changes them.
        return adaptive_edges(sample, max(refinement * default_bin_count(sample.n), 3 * k))
