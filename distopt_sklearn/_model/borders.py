"""Bayes borders between ordered groups, and memberships that respect that order."""

import numpy as np

from .._kernels.arrays import Array
from .._kernels.normal import crossings, log_ratio
from .curves import Curves

_GRID_SCORES = np.sinh(np.linspace(-1.6, 1.6, 35)) * 3  # out to 7, and closest where most of a group lies
_SECANT_STEPS = 3


def shared_grid(curves: Curves) -> Array:
    """Return (..., 1, m) ascending points that outline every group."""
    return np.sort(curves.quantiles(_GRID_SCORES).reshape(*curves.medians.shape[:-1], 1, -1))


def rising_crossings(weights: Array, curves: Curves, grid: Array, below: Array, above: Array) -> Array:
    """Return where each group ``above`` overtakes the one ``below``; infinite where it never does.

    Of several such points, it is the one that puts the fewest of the two groups' rows on the wrong side.
    """
    log_weights = np.log(weights)[..., None]
    heights, masses = curves.log_density(grid, log_weights), curves.cdf(grid) * weights[..., None]
    lead = np.clip(heights[..., above, :] - heights[..., below, :], -1e4, 1e4)
    rises = (lead[..., :-1] <= 0) & (lead[..., 1:] > 0)
    cell = np.where(rises, (masses[..., below, :] - masses[..., above, :])[..., :-1], -2.0).argmax(axis=-1)[..., None]
    (left, right), (under, over) = (
        [np.take_along_axis(part, cell + side, axis=-1) for side in (0, 1)] for part in (grid, lead)
    )
    lower, upper = curves.groups(below), curves.groups(above)
    for _ in range(_SECANT_STEPS):
        middle = left + (right - left) * np.clip(under / np.minimum(under - over, -1e-300), 0.02, 0.98)
        there = upper.log_density(middle, log_weights[..., above, :]) - lower.log_density(
            middle, log_weights[..., below, :]
        )
        past = there > 0
        left, under = np.where(past, left, middle), np.where(past, under, there)
        right, over = np.where(past, middle, right), np.where(past, there, over)
    found = (left + (right - left) * np.clip(under / np.minimum(under - over, -1e-300), 0.0, 1.0))[..., 0]
    return np.where(rises.any(axis=-1), found, np.where(weights[..., above] > weights[..., below], -np.inf, np.inf))


def _overtakings(weights: Array, curves: Curves) -> Array:
    """Return the (k, k) points at which the column's component overtakes the row's, which comes before it."""
    k, means, stds = len(weights), curves.medians, curves.widths
    if curves.is_normal:
        earlier, later = (weights[:, None], means[:, None], stds[:, None]), (weights, means, stds)
        rises = crossings(earlier, later)[0]
        return np.where(np.isnan(rises), np.where(log_ratio(earlier, later)[2] > 0, -np.inf, np.inf), rises)
    points, (below, above) = np.zeros((k, k)), np.nonzero(np.arange(k)[:, None] < np.arange(k))
    points[below, above] = rising_crossings(weights, curves, shared_grid(curves), below, above)
    return points


def bayes_borders(weights: Array, curves: Curves) -> Array:
    """Return the k-1 ascending points at which each weighted density overtakes the one before it.

    A component that never takes over has an empty group: its two borders coincide, or are infinite at an end.
    """
    k, overtakes = len(weights), _overtakings(weights, curves).tolist()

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

    def __init__(self, weights: Array, curves: Curves, borders: Array) -> None:
        self.k, self.groups, self.is_normal = len(weights), occupied(borders), curves.is_normal
        below, above = self.groups[:-1], self.groups[1:]
        self.lower, self.upper = curves.groups(below), curves.groups(above)
        if self.is_normal:
            self.terms = log_ratio((weights[below], *self.lower[:2]), (weights[above], *self.upper[:2]))
            curvature, slope, _ = self.terms
            turn = -slope / np.where(curvature == 0, 1.0, 2 * curvature)
            self.low, self.high = np.where(curvature > 0, turn, -1e100), np.where(curvature < 0, turn, 1e100)
            return
        self.log_odds, (grid,) = np.log(weights[above] / weights[below])[:, None], shared_grid(curves)
        falls = np.diff(self._shaped_steps(grid)) < 0
        # The point before the last that rises is sure to lie short of the turn.
        inward, outward = np.r_[grid[2:], grid[-1]], np.r_[grid[0], grid[:-2]]
        own = borders[below, None]
        self.low = np.minimum(np.where(falls & (grid[1:] <= own), inward, grid[0]).max(axis=1), own[:, 0])
        self.high = np.maximum(np.where(falls & (grid[:-1] >= own), outward, grid[-1]).min(axis=1), own[:, 0])

    def _shaped_steps(self, x: Array) -> Array:
        return self.upper.log_density(x, self.log_odds) - self.lower.log_density(x)

    def _normal_steps(self, x: Array) -> Array:
        curvature, slope, level = (term[:, None] for term in self.terms)
        z = x - self.lower.medians[:, None]
        z *= 1 / self.lower.widths[:, None]
        np.clip(z, self.low[:, None], self.high[:, None], out=z)
        steps = curvature * z
        steps += slope
        steps *= z
        steps += level
        return steps

    def __call__(self, x: Array) -> Array:
        """Return the (k, n) unnormalised log memberships."""
        held = x if self.is_normal else np.clip(x, self.low[:, None], self.high[:, None])
        steps = self._normal_steps(held) if self.is_normal else self._shaped_steps(held)
        # A huge step would swallow the small ones after it, and exp cannot tell it from 750.
        np.clip(steps, -750.0, 750.0, out=steps)
        odds = np.empty((self.k, len(x))) if len(self.groups) == self.k else np.full((self.k, len(x)), -np.inf)
        odds[self.groups[0]] = np.where(np.isnan(x), np.nan, 0.0) if len(steps) == 0 else 0.0
        for below, above, step in zip(self.groups, self.groups[1:], steps, strict=False):
            np.add(odds[below], step, out=odds[above])
        return odds
