"""A batch of constrained minimisations: damped Gauss-Newton steps on an augmented Lagrangian."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import Array

_LONGEST_STEP = 1.5
_PATIENCE = 12  # a start stays in the race while this many steps at its pace would catch the leader


class LocalModel(NamedTuple):
    """A batch of b problems in p variables with c constraints, near a point."""

    value: Array  # (b,)
    gradient: Array  # (b, p)
    hessian: Array  # (b, p, p), positive semi-definite
    metric: Array  # (b, p), the diagonal that damping adds
    units: Array  # (b, p), how far a variable may move before the model is stale
    constraints: Array  # (b, c), met where <= 0
    normals: Array  # (b, c, p)


class Polished(NamedTuple):
    points: Array  # (b, p)
    merit: Array  # (b,), the value plus the price of any violated constraint
    violation: Array  # (b,), the largest constraint
    converged: Array  # (b,)


def polish(
    model_at: Callable[[Array, Array], LocalModel],
    starts: Array,
    problems: Array,
    bounds: tuple[Array, Array],
    stiffness: Array,
    *,
    to_beat: Array | None = None,
    tol: float = 2e-5,
    max_iter: int = 200,
) -> Polished:
    """Descend from (b, p) starts, each on the problem that ``problems`` names.

    ``bounds`` and ``stiffness`` (the price of a violated constraint) are per problem. With ``to_beat``, the starts of a
    problem race: one that can no longer overtake the best, or that merit, is given up.
    """
    result = Polished(starts.copy(), np.empty(len(starts)), np.empty(len(starts)), np.zeros(len(starts), dtype=bool))
    runs, points, here = np.arange(len(starts)), starts, model_at(starts, problems)
    low, high, stiffness = bounds[0][problems], bounds[1][problems], stiffness[problems, None]
    multipliers, curvature = np.zeros(here.constraints.shape), here.hessian
    damping, pace = np.full(len(starts), 0.05), np.full(len(starts), np.inf)
    leading = None if to_beat is None else to_beat.copy()
    for iteration in range(max_iter + 1):
        step, prices = _step(here, curvature, damping, multipliers, stiffness, points <= low, points >= high)
        step *= np.minimum(1.0, _LONGEST_STEP / (np.abs(step / here.units).max(axis=1, keepdims=True) + 1e-300))
        trial = np.minimum(np.maximum(points + step, low), high)
        step = trial - points
        bent = np.vecdot(curvature, step[:, None])
        price_here = _price(here.constraints, multipliers, stiffness)
        foreseen = price_here - np.vecdot(step, here.gradient + 0.5 * bent)
        foreseen -= _price(here.constraints + np.vecdot(here.normals, step[:, None]), multipliers, stiffness)
        merit = here.value + price_here
        unsettled = np.abs(np.maximum(here.constraints, -multipliers / stiffness)).max(axis=1, initial=0.0)
        hope = np.abs(foreseen) * (1 + 100 * np.minimum(damping, 1.0))
        settled = (hope < tol * (1 + 0.01 * np.abs(merit))) & (unsettled < 1e-4)
        going = ~settled & (damping < 1e7) & (iteration < max_iter)
        if leading is not None and iteration >= 2:
            np.minimum.at(leading, problems, np.where(unsettled < 1e-2, merit, np.inf))
            going &= merit - _PATIENCE * np.maximum(hope, pace) < leading[problems] + 1e-3
        if not going.all():
            ended = runs[~going]
            result.points[ended], result.merit[ended] = points[~going], merit[~going]
            result.violation[ended] = here.constraints[~going].max(axis=1, initial=0.0)
            result.converged[ended] = (settled | (damping >= 1e7))[~going]
            if not going.any():
                break
            kept = np.flatnonzero(going)
            here = LocalModel(*(part[kept] for part in here))
            state = runs, problems, points, trial, step, bent, foreseen, merit, prices, multipliers, curvature
            runs, problems, points, trial, step, bent, foreseen, merit, prices, multipliers, curvature = (
                part[kept] for part in state
            )
            low, high, stiffness, damping, pace = (part[kept] for part in (low, high, stiffness, damping, pace))
        there = model_at(trial, problems)
        gain = merit - there.value - _price(there.constraints, multipliers, stiffness)
        better = gain > -1e-10 * (1 + np.abs(merit))
        quality = gain / np.maximum(foreseen, 1e-300)
        damping = np.maximum(damping * np.where(quality > 0.6, 0.15, np.where(quality > 0.2, 0.7, 2.0)), 1e-7)
        damping = np.where(better, damping, np.maximum(3 * damping, 3e-3))
        pace = np.where(better, gain, pace)
        # Gauss-Newton is quick far out, but misses the curvature of a poor fit and of the constraints (Fletcher & Xu).
        turn = there.gradient - here.gradient + (prices[:, None] @ (there.normals - here.normals))[:, 0]
        fresh = better & (gain > 0.1 + 0.01 * np.abs(merit))
        curvature = np.where(fresh[:, None, None], there.hessian, _secant_update(curvature, step, bent, turn, better))
        multipliers = np.where(better[:, None], prices, multipliers)
        worse = np.flatnonzero(~better)
        if len(worse):
            for new, old in zip((trial, *there), (points, *here), strict=True):
                new[worse] = old[worse]
        points, here = trial, there
    return result


def _price(constraints: Array, multipliers: Array, stiffness: Array) -> Array:
    """Return the augmented Lagrangian's charge for the constraints."""
    charged = np.maximum(constraints, -multipliers / stiffness)
    return np.vecdot(charged, multipliers + 0.5 * stiffness * charged)


def _step(
    here: LocalModel, curvature: Array, damping: Array, multipliers: Array, stiffness: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Return the step that minimises the damped model, and the multipliers that it implies."""
    b, p = here.gradient.shape
    slope = here.gradient + (multipliers[:, None] @ here.normals)[:, 0]
    pinned = (low & (slope > 0)) | (high & (slope < 0))
    system = curvature.copy()
    diagonal = system.reshape(b, -1)[:, :: p + 1]
    # The relative part keeps the system regular where the curvature dwarfs the damping.
    diagonal += here.metric * (damping[:, None] + 1e12 * pinned) + 1e-11 * diagonal
    sides = np.concatenate([here.gradient[:, None], here.normals], axis=1)
    solved = np.linalg.solve(system, sides.mT)
    coupling = here.normals @ solved
    wanted = here.constraints + multipliers / stiffness - coupling[..., 0]
    active = wanted > 0
    if not active.any():
        return -solved[..., 0], np.zeros(multipliers.shape)
    c = wanted.shape[1]
    identity = np.eye(c)
    coupling = coupling[..., 1:] * (1 + 1e-11 * identity) + identity / stiffness[..., None]
    for _ in range(c + 1):
        restricted = np.where(active[:, None] & active[..., None], coupling, identity)
        prices = np.linalg.solve(restricted, (wanted * active)[..., None])[..., 0]
        revised = np.where(active, prices > 0, wanted > np.vecdot(coupling, prices[:, None]))
        if (revised == active).all():
            break
        active = revised
    prices = np.maximum(prices, 0.0)
    return -solved[..., 0] - np.vecdot(solved[..., 1:], prices[:, None]), prices


def _secant_update(curvature: Array, step: Array, bent: Array, turn: Array, trusted: Array) -> Array:
    """Return the BFGS update, with Powell's damping to keep it positive definite."""
    modelled, seen = np.abs(np.vecdot(step, bent)) + 1e-100, np.vecdot(step, turn)
    blend = trusted * 0.8 * modelled / np.maximum(modelled - seen, 0.8 * modelled)
    turn = bent + blend[:, None] * (turn - bent)
    added = turn / np.sqrt(np.maximum(np.vecdot(step, turn), 0.1 * modelled))[:, None]
    removed = bent / np.sqrt(modelled)[:, None]
    return curvature + added[:, None] * added[..., None] - removed[:, None] * removed[..., None]
