"""A batch of constrained minimisations: damped Gauss-Newton steps on an augmented Lagrangian."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from .._kernels.arrays import Array

Batch = TypeVar("Batch", bound=tuple)

_LONGEST_STEP = 1.5
_STUCK = 1e7  # the damping at which no step, however short, gains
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


class Descended(NamedTuple):
    points: Array  # (b, p)
    merit: Array  # (b,), the value plus the price of any violated constraint
    violation: Array  # (b,), the largest constraint
    converged: Array  # (b,)


class _Runs(NamedTuple):
    """The state of the descents that are still going."""

    numbers: Array  # positions among the starts
    problems: Array
    points: Array
    low: Array
    high: Array
    stiffness: Array
    multipliers: Array
    curvature: Array
    damping: Array
    pace: Array  # the last gain


class _Move(NamedTuple):
    """The step that each descent proposes."""

    step: Array
    trial: Array
    bent: Array  # curvature times step
    prices: Array  # the multipliers that it implies
    merit: Array  # before the step
    foreseen: Array  # the gain that the model promises


def descend(
    model_at: Callable[[Array, Array], LocalModel],
    starts: Array,
    problems: Array,
    bounds: tuple[Array, Array],
    stiffness: Array,
    *,
    to_beat: Array | None = None,
    tol: float = 2e-5,
    max_iter: int = 200,
) -> Descended:
    """Descend from (b, p) starts, each on the problem that ``problems`` names.

    ``bounds`` and ``stiffness`` (the price of a violated constraint) are per problem. With ``to_beat``, the starts of a
    problem race: one that can no longer overtake the best, or that merit, is given up.
    """
    b = len(starts)
    result = Descended(starts.copy(), np.empty(b), np.empty(b), np.zeros(b, dtype=bool))
    here = model_at(starts, problems)
    runs = _Runs(
        *(np.arange(b), problems, starts, bounds[0][problems], bounds[1][problems], stiffness[problems, None]),
        *(np.zeros(here.constraints.shape), here.hessian, np.full(b, 0.05), np.full(b, np.inf)),
    )
    finished = None if to_beat is None else to_beat.copy()
    for iteration in range(max_iter + 1):
        move = _propose(here, runs)
        unsettled = np.abs(np.maximum(here.constraints, -runs.multipliers / runs.stiffness)).max(axis=1, initial=0.0)
        # A heavily damped step promises less than there is to gain.
        hope = np.abs(move.foreseen) * (1 + 100 * np.minimum(runs.damping, 1.0))
        settled = (hope < tol * (1 + 0.01 * np.abs(move.merit))) & (unsettled < 1e-4) | (runs.damping >= _STUCK)
        going = ~settled & (iteration < max_iter)
        if finished is not None and iteration >= 2:
            # Until its multipliers settle, a merit is too low and may yet rise, so only a settled one stands for good.
            np.minimum.at(finished, runs.problems[settled], move.merit[settled])
            leading = finished.copy()
            np.minimum.at(leading, runs.problems, move.merit + 10 * runs.stiffness[:, 0] * unsettled**2)
            going &= move.merit - _PATIENCE * np.maximum(hope, runs.pace) < leading[runs.problems] + 1e-3
        if not going.all():
            outcome = runs.points, move.merit, here.constraints.max(axis=1, initial=0.0), settled
            for kept, latest in zip(result, outcome, strict=True):
                kept[runs.numbers] = latest
            if not going.any():
                break
            rows = np.flatnonzero(going)
            here, runs, move = _subset(here, rows), _subset(runs, rows), _subset(move, rows)
        here, runs = _advance(here, model_at(move.trial, runs.problems), runs, move)
    return result


def _subset(batch: Batch, rows: Array) -> Batch:
    return type(batch)(*(part[rows] for part in batch))


def _propose(here: LocalModel, runs: _Runs) -> _Move:
    step, prices = _step(here, runs)
    step *= _LONGEST_STEP / np.maximum(np.abs(step / here.units).max(axis=1, keepdims=True), _LONGEST_STEP)
    trial = np.minimum(np.maximum(runs.points + step, runs.low), runs.high)
    step = trial - runs.points
    bent, charge = np.vecdot(runs.curvature, step[:, None]), _charge(here.constraints, runs)
    foreseen = charge - np.vecdot(step, here.gradient + 0.5 * bent)
    foreseen -= _charge(here.constraints + np.vecdot(here.normals, step[:, None]), runs)
    return _Move(step, trial, bent, prices, here.value + charge, foreseen)


def _advance(here: LocalModel, there: LocalModel, runs: _Runs, move: _Move) -> tuple[LocalModel, _Runs]:
    """Take the steps that gain, and learn from all of them."""
    gain = move.merit - there.value - _charge(there.constraints, runs)
    better = gain > -1e-10 * (1 + np.abs(move.merit))
    quality = gain / np.maximum(move.foreseen, 1e-100)
    damping = np.maximum(runs.damping * np.where(quality > 0.6, 0.15, np.where(quality > 0.2, 0.7, 2.0)), 1e-7)
    # Gauss-Newton is quick far out, but misses the curvature of a poor fit and of the constraints (Fletcher & Xu).
    fresh = gain > 0.1 + 0.01 * np.abs(move.merit)
    curvature = there.hessian
    if not fresh.all():
        turn = there.gradient - here.gradient + (move.prices[:, None] @ (there.normals - here.normals))[:, 0]
        learnt = _secant_update(runs.curvature, move.step, move.bent, turn, better)
        curvature = np.where(fresh[:, None, None], curvature, learnt)
    worse = np.flatnonzero(~better)
    if len(worse):
        damping[worse] = np.maximum(3 * damping[worse], 3e-3)
        after, before = (move.trial, move.prices, gain, *there), (runs.points, runs.multipliers, runs.pace, *here)
        for new, old in zip(after, before, strict=True):
            new[worse] = old[worse]
    return there, runs._replace(
        points=move.trial, multipliers=move.prices, curvature=curvature, damping=damping, pace=gain
    )


def _charge(constraints: Array, runs: _Runs) -> Array:
    """Return the augmented Lagrangian's charge for the constraints."""
    charged = np.maximum(constraints, -runs.multipliers / runs.stiffness)
    return np.vecdot(charged, runs.multipliers + 0.5 * runs.stiffness * charged)


def _step(here: LocalModel, runs: _Runs) -> tuple[Array, Array]:
    """Return the step that minimises the damped model, and the multipliers that it implies."""
    multipliers, stiffness = runs.multipliers, runs.stiffness
    b, p = here.gradient.shape
    slope = here.gradient + (multipliers[:, None] @ here.normals)[:, 0]
    pinned = np.where(slope > 0, runs.points <= runs.low, runs.points >= runs.high)
    system = runs.curvature.copy()
    diagonal = system.reshape(b, -1)[:, :: p + 1]
    # The relative part keeps the system regular where the curvature dwarfs the damping.
    diagonal += here.metric * (runs.damping[:, None] + 1e12 * pinned) + 1e-11 * diagonal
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
    for _ in range(c + 1):  # an active-set solution of the dual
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
