"""Evolve a population of mixtures whose local step is EM."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array
from .._model.table_overlap import coarse_points
from . import genetic
from .cap import climb, excess
from .t_model import Model, runs_in_order
from .t_operators import breed
from .t_starts import draw_starts, simple_start

SAME_ERROR = 1e-5  # errors per row closer than this are taken for one solution
_LOCAL_ITERATIONS = 3
_CAPPED_STEPS = 10
_TOURNAMENT = 3
_CONSENSUS = 0.5  # the share of starts whose agreement ends a search at once
_LIKE_SOLUTION = 0.2  # of the table's log-likelihood: members this near the best are taken to be heading for it


@dataclass(frozen=True)
class Population:
    """States from best to worst: those under the cap first, then those not collapsed, then by error."""

    states: Array  # (b, p)
    errors: Array  # (b,), negative mean log-likelihoods
    collapsed: Array  # (b,)
    excess: Array  # (b,), of overlap above the cap

    @classmethod
    def ranked(cls, states: Array, errors: Array, collapsed: Array, excess: Array) -> "Population":
        order = runs_in_order(-errors, collapsed, excess.round(12), excess > 0)
        return cls(states[order], errors[order], collapsed[order], excess[order])

    def take(self, which: Array | slice) -> "Population":
        return Population(*(part[which] for part in vars(self).values()))

    def join(self, other: "Population") -> "Population":
        return self.ranked(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def distinct(self, gap: float = SAME_ERROR) -> "Population":
        """Return the best copy of each solution."""
        return self.take(np.append(True, np.abs(np.diff(self.errors)) > gap))

    def agreement(self, margin: float) -> float:
        """Return the share of members that equal the best. Where most paths lead to it, little is left to find."""
        return 0.0 if self.collapsed[0] else float(np.mean(np.abs(self.errors - self.errors[0]) < margin))

    def contenders(self, lag: float) -> Array:
        """Return the distinct states that more EM might bring level with the best."""
        field = self.distinct(10 * SAME_ERROR)
        return field.states[(field.errors <= field.errors[0] + lag) & (field.collapsed == field.collapsed[0])]

    def beats(self, other: "Population", margin: float = 0.0) -> bool:
        """Return whether the best member ranks above the other population's best."""
        own = (self.excess[0] > 0, self.collapsed[0], self.errors[0] + margin)
        return own < (other.excess[0] > 0, other.collapsed[0], other.errors[0])


@dataclass(frozen=True)
class Breeding(genetic.Breeding):
    """The settings of one population, which may stop early."""

    patience: int | None  # generations without progress that end the search; None runs them all


def improve(model: Model, states: Array, cap: float = 1.0, iterations: int = _LOCAL_ITERATIONS) -> Population:
    """Return the states after a few steps of EM; one that would cross the cap climbs along it instead."""
    runs = model.run(states, SAME_ERROR, iterations, rough=True)
    reached, likelihood = runs.states, runs.objective
    over = excess(model, reached, cap, coarse_points(cap))
    collapsed = model.collapsed(reached)
    # The cap only costs likelihood, so a state that trails without it is not worth the climb.
    crossed = (over > 0) & (likelihood > likelihood[(over == 0) & ~collapsed].max(initial=-np.inf))
    if crossed.any():
        capped = climb(model, states[crossed], cap, coarse_points(cap), n_steps=_CAPPED_STEPS, patience=3)
        reached[crossed], likelihood[crossed], over[crossed] = capped.states, capped.likelihood, capped.excess
        collapsed[crossed] = model.collapsed(capped.states)
    return Population.ranked(reached, -likelihood, collapsed, over)


def evolve(whole: Model, breeding: Breeding, cap: float, rng: np.random.Generator) -> Iterator[Population]:
    """Yield each generation, beginning with the varied starts. A long table is searched through its summary."""
    model, size = whole.summary, breeding.population_size
    states = draw_starts(model, range(size), "auto", rng)
    if model.k > 1 and not model.independent:
        states[-1:] = simple_start(model, 6, rng)
    population = record = improve(model, states, cap)
    yield population
    # On a summary, gains below a fraction of the parameters per row come from fitting its noise.
    progress = 10 * SAME_ERROR if model is whole else 0.1 * model.n_parameters / model.table.n_rows
    n_elite = min(int(np.ceil(breeding.elitism * size)), size - 1)
    # Without shrinkage, distinct maxima lie too close together for that.
    alike = max(progress, _LIKE_SOLUTION / model.table.n_rows) if model.borrowed else progress
    idle = (breeding.patience or 0) * population.agreement(alike) / _CONSENSUS
    for _ in range(1, breeding.n_generations):
        if breeding.patience is not None and idle >= breeding.patience:
            return
        pool = population.distinct()
        elite = pool.take(slice(n_elite))
        count = size - len(elite.errors)
        parents = rng.integers(len(pool.errors), size=(count, _TOURNAMENT)).min(axis=1)
        mates = rng.integers(len(pool.errors), size=count)
        crossed, mutated = rng.random((2, count)) < np.array([[breeding.crossover_rate], [breeding.mutation_rate]])
        states = pool.states[parents]
        if model.k > 1:
            states = breed(model, states, pool.states[mates], crossed, mutated, rng)
        # The elite climb on too, and are kept as they were in case that leads them to collapse.
        population = improve(model, np.vstack([elite.states, states]), cap).join(elite)
        idle += 1 + 3 * population.agreement(alike)
        if population.beats(record, progress):
            record, idle = population, 0.0
        yield population
