"""The optimiser's progress."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..mixture.evolutionary import EvolutionaryGMM
from ..mixture.family import FamilyMixture
from ..mixture.wrapped import unwrap
from . import _style as style


class ConvergenceDisplay(style.Display):
    """A fit's ``history_``: the least error of each generation, or the likelihood after each EM iteration.

    Parameters
    ----------
    history : array-like of shape (n_iter,)
    step, objective : str
        The labels of the x-axis and the y-axis.
    converged : bool, default=True
        If False, the figure says so.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    line_ : Line2D

    Examples
    --------
    >>> from distopt_sklearn import EMGMM
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> ConvergenceDisplay.from_estimator(EMGMM(2).fit(load_old_faithful().waiting)).ax_.get_xlabel()
    'Iteration'
    """

    def __init__(
        self, history: ArrayLike, *, step: str = "Iteration", objective: str = "Objective", converged: bool = True
    ) -> None:
        self.history = np.asarray(history, dtype=float)
        self.step = step
        self.objective = objective
        self.converged = converged

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the history of a fitted mixture, or of the one in a pipeline, search, selector or classifier."""
        mixture = unwrap(estimator).mixture
        history = getattr(mixture, "history_", getattr(mixture, "lower_bounds_", ()))
        if not len(history):
            raise ValueError(f"This {type(mixture).__name__} has no history. Pass one of our mixtures after fit.")
        step, objective = "Iteration", "Mean log-likelihood"
        if isinstance(mixture, EvolutionaryGMM):
            polished = mixture.polish
            step, objective = "Generation", "Least error" + ", before the polish" * polished
        elif isinstance(mixture, FamilyMixture):
            objective = "Objective per row"
        return cls(history, step=step, objective=objective, converged=mixture.converged_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax`` or a new figure."""
        ax, history = self._open(ax), self.history
        marker = "o" if len(history) <= 40 else ""
        (self.line_,) = ax.plot(np.arange(1, len(history) + 1), history, marker=marker, color=style.FIT, markersize=4)
        finite = history[np.isfinite(history)]
        if len(finite) and 0 < 20 * finite.min() < finite.max():
            style.use_log_scale(ax, "y", np.array([finite.min(), finite.max()]))
        else:
            ax.ticklabel_format(axis="y", useOffset=False)
        style.use_whole_ticks(ax)
        style.label_axes(ax, self.step, self.objective)
        style.legend_on_top(ax, "" if self.converged else "Did not converge", entries=False)
        return self
