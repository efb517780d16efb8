"""Correlated measurements: the multivariate normal, and the factor model that restricts its covariance."""

from copy import copy
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array
from .._kernels.multinormal import Normals, floor_covariances
from .._kernels.normal import log_normal
from .._kernels.sweep import NormalRows
from .._validation import check_number
from ._batch import Batch
from ._cost import covariance_cost, log_count, mean_cost, stating_cost
from ._covariance import check_matrices
from ._scale import corrected_spread, stacked
from .base import BatchedFamily

_LEAST_NOISE_SHARE = 1e-6


class CovarianceBatch(Batch):
    """A state is the mean and covariance matrix, in each column's standard units. It takes a single family."""

    def _bind(self) -> None:
        self.family = self.families[0]
        scales = self.family._scales
        self.centre, self.spread = stacked(scales, "centre"), stacked(scales, "spread")
        self.floor = (stacked(scales, "floor") / self.spread) ** 2
        z = (self.tables[0].numbers(type(self.family).__name__) - self.centre[:, None]) / self.spread[:, None]
        self.d = len(z)
        self.offset = -np.log(self.spread) @ ~np.isnan(z)
        self.rows = NormalRows(z[None], False)
        self.initial = np.append(np.zeros(self.d), np.eye(self.d))
        self.cost = self.d * (8 + self.d / 4 + self.d**2 / len(self.weights)) * (4 if np.isnan(z).any() else 1)

    def _unpack(self, states: Array) -> tuple[Array, Array]:
        covariances = states[:, self.d : self.d * (self.d + 1)].reshape(-1, self.d, self.d)
        return states[:, : self.d], floor_covariances((covariances + covariances.mT) / 2, self.floor)

    def evaluate(self, states: Array) -> tuple[Array, Array]:
        normals = Normals(*self._unpack(states))
        (log_density,) = self.rows.log_density(normals, np.zeros((1, len(states))))
        log_density += self.offset
        return log_density, -normals.log_peaks

    def update(self, states: Array, shares: Array) -> Array:
        moments = self.rows.moments(Normals(*self._unpack(states)), shares)
        (means, covariances), counts = moments.normal_parameters(), moments.counts[:, :, None]
        covariances = corrected_spread(counts * covariances, counts, np.eye(self.d), self.family._least_rows)
        return np.concatenate([means, self._restricted(states, covariances)], axis=1)

    def _restricted(self, states: Array, covariances: Array) -> Array:
        """Return the rest of the state, given the unrestricted estimate."""
        return floor_covariances(covariances, self.floor).reshape(len(states), -1)

    def fitted(self, state: Array) -> list[Any]:
        (mean,), (covariance,) = self._unpack(state[None])
        family = copy(self.family)
        family.mean_ = self.centre + self.spread * mean
        family.covariance_ = covariance * np.outer(self.spread, self.spread)
        return [family]


class FactorBatch(CovarianceBatch):
    """The state also holds the log noise variances, from which the next loadings follow in closed form."""

    def _bind(self) -> None:
        super()._bind()
        self.initial = np.append(self.initial, np.zeros(self.d))

    def _noise(self, log_noise: Array, covariances: Array) -> Array:
        variances = np.maximum(covariances.diagonal(0, 1, 2), self.floor)
        noise = np.minimum(np.exp(np.minimum(log_noise, 50.0)), variances)
        return np.maximum(noise, np.maximum(self.floor, _LEAST_NOISE_SHARE * variances))

    def _factors(self, covariances: Array, noise: Array) -> tuple[Array, Array]:
        """Return the (b, d, q) loadings that best explain the covariances given the noise, and their unit axes."""
        root, strongest = np.sqrt(noise)[:, :, None], slice(None, -self.family.n_factors - 1, -1)
        values, vectors = np.linalg.eigh(covariances / root / root.mT)
        excess, axes = np.maximum(values[:, None, strongest] - 1, 0.0), vectors[:, :, strongest]
        return root * axes * np.sqrt(excess), axes * (excess > 0)

    def _restricted(self, states: Array, covariances: Array) -> Array:
        noise, identity = self._noise(states[:, -self.d :], covariances), np.eye(self.d)
        loadings, axes = self._factors(covariances, noise)
        unexplained = np.maximum(covariances.diagonal(0, 1, 2) - np.vecdot(loadings, loadings), 1e-300)
        step = np.log(self._noise(np.log(unexplained), covariances) / noise)
        # That is EM's step, which crawls as a noise variance nears 0; damped Fisher scoring lengthens it.
        free = np.abs(step - np.log(unexplained / noise)) < 1e-9
        information = (identity - axes @ axes.mT) ** 2 * (free[:, :, None] & free[:, None, :])
        damping = np.minimum(0.01 + np.abs(step).max(axis=1), 1.0)[:, None, None]
        step = np.linalg.solve(information + damping * (identity - information), step[:, :, None])[:, :, 0]
        noise = self._noise(np.log(noise) + step, covariances)
        loadings, _ = self._factors(covariances, noise)
        covariances = loadings @ loadings.mT + noise[:, :, None] * identity
        return np.concatenate([covariances.reshape(len(states), -1), np.log(noise)], axis=1)

    def fitted(self, state: Array) -> list[Any]:
        (family,), covariances = super().fitted(state), self._unpack(state[None])[1]
        noise = self._noise(state[None, -self.d :], covariances)
        (loadings,), _ = self._factors(covariances, noise)
        signs = np.where(np.take_along_axis(loadings, np.abs(loadings).argmax(axis=0)[None], axis=0) < 0, -1.0, 1.0)
        family.loadings_ = loadings * signs * self.spread[:, None]
        family.noise_variance_ = noise[0] * self.spread**2
        return [family]


class MultivariateNormal(BatchedFamily):
    """The normal distribution of all columns together, with n - 1 in the covariance.

    Parameters
    ----------
    accuracy : float or array-like of shape (d,), optional
        As for :class:`Normal`, for all columns or for each.

    Attributes
    ----------
    mean_, accuracy_ : ndarray of shape (d,)
    covariance_ : ndarray of shape (d, d)

    Examples
    --------
    >>> MultivariateNormal(accuracy=0.1).fit([[0, 0], [1, 3], [2, 3]]).covariance_.round(3)
    array([[1. , 1.5],
           [1.5, 3. ]])
    """

    multivariate = True
    _batch: ClassVar[type[Batch]] = CovarianceBatch
    mean_: Array
    covariance_: Array

    def __init__(self, accuracy: ArrayLike | None = None) -> None:
        self.accuracy = accuracy

    @property
    def n_parameters(self) -> float:
        """The number of free parameters."""
        d = len(self.mean_)
        return d * (d + 3) // 2

    def prepare(self, X: Any, weights: Array) -> None:
        """Settle how many rows a component needs before its own covariance is trusted."""
        d = X.shape[1]
        if any(scale.floor < 1e-150 or scale.spread > 1e150 for scale in self._scales):
            raise ValueError("A covariance cannot hold values beyond 1e150, or finer than 1e-150. Rescale the columns.")
        # Barely more rows than dimensions always lie near some plane, which would pass for a tight class.
        self._least_rows = np.clip(weights.sum(), self._rank(d) + 1, 2 * self._rank(d))

    def _check_size(self, k: int, d: int) -> None:
        check_matrices(k, d, "use Normal()")

    def _rank(self, d: int) -> int:
        return d

    def _log_marginal(self, column: int, x: Array) -> Array:
        return log_normal(x, self.mean_[column], np.sqrt(self.covariance_[column, column]))

    def log_density(self, X: Any) -> Array:
        """Return the log density of each row's observed cells."""
        rows = NormalRows((np.asarray(X, dtype=float) - self.mean_).T[None], False, reused=False)
        return rows.log_density(Normals(0 * self.mean_[None], self.covariance_[None]), np.zeros((1, 1)))[0, 0]

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new rows."""
        return rng.multivariate_normal(self.mean_, self.covariance_, n_samples, method="cholesky")

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the mean and covariance."""
        count = (np.asarray(weights) @ ~np.isnan(np.asarray(X, dtype=float))).mean()
        return covariance_cost(stacked(self._scales, "log_volume"), self.covariance_, count)


class Factor(MultivariateNormal):
    """Factor analysis: a few hidden normal factors, plus independent noise in each column.

    Parameters
    ----------
    n_factors : int, default=1
        Fewer than the number of columns.
    accuracy : float or array-like of shape (d,), optional
        As for :class:`Normal`, for all columns or for each.

    Attributes
    ----------
    mean_, noise_variance_, accuracy_ : ndarray of shape (d,)
    loadings_ : ndarray of shape (d, n_factors)
        The strongest factor first.
    covariance_ : ndarray of shape (d, d)

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(5000, 1)) * [3, 2, -1, 1] + rng.normal(size=(5000, 4))
    >>> Factor(1).fit(X).loadings_.T.round()
    array([[ 3.,  2., -1.,  1.]])
    """

    _batch = FactorBatch
    loadings_: Array
    noise_variance_: Array

    def __init__(self, n_factors: int = 1, accuracy: ArrayLike | None = None) -> None:
        self.n_factors = n_factors
        self.accuracy = accuracy

    @property
    def n_parameters(self) -> float:
        """The number of free parameters, less those of a rotation of the factors."""
        d, q = self.loadings_.shape
        return min(d * (q + 2) - q * (q - 1) // 2, super().n_parameters)

    def prepare(self, X: Any, weights: Array) -> None:
        """Settle how many rows a component needs before its own covariance is trusted."""
        check_number("n_factors", self.n_factors, 1, integer=True)
        if self.n_factors >= X.shape[1]:
            raise ValueError(
                f"Factor needs more columns than factors; X has n_features = {X.shape[1]} for {self.n_factors} "
                "factors. Lower n_factors, or use MultivariateNormal."
            )
        super().prepare(X, weights)

    def _rank(self, d: int) -> int:
        return self.n_factors + 1

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the mean, then each noise variance and loading on its own."""
        extents, counts = stacked(self._scales, "extent"), np.asarray(weights) @ ~np.isnan(np.asarray(X, dtype=float))
        varying = extents > 0
        log_counts = log_count(counts[varying])
        stds = np.sqrt(self.covariance_.diagonal())[varying]
        precision = np.linalg.inv(self.covariance_[np.ix_(varying, varying)] / np.outer(stds, stds))
        loadings, noise = self.loadings_[varying] / stds[:, None], self.noise_variance_[varying] / stds**2
        log_extents = np.log(extents[varying] / stds)
        log_widths = np.log(stacked(self._scales, "log_std_range")[varying])
        pulled = precision @ loadings
        about_loadings = precision.diagonal()[:, None] * np.vecdot(loadings.T, pulled.T) + pulled**2
        # A rotation makes the loadings above the diagonal zero, so they need no stating.
        free = np.tri(*loadings.shape, dtype=np.bool_)
        log_priors = np.broadcast_to(-log_extents[:, None], free.shape)
        return (
            mean_cost(extents, self.covariance_, counts)
            + stating_cost(-log_widths, log_counts + np.log(2 * (noise * precision.diagonal()) ** 2))
            + stating_cost(log_priors[free], (log_counts[:, None] + log_count(about_loadings))[free])
        )
