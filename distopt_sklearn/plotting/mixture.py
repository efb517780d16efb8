"""A fitted mixture over its data."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._model.column import ColumnDensity
from .._validation import check_number
from ..mixture.wrapped import unwrap
from . import _style as style
from ._ellipses import PairPicture
from ._histogram import ColumnPicture


class MixtureDisplay(style.Display):
    """The data with the fitted groups and cut-offs; for several columns, a scatter plot with ellipses.

    Make one with ``from_estimator``. Artists that a figure lacks are None or empty.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    histogram_ : StepPatch
    piles_ : list of StepPatch
        A hatched bar for the rows at each detection limit; its area is their share.
    pareto_line_, mixture_line_ : Line2D
        The Pareto density estimate, and the sum of the components.
    component_lines_, border_lines_ : list of Line2D
    component_fills_ : list of PolyCollection
    interval_spans_ : list of Rectangle
    scatters_ : list of PathCollection
        Several columns only: each group's rows, out of at most 5,000 drawn.
    ellipses_ : list of list of Line2D
        Several columns only: the outlines that hold 50% and 95% of each component.
    n_off_axis : float
        The rows that lie too far out to be drawn. The figure states their number.

    Examples
    --------
    >>> from distopt_sklearn import EvolutionaryGMM
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> X = load_old_faithful().waiting
    >>> len(MixtureDisplay.from_estimator(EvolutionaryGMM(2).fit(X), X).border_lines_)
    1
    """

    def __init__(self, picture: ColumnPicture | PairPicture, *, intervals: Any = None) -> None:
        self.picture = picture
        self.intervals = intervals
        self.n_off_axis = picture.n_off_axis

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        intervals: Any = None,
        n_bins: int | str = "auto",
        features: tuple[int | str, int | str] = (0, 1),
        ax: Any = None,
        legend: bool = True,
        pareto: bool = True,
    ) -> Self:
        """Draw a fitted mixture over X, in original units.

        Parameters
        ----------
        estimator : fitted estimator
            A Gaussian mixture (ours or scikit-learn's), or a pipeline, search, selector or classifier that holds one.
        X : array-like of shape (n_samples,) or (n_samples, n_features)
        sample_weight : array-like of shape (n_samples,), optional
        intervals : BootstrapResult, optional
            From ``inference.bootstrap``, to shade the interval of each cut-off.
        n_bins : "auto" or int, default="auto"
            About how many bars. On rounded data each holds a whole number of steps.
        features : pair of int or str, default=(0, 1)
            Of several columns, the two to draw.
        ax, legend, pareto
            As in ``plot``.
        """
        style.pyplot()
        check_number("n_bins", n_bins, 1, 10_000, integer=True, also=["auto"])
        wrapped = unwrap(estimator)
        density = wrapped.gaussian("MixtureDisplay") if intervals is None else wrapped.column("intervals")
        picture: ColumnPicture | PairPicture
        if isinstance(density, ColumnDensity):
            bounds = getattr(intervals, "boundaries", None)
            if intervals is not None and np.shape(getattr(bounds, "low", 0)) != density.borders.shape:
                raise ValueError("intervals must be the result of inference.bootstrap for this model.")
            picture = ColumnPicture.of(wrapped, density, X, sample_weight, n_bins)
        else:
            picture = PairPicture.of(wrapped, density, X, sample_weight, features)
        return cls(picture, intervals=intervals).plot(ax, legend=legend, pareto=pareto)

    def plot(self, ax: Any = None, *, legend: bool = True, pareto: bool = True) -> Self:
        """Draw on ``ax`` or a new figure, with or without the ``legend`` and the ``pareto`` density estimate."""
        ax = self._open(ax)
        self.histogram_ = self.pareto_line_ = self.mixture_line_ = None
        self.piles_: list[Any] = []
        self.component_lines_: list[Any] = []
        self.component_fills_: list[Any] = []
        self.border_lines_: list[Any] = []
        self.interval_spans_: list[Any] = []
        self.scatters_: list[Any] = []
        self.ellipses_: list[list[Any]] = []
        shared = not ax.get_autoscaley_on() and len(ax.get_shared_y_axes().get_siblings(ax)) > 1
        earlier_top = ax.get_ylim()[1]
        notes = [style.off_axis_note(self.n_off_axis)]
        if isinstance(self.picture, ColumnPicture):
            self._draw_column(self.picture, pareto)
        else:
            self._draw_pair(self.picture)
            if len(self.picture.points) < self.picture.n_rows:
                notes.append(f"{len(self.picture.points):,} of {self.picture.n_rows:,} rows drawn")
        top = style.legend_on_top(ax, "; ".join(filter(None, notes)), entries=legend)
        if shared and earlier_top > ax.get_ylim()[1]:  # a neighbour needs the room for its own legend
            ax.set_ylim(top=earlier_top)
        for line in self.border_lines_:
            line.set_ydata([0, top])
        for span in self.interval_spans_:
            span.set_height(top)
        return self

    def _draw_column(self, picture: ColumnPicture, pareto: bool) -> None:
        ax, scale = self.ax_, picture.scale
        tallest = max([picture.heights.max(), *(pile.height for pile in picture.piles)])
        # A component that collapsed to a spike is cut short, so that it does not flatten the rest.
        total, curves = (np.minimum(part, 3 * tallest) for part in (picture.curves.sum(axis=0), picture.curves))
        self.histogram_ = ax.stairs(picture.heights, picture.edges, fill=True, color=style.BARS)
        for pile in picture.piles:
            label = f"{'≤' if pile.below else '≥'} {pile.limit:.6g} ({style.percent(pile.share)})"
            hatched = {"hatch": "///", "facecolor": "white", "edgecolor": "0.6", "linewidth": 0.8}
            self.piles_.append(ax.stairs([pile.height], pile.edges, fill=True, label=label, **hatched))
        if pareto:
            (self.pareto_line_,) = ax.plot(*picture.pareto, color=style.DATA, linewidth=0.9, label="Pareto density")
        (self.mixture_line_,) = ax.plot(picture.grid, total, color=style.FIT, linewidth=2, zorder=2.5, label="Mixture")
        if len(picture.curves) > 1:
            for group, label in enumerate(style.group_labels(picture.weights, scale.empty)):
                look = style.group_style(group)
                self.component_lines_ += ax.plot(picture.grid, curves[group], label=label, **look)
                self.component_fills_.append(ax.fill_between(picture.grid, curves[group], fc=look["color"], alpha=0.2))
        scale.apply(ax, "x", picture.grid[[0, -1]])
        self.border_lines_ = scale.draw_cutoffs(ax)
        if self.intervals is not None:
            bounds = self.intervals.boundaries
            for low, high in np.clip(np.column_stack([bounds.low, bounds.high]), *ax.get_xlim()):
                label = "_" if self.interval_spans_ else f"{self.intervals.confidence_level * 100:g}% interval"
                self.interval_spans_.append(ax.axvspan(low, high, color=style.BORDER, alpha=0.18, lw=0, label=label))
        ax.set_ylim(0, 1.04 * max(tallest, total.max(), picture.pareto[1].max(initial=0.0) * pareto))
        style.label_axes(ax, scale.name, "Density per decade" if scale.log else "Density")

    def _draw_pair(self, picture: PairPicture) -> None:
        ax, crowd = self.ax_, np.clip(300 / len(picture.points), 0.2, 1.0)
        for group, label in enumerate(style.group_labels(picture.weights)):
            colour, rows = style.group_style(group)["color"], picture.groups == group
            look = {"color": colour, "marker": style.marker(group), "alpha": 0.2 + 0.4 * crowd, "linewidths": 0}
            sizes = 16 * crowd * np.clip(picture.sizes[rows], 0.1, 10)
            self.scatters_.append(ax.scatter(*picture.points[rows].T, s=sizes, **look))
            ax.plot([], [], look["marker"], color=colour, markersize=5, label=label)
        # The rows decide the view: an ellipse may widen it, but not squash them.
        low, high = picture.points.min(axis=0), picture.points.max(axis=0)
        reach = np.where(high > low, high - low, 1.0)
        vertices = picture.outlines.reshape(-1, 2)
        low = np.clip(vertices.min(axis=0), low - 0.2 * reach, low) - 0.03 * reach
        high = np.clip(vertices.max(axis=0), high, high + 0.2 * reach) + 0.03 * reach
        for group, outlines in enumerate(picture.outlines):
            look = {"color": style.group_style(group)["color"], "linewidth": 1.4}
            lines = [np.where(outline[:, 1:] > high[1], np.nan, outline).T for outline in outlines]
            self.ellipses_.append(ax.plot(*lines[0], "-", *lines[1], "--", **look))
        ax.plot([], [], "--", color=style.DATA, linewidth=1.4, label="95% (solid: 50%)")
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        style.label_axes(ax, *picture.names)
