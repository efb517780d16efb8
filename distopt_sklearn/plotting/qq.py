"""The data's quantiles against the model's."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from .._kernels.arrays import Array
from ..mixture.wrapped import unwrap
from . import _style as style
from ._column import Rows, Scale

_MOST_POINTS = 1000


class QQDisplay(style.Display):
    """A quantile-quantile plot: the points of a good fit lie on the diagonal.

    Tied values make one point, at their middle rank. Rows at a detection limit count in the ranks but have no point.
    A long column is thinned to 1,000 points, its extremes included. Make one with ``from_estimator``.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    points_, diagonal_ : Line2D
    expected, observed : ndarray of shape (n_points,)
        The model's and the data's quantiles, in original units.
    n_off_axis : float
        The rows that lie too far out to be drawn, or whose model quantile does.

    Examples
    --------
    >>> from distopt_sklearn import EMGMM
    >>> QQDisplay.from_estimator(EMGMM.from_parameters([1], [0], [1]), [-0.9, 0.1, 1.2]).expected.round(2) + 0
    array([-0.97,  0.  ,  0.97])
    """

    def __init__(self, expected: Array, observed: Array, scale: Scale, *, n_off_axis: float = 0.0) -> None:
        self.expected = expected
        self.observed = observed
        self.scale = scale
        self.n_off_axis = n_off_axis

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: ArrayLike, *, sample_weight: ArrayLike | None = None, ax: Any = None
    ) -> Self:
        """Compare a fitted mixture of one column with X; the arguments are those of ``MixtureDisplay``."""
        style.pyplot()
        wrapped = unwrap(estimator)
        density = wrapped.column("QQDisplay")
        rows = Rows.read(wrapped, density, X, sample_weight)
        sample, scale = rows.sample, Scale(wrapped, density, rows.span, X)
        values, counts = rows.working(sample.values[rows.shown]), sample.counts[rows.shown]
        before, total = sample.cumulative[rows.shown.start], rows.total
        if density.background is not None:  # the quantiles are those of the groups, which leave strays out
            before, total = rows.piles[0], counts.sum() + sum(rows.piles)
        levels = np.clip((before + counts.cumsum() - counts / 2) / total, 1e-12, 1 - 1e-12)
        if len(levels) > _MOST_POINTS:
            wanted = ndtr(np.linspace(ndtri(levels[0]), ndtri(levels[-1]), _MOST_POINTS))[1:-1]
            kept = np.unique(np.r_[0, levels.searchsorted(wanted), len(levels) - 1])
            values, levels, counts = values[kept], levels[kept], counts[kept]
        expected, reach = density.recording.to_working(density.ppf(levels)), np.ptp(rows.span)
        near = (expected > rows.span[0] - reach) & (expected < rows.span[1] + reach)
        n_off_axis = rows.n_off_axis + counts[~near].sum()
        if not near.any():
            raise ValueError("The model's quantiles lie nowhere near X. Pass data in the units that it was fitted in.")
        return cls(scale(expected[near]), scale(values[near]), scale, n_off_axis=n_off_axis).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax`` or a new figure."""
        ax, both = self._open(ax, (4.2, 4.0)), np.concatenate([self.expected, self.observed])
        ends = np.array([both.min(), both.max()])
        (self.diagonal_,) = ax.plot(ends, ends, color=style.FIT, linewidth=1.2)
        (self.points_,) = ax.plot(self.expected, self.observed, "o", color=style.DATA, markersize=3, alpha=0.7, mew=0)
        margin = np.array([-0.04, 0.04])
        limits = ends * (ends[1] / ends[0]) ** margin if self.scale.log else ends + margin * np.ptp(ends)
        for which in "xy":
            self.scale.apply(ax, which, limits)
        style.label_axes(ax, f"{self.scale.name}: model quantiles", f"{self.scale.name}: data quantiles")
        style.legend_on_top(ax, style.off_axis_note(self.n_off_axis), entries=False)
        return self
