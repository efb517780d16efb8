"""Find the mixture inside a pipeline, search or wrapper, and carry values between its units and the user's."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array
from .._core.column import ColumnDensity
from .._core.table.density import TableDensity
from .._validation import as_table, read_table
from .base import BaseMixture
from .gaussian import warn_of_empty_groups

_MIXTURES = (BaseMixture, GaussianMixture, BayesianGaussianMixture)


@dataclass(frozen=True)
class Wrapped:
    """A fitted mixture, and the fitted steps that data pass through to reach it."""

    mixture: Any
    steps: tuple[Any, ...] = ()

    def transform(self, X: Any) -> Any:
        """Return X as the mixture sees it; a 1-D array counts as one column."""
        X = as_table(X)
        if np.ndim(X) == 1 and not isinstance(next(iter(X), None), str):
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
        return ColumnDensity(weights, means, stds, ordered=False, tied=mixture.covariance_type == "tied")

    def column(self, asked: str) -> ColumnDensity:
        """Return the density of a Gaussian mixture of one column."""
        density = self.gaussian(asked)
        if not isinstance(density, ColumnDensity):
            raise ValueError(
                f"{asked} needs a model of one column, but this one has {density.means.shape[1]}. Pick a column with "
                "ColumnTransformer, or cut each column with MixtureDiscretizer."
            )
        return density

    def to_original(self, values: Array) -> Array:
        """Return values of the mixture's one column as they were before the steps; infinities keep their end."""
        finite = np.isfinite(values)
        if not self.steps or not finite.any():
            return values.copy()
        result = np.array(values * self.direction())
        result[finite] = _undo(self.steps, values[finite][:, None])[:, 0]
        return result

    def direction(self) -> float:
        """Return -1 if the steps reverse the order of the values, else 1."""
        if not self.steps:
            return 1.0
        density = self.column("Undoing a pipeline")
        low, high = _undo(self.steps, density.ppf(np.array([0.25, 0.75]))[:, None])[:, 0]
        return -1.0 if high < low else 1.0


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
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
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


def _undo(steps: tuple[Any, ...], values: Array) -> Array:
    for step in reversed(steps):
        if isinstance(step, Pipeline):
            values = _undo(tuple(inner for _, inner in step.steps if inner not in (None, "passthrough")), values)
        elif isinstance(step, ColumnTransformer):
            name = next(name for name, span in step.output_indices_.items() if span.stop > span.start)
            values = _undo((step.named_transformers_[name],), values)
        elif not hasattr(step, "get_support"):  # a selector only picks the column
            values = _undo_step(step, values)
    return values


def _undo_step(step: Any, values: Array) -> Array:
    """Return what a step maps to ``values``, checked by mapping it forward again."""
    # A step such as an imputer has no usable inverse, but leaves observed values as they are.
    for inverse in (getattr(step, "inverse_transform", None), np.copy):
        try:
            with warnings.catch_warnings(action="ignore"):
                original = np.asarray(inverse(values.copy()), dtype=float)  # type: ignore[misc]
                again = np.asarray(step.transform(original.copy()), dtype=float)
        except (ValueError, TypeError, AttributeError, IndexError):
            continue
        slack = 1e-5 * (np.ptp(values) or np.abs(values).max()) + 1e-12 * np.abs(values).max()
        if original.shape == again.shape == values.shape and np.allclose(again, values, rtol=1e-6, atol=slack + 1e-300):
            return original
    raise ValueError(
        f"Cannot invert the pipeline step {step!r}, so there is no answer in the original units. Give it an inverse "
        "(inverse_func for a FunctionTransformer), use log_scale=True, or ask the mixture alone."
    )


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
    warn_of_empty_groups(density)
    return np.sort(wrapped.to_original(density.borders))
