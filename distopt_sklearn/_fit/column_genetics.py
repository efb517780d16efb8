"""The genetic search applied to one-column mixtures: their error, their starts and their mutations."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array, take
from .column_proposals import largest_excess, partition_starts, relocate, thin_background
from .genes import Layout
from .genetic import Breeding, evolve
from .histograms import Histograms
from .objective import Objective

_MAX_CELLS = 50_000_000
# As in the paper's R package: a spread is drawn within this share of the range, and mutation turns to small steps.
_WIDEST_DRAW, _FOCUS_FROM = 0.1, 0.5


@dataclass(frozen=True)
class Strategy:
    """Which of the paper's operators and our additions a search uses."""

    breeding: Breeding
    partition_starts: bool
    guided_mutation: bool
    polish: bool


def evolve_columns(
    objective: Objective, strategy: Strategy, n_islands: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the (columns, islands, p) best genes, and the (columns, generations) least errors."""
    histograms, layout, k = objective.histograms, objective.layout, objective.layout.k
    n_columns, count, p = len(histograms.n), n_islands * strategy.breeding.population_size, layout.lengths[0]

    if count * k * histograms.edges.shape[1] > _MAX_CELLS:
        raise ValueError(
            f"{count:,} individuals with {k} components on {histograms.counts.shape[1]:,} bins pass the limit of "
            f"{_MAX_CELLS:,} for their product. Lower population_size, n_init or n_bins."
        )

    def flattened(genes: Array) -> tuple[Array, Array]:
        return genes.reshape(-1, p), np.arange(n_columns).repeat(genes.shape[1])

    def tidy(genes: Array) -> Array:
        flat, columns = flattened(genes)
        return layout.in_order(objective.clip(flat, columns)).reshape(genes.shape)

    def assess(genes: Array) -> tuple[Array, Array, Array]:
        flat, columns = flattened(genes)
        expectation = objective.expect(flat, columns)
        errors = objective.error(flat, columns, expectation)
        if objective.capped:
            n = take(histograms.n, columns)
            if strategy.polish:  # the polish will meet the cap, so a near miss is still a good start
                errors += 2 * n * np.maximum(expectation.binned_overlap() - objective.tolerance, 0) ** 2
            else:
                past = objective.overlap(flat, columns) - objective.tolerance
                errors += (past > 0) * (1 + past) * 10 * n * n
        if not strategy.guided_mutation:
            return genes, errors, errors
        return genes, errors, largest_excess(histograms, expectation.counts, columns)

    def mutate(genes: Array, hints: Array, progress: float) -> Array:
        if not strategy.guided_mutation:
            return tidy(
                redraw(layout, histograms, genes, rng) if progress < _FOCUS_FROM else jitter(k, genes, progress, rng)
            )
        mutants = jitter(k, genes, progress, rng)
        moved = np.flatnonzero(rng.random(genes.shape[1]) < 0.3)
        if k > 1 and len(moved):
            merged, target = np.divmod(np.tile(rng.integers(k * (k - 1), size=len(moved)), n_columns), k)
            relocated = relocate(layout, genes[:, moved].reshape(-1, p), merged, target, hints[:, moved].reshape(-1, 3))
            mutants[:, moved] = relocated.reshape(n_columns, -1, p)
        return tidy(mutants)

    if strategy.partition_starts:
        population = partition_starts(histograms, rng.random((count, k - 1)))
    else:
        population = uniform_starts(histograms, k, count, rng, spaced=True)
    population = tidy(population).reshape(n_columns, n_islands, -1, p)
    champions, _, history = evolve(population, assess, mutate, strategy.breeding, rng)
    return champions, history


def uniform_starts(histograms: Histograms, k: int, count: int, rng: np.random.Generator, spaced: bool = False) -> Array:
    """Return mixtures drawn uniformly within the data's range; ``spaced`` gives each mean a stretch of its own."""
    weights, means, stds = rng.random((3, count, k))
    means = (np.arange(k) + means) / k if spaced else means
    (lowest, highest), (narrowest, widest) = histograms.mean_range.T, histograms.std_range.T
    means = lowest[:, None, None] + means * (highest - lowest)[:, None, None]
    stds = narrowest[:, None, None] + stds * (_WIDEST_DRAW * widest)[:, None, None]
    return Layout(k).encode(
        (weights + 1e-9) / weights.sum(axis=1, keepdims=True), means, stds, thin_background(histograms)
    )


def redraw(layout: Layout, histograms: Histograms, genes: Array, rng: np.random.Generator) -> Array:
    """Draw a random number of each candidate's genes afresh: the paper's uniform mutation."""
    count, p = genes.shape[1:]
    order = rng.random((count, p - 1))
    chosen = np.zeros((count, p), dtype=bool)
    chosen[:, :-1] = order <= np.maximum(rng.random((count, 1)) ** 2, order.min(axis=1, keepdims=True))
    return np.where(chosen, uniform_starts(histograms, layout.k, count, rng), genes)


def jitter(k: int, genes: Array, progress: float, rng: np.random.Generator) -> Array:
    """Nudge some of the genes, by steps of many sizes that shrink as the search goes on."""
    shape = genes.shape[1:]
    sizes = 0.5 * 0.1 ** (rng.random((shape[0], 1)) + 0.5 * progress)
    noise = rng.standard_normal(shape) * (rng.random(shape) < 0.3) * sizes
    result = genes + noise
    result[..., k : 2 * k] += noise[:, k : 2 * k] * np.expm1(genes[..., 2 * k : 3 * k])
    return result
