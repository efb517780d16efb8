"""A selector's criterion against the number of components."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..model_selection import MixtureSelector
from . import _style as style
from ._pipeline import find_step

_LABELS = {
    "subgroups": "Penalised misfit",
    "aicc": "AICc",
    "mml": "Message length (nats)",
    "cv": "Negative held-out log-likelihood",
    "lrt": "p-value against one component fewer",
}


class CriterionDisplay(style.Display):
    """The criterion of each number of components that a ``MixtureSelector`` tried, and its choice.

    A hollow marker is a candidate that the selector ruled out; ``results_["note"]`` says why.

    Parameters
    ----------
    results, criterion, n_components
        The selector's ``results_``, ``criterion_`` and ``n_components_``.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    line_, ruled_out_, chosen_ : Line2D

    Examples
    --------
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> selector = MixtureSelector(max_components=3, criterion="bic").fit(load_old_faithful().waiting)
    >>> CriterionDisplay.from_estimator(selector).chosen_.get_label()
    'Chosen: 2'
    """

    def __init__(self, results: Mapping[str, Any], *, criterion: str, n_components: int) -> None:
        self.results = results
        self.criterion = criterion
        self.n_components = n_components

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted ``MixtureSelector``, or the one in a pipeline, search or classifier."""
        selector = find_step(estimator, MixtureSelector)[0]
        return cls(selector.results_, criterion=selector.criterion_, n_components=selector.n_components_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax`` or a new figure."""
        ax = self._open(ax)
        ks, values, eligible = (np.asarray(self.results[name]) for name in ("n_components", "criterion", "eligible"))
        tried, chosen = np.isfinite(values), ks == self.n_components
        values, refused = np.where(tried, values, np.nan), tried & ~eligible
        # "lrt" and "cv" leave only their choice eligible, which says nothing against the rest.
        refused &= self.criterion not in ("lrt", "cv")
        (self.line_,) = ax.plot(ks, values, "o-", color=style.DATA, linewidth=1.2)
        label = "Ruled out" if refused.any() else "_"
        (self.ruled_out_,) = ax.plot(ks[refused], values[refused], "o", color=style.DATA, mfc="white", label=label)
        label = f"Chosen: {self.n_components}"
        (self.chosen_,) = ax.plot(ks[chosen], values[chosen], label=label, **style.CHOSEN)
        if self.criterion == "lrt":
            ax.axhline(0.05, color=style.BORDER, linestyle="--", linewidth=1, label="p = 0.05")
        last = ks[tried | chosen].max()
        ax.set_xlim(0.6, last + 0.4)
        ax.margins(y=0.08)
        style.use_whole_ticks(ax)
        style.label_axes(ax, "Number of components", _LABELS.get(self.criterion, self.criterion.upper()))
        style.legend_on_top(ax)
        return self
