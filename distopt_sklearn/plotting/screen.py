"""The columns of a wide table that most clearly hold subgroups."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from sklearn.preprocessing import FunctionTransformer

from .._data.cells import read_table
from .._data.frames import as_table
from .._kernels.arrays import Array
from .._validation import check_number
from ..columns import SubgroupScreen
from ..mixture.evolutionary import EvolutionaryGMM
from ..mixture.gaussian import EmptyGroupWarning
from ..mixture.wrapped import Wrapped
from . import _style as style
from ._histogram import ColumnPicture
from ._pipeline import find_step, in_original_units
from .mixture import MixtureDisplay

_MOST_PANELS = 100
_LONGEST_NAME = 26


class ScreenDisplay:
    """The top columns of a ``SubgroupScreen`` as small multiples, each with a two-group ``EvolutionaryGMM``.

    Make one with ``from_estimator``.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : ndarray of matplotlib Axes, of shape (n_panels,)
    displays_ : list of MixtureDisplay
        Each panel's artists.
    columns : ndarray of shape (n_panels,)
        The rows of the screen's ``results_`` that are drawn, clearest first.

    Examples
    --------
    >>> X = np.random.default_rng(0).gamma(4, size=(200, 50))
    >>> X[:60, 7] += 12
    >>> ScreenDisplay.from_estimator(SubgroupScreen().fit(X), X).columns
    array([7])
    """

    def __init__(self, pictures: Sequence[ColumnPicture], titles: Sequence[str], columns: Array) -> None:
        self.pictures = pictures
        self.titles = titles
        self.columns = columns

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: ArrayLike, *, top: int | None = None, n_cols: int = 4, ax: Any = None
    ) -> Self:
        """Draw the columns of least adjusted p-value, which each title gives as q.

        Parameters
        ----------
        estimator : fitted estimator
            A ``SubgroupScreen``, or a pipeline or search that holds one.
        X : array-like of shape (n_samples, n_features)
        top : int, optional
            How many columns, selected or not; at most 100. By default the selected ones up to 12, or if there are
            none, the four that came nearest.
        n_cols, ax
            As in ``plot``.
        """
        style.pyplot()
        check_number("top", top, 1, _MOST_PANELS, integer=True, also=[None])
        screen, steps = find_step(estimator, SubgroupScreen)
        results, X = screen.results_, as_table(X)
        tested = np.flatnonzero(results["reason"] == "")
        if not len(tested):
            raise ValueError("The screen could test no column, so there is nothing to draw. See results_['reason'].")
        order = np.lexsort(
            [-results["statistic"][tested], results["pvalue"][tested], results["adjusted_pvalue"][tested]]
        )
        columns = tested[order][: top or min(results["selected"].sum(), 12) or 4]
        seen = read_table(Wrapped(screen, steps).transform(X))
        if seen.shape[1] != screen.n_features_in_:
            raise ValueError(f"X has {seen.shape[1]} features, but the screen is expecting {screen.n_features_in_}.")
        if not steps and list(getattr(X, "columns", [])) and hasattr(screen, "feature_names_in_"):
            screen.transform(X[:1])  # refuses columns in another order
        pictures, titles = [], []
        for column in columns:
            values = seen[:, [column]]
            with warnings.catch_warnings(action="ignore", category=EmptyGroupWarning):
                model = EvolutionaryGMM(2, random_state=0).fit(values)
            wrapped, name = Wrapped(model), results["feature"][column]
            if steps:
                # Steps that mix columns or have no inverse leave the column as the screen saw it.
                with suppress(ValueError):
                    knots = np.unique(values[~np.isnan(values)])
                    original, source, known = in_original_units(Wrapped(screen, steps), X, knots, int(column))
                    step = _interpolated_step(original, knots)
                    wrapped, values, name = Wrapped(model, (step,)), step.inverse_func(values), known or f"x{source}"
            pictures.append(ColumnPicture.of(wrapped, wrapped.column("ScreenDisplay"), values, None, "auto"))
            titles.append(_title(str(name), results["adjusted_pvalue"][column], results["selected"][column]))
        return cls(pictures, titles, columns).plot(ax, n_cols=n_cols)

    def plot(self, ax: Any = None, *, n_cols: int = 4) -> Self:
        """Draw on ``ax``, an array with an Axes for each panel, or on a new figure that is ``n_cols`` panels wide."""
        check_number("n_cols", n_cols, 1, integer=True)
        n_panels = len(self.pictures)
        if ax is None:
            n_cols, n_rows = min(n_cols, n_panels), -(-n_panels // n_cols)
            figure = style.pyplot().figure(figsize=(2.4 * n_cols, 1.9 * n_rows), layout="constrained")
            ax = [figure.add_subplot(n_rows, n_cols, panel + 1) for panel in range(n_panels)]
        axes = np.ravel(ax)
        if len(axes) < n_panels:
            raise ValueError(f"ax holds {len(axes)} Axes for {n_panels} panels. Pass more, or lower top.")
        for spare in axes[n_panels:]:
            spare.set_axis_off()
        self.ax_, self.figure_, self.displays_ = axes[:n_panels], axes[0].figure, []
        for panel, picture, title in zip(self.ax_, self.pictures, self.titles, strict=True):
            self.displays_.append(MixtureDisplay(picture).plot(panel, legend=False, pareto=False))
            panel.set(xlabel="", ylabel="", yticks=[])
            panel.spines["left"].set_visible(False)
            panel.tick_params(labelsize="small")
            panel.set_title(title, fontsize="small", parse_math=False, usetex=False)
        return self


def _title(name: str, adjusted_pvalue: float, selected: bool) -> str:
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 2]}…{name[1 - _LONGEST_NAME // 2 :]}"
    return f"{name}\nq = {adjusted_pvalue:.2g}{'' if selected else ', not selected'}"


def _interpolated_step(before: Array, after: Array) -> FunctionTransformer:
    """Return a step for one column that turns the values ``before`` into the ascending values ``after``."""
    order = before.argsort()
    there, back = make_interp_spline(before[order], after[order], k=1), make_interp_spline(after, before, k=1)
    return FunctionTransformer(there, back, check_inverse=False)
