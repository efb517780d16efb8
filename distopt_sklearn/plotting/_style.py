"""What the Displays share: matplotlib, colours, labels and legends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._kernels.arrays import Array

# Okabe and Ito's colours. Vermilion is kept for the fit and purple for the cut-offs, as in the paper's figures.
FIT, BORDER, DATA, BARS = "#D55E00", "#B0508A", "#222222", "#D9D9D9"
CHOSEN: dict[str, Any] = {"marker": "o", "ms": 13, "mew": 2, "mfc": "none", "color": FIT, "linestyle": ""}
_GROUP_COLOURS = ("#0072B2", "#009E73", "#E69F00", "#56B4E9", "#666666")
_GROUP_DASHES = ("--", "-.", ":")
_MARKERS = "os^Dv<>P"
_MOST_NAMED_GROUPS = 8


def pyplot() -> Any:
    """Import matplotlib, which the rest of the package does without."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Plots need matplotlib. Install it with: pip install 'distopt-sklearn[plot]'") from error
    return plt


class Display:
    """A figure on one Axes."""

    ax_: Any
    figure_: Any

    def _open(self, ax: Any, size: tuple[float, float] = (6.0, 4.0)) -> Any:
        if ax is None:
            ax = pyplot().subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def group_style(group: int) -> dict[str, Any]:
    turn, place = divmod(group, len(_GROUP_COLOURS))
    return {"color": _GROUP_COLOURS[place], "linestyle": _GROUP_DASHES[turn % len(_GROUP_DASHES)]}


def marker(group: int) -> str:
    return _MARKERS[group % len(_MARKERS)]


def group_labels(weights: Array, empty: Sequence[int] = ()) -> list[str]:
    """Return legend entries, with groups numbered as ``predict`` numbers them."""
    if len(weights) > _MOST_NAMED_GROUPS:
        return [f"{len(weights)} groups"] + ["_"] * (len(weights) - 1)
    return [f"Group {g} ({percent(weight)}{', empty' * (g in empty)})" for g, weight in enumerate(weights)]


def percent(share: float) -> str:
    return f"{share:.0%}" if 0.01 <= share <= 0.99 or share == 1 else f"{share:.2%}"


def off_axis_note(rows: float) -> str:
    count = max(round(rows), 1)
    return f"{count:,} value{'s' * (count > 1)} off the axis" if rows > 0 else ""


def label_axes(ax: Any, x: str, y: str) -> None:
    """Label the axes with text that may be the user's, and so is never read as mathematics."""
    ax.set_xlabel(x, parse_math=False, usetex=False)
    ax.set_ylabel(y, parse_math=False, usetex=False)


def use_log_scale(ax: Any, which: str, limits: Array) -> None:
    """Make the "x" or "y" axis logarithmic, with ticks written as plain numbers."""
    from matplotlib import ticker

    ax.set(**{f"{which}scale": "log"})
    axis, decades = getattr(ax, f"{which}axis"), np.log10(limits[1] / limits[0])
    if decades < 1:
        axis.set_major_locator(ticker.MaxNLocator(6))
    elif decades < 3:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 1.8 else (1, 3)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def use_whole_ticks(ax: Any) -> None:
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def legend_on_top(ax: Any, note: str = "", *, entries: bool = True) -> float:
    """Raise the y-axis to make room for a legend above the data, and return the share of its height left to them."""
    handles, labels = ax.get_legend_handles_labels() if entries else ([], [])
    if not handles and not note:
        return 1.0
    style = {"fontsize": "small", "title_fontsize": "small", "borderaxespad": 0.1}
    style |= {"columnspacing": 1.0, "handlelength": 1.6, "handletextpad": 0.5, "labelspacing": 0.3}
    for n_columns in range(min(max(len(handles), 1), 4), 0, -1):
        legend = ax.legend(handles, labels, loc="upper center", ncols=n_columns, title=note, frameon=False, **style)
        box = legend.get_window_extent().transformed(ax.transAxes.inverted())
        if box.width <= (1.08 if ax.figure.get_layout_engine() else 1):  # a layout engine will widen the axes
            break
    legend.set_in_layout(False)
    # The margin allows for a layout engine that shrinks the axes afterwards.
    left = max(0.99 - 1.15 * box.height, 0.35)
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(np.array(ax.get_ylim()))
    ax.set_ylim(scale.inverted().transform(np.array([bottom, bottom + (top - bottom) / left])))
    return float(left)
