"""EM under a cap on overlap, for full covariances.

Each step is the one nearest to EM's own, in the Fisher metric, that meets the cap to first order. Its fixed points are
therefore the constrained maxima of the likelihood.
"""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array
from .._model.table_overlap import FINE_POINTS, overlap_bounds, overlap_gradients, overlaps
from .t_batch import Mixtures
from .t_model import Model

_LONGEST_MOVE = 0.6  # in a component's standard units
_DUAL_SWEEPS = 4
_NO_GAIN = 2e-6
_POINTS_ERROR = 0.05  # more than an estimate on Sobol points can lie above the true overlap


def excess(model: Model, states: Array, cap: float, n_points: int) -> Array:
    """Return how far each state's overlap lies above the cap, or 0."""
    over = np.zeros(len(states))
    if cap < 1 and model.k > 1:
        mixtures = model.decode(states)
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


def climb(model: Model, states: Array, cap: float, n_points: int, *, n_steps: int, patience: int) -> Climb:
    """Follow each state until it is under the cap and has gained nothing for ``patience`` steps."""
    count = len(states)
    best, best_likelihood, best_excess = states.copy(), np.full(count, -np.inf), np.full(count, np.inf)
    pace, price, idle = np.ones(count), np.zeros(count), np.zeros(count)
    last_likelihood, last_overlap = np.full(count, -np.inf), np.zeros(count)
    # Aiming a little below the cap lets a path meet it before it has converged.
    least_margin = 2e-4 if patience and n_points == FINE_POINTS else 1e-2
    margin = np.full(count, least_margin)
    for _ in range(n_steps):
        likelihood, following = model.step(states)
        now = model.decode(states)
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
        states, price = _step(now, model.decode(following), values, gradients, cap * (1 - margin[:, None]), pace)
    return Climb(best, best_likelihood, best_excess, False)


def _step(
    now: Mixtures, goal: Mixtures, values: Array, gradients: Array, target: Array, pace: Array
) -> tuple[Array, Array]:
    """Return the next states, and the log-likelihood that a unit of overlap costs each."""
    count, k, d = now.means.shape
    roots = np.linalg.cholesky(now.covariances)
    whiteners = now.normals.whiteners.reshape(roots.shape)
    wish = np.concatenate(
        [
            (goal.weights / now.weights - 1)[..., None],
            (whiteners @ (goal.means - now.means)[..., None])[..., 0],
            (whiteners @ goal.covariances @ whiteners.mT - np.eye(d)).reshape(count, k, -1),
        ],
        axis=2,
    )
    pace = pace / np.maximum(1.0, _length(wish, d) / (4 * _LONGEST_MOVE))
    wish *= pace[:, None, None]
    inverse_metric = np.repeat([1.0, 2.0], [1 + d, d * d]) / (now.weights[:, None, :, None] + 1e-12)
    remedies = (gradients * inverse_metric).reshape(count, k, -1)
    gradients = gradients.reshape(count, k, -1)
    # Overlap falls about exponentially as components part, so it is its logarithm that is taken as linear.
    values = np.maximum(values, 1e-300)
    room = np.where(values > target, values * np.log(np.maximum(target, 1e-300) / values), target - values)
    shortfall = (gradients @ wish.reshape(count, -1, 1))[..., 0] - room
    coupling, prices = gradients @ remedies.mT, np.zeros((count, k))
    for _ in range(_DUAL_SWEEPS):
        for m in range(k):
            change = (shortfall[:, m] - np.vecdot(coupling[:, m], prices)) / (coupling[:, m, m] + 1e-200)
            prices[:, m] = np.clip(prices[:, m] + change, 0.0, 1e100)
    move = wish - (prices[:, None] @ remedies).reshape(wish.shape)
    restraint = np.maximum(1.0, _length(move, d) / (_LONGEST_MOVE * np.clip(pace, 0.2, 1.0)))
    move /= restraint[:, None, None]
    # I + V + V^2 / 2 is positive definite for any symmetric V.
    stretch = move[:, :, 1 + d :].reshape(roots.shape)
    covariances = roots @ (np.eye(d) + stretch + 0.5 * stretch @ stretch) @ roots.mT
    weights = now.weights * np.exp(move[:, :, 0])
    means = now.means + (roots @ move[:, :, 1 : 1 + d, None])[..., 0]
    following = Mixtures(weights / weights.sum(axis=1, keepdims=True), means, 0.5 * (covariances + covariances.mT))
    return following.pack(), prices.sum(axis=1) / (pace * restraint)


def _length(moves: Array, d: int) -> Array:
    """Return the longest move of any component in each mixture."""
    stretch = moves[:, :, 1 + d :]
    squares = np.vecdot(moves[:, :, : 1 + d], moves[:, :, : 1 + d]) + np.vecdot(stretch, stretch) / np.sqrt(d)
    return np.sqrt(squares.max(axis=1))


def force_apart(model: Model, state: Array, cap: float) -> Array:
    """Return a state that meets the cap whatever it costs, by moving the means away from their centre."""
    mixture = model.decode(state[None])
    offsets = mixture.means - mixture.weights[0] @ mixture.means[0]
    # Equal means have no direction to part in, so they are given one.
    offsets[0, :, 0] += 1e-3 * np.sqrt(mixture.covariances[0, :, 0, 0].max()) * np.argsort(np.argsort(offsets[0, :, 0]))

    def parted(distance: float) -> Array:
        return Mixtures(mixture.weights, mixture.means + distance * offsets, mixture.covariances).pack()

    low, high = 0.0, 1 / 64
    while excess(model, parted(high), cap, FINE_POINTS)[0]:
        low, high = high, 4 * high
    for _ in range(6):
        middle = 0.5 * (low + high)
        low, high = (middle, high) if excess(model, parted(middle), cap, FINE_POINTS)[0] else (low, middle)
    return parted(high)[0]
