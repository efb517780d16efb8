"""Measures of a fitted mixture, and scorers for ``scoring=``.

All of them see through pipelines and searches, and take scikit-learn's ``GaussianMixture`` too. A scorer is called as
``scorer(estimator, X, y=None, sample_weight=None)``, and higher is always better.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.utils.metadata_routing import MetadataRequest

from ._data.bins import Binning
from ._data.recording import RecordingOptions
from ._data.sample import reduce_column
from ._kernels.arrays import Array
from ._model import chi_square as _binned
from ._validation import read_weights
from .mixture._arguments import read_bins
from .mixture.base import BaseMixture
from .mixture.wrapped import Wrapped, unwrap

__all__ = [
    "aic_scorer",
    "bic_scorer",
    "chi_square",
    "chi_square_scorer",
    "icl",
    "icl_scorer",
    "overlap",
    "separation_scorer",
]


def chi_square(model: Any, X: ArrayLike, *, n_bins: Any = "auto", sample_weight: ArrayLike | None = None) -> float:
    """Return Pearson's chi-square between a one-column Gaussian mixture and X.

    Parameters
    ----------
    model : fitted estimator
    X : array-like of shape (n_samples,) or (n_samples, 1)
    n_bins : "auto", int or array-like, default="auto"
        As in ``EvolutionaryGMM``, with edges in the units of X. The bins depend on X and not on the
        components, so the values of different models compare.
    sample_weight : array-like of shape (n_samples,), optional
    """
    return _chi_square_and_rows(model, X, n_bins, sample_weight)[0]


def overlap(model: Any) -> float:
    """Return the largest share of any component of a Gaussian mixture that lies under a rival.

    Examples
    --------
    >>> from distopt_sklearn import EMGMM
    >>> round(overlap(EMGMM.from_parameters([0.5, 0.5], [0, 3], [1, 1])), 4)
    0.1336
    """
    return float(unwrap(model).gaussian("overlap").overlap)


def icl(model: Any, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Return the integrated completed likelihood, as mclust defines it but for the sign. Lower is better.

    It is BIC less twice the log of each row's largest posterior probability, whatever the model's ``assignment``.
    """
    wrapped = unwrap(model)
    density = wrapped.mixture._fitted() if isinstance(wrapped.mixture, BaseMixture) else wrapped.gaussian("icl")
    joint = density.log_joint(wrapped.numbers(X))
    doubt, weights = logsumexp(joint, axis=0) - joint.max(axis=0), read_weights(sample_weight, joint.shape[1])
    return _criterion("bic", model, X, sample_weight) + 2 * float(
        np.nansum(doubt * (1 if weights is None else weights))
    )


def _chi_square_and_rows(model: Any, X: ArrayLike, n_bins: Any, sample_weight: ArrayLike | None) -> tuple[float, float]:
    wrapped = unwrap(model)
    density, column = wrapped.column("chi_square"), wrapped.numbers(X)[:, 0]
    how = density.recording if isinstance(wrapped.mixture, BaseMixture) else None
    sample = reduce_column(column, read_weights(sample_weight, len(column)), how or RecordingOptions(censoring=None))
    if density.background is not None:
        sample = sample.without_codes()
    bins = read_bins(n_bins)
    if isinstance(bins, np.ndarray) and wrapped.steps:
        bins = _edges_after_steps(wrapped, bins, column)
    return _binned.chi_square(density, sample, Binning(bins).edges(sample)), sample.n


def _edges_after_steps(wrapped: Wrapped, edges: Array, column: Array) -> Array:
    """Return edges in the user's units as the mixture sees them. Only the steps' inverse is known for one column."""
    inner = np.nanquantile(column, np.linspace(0, 1, 513))
    outer = wrapped.to_original(inner)
    order = outer.argsort()
    within = edges[1:-1][(edges[1:-1] > outer.min()) & (edges[1:-1] <= outer.max())]
    return np.r_[-np.inf, np.sort(np.interp(within, outer[order], inner[order])), np.inf]


def _criterion(name: str, model: Any, X: ArrayLike, sample_weight: ArrayLike | None) -> float:
    wrapped = unwrap(model)
    mixture, X = wrapped.mixture, wrapped.transform(X)
    if isinstance(mixture, BaseMixture):
        return getattr(mixture, name)(X, sample_weight)
    log_density = mixture.score_samples(X)
    weights = read_weights(1.0 if sample_weight is None else sample_weight, len(log_density))
    assert weights is not None
    price = 2.0 if name == "aic" else np.log(weights.sum())
    return float(price * wrapped.gaussian(name).n_parameters - 2 * log_density @ weights)


def _misfit(model: Any, X: ArrayLike, sample_weight: ArrayLike | None) -> float:
    """Chi-square per row."""
    statistic, n_rows = _chi_square_and_rows(model, X, "auto", sample_weight)
    return statistic / n_rows


def _misfit_and_overlap(model: Any, X: ArrayLike, sample_weight: ArrayLike | None) -> float:
    """Chi-square per row plus the squared overlap, so that a slight overlap costs little and a large one much."""
    return _misfit(model, X, sample_weight) + overlap(model) ** 2


def _aic(model: Any, X: ArrayLike, sample_weight: ArrayLike | None) -> float:
    """AIC. It belongs on the training rows."""
    return _criterion("aic", model, X, sample_weight)


def _bic(model: Any, X: ArrayLike, sample_weight: ArrayLike | None) -> float:
    """BIC. It belongs on the training rows."""
    return _criterion("bic", model, X, sample_weight)


class _Scorer:
    """A negated loss that, unlike a plain function, receives ``sample_weight`` under metadata routing."""

    def __init__(self, name: str, loss: Callable[[Any, ArrayLike, ArrayLike | None], float]) -> None:
        self.__name__, self._loss = name, loss
        self._weight_request: bool | str | None = True
        self.__doc__ = f"Scorer: the negative of this loss. {(loss.__doc__ or '').strip()}"

    def __call__(self, estimator: Any, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        return -self._loss(estimator, X, sample_weight)

    def __repr__(self) -> str:
        return self.__name__

    def _accept_sample_weight(self) -> bool:
        """Without metadata routing, a search over several scorers asks each of them this."""
        return True

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Return a copy that asks for the weights (the default), declines them, or takes them under another name."""
        scorer = type(self)(self.__name__, self._loss)
        scorer._weight_request = sample_weight
        return scorer

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=self.__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request


chi_square_scorer = _Scorer("chi_square_scorer", _misfit)
separation_scorer = _Scorer("separation_scorer", _misfit_and_overlap)
aic_scorer = _Scorer("aic_scorer", _aic)
bic_scorer = _Scorer("bic_scorer", _bic)
icl_scorer = _Scorer("icl_scorer", icl)
