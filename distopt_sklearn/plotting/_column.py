"""One column as a plot shows it: which rows are on the axis, and where."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.interpolate import make_interp_spline

from .._data.recording import RecordingOptions
from .._data.sample import Sample, reduce_column
from .._kernels.arrays import Array
from .._model.borders import occupied
from .._model.column import ColumnDensity
from .._report import format_on_scale
from .._validation import read_weights
from ..mixture.wrapped import Wrapped
from ._pipeline import in_original_units
from ._style import BORDER, use_log_scale

_FENCE = 4.0  # in interquartile ranges past the quartiles
_LEAST_GROUP_ROWS = 3
_MOST_NAMED_CUTOFFS = 3
_NEAR_LOG, _DECADE = 0.35, 10.0  # a log axis needs a power under this, and values that span this ratio


def on_axis(
    values: Array, quartiles: Array, unit: float, means: Array, stds: Array, rows: Array, normal: bool = True
) -> Array:
    """Return which values lie near the bulk, whose spread is about ``unit``, or in a group of some ``rows``."""
    spread = max(quartiles[1] - quartiles[0], 1.5 * unit)
    shown = (values >= quartiles[0] - _FENCE * spread) & (values <= quartiles[1] + _FENCE * spread)
    # A component that was stretched to reach a stray value is no group.
    real = (rows >= _LEAST_GROUP_ROWS) & ((stds < 3 * _FENCE * spread) | (not normal))
    for mean, std in zip(means[real], stds[real], strict=True):
        shown |= np.abs(values - mean) <= 4 * std
    return shown


@dataclass(frozen=True)
class Rows:
    """A column's sample, and the span of its values that is drawn."""

    sample: Sample
    shown: slice
    piles: tuple[float, float]  # the rows at the lower and the upper detection limit, which ``shown`` leaves out

    @classmethod
    def read(cls, wrapped: Wrapped, density: ColumnDensity, X: Any, sample_weight: Any) -> Self:
        column, recording = wrapped.numbers(X)[:, 0], density.recording
        # Bars follow the data's grid even if the model took the values as exact.
        options = RecordingOptions("auto", recording.censoring, recording.truncation, recording.log_scale)
        how = recording if recording.rounding.coarsest else options
        weights = read_weights(sample_weight, len(column))
        whole = reduce_column(column, weights, how)
        if whole.recording.fill is not None:  # the fit sets imputed values aside, but the figure shows them
            whole = reduce_column(column, weights, replace(whole.recording, fill=None))
        sample = whole.without_codes()
        values, unbounded = sample.values, np.isinf([sample.lower[:1].sum(), sample.upper[-1:].sum()])
        piles = sample.counts[[0, -1]] * unbounded
        reach = (density.curves.quantiles(np.array([-4.0, 4.0])) - sample.centre) / sample.scale
        means, stds = reach.mean(axis=1), np.diff(reach)[:, 0] / 8
        quartiles = values[sample.index_at(np.array([0.25, 0.75]))]
        near = on_axis(values, quartiles, 1.0, means, stds, density.weights * sample.n, density.curves.is_normal)
        measured = np.ones(len(values), dtype=bool)
        measured[[0, -1]] = ~unbounded
        kept = np.flatnonzero(near & measured if (near & measured).any() else measured)
        # A code has no say in the span, but is drawn if it falls inside it.
        first, last = whole.values.searchsorted(values[kept[[0, -1]]])
        return cls(whole, slice(first, last + 1), (piles[0], piles[1]))

    @property
    def total(self) -> float:
        return self.sample.n + self.sample.coded_rows

    @property
    def n_off_axis(self) -> float:
        hidden = self.total - self.sample.counts[self.shown].sum() - sum(self.piles)
        return float(hidden) if hidden > 1e-9 * self.total else 0.0

    def working(self, standard: Array) -> Array:
        return self.sample.centre + self.sample.scale * standard

    @property
    def span(self) -> Array:
        """The least and the greatest value that is drawn, on the working scale."""
        sample = self.sample
        ends = sample.values[self.shown][[0, -1]]
        return self.working(ends if ends[1] > ends[0] else sample.values[[0, -1]])


@dataclass(frozen=True)
class Spacing:
    """How bars and points are spread over the working scale: evenly, or by logs if the groups' scale is near that."""

    origin: float | None = None

    @classmethod
    def of(cls, density: ColumnDensity, span: Array, wrapped: Wrapped) -> Self:
        power, origin = density.curves.power, density.curves.origin
        if power is None or origin is None or power[0] > _NEAR_LOG or origin[0] > span[0]:
            return cls()
        # A learned origin lies close under the data. Zero is then nearly as good, and gives an axis that people know.
        low, high = wrapped.to_original(span)
        if not high > _DECADE * low > 0:
            return cls()
        return cls(float(span[0] - low * (span[1] - span[0]) / (high - low)))

    def even(self, working: Array) -> Array:
        return working if self.origin is None else np.log(np.maximum(working - self.origin, 1e-300))

    def working(self, even: Array) -> Array:
        return even if self.origin is None else self.origin + np.exp(even)

    def slope(self, working: Array) -> Array | float:
        return 1.0 if self.origin is None else 1 / (working - self.origin)

    def points(self, span: Array, count: int) -> Array:
        start, end = self.even(span)
        return self.working(np.linspace(start, end, count))


class Scale:
    """Places the model's working scale on an axis in original units, which is logarithmic if the model is."""

    def __init__(self, wrapped: Wrapped, density: ColumnDensity, span: Array, X: Any = None) -> None:
        # A pipeline's steps may have no inverse beyond the data, so the map is continued straight from there.
        self.spacing = Spacing.of(density, span, wrapped)
        knots = self.spacing.points(span, 513)
        original, _, name = in_original_units(wrapped, X, density.recording.to_original(knots))
        self.name = name or "Value"
        self.log = density.recording.log_scale and not wrapped.steps
        if (wrapped.steps or self.spacing.origin is not None) and original.min() > 0:
            self.log = _bend(np.log(original)) < 0.2 * _bend(original) - 1e-6
        self._place = make_interp_spline(self.spacing.even(knots), np.log10(original) if self.log else original, k=1)
        self._unit = float(np.abs(np.diff(original)).min() * 512 / 20)
        self.cutoffs = np.sort(wrapped.to_original(density.borders))
        self.empty = sorted(set(range(len(density.weights))) - set(occupied(density.working_borders).tolist()))

    def __call__(self, working: Array) -> Array:
        """Return values in original units."""
        return 10 ** self._place(self.spacing.even(working)) if self.log else self._place(self.spacing.even(working))

    def stretch(self, working: Array) -> Array:
        """Return the length of axis, in its units or in decades, that one working unit takes."""
        return np.abs(self._place(self.spacing.even(working), nu=1)) * self.spacing.slope(working)

    def lengths(self, edges: Array) -> Array:
        return np.abs(np.diff(self._place(self.spacing.even(edges))))

    def text(self, value: float) -> str:
        return format_on_scale([value], abs(value) if self.log else 10 * self._unit)[0]

    def apply(self, ax: Any, which: str, limits: Array) -> None:
        """Set the "x" or "y" axis to run between limits in original units."""
        if self.log:
            use_log_scale(ax, which, np.sort(limits))
        ax.set(**{f"{which}lim": np.sort(limits)})

    def draw_cutoffs(self, ax: Any) -> list[Any]:
        """Draw each distinct cut-off that lies on the x-axis."""
        low, high = ax.get_xlim()
        cutoffs = np.unique(self.cutoffs[np.isfinite(self.cutoffs)])
        shown = cutoffs[(cutoffs >= low) & (cutoffs <= high)]
        lines = [ax.axvline(cutoff, color=BORDER, linewidth=1.5) for cutoff in shown]
        label = "Cut-off" + "s" * (len(shown) > 1)
        if len(shown) <= _MOST_NAMED_CUTOFFS:
            label += " " + ", ".join(map(self.text, shown))
        if len(shown) < len(cutoffs):
            ax.plot([], [], " ", label=f"Cut-offs off the axis: {len(cutoffs) - len(shown)}")
        for line in lines[:1]:
            line.set_label(label)
        return lines


def _bend(values: Array) -> float:
    """How far evenly spaced values are from a straight line, as a share of their range."""
    return float(np.abs(values - np.linspace(values[0], values[-1], len(values))).max() / np.ptp(values))
