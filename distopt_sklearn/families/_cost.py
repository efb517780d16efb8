"""The first part of a two-part message: the nats that state parameters as precisely as the data deserve."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from .._kernels.arrays import Array

_LOG_12 = np.log(12.0)


def stating_cost(log_prior: ArrayLike, log_fisher: ArrayLike, n_parameters: float = 1) -> float:
    """Return Wallace and Freeman's cost, in nats, of stating a group of parameters.

    The cost is ``-log_prior + log_fisher / 2 + n_parameters / 2 * (1 - log 12)``. Where there is so little data that
    the region stated would be wider than the prior, only the rounding term ``n_parameters / 2`` is left.

    Parameters
    ----------
    log_prior : float or array-like
        The log prior density at the estimate. An array stands for several groups, whose costs are added.
    log_fisher : float or array-like
        The log determinant of the Fisher information of all the component's rows.
    n_parameters : float, default=1
        The size of each group.

    Examples
    --------
    A mean known to lie within 10 units, from 12 rows of standard deviation 1:

    >>> round(stating_cost(log_prior=-np.log(10), log_fisher=np.log(12)), 3)
    2.803
    """
    return float(np.sum(np.maximum(_naming_cost(log_prior, log_fisher, n_parameters), 0.0) + n_parameters / 2))


def _naming_cost(log_prior: ArrayLike, log_fisher: ArrayLike, n_parameters: float) -> Array:
    return 0.5 * (np.asarray(log_fisher) - n_parameters * _LOG_12) - np.asarray(log_prior)


def log_count(count: Array | float) -> Array:
    """Return the log of a weight that may be zero."""
    return np.log(np.maximum(count, 1e-300))


def normal_cost(log_volume: Array | float, log_std: Array | float, count: Array | float) -> float:
    """Return the cost of means and log standard deviations, uniform in boxes; a constant column costs nothing."""
    log_fisher = np.log(2.0) + 2 * (log_count(count) - log_std)
    varying = np.isfinite(log_volume)
    return stating_cost(-np.asarray(log_volume)[varying], log_fisher[varying], 2)


def mean_cost(extents: Array, covariance: Array, counts: Array) -> float:
    """Return the cost of a mean vector that is uniform across the columns' ranges; ``counts`` is (d,)."""
    varying = extents > 0
    log_fisher = log_count(counts[varying]).sum() - np.linalg.slogdet(covariance[np.ix_(varying, varying)])[1]
    return stating_cost(-np.log(extents[varying]).sum(), log_fisher, varying.sum())


def covariance_cost(log_volumes: Array, covariance: Array, count: float) -> float:
    """Return the cost of a mean and covariance matrix, with all correlation matrices equally likely.

    ``log_volumes`` (d,) is the prior's box for the mean and log standard deviation of each column.
    """
    varying = np.isfinite(log_volumes)
    log_volumes, covariance = log_volumes[varying], covariance[np.ix_(varying, varying)]
    d = len(covariance)
    if not d:
        return 0.0
    log_stds = 0.5 * np.log(covariance.diagonal())
    log_det = np.linalg.slogdet(covariance * np.exp(-log_stds[:, None] - log_stds))[1]
    # In log standard deviations and correlations, whose priors are flat.
    log_fisher = d * (d + 3) / 2 * log_count(count) + d * np.log(2.0) - 2 * log_stds.sum() - (d + 2) * log_det
    return stating_cost(-log_volumes.sum() - _log_correlation_volume(d), log_fisher, d * (d + 3) / 2)


def _log_correlation_volume(d: int) -> float:
    """Return the log volume of the set of d x d correlation matrices: 2 for d = 2, and pi^2 / 2 for d = 3."""
    j = np.arange(1, d)
    return float(j @ (0.5 * np.log(np.pi) + gammaln((j + 1) / 2) - gammaln(j / 2 + 1)))


def multistate_cost(probabilities: Array, counts: Array) -> float:
    """Return the cost of (g, m) distributions with uniform priors, given the (g, m) counts that they will encode."""
    m = probabilities.shape[1]
    log_probabilities, totals = log_count(probabilities), counts.sum(axis=1)
    naming = _naming_cost(gammaln(m), (m - 1) * log_count(totals) - log_probabilities.sum(axis=1), m - 1)
    # With few counts for many states the approximation undercuts the least that a two-part message can cost: the
    # exact one-part code, plus the loss from rounding on the best lattice.
    rounding = np.maximum(0.5 * log_count(np.pi * np.minimum(totals, m - 1)) - np.euler_gamma, 0.0)
    exact = gammaln(totals + m) - gammaln(m) - gammaln(counts + 1).sum(axis=1) + np.vecdot(counts, log_probabilities)
    return float(np.maximum(np.where(naming > 0, naming + (m - 1) / 2, 0.0), exact + rounding).sum())
