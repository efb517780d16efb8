"""EM under a cap on overlap, for full covariances.

Each step is the one nearest to EM's own, in the Fisher metric, that meets the cap to first order. Its fixed points are
therefore the constrained maxima of the likelihood.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.arrays import Array
from .._kernels.squarem import EMRuns
from .._model.mixture import MixtureModel
from .._model.table_overlap import FINE_POINTS, Mixtures, coarse_points, overlap_bounds, overlap_gradients, overlaps
from .em import EM, Ended
from .search import Flaw

_ROUGH_STEPS, _FINAL_STEPS = 10, 500
_SAFE_SHARE = 1 - 1e-7  # of the cap: leaves room for the rounding error of a change of units
_LONGEST_MOVE = 0.6  # in a component's standard units
_DUAL_SWEEPS = 4
_NO_GAIN = 2e-6
_POINTS_ERROR = 0.05  # more than an estimate on Sobol points can lie above the true overlap


@dataclass(frozen=True)
class CappedEM(EM):
    """A run that would cross the cap climbs along it instead."""

    tolerance: float = 1.0

    def run(self, theta: Array, problems: Array, n_iter: int | None = None) -> Ended:
        ended = super().run(theta, problems, n_iter)
        if n_iter is None or not self._is_capped:
            return ended
        model, cap, n_points = self.model, self.tolerance * _SAFE_SHARE, coarse_points(self.tolerance)
        over = _excess(model, ended.theta, cap, n_points) > 0
        # The cap only costs likelihood, so a run that trails without it is not worth the climb.
        crossed = over & (ended.loss < ended.loss[~over & (ended.flaw == Flaw.NONE)].min(initial=np.inf))
        if crossed.any():
            climbed = _climb(model, theta[crossed], cap, n_points, n_steps=_ROUGH_STEPS, patience=3)
            for kept, new in zip(
                ended[:3], self._judged(climbed.states, climbed.likelihood, problems[crossed]), strict=True
            ):
                kept[crossed] = new
            ended.converged[crossed], over[crossed] = climbed.settled, climbed.excess > 0
        return ended._replace(flaw=np.maximum(ended.flaw, over * Flaw.OVER_CAP))

    @property
    def _is_capped(self) -> bool:
        return self.tolerance < 1 and self.k > 1

    @property
    def _runs_out_together(self) -> bool:
        return not self._is_capped

    def _run_out(self, theta: Array, problem: Array) -> EMRuns:
        model, cap = self.model, self.tolerance * _SAFE_SHARE
        # A short run shows whether EM is heading across the cap, where it tends to crawl.
        for max_iter in (5, 25, self.max_iter):
            runs = self._iterate(theta, problem, self.tol, max_iter)
            if _excess(model, runs.states, cap, FINE_POINTS)[0]:
                break
            if runs.converged[0] or max_iter == self.max_iter:
                return runs
            theta = runs.states
        climbed = _climb(model, theta, cap, FINE_POINTS, n_steps=_FINAL_STEPS, patience=12)
        theta = _force_apart(model, climbed.states, cap) if climbed.excess[0] else climbed.states
        objective = model.step(theta, problem)[0]
        return EMRuns(theta, objective, np.array([climbed.settled]), [objective])


def _decode(model: MixtureModel, theta: Array) -> Mixtures:
    components: Any = model.components
    normals = components.decode(model.own(theta), np.zeros(len(theta), dtype=np.intp))
    parts = (part.reshape(len(theta), model.k, *part.shape[1:]) for part in (normals.means, normals.covariances))
    return Mixtures(np.exp(model.log_weights(theta)), *parts)


def _encode(mixtures: Mixtures, like: Array) -> Array:
    """Return the theta of mixtures, with the background of others."""
    parts = np.log(mixtures.weights), mixtures.means, mixtures.covariances, like[:, -1:]
    return np.concatenate([part.reshape(len(like), -1) for part in parts], axis=1)


def _excess(model: MixtureModel, theta: Array, cap: float, n_points: int) -> Array:
    """Return how far each run's overlap lies above the cap, or 0."""
    over, mixtures = np.zeros(len(theta)), _decode(model, theta)
    if (near := overlap_bounds(mixtures).max(axis=1) > cap - _POINTS_ERROR).any():
        over[near] = np.maximum(overlaps(mixtures[near], n_points).max(axis=1) - cap, 0.0)
    return over


@dataclass(frozen=True)
class Climb:
    """The best state met on each of b paths; meeting the cap comes before likelihood."""

    states: Array
    likelihood: Array
    excess: Array
    settled: bool  # every path was under the cap and had stopped gaining


def _climb(model: MixtureModel, states: Array, cap: float, n_points: int, *, n_steps: int, patience: int) -> Climb:
    """Follow each state until it is under the cap and has gained nothing for ``patience`` steps."""
    count = len(states)
    best, best_likelihood, best_excess = states.copy(), np.full(count, -np.inf), np.full(count, np.inf)
    pace, price, idle = np.ones(count), np.zeros(count), np.zeros(count)
    last_likelihood, last_overlap = np.full(count, -np.inf), np.zeros(count)
    # Aiming a little below the cap lets a path meet it before it has converged.
    least_margin = 2e-4 if patience and n_points == FINE_POINTS else 1e-2
    margin = np.full(count, least_margin)
    for _ in range(n_steps):
        likelihood, following = model.step(states, np.zeros(count, dtype=np.intp))
        now = _decode(model, states)
        values, gradients = overlap_gradients(now, n_points)
        overlap = values.max(axis=1)
        over = np.maximum(overlap - cap, 0.0)
        better = (over < best_excess) | ((over == best_excess) & (likelihood > best_likelihood))
        idle = np.where(better & ((best_excess > 0) | (likelihood > best_likelihood + _NO_GAIN)), 0, idle + 1)
        best[better], best_likelihood[better], best_excess[better] = states[better], likelihood[better], over[better]
        if idle.min() >= patience and not best_excess.any():
            return Climb(best, best_likelihood, best_excess, True)
        gain = likelihood - last_likelihood - price * (overlap - last_overlap)
        last_likelihood, last_overlap = likelihood, overlap
        pace = np.where(gain < 0, np.maximum(0.5 * pace, 0.02), np.minimum(1.25 * pace, 1.8))
        margin = np.clip(margin * np.where(over > 0, 2.0, 0.5), least_margin, 0.03)
        moved, price = _step(now, _decode(model, following), values, gradients, cap * (1 - margin[:, None]), pace)
        states = _encode(moved, following)
    return Climb(best, best_likelihood, best_excess, False)


def _step(
    now: Mixtures, goal: Mixtures, values: Array, gradients: Array, target: Array, pace: Array
) -> tuple[Mixtures, Array]:
    """Return the next mixtures, and the log-likelihood that a unit of overlap costs each."""
    count, k, d = now.means.shape
    roots = np.linalg.cholesky(now.covariances)
    whiteners = now.normals.whiteners.reshape(roots.shape)
    em_step = np.concatenate(
        [
            (goal.weights / now.weights - 1)[..., None],
            (whiteners @ (goal.means - now.means)[..., None])[..., 0],
            (whiteners @ goal.covariances @ whiteners.mT - np.eye(d)).reshape(count, k, -1),
        ],
        axis=2,
    )
    pace = pace / np.maximum(1.0, _length(em_step, d) / (4 * _LONGEST_MOVE))
    em_step *= pace[:, None, None]
    inverse_metric = np.repeat([1.0, 2.0], [1 + d, d * d]) / (now.weights[:, None, :, None] + 1e-12)
    natural_gradients = (gradients * inverse_metric).reshape(count, k, -1)
    gradients = gradients.reshape(count, k, -1)
    # Overlap falls about exponentially as components part, so it is its logarithm that is taken as linear.
    values = np.maximum(values, 1e-300)
    room = np.where(values > target, values * np.log(np.maximum(target, 1e-300) / values), target - values)
    shortfall = (gradients @ em_step.reshape(count, -1, 1))[..., 0] - room
    coupling, prices = gradients @ natural_gradients.mT, np.zeros((count, k))
    for _ in range(_DUAL_SWEEPS):
        for m in range(k):
            change = (shortfall[:, m] - np.vecdot(coupling[:, m], prices)) / (coupling[:, m, m] + 1e-200)
            prices[:, m] = np.clip(prices[:, m] + change, 0.0, 1e100)
    move = em_step - (prices[:, None] @ natural_gradients).reshape(em_step.shape)
    restraint = np.maximum(1.0, _length(move, d) / (_LONGEST_MOVE * np.clip(pace, 0.2, 1.0)))
    move /= restraint[:, None, None]
    # I + V + V^2 / 2 is positive definite for any symmetric V.
    stretch = move[:, :, 1 + d :].reshape(roots.shape)
    covariances = roots @ (np.eye(d) + stretch + 0.5 * stretch @ stretch) @ roots.mT
    weights = now.weights * np.exp(move[:, :, 0])
    means = now.means + (roots @ move[:, :, 1 : 1 + d, None])[..., 0]
    following = Mixtures(weights / weights.sum(axis=1, keepdims=True), means, 0.5 * (covariances + covariances.mT))
    return following, prices.sum(axis=1) / (pace * restraint)


def _length(moves: Array, d: int) -> Array:
    """Return the longest move of any component in each mixture."""
    stretch = moves[:, :, 1 + d :]
    squares = np.vecdot(moves[:, :, : 1 + d], moves[:, :, : 1 + d]) + np.vecdot(stretch, stretch) / np.sqrt(d)
    return np.sqrt(squares.max(axis=1))


def _force_apart(model: MixtureModel, state: Array, cap: float) -> Array:
    """Return a state that meets the cap whatever it costs, by moving the means away from their centre."""
    mixture = _decode(model, state)
    offsets = mixture.means - mixture.weights[0] @ mixture.means[0]
    # Equal means have no direction to part in, so they are given one.
    offsets[0, :, 0] += 1e-3 * np.sqrt(mixture.covariances[0, :, 0, 0].max()) * np.argsort(np.argsort(offsets[0, :, 0]))

    def parted(distance: float) -> Array:
        return _encode(Mixtures(mixture.weights, mixture.means + distance * offsets, mixture.covariances), state)

    low, high = 0.0, 1 / 64
    while _excess(model, parted(high), cap, FINE_POINTS)[0]:
        low, high = high, 4 * high
    for _ in range(6):
        middle = 0.5 * (low + high)
        low, high = (middle, high) if _excess(model, parted(middle), cap, FINE_POINTS)[0] else (low, middle)
    return parted(high)
