"""Evolve a population of mixtures whose local step is EM."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .cap import climb, excess
from .model import Model, runs_in_order
from .operators import breed
from .overlap import coarse_points
from .starts import draw_starts, simple_start

SAME_ERROR = 1e-5  # errors per row closer than this are taken for one solution
_LOCAL_ITERATIONS = 3
_CAPPED_STEPS = 10
_TOURNAMENT = 3
_IDLE_ON_CONSENSUS = 4.0  # starts that mostly agree count as this many generations without progress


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
class Breeding:
    """The settings of one population."""

    size: int
    generations: int
    patience: int | None  # generations without progress that end the search; None runs them all
    mutation_rate: float = 1.0
    crossover_rate: float = 0.2
    elitism: float = 0.2


def improve(model: Model, states: Array, cap: float = 1.0, iterations: int = _LOCAL_ITERATIONS) -> Population:
    """Return the states after a few steps of EM; one that would cross the cap climbs along it instead."""
    runs = model.run(states, SAME_ERROR, iterations, rough=True)
    reached, likelihood = runs.states, runs.objective
    over = excess(model, reached, cap, coarse_points(cap))
    if (crossed := over > 0).any():
        capped = climb(model, states[crossed], cap, coarse_points(cap), n_steps=_CAPPED_STEPS, patience=3)
        reached[crossed], likelihood[crossed], over[crossed] = capped.states, capped.likelihood, capped.excess
    return Population.ranked(reached, -likelihood, model.collapsed(reached), over)


def evolve(whole: Model, breeding: Breeding, cap: float, rng: np.random.Generator) -> Iterator[Population]:
    """Yield each generation, beginning with the varied starts. A long table is searched through its summary."""
    model = whole.summary
    states = draw_starts(model, range(breeding.size), "auto", rng)
    if model.k > 1 and not model.independent:
        states[-1:] = simple_start(model, 6, rng)
    population = record = improve(model, states, cap)
    yield population
    # On a summary, gains below a fraction of the parameters per row come from fitting its noise.
    progress = 10 * SAME_ERROR if model is whole else 0.1 * model.n_parameters / model.table.n_rows
    n_elite = min(int(np.ceil(breeding.elitism * breeding.size)), breeding.size - 1)
    idle = min(9 * population.agreement(progress), _IDLE_ON_CONSENSUS)
    for _ in range(1, breeding.generations):
        if breeding.patience is not None and idle >= breeding.patience:
            return
        pool = population.distinct()
        elite = pool.take(slice(n_elite))
        count = breeding.size - len(elite.errors)
        parents = rng.integers(len(pool.errors), size=(count, _TOURNAMENT)).min(axis=1)
        mates = rng.integers(len(pool.errors), size=count)
        crossed, mutated = rng.random((2, count)) < np.array([[breeding.crossover_rate], [breeding.mutation_rate]])
        states = pool.states[parents]
        if model.k > 1:
            states = breed(model, states, pool.states[mates], crossed, mutated, rng)
        # The elite climb on too, and are kept as they were in case that leads them to collapse.
        population = improve(model, np.vstack([elite.states, states]), cap).join(elite)
        idle += 1 + 3 * population.agreement(progress)
        if population.beats(record, progress):
            record, idle = population, 0.0
        yield population
