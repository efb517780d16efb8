"""Two-part message lengths: the cost of a mixture's structure, and the whole message for the Gaussian estimators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from .._core.arrays import Array
from .._core.gaussian import log_normal
from .._validation import read_weights
from ..families._cost import covariance_cost, log_count, mean_cost, multistate_cost, normal_cost, stating_cost
from ..families._scale import Scale, measure, stacked


def structure_cost(weights: Array, counts: Array, kinds: Sequence[int]) -> float:
    """Return the nats that state the number of components, with prior 2^-k, and their weights.

    The order of components of one kind carries no information, which saves the log of their factorial.
    """
    occupied = np.bincount(kinds, counts >= 1)
    return float(len(weights) * np.log(2) + multistate_cost(weights[None], counts[None]) - gammaln(occupied + 1).sum())


def gaussian_message_length(model: Any, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Return the nats that state a fitted ``EMGMM`` or ``EvolutionaryGMM``, and then X.

    The priors are those of the ``Normal`` and ``MultivariateNormal`` families, with their ranges taken from X.
    """
    log_likelihood, n_rows = model._log_likelihood(X, sample_weight)
    values = model._read(X, reset=False)
    frequencies = read_weights(sample_weight, len(values))
    frequencies = np.ones(len(values)) if frequencies is None else frequencies
    shares = model.weights_ / model.weights_.sum()
    scales, totals, length = [], [], structure_cost(shares, shares * n_rows, [0] * len(shares)) - log_likelihood
    for column, x in enumerate(values.T):
        counted = ~np.isnan(x) & (frequencies > 0)
        if not counted.any():
            raise ValueError(f"Every cell of column {column} is missing, so it has no range for the priors. Drop it.")
        scale, log_accuracy = _read_column(model, column, x[counted], frequencies[counted])
        scales.append(scale)
        totals.append(frequencies[counted].sum())
        length -= log_accuracy
    if stray := getattr(model, "background_weight_", 0.0):
        sources = np.array([[stray, 1 - stray]])
        length += multistate_cost(sources, sources * n_rows)
    return float(length + _gaussians_cost(model, scales, np.outer(shares, totals)))


def _read_column(model: Any, column: int, x: Array, weights: Array) -> tuple[Scale, float]:
    """Return the scale of a column's priors, and the log of what turns its densities into probabilities."""
    log_scale = getattr(model, "log_scale", False)
    # With log_scale, the model's resolution may be that of the logs.
    scale = measure(x, weights, None if log_scale else np.atleast_1d(model.resolution_)[column] or None)
    if model.means_.shape[1] > 1:
        marginals = partial(log_normal, mean=model.means_[:, [column]], std=model.stds_[:, [column]])
        return scale, weights.sum() * (np.log(scale.accuracy) - model.weights_ @ scale.grid_excess(marginals))
    # A one-column model scores a rounded value by its interval, and a censored one as a probability already.
    low, high = model.censoring_
    measured = (x > (-np.inf if low is None else low)) & (x < (np.inf if high is None else high))
    return measure(np.log(x), weights) if log_scale else scale, weights[measured].sum() * np.log(scale.accuracy)


def _gaussians_cost(model: Any, scales: list[Scale], counts: Array) -> float:
    """Return the cost of all means and covariances, given the (k, d) weight behind each mean."""
    log_volumes, extents = stacked(scales, "log_volume"), stacked(scales, "extent")
    form, rows = getattr(model, "covariance_type", "diag"), counts.mean(axis=1)
    if form == "diag" or (form != "tied" and len(scales) == 1):
        return normal_cost(np.broadcast_to(log_volumes, counts.shape), np.log(model.stds_), counts)
    if form == "full":
        return sum(covariance_cost(log_volumes, *pair) for pair in zip(model.covariances_, rows, strict=True))
    if form == "tied":
        shared = np.reshape(model.covariances_, (len(scales), len(scales)))
        spread = covariance_cost(log_volumes, shared, rows.sum()) - mean_cost(extents, shared, counts.sum(axis=0))
        return spread + sum(mean_cost(extents, shared, count) for count in counts)
    means = sum(mean_cost(extents, np.diag(stds**2), count) for stds, count in zip(model.stds_, counts, strict=True))
    return means + stating_cost(-np.log(stacked(scales, "log_std_range").max()), log_count(2 * counts.sum(axis=1)))
