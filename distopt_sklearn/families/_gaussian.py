"""Normal components, on one column or many, with exact, missing, rounded and censored values."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtri

from .._data.observations import Observations
from .._kernels.arrays import Array, normalise, take
from .._kernels.multinormal import Normals, floor_covariances
from .._kernels.normal import interval_moments
from .._kernels.sweep import Moments, NormalRows
from ._components import Assign, Components, Refit
from ._covariance import count_parameters, is_independent, restrict, shrink

_BATCH_CELLS = 2**21
_SMALL = 3.0  # times the fewest rows: among all sets this small, some lie nearly flat by chance
_FLAT = 0.02  # of the host's variance in the same direction
_INSIDE = 1e-4  # the host's mass beyond a component that is inside it
_TIED_SHARE = 0.1  # a component on one value with less of the rows than this is a spike, not a class
_SPIKE_PRICE = 12.0  # the deviance that a component on one rounded value must gain


@dataclass(eq=False)
class GaussianComponents(Components):
    """Theta is the (k, d) means, then the log stds of independent columns, or else the covariance matrices."""

    observations: Observations
    n_components: int
    covariance_type: str
    floor: Array  # (problems, d), the least variance in any direction
    ridge: Array | None = None  # (problems, d), added to each variance
    pull: Array = field(default_factory=lambda: np.zeros(1))  # (problems,), the share of rows that ``shrink`` borrows
    fewest_rows: float = 2.5  # a component on fewer owes its likelihood to their lying flat
    exhaustive: bool = False  # the components take every row between them, with no background

    def __post_init__(self) -> None:
        _, self.d, n = self.observations.values.shape
        k, d, self.kinds = self.n_components, self.d, [0] * self.n_components
        self.independent = is_independent(self.covariance_type, d)
        self.batch_size = max(_BATCH_CELLS // (k * d * max(256, 1 if self.independent else d)), 1)
        per_row = 2 * d + 40 if self.independent else d**2 + 60 * d if self.observations.gapped else d**2 / 2 + 40
        self.work = k * (n * per_row + (0 if self.independent else d**3))
        self._shrunk = bool(self.pull.any())
        self.may_jump = self.ridge is None or self.ridge.max() < 1e-3

    @property
    def n_parameters(self) -> float:
        return count_parameters(self.covariance_type, self.k, self.d)

    def on(self, observations: Observations) -> Self:
        return replace(self, observations=observations)

    @cached_property
    def _rows(self) -> NormalRows:
        observations = self.observations
        pooled = self.covariance_type == "tied" and self.exhaustive and not (self.independent or observations.gapped)
        return NormalRows(
            observations.values,
            self.independent,
            variances=observations.variances,
            pooled=observations.counts[0] if pooled else None,
        )

    def decode(self, theta: Array, problems: Array) -> Normals:
        """Return all b * k normals as one stack, with the floors applied."""
        k, d, floor = self.k, self.d, take(self.floor, problems)
        means, spreads = theta[:, : k * d].reshape(-1, d), theta[:, k * d :]
        if self.independent:
            variances = np.exp(2 * spreads).reshape(-1, k, d)
            return Normals(means, np.maximum(variances, floor[:, None]).reshape(-1, d))
        if self.covariance_type == "tied":
            return Normals(means, floor_covariances(spreads[:, : d * d].reshape(-1, d, d), floor[0]).repeat(k, axis=0))
        return Normals(means, floor_covariances(spreads.reshape(-1, d, d), floor[0]))

    def encode(self, means: Array, covariances: Array, problems: Array) -> Array:
        """Return the theta of (b, k, d) means and (b, k, ...) covariances."""
        if self.independent:
            covariances = 0.5 * np.log(np.maximum(covariances, take(self.floor, problems)[:, None]))
        return np.concatenate([means.reshape(len(means), -1), covariances.reshape(len(means), -1)], axis=1)

    def sweep(self, theta: Array, log_weights: Array, problems: Array, assign: Assign, rough: bool) -> Refit:
        observations, normals = self.observations, self.decode(theta, problems)
        sweep = self._rows.sweep(normals, log_weights, problems, rough)
        for block, part in sweep.parts():
            sweep.add(part, assign(block, sweep.log_joint(part)))
        moments = sweep.moments()
        if observations.lower.shape[1]:
            self._add_intervals(moments, normals, log_weights, problems, assign)

        sizes, (means, covariances) = moments.sizes.reshape(-1, self.k), self._parameters(moments, problems)
        log_prior = sweep.common
        if self._shrunk:
            borrowed = take(self.pull, problems) * take(observations.total, problems)
            log_prior, covariances = shrink(normals, sizes, covariances, borrowed)
        covariances = restrict(covariances, self.covariance_type, moments.counts.reshape(*sizes.shape, -1))
        following = self.encode(means, covariances, problems)
        if not (rough or self.independent):
            # Near a floor the likelihood is noisy, so a run that has arrived must stand exactly still to be seen to.
            arrived = (np.abs(following - theta) <= 1e-11 * np.abs(theta) + 1e-9 * self.floor.min()).all(axis=1)
            following[arrived] = theta[arrived]
        return Refit(following, sizes, log_prior)

    def _add_intervals(
        self, moments: Moments, normals: Normals, log_weights: Array, problems: Array, assign: Assign
    ) -> None:
        """Add the moments of the normals cut to each interval."""
        observations = self.observations
        means, whiteners = (part.reshape(*log_weights.shape, 1) for part in (normals.means, normals.whiteners))
        bounds = (
            (take(ends, problems)[:, None] - means) * whiteners for ends in (observations.lower, observations.upper)
        )
        log_masses, first, second = interval_moments(*bounds)
        rows = assign(slice(observations.n_rows, None), log_masses + log_weights[..., None])
        sizes, offsets = rows.sum(axis=2).reshape(-1, 1), normals.means - moments.origin
        first = np.vecdot(rows, first).reshape(-1, 1) / normals.whiteners
        moments.sizes += sizes[:, 0]
        moments.counts += sizes
        moments.first += first + sizes * offsets
        moments.second += np.vecdot(rows, second).reshape(-1, 1) * normals.covariances
        moments.second += offsets * (2 * first + sizes * offsets)

    def _parameters(self, moments: Moments, problems: Array) -> tuple[Array, Array]:
        """Return the (b, k, d) means and the (b, k, ...) free covariances, with the ridge."""
        means, covariances = (part.reshape(-1, self.k, *part.shape[1:]) for part in moments.normal_parameters())
        if self.ridge is not None:
            covariances += take(self.ridge, problems)[:, None] if self.independent else np.diag(self.ridge[0])
        return means, covariances

    def log_joint(self, theta: Array, log_weights: Array) -> Array:
        return self._rows.log_density(self.decode(theta, np.zeros(len(theta), dtype=np.intp)), log_weights)

    def features(self) -> Array:
        return np.nan_to_num(self.observations.values[0])

    @cached_property
    def _columns(self) -> NormalRows:
        return self._rows if self.independent else NormalRows(self.observations.values, True)

    def start(self, memberships: Array) -> Array:
        (count, k, n), d, observations = memberships.shape, self.d, self.observations
        problems, weights = np.zeros(count, dtype=np.intp), (memberships * observations.counts[0]).reshape(-1, n)
        means = weights @ self.features().T / (weights @ ~np.isnan(observations.values[0].T) + 1e-300)
        moments = self._columns.moments(Normals(means, np.ones(means.shape)), weights)
        means, variances = moments.normal_parameters()
        variances = np.maximum(variances, self.floor)
        if not self.independent:
            moments = self._rows.moments(Normals(means, variances[:, :, None] * np.eye(d)), weights)
        sizes, (means, covariances) = moments.sizes.reshape(count, k), self._parameters(moments, problems)
        if k > 1:
            # A part of few rows would start collapsed, and stay so, unless it began near the pooled variances.
            pooled = restrict(variances.reshape(count, k, d), "tied", sizes[..., None])
            trust = 1 / (1 + (self.fewest_rows / (1e-3 + memberships @ observations.support[0])) ** 2)[..., None]
            if not self.independent:
                pooled, trust = pooled[..., None] * np.eye(d), trust[..., None]
            covariances = pooled + trust * (covariances - pooled)
        return self.encode(means, restrict(covariances, self.covariance_type, sizes[..., None]), problems)

    @cached_property
    def _support_per_weight(self) -> Array:
        """The least support that a component of weight 1 could have, for each problem."""
        observations = self.observations
        if observations.support is observations.counts:
            return observations.total
        return observations.total * (observations.support / observations.counts).min(axis=1)

    def degeneracy(self, theta: Array, weights: Array, problems: Array) -> tuple[Array, Array | float]:
        """A component has collapsed if it rests on too few rows, or is small and flat inside a larger one."""
        if self.k == 1:
            return super().degeneracy(theta, weights, problems)
        normals, observations = self.decode(theta, problems), self.observations
        pinned = (normals.variances.reshape(*weights.shape, -1) < 1.1 * take(self.floor, problems)[:, None]).all(axis=2)
        rows = weights * take(self._support_per_weight, problems)[:, None]
        unsure = np.flatnonzero(rows.min(axis=1) < _SMALL * self.fewest_rows)
        if len(unsure) and observations.support is not observations.counts:
            memberships = self.log_joint(theta[unsure], np.log(weights[unsure] + 1e-300))
            normalise(memberships)
            rows[unsure] = memberships @ observations.support[0]
        collapsed = rows.min(axis=1) < self.fewest_rows
        small = (rows < _SMALL * self.fewest_rows) | (pinned & (weights < _TIED_SHARE))
        if (small := small & ~collapsed[:, None]).any():
            run, guest, host = np.nonzero(small[:, :, None] & (rows[:, None, :] > 1.5 * rows[:, :, None]))
            collapsed[run[_lies_flat_inside(normals, run * self.k + guest, run * self.k + host)]] = True
        return collapsed, _SPIKE_PRICE * pinned.sum(axis=1)


def _lies_flat_inside(normals: Normals, guests: Array, hosts: Array) -> Array:
    whiteners, offsets = normals.whiteners[hosts], normals.means[guests] - normals.means[hosts]
    if normals.independent:
        offsets, variances = whiteners * offsets, whiteners**2 * normals.covariances[guests]
    else:
        offsets = (whiteners @ offsets[:, :, None])[:, :, 0]
        variances = np.linalg.eigvalsh(whiteners @ normals.covariances[guests] @ whiteners.mT)
    return (np.vecdot(offsets, offsets) < chdtri(offsets.shape[1], _INSIDE)) & (variances.min(axis=1) < _FLAT)
