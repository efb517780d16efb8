"""Bayes borders between ordered groups, and memberships that respect that order."""

import numpy as np

from .._kernels.arrays import Array
from .._kernels.normal import crossings, log_ratio


def bayes_borders(weights: Array, means: Array, stds: Array) -> Array:
    """Return the k-1 ascending points at which each weighted density overtakes the one before it.

    A component that never takes over has an empty group: its two borders coincide, or are infinite at an end.
    """
    k = len(weights)
    earlier, later = (weights[:, None], means[:, None], stds[:, None]), (weights, means, stds)
    rises = crossings(earlier, later)[0]
    always_ahead = np.where(log_ratio(earlier, later)[2] > 0, -np.inf, np.inf)
    overtakes = np.where(np.isnan(rises), always_ahead, rises).tolist()
    leaders: list[tuple[int, float]] = []
    for component in range(k):
        while leaders and overtakes[leaders[-1][0]][component] <= leaders[-1][1]:
            leaders.pop()
        start = overtakes[leaders[-1][0]][component] if leaders else -np.inf
        if start < np.inf:
            leaders.append((component, start))
    borders = np.full(k - 1, np.inf)
    for component, start in reversed(leaders):
        borders[:component] = start
    return borders


def occupied(borders: Array) -> Array:
    """Return the components whose group is not empty."""
    return np.flatnonzero(np.append(borders, np.inf) > np.append(-np.inf, borders))


class OrderedOdds:
    """Log odds of the groups, each neighbouring pair's held at the point where it would turn back.

    Rising odds between neighbours make P(group >= j) rise with x, and put the largest between the borders.
    """

    def __init__(self, weights: Array, means: Array, stds: Array, borders: Array) -> None:
        self.k, self.groups = len(weights), occupied(borders)
        below, above = self.groups[:-1], self.groups[1:]
        self.means, self.stds = means[below], stds[below]
        self.terms = log_ratio((weights[below], self.means, self.stds), (weights[above], means[above], stds[above]))
        curvature, slope, _ = self.terms
        turn = -slope / np.where(curvature == 0, 1.0, 2 * curvature)
        self.low, self.high = np.where(curvature > 0, turn, -1e100), np.where(curvature < 0, turn, 1e100)

    def __call__(self, x: Array) -> Array:
        """Return the (k, n) unnormalised log memberships."""
        curvature, slope, level = (term[:, None] for term in self.terms)
        z = x - self.means[:, None]
        z *= 1 / self.stds[:, None]
        np.clip(z, self.low[:, None], self.high[:, None], out=z)
        steps = curvature * z
        steps += slope
        steps *= z
        steps += level
        # A huge step would swallow the small ones after it, and exp cannot tell it from 750.
        np.clip(steps, -750.0, 750.0, out=steps)
        odds = np.empty((self.k, len(x))) if len(self.groups) == self.k else np.full((self.k, len(x)), -np.inf)
        odds[self.groups[0]] = np.where(np.isnan(x), np.nan, 0.0) if len(steps) == 0 else 0.0
        for below, above, step in zip(self.groups, self.groups[1:], steps, strict=False):
            np.add(odds[below], step, out=odds[above])
        return odds
