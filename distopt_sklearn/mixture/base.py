"""The interface that every mixture shares."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, DensityMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from .._data.cells import read_numbers
from .._data.frames import keeps_index
from .._fit.restarts import Task, best_fit
from .._kernels.arrays import Array
from .._model.density import Density, Fit
from .._model.storage import Storable
from .._parallel import run_tasks
from .._validation import (
    MAX_COMPONENTS,
    MAX_STARTS,
    check_n_jobs,
    check_number,
    check_verbose,
    read_weights,
    resolve_seed,
    unchanged_on_error,
)


@keeps_index
class BaseMixture(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DensityMixin, Storable, metaclass=ABCMeta):
    """Base class of the mixtures: a density, a clusterer and a transformer in one.

    ``sample_weight`` is always read as frequencies: a weight of 3 is the row written three times. A row with nothing
    observed is left out of fits and scores, and gets group -1 and NaN probabilities.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The share of each component.
    converged_ : bool
        Whether the optimiser met its stopping rule.
    n_iter_ : int
        The length of ``history_``.
    history_ : ndarray of shape (n_iter_,)
        The optimiser's objective after each iteration.
    seed_ : int
        The ``random_state`` that repeats this fit.
    """

    n_components: int
    n_init: int | str
    n_jobs: int | None
    random_state: Any
    verbose: int

    _density: Density
    _result: Fit
    _stored = ("_result", "seed_")

    @abstractmethod
    def _fit(self, X: Any, weights: Array | None, seed: int) -> Fit:
        """Fit rows that ``_read`` has checked."""

    def _read(self, X: Any, *, reset: bool) -> Any:
        """Return X in the form that the density takes."""
        return read_numbers(self, X, reset=reset)

    def _check_parameters(self) -> None:
        check_number("n_components", self.n_components, 1, MAX_COMPONENTS, integer=True)
        check_number("n_init", self.n_init, 1, MAX_STARTS, integer=True, also=["auto"])
        check_n_jobs(self.n_jobs)
        check_verbose(self.verbose)

    def _adopt(self, fit: Fit, seed: int) -> Self:
        """Take on a fit, and publish it as attributes."""
        self._result, self._density = fit, fit.density
        self._n_features_out = len(fit.density.weights)
        self.weights_ = fit.density.weights
        self.converged_ = bool(fit.converged)
        self.history_ = fit.history
        self.n_iter_ = len(fit.history)
        self.seed_ = seed
        return self

    def _restore(self) -> None:
        self._adopt(self._result, self.seed_)

    def _best_of(self, fit_task: Callable[[range, np.random.Generator], Fit], tasks: list[Task]) -> Fit:
        return best_fit(run_tasks(fit_task, tasks, n_jobs=self.n_jobs, verbose=self.verbose, description="restarts"))

    def _doubts(self, fit: Fit) -> Iterator[Warning]:
        """Yield what is doubtful about a fit."""
        if not fit.converged:
            advice = "Raise max_iter or tol" if hasattr(self, "max_iter") else "Raise n_init"
            yield ConvergenceWarning(f"{type(self).__name__} did not converge. {advice}, or try fewer components.")

    def _warn_about(self, fit: Fit) -> None:
        for doubt in self._doubts(fit):
            warnings.warn(doubt, stacklevel=3)

    def _fitted(self) -> Density:
        """Return the fitted density."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' with your data first.")
        return self._density

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The data. A pandas or polars Series counts as one column.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row was observed.
        """
        self._check_parameters()
        with unchanged_on_error(self):
            rows, seed = self._read(X, reset=True), resolve_seed(self.random_state)
            fit = self._fit(rows, read_weights(sample_weight, len(rows)), seed)
            self._adopt(fit, seed)
        self._warn_about(fit)
        return self

    def fit_predict(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Array:
        """Fit the mixture and return the group of each row."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: ArrayLike) -> Array:
        """Return the group of each row, from 0, or -1 for a missing row."""
        return self._fitted().labels(self._read(X, reset=False))

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each group, of shape (n_samples, n_components)."""
        return self._fitted().memberships(self._read(X, reset=False))

    def transform(self, X: ArrayLike) -> Array:
        """Return the memberships of ``predict_proba`` as features."""
        return self.predict_proba(X)

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log density of each row, or NaN for a missing row."""
        return self._fitted().log_density(self._read(X, reset=False))

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean log-likelihood of the observed rows."""
        log_likelihood, n_rows = self._log_likelihood(X, sample_weight)
        return log_likelihood / n_rows

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return Akaike's information criterion on X; lower is better."""
        return -2 * self._log_likelihood(X, sample_weight)[0] + 2 * self._n_parameters()

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the Bayesian information criterion on X; lower is better."""
        log_likelihood, n_rows = self._log_likelihood(X, sample_weight)
        return float(-2 * log_likelihood + np.log(n_rows) * self._n_parameters())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Any, Array]:
        """Return ``n_samples`` shuffled draws and the component of each.

        ``random_state`` defaults to the estimator's own.
        """
        density = self._fitted()
        check_number("n_samples", n_samples, 1, integer=True)
        seed = resolve_seed(self.random_state if random_state is None else random_state)
        return density.draw(n_samples, np.random.default_rng(seed))

    def _n_parameters(self) -> float:
        return self._fitted().n_parameters

    def _log_likelihood(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[float, float]:
        """Return the total log-likelihood, and the number of rows behind it."""
        density, rows = self._fitted(), self._read(X, reset=False)
        return density.log_likelihood(rows, read_weights(sample_weight, len(rows)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_density")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
