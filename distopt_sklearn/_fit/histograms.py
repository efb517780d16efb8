"""A batch of binned columns: all that the search ever sees of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from .._data.sample import Sample
from .._kernels.arrays import FAR, Array, stack_padded
from .._model.background import MAX_SHARE, Background
from .._model.curves import LOG_POWER
from .genes import Layout

N_QUANTILES = 400
_QUANTILE_LEVELS = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
_HIDDEN_EXTENTS = 10  # how far past a limit the scale goes on bending, in ranges of the recorded values
_RANGES = {
    "weights": (-12.0, 12.0),
    "background": (0.0, np.log(MAX_SHARE / (1 - MAX_SHARE))),
    "power": (LOG_POWER - 1, 1 - LOG_POWER),  # as the bend: at either end a logarithm, or from zero a square
    "origin": (-8.0, 5.0),
    "skews": (-3.0, 3.0),  # where one side is a sheer edge
    "tails": (-2.0, 1.0),
}


@dataclass(frozen=True)
class Histograms:
    """One row per column. Rows with fewer bins are padded with empty bins of no width."""

    edges: Array  # (p, m + 1), from one end of the truncation window to the other
    counts: Array  # (p, m)
    marks: Array  # (p, m), a typical position in each bin
    widths: Array  # (p, m), finite even for an open bin
    background_cdf: Array  # (p, m + 1)
    n: Array  # (p,)
    n_bins: Array  # (p,)
    quantiles: Array  # (p, N_QUANTILES)
    mean_range: Array  # (p, 2)
    extremes: Array  # (p, 2), between which a scale may bend
    std_range: Array  # (p, 2)
    origins: Array  # (p, 5), what the origin of a scale is measured from

    @classmethod
    def of(cls, sample: Sample, inner_edges: Array) -> "Histograms":
        """Return the batch that holds one sample."""
        values = sample.values
        edges = np.concatenate([[max(sample.window[0], -FAR)], inner_edges, [min(sample.window[1], FAR)]])
        below = np.concatenate([[0.0], sample.rows_below(inner_edges), [sample.n]])
        counts = below[1:] - below[:-1]
        quantiles = sample.quantiles(np.concatenate([_QUANTILE_LEVELS, (below[1:] + below[:-1]) / (2 * sample.n)]))
        marks = np.clip(quantiles[N_QUANTILES:], edges[:-1], edges[1:])
        widths = np.minimum(edges[1:] - edges[:-1], 1.0)
        extent = values[-1] - values[0]
        # Beyond a limit or a truncation, a group's mean need not lie among the recorded values.
        hidden = np.isfinite(sample.window)
        if len(sample.wide):
            hidden = hidden | np.isinf([sample.lower[0], sample.upper[-1]])
        reach = hidden * min(extent, 4.0)
        outermost = np.array([inner_edges.min(initial=values[0]), inner_edges.max(initial=values[-1])])
        floor = max(sample.std_floor, 0.1 * widths.min())
        parts = (
            *(edges, counts, marks, widths, Background.of(sample).cdf(edges), sample.n, len(counts)),
            quantiles[:N_QUANTILES],
            (values[0] - reach[0], values[-1] + reach[1]),
            outermost + _HIDDEN_EXTENTS * extent * hidden * [-1, 1],
            (floor, max(extent, 2 * floor)),
            _origins(sample, quantiles[:N_QUANTILES]),
        )
        return cls(*(np.asarray(part)[None] for part in parts))

    @classmethod
    def of_samples(cls, samples: Sequence[Sample], inner_edges: Sequence[Array]) -> "Histograms":
        batches = [cls.of(*pair) for pair in zip(samples, inner_edges, strict=True)]
        if len(batches) == 1:
            return batches[0]
        return cls(
            *(
                stack_padded([getattr(batch, field.name)[0] for batch in batches], repeat=field.name != "counts")
                for field in fields(cls)
            )
        )

    def with_counts(self, counts: Array) -> "Histograms":
        """Return one column as several, which differ in their counts alone."""
        copies = Histograms(*(getattr(self, field.name).repeat(len(counts), axis=0) for field in fields(self)))
        return replace(copies, counts=counts)

    def gene_bounds(self, layout: Layout) -> Array:
        """Return the (2, columns, p) least and greatest genes."""
        bounds = np.empty((2, len(self.n), layout.lengths[-1]))
        for name, ends in _RANGES.items():
            bounds.T[getattr(layout, name)] = ends
        bounds[:, :, layout.medians] = self.mean_range.T[..., None]
        bounds[:, :, layout.widths] = np.log(self.std_range.T[..., None])
        bounds[0, :, layout.background] = np.log(0.01 / self.n)
        return bounds


def _origins(sample: Sample, quantiles: Array) -> tuple[float, ...]:
    """Return where zero lies, or NaN if values reach it; then each end, strays aside, and its tail's reach."""
    values, found = sample.values, []
    for way in (1, -1):
        outer, tenth, middle = quantiles[::way][[N_QUANTILES // 50, N_QUANTILES // 10, N_QUANTILES // 2]]
        fence = outer - way * max(abs(middle - outer), sample.std_floor)
        at = int(np.clip(values.searchsorted(fence) - (way < 0), 0, len(values) - 1))
        bound = (sample.lower if way > 0 else sample.upper)[sample.wide == at]
        end = bound[0] if np.isfinite(bound).any() else values[at]
        further = values[np.clip(at + way * (1 + len(values) // 10), 0, len(values) - 1)]
        found += [end, max(way * (tenth - end), way * (further - end), sample.std_floor)]
    zero = -sample.centre / sample.scale
    return zero if zero < found[0] - 1e-9 * abs(zero) else np.nan, *found
