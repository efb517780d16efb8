"""The probability of each group along the column."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from .._kernels.arrays import Array
from ..mixture.wrapped import unwrap
from . import _style as style
from ._column import Rows, Scale


class PosteriorDisplay(style.Display):
    """The probability of each group against the value, as ``predict_proba`` gives it, with the cut-offs.

    A classifier's curves are those of its groups, not of its classes. Make one with ``from_estimator``.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    lines_, border_lines_ : list of Line2D
    grid : ndarray of shape (n_points,)
        In original units.
    probabilities : ndarray of shape (n_points, n_components)

    Examples
    --------
    >>> from distopt_sklearn import EMGMM
    >>> len(PosteriorDisplay.from_estimator(EMGMM.from_parameters([1, 1], [0, 4], [1, 1])).lines_)
    2
    """

    def __init__(
        self, grid: Array, probabilities: Array, weights: Array, scale: Scale, *, n_off_axis: float = 0.0
    ) -> None:
        self.grid = grid
        self.probabilities = probabilities
        self.weights = weights
        self.scale = scale
        self.n_off_axis = n_off_axis

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        ax: Any = None,
        legend: bool = True,
    ) -> Self:
        """Draw the curves over the range of X or, without X, of the groups; see ``MixtureDisplay``."""
        style.pyplot()
        wrapped = unwrap(estimator)
        density = wrapped.column("PosteriorDisplay")
        if is_classifier(estimator):
            density = replace(density, ordered=True)
        if X is None:
            ends = density.curves.quantiles(np.array([-2.5, 2.5]))
            span, n_off_axis = np.clip([ends.min(), ends.max()], *density.recording.window()), 0.0
        else:
            rows = Rows.read(wrapped, density, X, sample_weight)
            span, n_off_axis = rows.span, rows.n_off_axis
        scale = Scale(wrapped, density, span, X)
        grid = scale.spacing.points(span, 1000)
        probabilities = density.memberships(density.recording.to_original(grid)[:, None])
        return cls(scale(grid), probabilities, density.weights, scale, n_off_axis=n_off_axis).plot(ax, legend=legend)

    def plot(self, ax: Any = None, *, legend: bool = True) -> Self:
        """Draw on ``ax`` or a new figure."""
        ax = self._open(ax)
        self.lines_ = [
            ax.plot(self.grid, self.probabilities[:, group], label=label, linewidth=2, **style.group_style(group))[0]
            for group, label in enumerate(style.group_labels(self.weights, self.scale.empty))
        ]
        self.scale.apply(ax, "x", self.grid[[0, -1]])
        self.border_lines_ = self.scale.draw_cutoffs(ax)
        ax.set(yticks=np.linspace(0, 1, 5), ylim=(-0.02, 1.02))
        ax.spines["left"].set_bounds(-0.02, 1)
        style.label_axes(ax, self.scale.name, "Probability of the group")
        top = style.legend_on_top(ax, style.off_axis_note(self.n_off_axis), entries=legend)
        for line in self.border_lines_:
            line.set_ydata([0, top])
        return self
