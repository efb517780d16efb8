"""What a tighter cap on the overlap costs in fit."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._kernels.arrays import Array
from .._validation import check_number
from ..mixture.evolutionary import EvolutionaryGMM
from ..mixture.gaussian import EmptyGroupWarning
from ..mixture.wrapped import unwrap
from . import _style as style

_TOLERANCES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)


class ToleranceDisplay(style.Display):
    """Fit against ``overlap_tolerance``. The curve is flat where the cap does not bind.

    Parameters
    ----------
    curves : dict
        For each legend entry, an array of shape (2, n_points): tolerances, and the measure of fit at each.
    measure : str
        The label of the y-axis.
    chosen : (float, float), optional
        A point to ring.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    lines_ : list of Line2D
    chosen_ : Line2D or None

    Examples
    --------
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> X = load_old_faithful().waiting
    >>> display = ToleranceDisplay.from_estimator(EvolutionaryGMM(2).fit(X), X, tolerances=[0.001, 0.5])
    >>> tight, loose = display.lines_[0].get_ydata()
    >>> bool(tight > loose)
    True
    """

    def __init__(self, curves: Mapping[str, Array], *, measure: str, chosen: tuple[float, float] | None = None) -> None:
        self.curves = curves
        self.measure = measure
        self.chosen = chosen

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        *,
        tolerances: ArrayLike = _TOLERANCES,
        sample_weight: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Refit at each tolerance and draw the chi-square, or for several columns the negative log-likelihood.

        Parameters
        ----------
        estimator : fitted estimator
            An ``EvolutionaryGMM``, or a pipeline, search, selector or classifier that holds one. It is not changed.
        X : array-like of shape (n_samples,) or (n_samples, n_features)
        tolerances : array-like, default=(0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
            The estimator's own is added, and ringed.
        sample_weight : array-like of shape (n_samples,), optional
        ax : matplotlib Axes, optional
        """
        style.pyplot()
        wrapped = unwrap(estimator)
        mixture = wrapped.mixture
        if not isinstance(mixture, EvolutionaryGMM):
            raise ValueError(f"Only EvolutionaryGMM has an overlap_tolerance to vary; got {mixture!r}.")
        for tolerance in np.ravel(tolerances):
            check_number("Each of tolerances", tolerance, 0, 1, above=True)
        values, own = wrapped.numbers(X), mixture.overlap_tolerance
        caps, single, misfits = np.union1d(tolerances, [own]), values.shape[1] == 1, []
        for cap in caps:
            model = clone(mixture).set_params(overlap_tolerance=cap, random_state=mixture.seed_, verbose=0)
            with warnings.catch_warnings(action="ignore", category=EmptyGroupWarning):
                model.fit(values, sample_weight=sample_weight)
            misfits.append(model.chi_square_ if single else -model.score(values, sample_weight=sample_weight))
        curves = {f"n_components={mixture.n_components}": np.array([caps, misfits])}
        measure = "Chi-square" if single else "Negative mean log-likelihood"
        return cls(curves, measure=measure, chosen=(own, misfits[caps.searchsorted(own)])).plot(ax)

    @classmethod
    def from_search(cls, search: Any, *, scorer: str = "score", ax: Any = None) -> Self:
        """Draw a fitted search's mean test scores, one curve for each setting of its other parameters.

        Parameters
        ----------
        search : fitted GridSearchCV
            It must vary ``overlap_tolerance``.
        scorer : str, default="score"
            Of several scorers, the one to draw.
        ax : matplotlib Axes, optional
        """
        results = getattr(search, "cv_results_", {})
        if not any(key.endswith("_overlap_tolerance") for key in results):
            raise ValueError("Expected a fitted search that varies overlap_tolerance. Add it to the grid and fit.")
        if f"mean_test_{scorer}" not in results:
            names = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
            raise ValueError(f"The search has no scorer {scorer!r}. Pass scorer= with one of {names}.")
        points: dict[str, list[tuple[float, float]]] = {}
        chosen = None
        for index, (parameters, score) in enumerate(
            zip(results["params"], results[f"mean_test_{scorer}"], strict=True)
        ):
            named = {name.rsplit("__", 1)[-1]: value for name, value in parameters.items()}
            if "overlap_tolerance" in named:
                point = named.pop("overlap_tolerance"), score
                points.setdefault(", ".join(f"{name}={value}" for name, value in named.items()), []).append(point)
                chosen = point if index == getattr(search, "best_index_", None) else chosen
        curves = {label: np.array(sorted(curve)).T for label, curve in points.items()}
        return cls(curves, measure=f"Mean test {scorer}", chosen=chosen).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax`` or a new figure."""
        ax = self._open(ax)
        self.lines_ = [
            ax.plot(*curve, marker=style.marker(index), markersize=5, label=label, **style.group_style(index))[0]
            for index, (label, curve) in enumerate(self.curves.items())
        ]
        self.chosen_ = None
        if self.chosen is not None:
            (self.chosen_,) = ax.plot(*self.chosen, label=f"Chosen: {self.chosen[0]:g}", **style.CHOSEN)
        caps = np.concatenate([curve[0] for curve in self.curves.values()])
        style.use_log_scale(ax, "x", np.array([caps.min(), caps.max()]))
        ax.margins(0.06, 0.08)
        ax.ticklabel_format(axis="y", useOffset=False)
        style.label_axes(ax, "Overlap tolerance", self.measure)
        style.legend_on_top(ax)
        return self
