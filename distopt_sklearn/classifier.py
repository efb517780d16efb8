"""A classifier that cuts at the Bayes borders of a mixture."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn import get_config
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, assert_all_finite, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from ._data.frames import as_table, check_names
from ._kernels.arrays import Array
from ._model.column import ColumnDensity
from ._model.storage import Storable
from ._validation import read_weights, resolve_seed, unchanged_on_error
from .mixture._complaints import warn_of_empty_groups
from .mixture.base import BaseMixture
from .mixture.evolutionary import EvolutionaryGMM
from .mixture.wrapped import Wrapped, cutoffs, unwrap


class BayesBorderClassifier(ClassifierMixin, Storable):
    """Label rows by the groups of a mixture: by its cut-offs on one column, and by its posterior on several.

    The labels never move a cut-off. Without ``y`` the classes are the ordered groups, and a missing row gets -1. With
    ``y`` each group stands for a class, and a missing row is predicted from the class priors.

    Parameters
    ----------
    mixture : estimator, optional
        Any of our mixtures, a ``MixtureSelector`` or scikit-learn's ``GaussianMixture``. By default an
        ``EvolutionaryGMM`` with one component per class, or two without ``y``. One that is already fitted predicts
        its groups at once; wrap it in ``sklearn.frozen.FrozenEstimator`` to keep it through ``fit``.
    random_state : int, RandomState or Generator, optional
        If given, it replaces the mixture's.

    Attributes
    ----------
    mixture_ : estimator
        The fitted mixture.
    classes_ : ndarray of shape (n_classes,)
    group_classes_ : ndarray of shape (n_components,)
        The class of each group. Given enough groups, every class gets one.
    class_prior_ : ndarray of shape (n_classes,)
        Only when fitted with ``y``.
    boundaries_ : ndarray of shape (n_components - 1,)
        One column only.

    Examples
    --------
    >>> X = [[1.0], [1.2], [0.9], [1.1], [4.8], [5.0], [5.3], [5.1]]
    >>> BayesBorderClassifier().fit(X, ["well"] * 4 + ["ill"] * 4).predict([[0.0], [6.0]]).tolist()
    ['well', 'ill']
    """

    _stored = ("mixture_", "classes_", "group_classes_", "class_prior_")

    def __init__(self, mixture: Any = None, *, random_state: Any = None) -> None:
        self.mixture = mixture
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture to X and, with ``y``, learn which class each group stands for."""
        with unchanged_on_error(self):
            self._fit(as_table(X), y, sample_weight)
        density = self._ordered_density()
        if density is not None and not getattr(unwrap(self.mixture_).mixture, "_ordered", False):
            warn_of_empty_groups(density)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> None:
        if y is not None:
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
            check_consistent_length(X, y)
            classes, codes = np.unique(y, return_inverse=True)
            weights = read_weights(sample_weight, len(codes))
            sizes = np.bincount(codes, weights)
        mixture = self._new_mixture(2 if y is None else max(int(np.count_nonzero(sizes)), 1))
        self.mixture_ = mixture.fit(X, None, **_weight_argument(mixture, sample_weight))
        validate_data(self, X, skip_check_array=True)
        check_names(self, X, reset=True)
        if y is None:
            self.__dict__.pop("class_prior_", None)
            self.classes_ = self.group_classes_ = np.arange(len(unwrap(mixture).mixture.weights_))
        else:
            self.classes_, self.class_prior_ = classes, sizes / sizes.sum()
            self.group_classes_ = classes[self._match(self._groups(X, "labels"), codes, weights)]

    def _new_mixture(self, n_classes: int) -> Any:
        given = self.mixture
        if given is not None and (
            isinstance(given, type) or not hasattr(given, "predict_proba") or is_classifier(given)
        ):
            raise ValueError(f"mixture must be None or a mixture, such as EMGMM(2); got {self.mixture!r}.")
        mixture = EvolutionaryGMM(n_classes) if self.mixture is None else clone(self.mixture)
        if self.random_state is not None and not isinstance(mixture, FrozenEstimator):
            seeds = [name for name in mixture.get_params() if name.rpartition("__")[2] == "random_state"]
            mixture.set_params(**dict.fromkeys(seeds, resolve_seed(self.random_state)))
        return mixture

    def _match(self, groups: Array, codes: Array, weights: Array | None) -> Array:
        """Return each group's class: the best one-to-one match, and the majority for any group left over."""
        shape, seen = (len(unwrap(self.mixture_).mixture.weights_), len(self.classes_)), groups >= 0
        table = np.zeros(shape)
        np.add.at(table, (groups[seen], codes[seen]), 1.0 if weights is None else weights[seen])
        table += 1e-9 * self.class_prior_  # ties go to the commoner class
        matched, present = table.argmax(axis=1), np.flatnonzero(self.class_prior_)
        losses = table.max(axis=1, keepdims=True) - table[:, present]
        rows, columns = linear_sum_assignment(losses)
        matched[rows] = present[columns]
        return matched

    def _fitted_mixture(self) -> Any:
        check_is_fitted(self)
        return getattr(self, "mixture_", self.mixture)

    def _ordered_density(self) -> ColumnDensity | None:
        """Return the mixture's density with ordered assignment, if it is Gaussian and of one column."""
        wrapped = unwrap(self._fitted_mixture())
        if getattr(wrapped.mixture, "means_", np.empty((0, 0))).shape[1] != 1:
            return None
        density = wrapped.column("Ordered assignment")
        return density if density.ordered else replace(density, ordered=True)

    def _groups(self, X: Any, method: str) -> Array:
        """Return the ``labels`` or ``memberships`` of the mixture's groups."""
        wrapped, density = unwrap(self._fitted_mixture()), self._ordered_density()
        if density is None:
            return getattr(self._fitted_mixture(), "predict" if method == "labels" else "predict_proba")(X)
        result = getattr(density, method)(wrapped.numbers(X) if wrapped.steps else self._column(wrapped.mixture, X))
        if not _reverses(wrapped):
            return result
        return np.where(result < 0, -1, len(density.weights) - 1 - result) if method == "labels" else result[:, ::-1]

    def _column(self, mixture: Any, X: Any) -> Array:
        return mixture._read(X, reset=False) if isinstance(mixture, BaseMixture) else unwrap(mixture).numbers(X)

    @property
    def boundaries_(self) -> Array:
        if self._ordered_density() is None:
            raise AttributeError("boundaries_ needs a Gaussian mixture of one column.")
        return cutoffs(self._fitted_mixture())

    def predict(self, X: ArrayLike) -> Array:
        """Return the class of each row."""
        if not hasattr(self, "class_prior_"):
            return self._groups(X, "labels")
        if self._ordered_density() is None:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        # Group -1, a missing row, takes the last entry.
        return np.append(self.group_classes_, self.classes_[[self.class_prior_.argmax()]])[self._groups(X, "labels")]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class, of shape (n_samples, n_classes); its argmax is ``predict``."""
        memberships = self._groups(X, "memberships")
        if not hasattr(self, "class_prior_"):
            return memberships
        # Where groups share a class, a sum could outweigh the group that the cut-offs name, and the largest cannot.
        combine = np.add if self._ordered_density() is None else np.fmax
        result = np.zeros((len(self.classes_), len(memberships)))
        for code, shares in zip(self.classes_.searchsorted(self.group_classes_), memberships.T, strict=True):
            combine(result[code], shares, out=result[code])
        result[:, np.isnan(memberships[:, 0])] = self.class_prior_[:, None]
        result /= result.sum(axis=0)
        return result.T

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Array:
        """Fit, and return the class of each row."""
        return self.fit(X, y, sample_weight).predict(X)

    def __getattr__(self, name: str) -> Any:
        # Around a mixture that is already fitted, the groups are the classes without a call to fit.
        if name in ("classes_", "group_classes_") and "mixture" in vars(self) and self.__sklearn_is_fitted__():
            return np.arange(len(unwrap(self.mixture).mixture.weights_))
        return object.__getattribute__(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        try:
            unwrap(getattr(self, "mixture_", self.mixture))
        except (NotFittedError, TypeError):
            return False
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = self.mixture is None or get_tags(self.mixture).input_tags.allow_nan
        return tags


def _weight_argument(mixture: Any, sample_weight: ArrayLike | None) -> dict[str, Any]:
    """Return the keyword by which the weights reach the mixture's ``fit``."""
    if sample_weight is None or isinstance(mixture, FrozenEstimator):
        return {}
    if isinstance(mixture, Pipeline):
        if get_config()["enable_metadata_routing"]:
            return {"sample_weight": sample_weight}
        name, last = mixture.steps[-1]
        return {f"{name}__{key}": value for key, value in _weight_argument(last, sample_weight).items()}
    if not has_fit_parameter(mixture, "sample_weight") and not hasattr(mixture, "estimator"):
        raise ValueError(f"{type(mixture).__name__} takes no sample_weight. Use EMGMM, or repeat the rows.")
    return {"sample_weight": sample_weight}


def _reverses(wrapped: Wrapped) -> bool:
    """Whether steps before the mixture put its groups in descending order of the user's values."""
    try:
        return wrapped.direction() < 0
    except ValueError:  # steps that cannot be undone leave the mixture's own order
        return False
