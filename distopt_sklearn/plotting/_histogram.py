"""The bars and curves of a one-column mixture."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.bins import default_bin_count, snap
from .._data.pareto import pareto_density, pareto_radius
from .._data.recording import RecordingOptions
from .._data.sample import Sample, reduce_column
from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from ..mixture.wrapped import Wrapped
from ._column import Rows, Scale, Spacing

_MOST_BARS = 120


class PileBar(NamedTuple):
    """The rows at a detection limit, as a bar past it whose area is their share."""

    edges: Array
    height: float
    limit: float
    below: bool
    share: float


@dataclass(frozen=True)
class ColumnPicture:
    """Positions are in original units. Heights are shares of all rows per unit, or per decade on a log axis."""

    scale: Scale
    edges: Array
    heights: Array
    piles: list[PileBar]
    pareto: tuple[Array, Array]
    grid: Array
    curves: Array  # (n_components, len(grid))
    weights: Array
    n_off_axis: float

    @classmethod
    def of(cls, wrapped: Wrapped, density: ColumnDensity, X: Any, sample_weight: Any, n_bins: int | str) -> Self:
        rows = Rows.read(wrapped, density, X, sample_weight)
        scale, sample = Scale(wrapped, density, rows.span, X), rows.sample
        spacing = scale.spacing
        standard = _bar_edges(rows, n_bins, spacing)
        shares = np.histogram(sample.values[rows.shown], standard, weights=sample.counts[rows.shown])[0] / rows.total
        edges = rows.working(standard)

        even = spacing.even(edges)
        span, piles = even[-1] - even[0], []
        ends = even[[0, -1]] + np.array([-0.04, 0.04]) * span
        for side, way in enumerate((-1, 1)):
            if share := rows.piles[side] / rows.total:
                # A large pile is drawn wide, so that it does not tower over the groups.
                width = np.clip(share / (shares / np.diff(even)).max(), span / len(shares), span / 4)
                bar = spacing.even(sample.recording.measurable[side]) + np.array([0, way * width])
                limit = wrapped.to_original(np.array([sample.recording.censoring[side]], dtype=float))[0]
                ends[side], bar = bar[1] + way * 0.02 * span, spacing.working(bar)
                place = scale(bar)
                piles.append(PileBar(place, share / scale.lengths(bar)[0], limit, place[1] < place[0], share))

        ends = np.clip(spacing.working(ends), *density.recording.window())
        peaks = density.curves.quantiles(np.linspace(-4, 4, 65)).ravel()
        grid = np.union1d(spacing.points(ends, 400), peaks[(peaks > ends[0]) & (peaks < ends[1])])
        # ``total`` counts the rows that the background took, which the groups do not cover.
        strays = getattr(wrapped.mixture, "background_weight_", 0.0)
        log_shares = np.log(density.weights * (1 - strays))[:, None] - density._log_window
        curves = np.exp(density.curves.log_density(grid, log_shares))
        curves /= scale.stretch(grid)

        # The estimate's one radius suits only the scale on which the bars are even.
        even_sample = (
            sample
            if spacing.origin is None
            else reduce_column(
                spacing.even(rows.working(sample.values[rows.shown])),
                sample.counts[rows.shown],
                RecordingOptions(censoring=None),
            )
        )
        points = _pareto_points(even_sample, rows.piles, (even - even_sample.centre) / even_sample.scale)
        smooth = pareto_density(even_sample, points) * even_sample.n / rows.total / even_sample.scale
        points = spacing.working(even_sample.centre + even_sample.scale * points)
        pareto = scale(points), smooth * spacing.slope(points) / scale.stretch(points)
        heights = shares / scale.lengths(edges)
        return cls(scale, scale(edges), heights, piles, pareto, scale(grid), curves, density.weights, rows.n_off_axis)


def _bar_edges(rows: Rows, n_bins: int | str, spacing: Spacing) -> Array:
    """Return edges in standard units that never cut the interval behind a rounded value."""
    sample, recording = rows.sample, rows.sample.recording
    low, high = sample.values[rows.shown][[0, -1]]
    if isinstance(n_bins, str):
        wanted = max(
            0.85 * default_bin_count(sample.n),
            (high - low) * sample.n ** (1 / 3) / 1.8 if spacing.origin is None else sample.n**0.5,
        )
        n_bins = int(min(wanted, _MOST_BARS, max(sample.n, 10)))
    bounds = np.clip((recording.measurable - sample.centre) / sample.scale, *sample.window)
    step = recording.rounding.typical / sample.scale
    even = len(np.unique(recording.rounding.heap_widths)) <= 1 and (recording.rounded_logs or not recording.log_scale)
    if step and even and spacing.origin is None:
        commonest = sample.values[rows.shown][sample.counts[rows.shown].argmax()]
        start = commonest + (np.floor((low - commonest) / step + 0.5) - 0.5) * step
        width = step * max(round((high - low) / n_bins / step), 1)
        edges = start + width * np.arange(int((high - start) / width) + 2)
    else:
        pad = 1e-9 * (high - low) or 0.5
        edges = (
            spacing.points(rows.working(np.array([low - pad, high + pad])), n_bins + 1) - sample.centre
        ) / sample.scale
        edges = snap(sample, edges)
        edges[[0, -1]] = min(edges[0], low - pad), max(edges[-1], high + pad)
    edges = np.clip(edges, bounds[0] - 1e-9, bounds[1] + 1e-9)
    return edges[np.append(True, np.diff(edges) > 1e-8)]


def _pareto_points(sample: Sample, piles: tuple[float, float], edges: Array) -> Array:
    """Return where to estimate: at the grid values of a rounded column, and out of reach of any pile."""
    cells = np.unique(snap(sample, np.linspace(edges[0], edges[-1], 161)))
    cells = cells[np.append(True, np.diff(cells) > 0.3 * sample.std_floor)]
    points, radius = (cells[1:] + cells[:-1]) / 2, pareto_radius(sample)
    low, high = np.where(np.array(piles) > 0, edges[[0, -1]] + [radius, -radius], [-np.inf, np.inf])
    inside = (points >= sample.values[0]) & (points <= sample.values[-1])
    return points[inside & (points > low) & (points < high)]
