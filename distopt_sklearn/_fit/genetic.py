"""The paper's genetic algorithm, on islands held as one array. It knows nothing of Gaussians."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array

_TOURNAMENT = 3

Assess = Callable[[Array], tuple[Array, Array, Array]]
"""(problems, individuals, genes) -> the genes after any local step, their errors, and hints for mutation."""

Mutate = Callable[[Array, Array, float], Array]
"""(genes, their hints, share of the generations gone) -> mutated genes."""


@dataclass(frozen=True)
class Breeding:
    """The size and rates of a genetic search."""

    population_size: int
    n_generations: int
    mutation_rate: float
    crossover_rate: float
    elitism: float


def evolve(
    population: Array, assess: Assess, mutate: Mutate, breeding: Breeding, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return the best genes ever seen on each island, the last generation, and each generation's least error.

    ``population`` is (problems, islands, individuals, p). Every problem gets the same random numbers, so a problem
    evolves alike alone and in a batch.
    """
    n_problems, n_islands, size, p = population.shape
    n_elite = min(int(np.ceil(breeding.elitism * size)), size - 1)
    n_children = size - n_elite
    islands = np.arange(n_problems)[:, None, None], np.arange(n_islands)[:, None]

    def assessed(genes: Array) -> tuple[Array, Array, Array]:
        improved, errors, hints = assess(genes.reshape(n_problems, -1, p))
        return improved.reshape(genes.shape), errors.reshape(genes.shape[:3]), hints.reshape(*genes.shape[:3], -1)

    population, errors, hints = assessed(population)
    best, least = population[:, :, 0], np.full((n_problems, n_islands), np.inf)
    history = np.empty((n_problems, breeding.n_generations))
    for generation in range(breeding.n_generations):
        ranking = errors.argsort(axis=2, kind="stable")
        champions = (*islands, ranking[..., :1])
        leading = errors[champions][..., 0]
        best = np.where((leading < least)[..., None], population[champions][:, :, 0], best)
        least = np.minimum(least, leading)
        history[:, generation] = leading.min(axis=1)
        if generation == breeding.n_generations - 1:
            break
        # The best of a few random entrants has the least of their ranks.
        winning_ranks = (size * rng.random((_TOURNAMENT, n_islands, n_children)).min(axis=0)).astype(np.intp)
        parents = (*islands, ranking[:, islands[1], winning_ranks])
        children = _cross(population[parents], breeding.crossover_rate, rng).reshape(n_problems, -1, p)
        mutants = np.flatnonzero(rng.random(children.shape[1]) < breeding.mutation_rate)
        if len(mutants):
            their_hints = hints[parents].reshape(n_problems, children.shape[1], -1)[:, mutants]
            children[:, mutants] = mutate(children[:, mutants], their_hints, generation / breeding.n_generations)
        elite = (*islands, ranking[..., :n_elite])
        offspring = assessed(children.reshape(n_problems, n_islands, n_children, p))
        population, errors, hints = (
            np.concatenate([old[elite], new], axis=2)
            for old, new in zip((population, errors, hints), offspring, strict=True)
        )
    return best, population, history


def _cross(parents: Array, rate: float, rng: np.random.Generator) -> Array:
    """Replace random pairs with their two weighted averages (eq. 5 and 6), in place."""
    n_pairs = parents.shape[2] // 2
    chosen, alpha = rng.random((2, parents.shape[1], n_pairs, 1))
    first, second = parents[:, :, :n_pairs], parents[:, :, n_pairs : 2 * n_pairs]
    shift = (second - first) * (alpha * (chosen < rate))
    first += shift
    second -= shift
    return parents
