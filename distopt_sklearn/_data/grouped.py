"""Reduce a histogram to a sample whose every value stands for a bin."""

from dataclasses import replace

import numpy as np

from .._kernels.arrays import Array
from .checks import require_distinct, require_measured
from .grids import Rounding
from .recording import OPEN, RecordingOptions, closed
from .sample import Sample, as_frequencies, centre_and_scale


def reduce_histogram(counts: Array, edges: Array, options: RecordingOptions, n_components: int) -> Sample:
    """Return the sample of grouped data, whose outer edges may be infinite."""
    recording = options.read(np.empty(0), np.empty(0))
    widths = np.diff(edges)
    widths = widths[np.isfinite(widths)]
    if options.resolution == "auto" and len(widths) and np.ptp(widths) < 1e-3 * widths[0]:
        recording = replace(recording, rounding=Rounding(float(f"{widths.mean():.12g}")))
    if recording.censoring != OPEN:
        counts, edges = _open_past_limits(counts, edges, closed(recording.censoring))
        require_measured(int(np.count_nonzero(counts[np.isfinite(np.diff(edges))])), recording.censoring)
        recording = replace(recording, exact_limits=(True, True))
    filled = counts > 0
    require_distinct(int(filled.sum()), counts[filled], n_components, "non-empty bins")
    bounds = np.clip(recording.to_working(edges), *recording.window())
    lower, upper = bounds[:-1][filled], bounds[1:][filled]
    if not (lower < upper).all():
        where = "at or below zero, which log_scale=True cannot fit" if options.log_scale else "outside truncation"
        raise ValueError(f"A bin with counts lies {where}. Correct the edges or the parameter.")
    inner = np.unique(bounds[np.isfinite(bounds)])
    if len(inner) < 2:
        raise ValueError("The histogram needs at least one bin with two finite edges, to show a spread.")
    values = (np.maximum(lower, 2 * inner[0] - inner[1]) + np.minimum(upper, 2 * inner[-1] - inner[-2])) / 2
    centre, scale = centre_and_scale(values)
    values, lower, upper = ((part - centre) / scale for part in (values, lower, upper))
    return Sample(
        values, as_frequencies(counts[filled]), np.arange(len(values)), lower, upper, centre, scale, recording
    )


def _open_past_limits(counts: Array, edges: Array, limits: Array) -> tuple[Array, Array]:
    """Pool the bins that reach a detection limit, and those past it, into an open bin at each end."""
    inner = edges[1:-1]
    kept = np.flatnonzero((inner > limits[0]) & (inner < limits[1]))
    ends = np.where((edges[[0, -1]] - limits) * [1, -1] <= 0, [-np.inf, np.inf], edges[[0, -1]])
    return np.add.reduceat(counts, np.append(0, kept + 1)), np.concatenate([ends[:1], inner[kept], ends[1:]])
