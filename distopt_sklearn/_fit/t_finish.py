"""Take the best states of a search to convergence on the whole table."""

from dataclasses import replace

import numpy as np

from .._kernels.arrays import Array
from .._model.density import Fit
from .._model.table_overlap import FINE_POINTS
from .cap import climb, excess, force_apart
from .t_evolution import Breeding, Population, evolve, improve
from .t_model import Model, runs_in_order
from .t_starts import simple_start, start_with_group
from .t_strays import absorbs, form_a_group, isolated_rows, unexplained_rows

UNHURRIED = 50  # a lower max_iter rules out searches and head starts, whose EM steps it would not count
_FINALISTS = 4
_TOL = 1e-8
_MAX_ITER = 1000
_CAPPED_STEPS = 500
_SAFE_SHARE = 1 - 1e-7  # of the cap: leaves room for the rounding error of a change of units


def shortlist(model: Model, states: Array, rng: np.random.Generator | None, cap: float = 1.0) -> Array:
    """Return the few states that deserve full EM. With ``rng``, a simple start joins those fitted to a summary."""
    if model.summary is model:
        iterations, places = (15, _FINALISTS) if model.can_be_proper and not model.wide else (1, 1)
        return improve(model, states, cap, iterations).contenders(0.01)[:places]
    states = improve(model.summary, states, cap).contenders(0.1)[:_FINALISTS]
    field = improve(model.long_summary, states, cap, iterations=2)
    field = improve(model.long_summary, field.contenders(0.005), cap)
    if rng is not None and model.k > 1:
        # A fit to the summary's noise takes long to undo, so it has to beat the simple start clearly.
        simple = improve(model.long_summary, simple_start(model.long_summary, 3, rng), cap, iterations=5)
        exact = model.long_summary is model.condensed
        doubt = 0.0 if exact else 0.2 * model.n_parameters / model.long_summary.table.n_rows
        field = field if field.beats(simple, doubt) else simple
    return field.states[:1]


def finish_em(model: Model, states: Array, tol: float, max_iter: int) -> Fit:
    """Run EM from each state, and return the most likely end that has not collapsed."""
    if max_iter >= UNHURRIED and model.condensed is not model:
        states = model.condensed.run(states, 0.1 * tol, max_iter).states
    runs = model.run(states, tol, max_iter)
    collapsed = model.collapsed(runs.states)
    best = runs_in_order(runs.objective, collapsed)[0]
    density = model.density(runs.states[best])
    return Fit(density, runs.converged[best], runs.history(best), -runs.objective[best], collapsed[best])


def search_em(model: Model, breeding: Breeding, tol: float, max_iter: int, rng: np.random.Generator) -> list[Fit]:
    """Return the most likely fit that a search finds and, if that has collapsed, a second attempt."""
    *_, last = evolve(model, breeding, 1.0, rng)
    fit = finish_em(model, shortlist(model, last.contenders(0.05)[:8], rng), tol, max_iter)
    if not fit.collapsed:
        return [fit]
    # The leaders were on their way to collapse, so the rest of the field is run out too.
    states = last.distinct().states
    if (strays := isolated_rows(model)).any():
        # A wild row captures a component from most starts, but not once the groups have all theirs.
        *_, tame = evolve(model.without(strays), breeding, 1.0, rng)
        states = np.vstack([states, tame.distinct().states[:_FINALISTS]])
    states = improve(model.long_summary, states, iterations=100).contenders(0.01)[:_FINALISTS]
    return [fit, finish_em(model, states, tol, max_iter)]


def fit_population(model: Model, breeding: Breeding, cap: float, rng: np.random.Generator) -> Fit:
    """Evolve one population on the rows that are not strays, and polish its best member."""
    cap *= _SAFE_SHARE if cap < 1 else 1.0
    suspects = isolated_rows(model)
    bulk = model.without(suspects)
    history: list[float] = []
    leader = np.inf
    for population in evolve(bulk, breeding, cap, rng):
        # The search judges by a summary and few points, but the record is kept in exact terms.
        if abs(population.errors[0] - leader) > 1e-6:
            leader, candidate = population.errors[0], _certified(bulk, population.states[0], cap)
            if not history:
                best = candidate
            best = candidate if candidate.beats(best) else best
        history.append(best.errors[0])
    if bulk.summary is bulk:
        finalists = np.vstack([best.states, population.contenders(0.01)[1 : 1 + bulk.can_be_proper]])
    else:
        finalists = shortlist(bulk, np.vstack([best.states, population.contenders(0.05)[1:_FINALISTS]]), rng, cap)
    converged = True
    for state in finalists:
        candidate, settled = _polished(bulk, state, cap)
        if candidate.beats(best):
            best, converged = candidate, settled
    history[-1] = best.errors[0]
    if (state := _with_loose_group(model, suspects, history[-1], breeding, cap, rng)) is not None:
        candidate, settled = _polished(model, state, cap)
        if not candidate.collapsed[0]:
            return Fit(model.density(candidate.states[0]), settled, np.array(history), history[-1])
    if suspects.any():
        candidate, settled = _polished(model, best.states[0], cap)
        strays = unexplained_rows(model, best.states[0], suspects)
        if candidate.collapsed[0] <= best.collapsed[0] and absorbs(bulk, best.states[0], candidate.states[0]):
            best, converged = candidate, settled
        elif (strays != suspects).any():
            best, converged = _polished(model.without(strays), best.states[0], cap)
    return Fit(model.density(best.states[0]), converged, np.array(history), history[-1], best.collapsed[0])


def _with_loose_group(
    model: Model, suspects: Array, error: float, breeding: Breeding, cap: float, rng: np.random.Generator
) -> Array | None:
    """Return a start with a component on the suspects, if they form a group and by BIC the rest can spare one."""
    if model.k == 1 or not form_a_group(model, suspects):
        return None
    fewer = replace(model.without(suspects), k=model.k - 1)
    *_, last = evolve(fewer, replace(breeding, patience=4), cap, rng)
    rest, n_rows = _polished(fewer, last.states[0], cap)[0], fewer.table.evidence
    if 2 * n_rows * (rest.errors[0] - error) > (model.n_parameters - fewer.n_parameters) * np.log(n_rows):
        return None
    return start_with_group(model, fewer.decode(rest.states), suspects)[0]


def _alone(model: Model, state: Array, likelihood: float) -> Population:
    return Population(state[None], np.array([-likelihood]), model.collapsed(state[None]), np.zeros(1))


def _certified(model: Model, state: Array, cap: float) -> Population:
    """Return a state made to meet the cap on the fine points, with its error on the whole table."""
    if excess(model, state[None], cap, FINE_POINTS)[0]:
        capped = climb(model.summary, state[None], cap, FINE_POINTS, n_steps=8, patience=0)
        state = capped.states[0] if capped.settled else force_apart(model, capped.states[0], cap)
    return _alone(model, state, model.step(state[None])[0][0])


def _polished(model: Model, state: Array, cap: float) -> tuple[Population, bool]:
    """Return the nearby maximum under the cap, and whether it was reached."""
    if model.condensed is not model:
        state = _polished(model.condensed, state, cap)[0].states[0]
    # A short run shows whether EM is heading across the cap, where it tends to crawl.
    for max_iter in (5, 25, _MAX_ITER):
        runs = model.run(state[None], _TOL, max_iter)
        if excess(model, runs.states, cap, FINE_POINTS)[0]:
            break
        state = runs.states[0]
        if runs.converged[0] or max_iter == _MAX_ITER:
            return _alone(model, state, runs.objective[0]), runs.converged[0]
    capped = climb(model, state[None], cap, FINE_POINTS, n_steps=_CAPPED_STEPS, patience=12)
    return _certified(model, capped.states[0], cap), capped.settled
