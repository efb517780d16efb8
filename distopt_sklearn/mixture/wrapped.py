"""Find the mixture inside a pipeline, search or wrapper, and carry values between its units and the user's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._data.cells import read_table
from .._data.frames import as_table
from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .._model.curves import Curves
from .._model.table import TableDensity
from ._complaints import not_one_column, warn_of_empty_groups
from ._undo import active_steps, undo
from .base import BaseMixture

_MIXTURES = (BaseMixture, GaussianMixture, BayesianGaussianMixture)


@dataclass(frozen=True)
class Wrapped:
    """A fitted mixture, and the fitted steps that data pass through to reach it."""

    mixture: Any
    steps: tuple[Any, ...] = ()

    def transform(self, X: Any) -> Any:
        """Return X as the mixture sees it; a 1-D array counts as one column."""
        X = as_table(X)
        if is_flat(X):
            X = read_table(X)
        for step in self.steps:
            X = step.transform(X)
        return X

    def numbers(self, X: Any) -> Array:
        """Return X as the mixture sees it, as floats, checked against the columns that it was fitted on."""
        X = self.transform(X)
        if isinstance(self.mixture, BaseMixture):
            return self.mixture._read(X, reset=False)
        values = read_table(X)
        if values.shape[1] != (expected := self.mixture.n_features_in_):
            raise ValueError(f"X has {values.shape[1]} features, but the mixture is expecting {expected}.")
        return values

    def gaussian(self, asked: str) -> ColumnDensity | TableDensity:
        """Return the density of a Gaussian mixture, ours or scikit-learn's."""
        mixture = self.mixture
        if isinstance(mixture, BaseMixture):
            density = mixture._fitted()
            if isinstance(density, ColumnDensity | TableDensity):
                return density
            raise ValueError(f"{asked} needs a Gaussian mixture, such as EvolutionaryGMM or EMGMM; got {mixture!r}.")
        if mixture.means_.shape[1] > 1:
            return TableDensity(mixture.weights_, mixture.means_, mixture.covariances_, mixture.covariance_type)
        stds = np.broadcast_to(np.sqrt(mixture.covariances_.ravel()), mixture.weights_.shape)
        order = mixture.means_[:, 0].argsort()
        weights, means, stds = (part[order].astype(float) for part in (mixture.weights_, mixture.means_[:, 0], stds))
        return ColumnDensity(weights, Curves(means, stds), ordered=False, tied=mixture.covariance_type == "tied")

    def column(self, asked: str) -> ColumnDensity:
        """Return the density of a Gaussian mixture of one column."""
        density = self.gaussian(asked)
        if not isinstance(density, ColumnDensity):
            raise not_one_column(asked, density.means.shape[1])
        return density

    def to_original(self, values: Array) -> Array:
        """Return values of the mixture's one column as they were before the steps; infinities keep their end."""
        finite = np.isfinite(values)
        if not self.steps or not values.size:
            return values.copy()
        result = np.array(values * self.direction())
        if finite.any():
            result[finite] = undo(self.steps, values[finite])
        return result

    def direction(self) -> float:
        """Return -1 if the steps reverse the order of the values, else 1."""
        if not self.steps:
            return 1.0
        density = self.column("Undoing a pipeline")
        low, high = undo(self.steps, density.ppf(np.array([0.25, 0.75])))
        return -1.0 if high < low else 1.0


def is_flat(X: Any) -> bool:
    """Whether X is a bare run of numbers, and not a table or a run of words or sequences."""
    if not isinstance(X, np.ndarray | list | tuple) or getattr(X, "ndim", 1) != 1:
        return False
    first: Any = next(iter(X), None)
    return not isinstance(first, str) and np.ndim(first) == 0


def unwrap(model: Any) -> Wrapped:
    """Return the fitted mixture in a model, which may be a pipeline, a search, a selector or a classifier."""
    found = _find(model)
    if found is None:
        raise TypeError(
            f"Expected a fitted mixture, or a Pipeline, refitted search or classifier that holds one; got {model!r}."
        )
    return found


def _find(model: Any) -> Wrapped | None:
    if isinstance(model, FrozenEstimator):
        return _find(model.estimator)
    if isinstance(model, Pipeline):
        steps = active_steps(model)
        for position in reversed(range(len(steps))):
            if found := _find(steps[position]):
                return Wrapped(found.mixture, (*steps[:position], *found.steps))
        return None
    if isinstance(model, _MIXTURES):
        check_is_fitted(model)
        return Wrapped(model)
    for name in ("best_estimator_", "mixture_"):
        if hasattr(model, name):
            return _find(getattr(model, name))
    if hasattr(model, "fit") and not isinstance(model, type):
        check_is_fitted(model)
    return None


def cutoffs(model: Any) -> Array:
    """Return the ascending cut-offs between the groups of one column, in its original units.

    Parameters
    ----------
    model : fitted estimator
        A Gaussian mixture (ours or scikit-learn's), or a Pipeline, search, selector or classifier that holds one.
        Each step before the mixture must be invertible.

    Returns
    -------
    ndarray of shape (n_components - 1,)

    Examples
    --------
    >>> from distopt_sklearn import EMGMM
    >>> cutoffs(EMGMM.from_parameters([0.5, 0.5], [10, 20], [2, 2]))
    array([15.])
    """
    wrapped = unwrap(model)
    density = wrapped.column("cutoffs")
    warn_of_empty_groups(density, stacklevel=3)
    return np.sort(wrapped.to_original(density.borders))
