"""Distribution Optimization for a batch of columns: evolve, polish, then relocate components while that helps."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from . import operators
from .arrays import Array
from .genes import N_EXTRAS, SKEW, in_order
from .genetic import Breeding, evolve
from .histograms import take
from .objective import Objective
from .polish import Polished, polish

_RIVAL_MARGIN, _MAX_RIVALS = 12.0, 3
T = dict(stiff=5.0, skew=1, gate=4.0, sre=1, so=0.42, reloc=2, maxmoves=24)


@dataclass(frozen=True)
class Strategy:
    """Which of the paper's operators and our additions a search uses."""

    breeding: Breeding
    partition_starts: bool
    guided_mutation: bool
    polish: bool


class Solutions(NamedTuple):
    genes: Array  # (columns, p)
    errors: Array  # (columns,)
    converged: Array  # (columns,)


def search(
    objective: Objective, strategy: Strategy, n_islands: int, rng: np.random.Generator
) -> tuple[Solutions, Array]:
    """Return each column's best mixture within the cap, and the (columns, generations) least errors."""
    champions, history = _evolve(objective, strategy, n_islands, rng)
    columns = np.arange(len(champions))
    if not strategy.polish:
        genes = objective.meet_cap(champions.reshape(-1, champions.shape[-1]))
        errors = objective.error(genes, columns.repeat(n_islands))
        return _best_of(Solutions(genes, errors, np.ones(len(genes), dtype=bool)), n_islands), history
    best = _relocate(objective, descend(objective, champions, columns), columns)
    return allow_for_shape(objective, best), history


def _relocate(objective: Objective, best: Solutions, improving: Array) -> Solutions:
    """Try the relocations of the ``improving`` columns' mixtures for as long as one of them gains."""
    for _ in range(2 * objective.k if objective.k > 1 else 0):
        if not len(improving):
            break
        moved = descend(objective, _relocations(objective, best.genes[improving], improving), improving, best.errors)
        better = moved.errors < best.errors[improving] - 0.01 - 1e-5 * np.abs(moved.errors)
        improving = improving[better]
        for kept, found in zip(best, moved, strict=True):
            kept[improving] = found[better]
    return best


def rival_optima(objective: Objective, strategy: Strategy, n_islands: int, rng: np.random.Generator) -> Array:
    """Return the (candidates, p) genes of one column's best optima: those that a resample of it might prefer."""
    best = search(objective, strategy, n_islands, rng)[0].genes
    best[:, SKEW:] = 0.0
    starts = np.concatenate([best, *_relocations(objective, best, np.zeros(1, dtype=np.intp))])
    found = _polish(objective, starts, np.zeros(len(starts), dtype=np.intp), None)
    # The first stays, for its shape may have won although it loses as a plain normal mixture.
    order = np.append(0, 1 + found.merit[1:].argsort())
    merit = found.merit[order]
    repeats = np.tril(np.abs(merit[:, None] - merit) < 0.02, -1).any(axis=1)
    return found.points[order[~repeats & ((merit < merit.min() + _RIVAL_MARGIN) | (order == 0))][:_MAX_RIVALS]]


def allow_for_shape(objective: Objective, best: Solutions, *, relocate: bool = True) -> Solutions:
    if not T["skew"] or not objective.shrinkage:
        return best
    columns, objective = np.arange(len(best.genes)), replace(objective, shaped=True)
    shaped = descend(objective, best.genes[:, None], columns)
    if relocate:
        doubtful = (shaped.errors + T["gate"] < best.errors) | (best.errors > 1.3 * objective.histograms.n_bins)
        shaped = _relocate(objective, shaped, columns[doubtful | (T["sre"] > 1)])
    better = (shaped.errors + T["gate"] < best.errors) & (objective.overlap(shaped.genes) < T["so"])
    return Solutions(
        np.where(better[:, None], shaped.genes, best.genes),
        np.where(better, shaped.errors + T["gate"], best.errors),
        np.where(better, shaped.converged, best.converged),
    )


def descend(objective: Objective, starts: Array, columns: Array, to_beat: Array | None = None) -> Solutions:
    """Polish the (columns, candidates, p) starts, and return each column's best, within the cap."""
    n_starts = starts.shape[1]
    owners = columns.repeat(n_starts)
    to_beat = np.full(len(objective.histograms.n), np.inf) if to_beat is None else to_beat
    polished = _polish(objective, starts.reshape(len(owners), -1), owners, to_beat)
    genes, _, converged = _best_of(Solutions(*polished), n_starts)
    genes = objective.meet_cap(genes, rounds=12)
    return Solutions(genes, objective.error(genes, columns), converged)


def _polish(objective: Objective, starts: Array, owners: Array, to_beat: Array | None) -> Polished:
    stiffness = T["stiff"] * (objective.histograms.n + 20)
    starts = objective.clip(starts, owners)
    return polish(objective.local_model, starts, owners, objective.bounds, stiffness, to_beat=to_beat)


def _best_of(candidates: Solutions, per_column: int) -> Solutions:
    errors = candidates.errors.reshape(-1, per_column)
    chosen = errors.argmin(axis=1) + per_column * np.arange(len(errors))
    return Solutions(*(part[chosen] for part in candidates))


def _relocations(objective: Objective, genes: Array, columns: Array) -> Array:
    """Return the most promising ways to relocate a component of each column's mixture."""
    excess = operators.largest_excess(objective.histograms, objective.expect(genes, columns).counts, columns)
    moves = operators.all_relocations(genes, excess)
    if moves.shape[1] <= T["maxmoves"]:
        return moves
    errors = objective.error(moves.reshape(-1, genes.shape[1]), columns.repeat(moves.shape[1]))
    return np.take_along_axis(moves, errors.reshape(len(genes), -1).argsort(axis=1)[:, : T["maxmoves"], None], axis=1)


def _evolve(objective: Objective, strategy: Strategy, n_islands: int, rng: np.random.Generator) -> tuple[Array, Array]:
    histograms, k = objective.histograms, objective.k
    n_columns, count, p = len(histograms.n), n_islands * strategy.breeding.population_size, 3 * k + N_EXTRAS

    def flattened(genes: Array) -> tuple[Array, Array]:
        return genes.reshape(-1, p), np.arange(n_columns).repeat(genes.shape[1])

    def tidy(genes: Array) -> Array:
        flat, columns = flattened(genes)
        return in_order(objective.clip(flat, columns)).reshape(genes.shape)

    def assess(genes: Array) -> tuple[Array, Array]:
        flat, columns = flattened(genes)
        expectation = objective.expect(flat, columns)
        errors = objective.error(flat, columns, expectation)
        if objective.capped:
            n = take(histograms.n, columns)
            if strategy.polish:  # the polish will meet the cap, so a near miss is still a good start
                errors += 2 * n * np.maximum(expectation.binned_overlap() - objective.tolerance, 0) ** 2
            else:
                past = objective.overlap(flat) - objective.tolerance
                errors += (past > 0) * (1 + past) * 10 * n * n
        if not strategy.guided_mutation:
            return errors, errors
        return errors, operators.largest_excess(histograms, expectation.counts, columns)

    def mutate(genes: Array, hints: Array, progress: float) -> Array:
        if not strategy.guided_mutation:
            return tidy(operators.redraw(histograms, genes, rng))
        mutants = operators.jitter(genes, progress, rng)
        moved = np.flatnonzero(rng.random(genes.shape[1]) < 0.3)
        if k > 1 and len(moved):
            merged, target = np.divmod(np.tile(rng.integers(k * (k - 1), size=len(moved)), n_columns), k)
            relocated = operators.relocate(
                genes[:, moved].reshape(-1, p), merged, target, hints[:, moved].reshape(-1, 3)
            )
            mutants[:, moved] = relocated.reshape(n_columns, -1, p)
        return tidy(mutants)

    if strategy.partition_starts:
        population = operators.partition_starts(histograms, rng.random((count, k - 1)))
    else:
        population = operators.uniform_starts(histograms, k, count, rng)
    return evolve(tidy(population).reshape(n_columns, n_islands, -1, p), assess, mutate, strategy.breeding, rng)
