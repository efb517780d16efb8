"""The genetic search applied to one-column mixtures: their error, their starts and their mutations."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array
from . import column_moves as operators
from .genes import N_EXTRAS, in_order
from .genetic import Breeding, evolve
from .histograms import take
from .objective import Objective

_MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Strategy:
    """Which of the paper's operators and our additions a search uses."""

    breeding: Breeding
    partition_starts: bool
    guided_mutation: bool
    polish: bool


def evolve_mixtures(
    objective: Objective, strategy: Strategy, n_islands: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the (columns, islands, p) best genes, and the (columns, generations) least errors."""
    histograms, k = objective.histograms, objective.k
    n_columns, count, p = len(histograms.n), n_islands * strategy.breeding.population_size, 3 * k + N_EXTRAS

    if count * k * histograms.edges.shape[1] > _MAX_CELLS:
        raise ValueError(
            f"{count:,} individuals with {k} components on {histograms.counts.shape[1]:,} bins pass the limit of "
            f"{_MAX_CELLS:,} for their product. Lower population_size, n_init or n_bins."
        )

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
