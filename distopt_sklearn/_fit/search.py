"""Distribution Optimization for a batch of columns: evolve, polish, then relocate components while that helps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Array
from . import column_moves as operators
from .column_genetics import Strategy, evolve_mixtures
from .gauss_newton import Polished, polish
from .genes import BACKGROUND, SKEW
from .objective import CAP_SLACK, Objective

_SHAPE_OVERLAP = 0.44
_MAX_RELOCATIONS = 24
_THICK_BACKGROUND = 0.04
_RIVAL_MARGIN, _MAX_RIVALS = 12.0, 3


class Solutions(NamedTuple):
    genes: Array  # (columns, p)
    errors: Array  # (columns,)
    converged: Array  # (columns,)

    def take_over(self, columns: Array, found: "Solutions", better: Array) -> None:
        """Replace, in place, the solutions of those ``columns`` for which the ``found`` ones are ``better``."""
        for kept, new in zip(self, found, strict=True):
            kept[columns[better]] = new[better]


def search(
    objective: Objective, strategy: Strategy, n_islands: int, rng: np.random.Generator
) -> tuple[Solutions, Array]:
    """Return each column's best mixture within the cap, and the (columns, generations) least errors."""
    champions, history = evolve_mixtures(objective, strategy, n_islands, rng)
    columns = np.arange(len(champions))
    if not strategy.polish:
        genes = objective.meet_cap(champions.reshape(-1, champions.shape[-1]))
        errors = objective.error(genes, columns.repeat(n_islands))
        chosen = _best_of(errors, n_islands)
        return Solutions(genes[chosen], errors[chosen], np.ones(len(chosen), dtype=bool)), history
    # A thick and a thin background are often separate optima, so each gets its share of the starts.
    champions[:, 1::3, BACKGROUND] = np.log(_THICK_BACKGROUND)
    best, agreeing = _race(objective, champions, columns, None)
    overlap = objective.overlap(best.genes)
    at_cap = (overlap > 0.99 * objective.tolerance) & objective.capped
    settled = operators.is_settled(agreeing, best.errors / objective.histograms.n_bins, overlap) & (n_islands > 2)
    _survey(objective, best, columns[at_cap])
    _relocate(objective, best, columns[at_cap | ~settled])
    if objective.shrinkage:
        _allow_for_shape(objective, best)
    return best._replace(genes=objective.meet_cap(best.genes)), history


def descend(objective: Objective, starts: Array, columns: Array, to_beat: Array | None = None) -> Solutions:
    """Polish the (columns, candidates, p) starts, and return each column's best, within the cap.

    A start is given up once it cannot beat its column's entry in ``to_beat``, which covers the whole batch.
    """
    return _race(objective, starts, columns, to_beat)[0]


def _race(objective: Objective, starts: Array, columns: Array, to_beat: Array | None) -> tuple[Solutions, Array]:
    """Return what ``descend`` does, and the share of each column's starts that reached its best."""
    n_starts = starts.shape[1]
    owners = columns.repeat(n_starts)
    to_beat = np.full(len(objective.histograms.n), np.inf) if to_beat is None else to_beat
    polished = _polish(objective, starts.reshape(len(owners), -1), owners, to_beat)
    chosen = _best_of(polished.merit - 0.01 * polished.converged, n_starts)
    best = Solutions(polished.points[chosen], polished.merit[chosen], polished.converged[chosen])
    # Only a contender is worth the work of moving inside the cap.
    over = np.flatnonzero((polished.violation[chosen] > CAP_SLACK) & (best.errors < to_beat[columns]))
    if len(over):
        best.genes[over] = objective.meet_cap(best.genes[over])
        best.errors[over] = objective.error(best.genes[over], columns[over])
    return best, (polished.merit.reshape(-1, n_starts) < polished.merit[chosen, None] + 0.05).mean(axis=1)


def rival_optima(
    objective: Objective, strategy: Strategy, n_islands: int, rng: np.random.Generator
) -> tuple[Objective, Array]:
    """Return the objective that one column settles on, and the (candidates, p) optima that a resample might prefer."""
    best = search(objective, strategy, n_islands, rng)[0].genes
    objective = replace(objective, shaped=bool(best[0, SKEW:].any()))
    starts = np.concatenate([best, *_relocations(objective, best, np.zeros(1, dtype=np.intp))])
    found = _polish(objective, starts, np.zeros(len(starts), dtype=np.intp), None)
    order = found.merit.argsort()
    merit = found.merit[order]
    distinct = np.diff(merit, prepend=-np.inf) > 0.02
    return objective, found.points[order[distinct & (merit < found.merit[0] + _RIVAL_MARGIN)][:_MAX_RIVALS]]


def _survey(objective: Objective, best: Solutions, columns: Array) -> None:
    """Polish evenly spread partitions too: a cap that binds makes many optima, which a start's error does not rank."""
    if not len(columns):
        return
    cuts = operators.even_cuts(min(12 * (objective.k - 1), 48), objective.k)
    found = descend(objective, operators.partition_starts(objective.histograms, cuts)[columns], columns, best.errors)
    best.take_over(columns, found, found.errors < best.errors[columns] - 0.01)


def _relocate(objective: Objective, best: Solutions, improving: Array) -> None:
    """Try the relocations of the ``improving`` columns' mixtures for as long as one of them gains."""
    for _ in range(2 * objective.k if objective.k > 1 else 0):
        if not len(improving):
            break
        to_beat = best.errors - 0.01 - 1e-5 * np.abs(best.errors)
        moved = descend(objective, _relocations(objective, best.genes[improving], improving), improving, to_beat)
        better = moved.errors < to_beat[improving]
        best.take_over(improving, moved, better)
        improving = improving[better]


def _allow_for_shape(objective: Objective, best: Solutions) -> None:
    """Refit with a shared skew and tail weight, and keep that fit where it is clearly better.

    Otherwise a group's long tail is absorbed by widening its neighbour, which drags the cut-off into the group.
    """
    histograms, objective = objective.histograms, replace(objective, shaped=True)
    columns, price = np.arange(len(best.genes)), 0.75 * np.log(histograms.n + 20)
    poor = best.errors > 1.3 * histograms.n_bins
    shaped = descend(objective, best.genes[:, None], columns, np.where(poor, np.inf, best.errors - price))
    _relocate(objective, shaped, columns[poor | (shaped.errors + price < best.errors)])
    shaped.errors[:] += price
    better = shaped.errors < best.errors
    if better.any():
        # Where groups share that many rows, their shape cannot be told from their overlap.
        best.take_over(columns, shaped, better & (objective.overlap(shaped.genes) < _SHAPE_OVERLAP))


def _polish(objective: Objective, starts: Array, owners: Array, to_beat: Array | None) -> Polished:
    stiffness = 2 * (objective.histograms.n + 20)
    starts = objective.clip(starts, owners)
    return polish(objective.local_model, starts, owners, objective.bounds, stiffness, to_beat=to_beat)


def _best_of(errors: Array, per_column: int) -> Array:
    """Return the position of the least error in each column's run of candidates."""
    return errors.reshape(-1, per_column).argmin(axis=1) + np.arange(0, len(errors), per_column)


def _relocations(objective: Objective, genes: Array, columns: Array) -> Array:
    """Return the most promising ways to relocate a component of each column's mixture."""
    excess = operators.largest_excess(objective.histograms, objective.expect(genes, columns).counts, columns)
    moves = operators.all_relocations(genes, excess)
    if objective.background:
        other = genes.copy()
        other[:, BACKGROUND] = np.log(np.where(genes[:, BACKGROUND] < np.log(0.008), _THICK_BACKGROUND, 1e-4))
        moves = np.concatenate([moves, other[:, None]], axis=1)
    if moves.shape[1] <= _MAX_RELOCATIONS:
        return moves
    errors = objective.error(moves.reshape(-1, genes.shape[1]), columns.repeat(moves.shape[1]))
    return np.take_along_axis(moves, errors.reshape(len(genes), -1).argsort(axis=1)[:, :_MAX_RELOCATIONS, None], axis=1)
