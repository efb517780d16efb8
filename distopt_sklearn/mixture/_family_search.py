"""The search for the best mixture of families: many short runs on a sample, then the best few on all rows."""

import numpy as np

from .._kernels.arrays import Array
from .._model.density import Fit, normalise
from .._model.family import FamilyDensity
from ._family_em import FamilyEM
from ._family_starts import find_heaps, random_memberships, rearrangements, rescues, spread_memberships

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT = 1500, 300
_GROWTH = 8  # from one sample to the next
_SCREENING_ITERATIONS = 4
_STARTS_BUDGET = 6e6
_FINALISTS = 4
_STRANGE = 8.0  # nats below the worst row that an ordinary tail would hold
_LAP = 10  # iterations between checks for oscillation, crawling, and runs that cannot win
_SEARCH_TOL = 1e-5
_FINAL_LAPS = 5
_FEW_ROWS = 15  # per parameter
_CLOSE = 10.0  # nats within which another optimum suggests that there are more
_SAME = 0.05  # nats between two runs that found one optimum


class FamilySearch:
    """Nested problems of growing size, the last with every row."""

    def __init__(self, problem: FamilyEM, init: str, tol: float, max_iter: int) -> None:
        self.init, self.tol, self.max_iter = init, tol, max_iter
        self.stages = [problem]
        sizes, size = [], max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT * problem.k)
        while problem.k > 1 and 2 * size < len(problem.weights):
            sizes.append(size)
            size *= _GROWTH
        for size in reversed(sizes):
            self.stages.insert(0, _thinned(self.stages[0], size))
        first = self.stages[0]
        self.features = np.concatenate([part.kernel.features() for part in first.parts]) if first.k > 1 else np.empty(0)
        measured = [
            columns.numbers(type(family).__name__)
            for family, columns in first.templates[0]._parts(first.table)
            if family.numeric and not family.discrete
        ]
        self.heaps = find_heaps(np.concatenate(measured), first.weights) if measured and first.k > 1 else []

    def default_starts(self) -> int:
        """Return a number of starts that grows with the components, and with how cheap a run is."""
        stage = self.stages[0]
        return int(np.clip(_STARTS_BUDGET / (stage.cost * len(stage.weights)), 12, min(12 * stage.k - 6, 48)))

    def fit_starts(self, starts: range, rng: np.random.Generator) -> Fit:
        """Return the best fit that this many starts lead to."""
        stage = self.stages[0]
        with np.errstate(all="ignore"):
            if stage.k == 1:
                states = stage.start_from(np.ones((1, 1, len(stage.weights))))
            else:
                states = self._explore(len(starts), rng)
            for smaller, stage in zip(self.stages, self.stages[1:], strict=False):
                states, log_density = stage.carried_from(smaller, states)
                if (strangers := _strangers(log_density, len(smaller.weights))).any():
                    moves = rescues(stage.log_joint(states[:1])[0][0], stage.weights, strangers)
                    states = np.concatenate([states, stage.start_from(moves)])
                if len(states) > 1 or stage is not self.stages[-1]:
                    # These starts are already close, so on all rows a few iterations rank them.
                    length = _SCREENING_ITERATIONS if stage is self.stages[-1] else 30
                    runs = stage.run(states, _SEARCH_TOL, min(self.max_iter, length))
                    states = self._contenders(stage, runs.states, runs.objective)
            return self._finish(states)

    def _finish(self, state: Array) -> Fit:
        """Run one state, of shape (1, p), to convergence on all rows."""
        stage, history, pace = self.stages[-1], np.empty(0), 1.0
        tol = self.tol
        while True:
            runs = stage.run(state, tol, min(self.max_iter - len(history), _LAP), pace)
            state, history = runs.states, np.append(history, runs.history(0))
            if not np.isfinite(runs.objective[0]):
                raise ValueError("No start gave a finite fit. Check that each family's log_density is never NaN.")
            # Spare components drift along a ridge for thousands of steps, for a gain of no statistical meaning.
            converged = runs.converged[0] or (runs.n_iter[0] == _LAP and np.ptp(history[-_LAP:]) < 100 * self.tol)
            if converged or len(history) >= self.max_iter:
                return Fit(_density(stage, state[0]), bool(converged), history, -runs.objective[0])
            # A component on the edge of having too few rows can widen and narrow for ever; shorter steps settle it.
            changes = np.diff(runs.history(0))
            if changes.min(initial=0) < -_SEARCH_TOL and changes.max() > _SEARCH_TOL:
                pace, tol = pace / 3, 10 * tol

    def _explore(self, count: int, rng: np.random.Generator) -> Array:
        """Return the states worth taking further, from the first stage."""
        stage = self.stages[0]
        states, objective = self._climb(count, rng)
        if self._is_rugged(states, objective):
            more_states, more = self._climb(count, rng)
            states, objective = np.concatenate([states, more_states]), np.append(objective, more)
        return self._contenders(stage, states, objective)

    def _is_rugged(self, states: Array, objective: Array) -> bool:
        """Say whether better optima are likely: rows are few for the parameters, and a second optimum lies close."""
        stage = self.stages[0]
        leaders = _distinct(objective * stage.total)
        if len(self.stages) > 1 or len(leaders) < 2 or not np.ptp(objective[leaders[:2]]) * stage.total < _CLOSE:
            return False
        return stage.total < _FEW_ROWS * sum(part.n_parameters for part in stage.fitted(states[leaders[0]])[1])

    def _climb(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Race fresh starts, then rearrange the best while that helps. Return every finalist's state and objective."""
        stage = self.stages[0]
        if self.init == "random":
            memberships = random_memberships(count, stage.k, len(stage.weights), rng)
        else:
            memberships = spread_memberships(self.features, stage.weights, count, stage.k, rng)
        states, objective = self._race(memberships, -np.inf)
        for _ in range(2 * stage.k):
            best = objective.max()
            if not np.isfinite(best):
                break
            (log_joint,), _ = stage.log_joint(states[[np.argmax(objective)]])
            moves = rearrangements(log_joint, self.features, self.heaps, stage.weights, stage.kinds, rng)
            more_states, more = self._race(moves, best)
            states, objective = np.concatenate([states, more_states]), np.append(objective, more)
            if (objective.max() - best) * stage.total < _SAME:
                break
        return states, objective

    def _race(self, memberships: Array, record: float) -> tuple[Array, Array]:
        """Run every start briefly, and the most promising for as long as they may win. Return those, as above."""
        stage = self.stages[0]
        runs = stage.run(stage.start_from(memberships), _SEARCH_TOL, min(_SCREENING_ITERATIONS, self.max_iter))
        leaders = _distinct(runs.objective * stage.total)
        # A run that is back at the record has nothing new to show.
        fresh = leaders[~(np.abs(runs.objective[leaders] - record) * stage.total < _SAME)]
        chosen = (fresh if len(fresh) else leaders)[:_FINALISTS]
        states, objective, going = runs.states[chosen], runs.objective[chosen], np.arange(len(chosen))
        for laps_left in range(_FINAL_LAPS, 0, -1):
            runs = stage.run(states[going], _SEARCH_TOL, min(self.max_iter, _LAP))
            reach = runs.objective + 2 * laps_left * np.abs(runs.objective - objective[going])
            states[going], objective[going] = runs.states, runs.objective
            going = going[~runs.converged & (reach >= max(record, objective.max()))]
            if not len(going):
                break
        return states, objective

    def _contenders(self, stage: FamilyEM, states: Array, objective: Array) -> Array:
        """Return the best state, and those that chance in a sample may have put behind it."""
        nats = objective * stage.total
        leaders = _distinct(nats)[: 1 if stage is self.stages[-1] else 3]
        return states[leaders[~(nats[leaders] < nats[leaders[0]] - 0.5 * np.sqrt(stage.total))]]


def _distinct(nats: Array) -> Array:
    """Return one run for each optimum, best first."""
    order = np.argsort(-nats, kind="stable")
    return order[np.append(True, np.diff(nats[order]) < -_SAME)]


def _strangers(log_density: Array, sample_size: int) -> Array:
    """Return the rows that fit far worse than a tail would: perhaps a class too rare to have been in the sample."""
    place = 3 * len(log_density) // sample_size
    return log_density < np.partition(log_density, place)[place] - np.log(place) - _STRANGE


def _thinned(problem: FamilyEM, size: int) -> FamilyEM:
    """Return the problem on a systematic sample of the sorted rows, the same for every seed."""
    running = np.cumsum(problem.weights)
    # A place drawn within each stretch cannot fall in step with a pattern in the rows.
    places = (np.arange(size) + np.random.default_rng(0).random(size)) * (problem.total / size)
    rows, counts = np.unique(np.searchsorted(running[:-1], places), return_counts=True)
    return problem.on_rows(rows, counts * min(problem.total / size, 1.0))


def _density(problem: FamilyEM, state: Array) -> FamilyDensity:
    """Return a run's mixture, with interchangeable components in ascending order of mean, first column first."""
    weights, components = problem.fitted(state)
    (shares,), _ = problem.log_joint(state[None])
    normalise(shares)
    shares *= problem.weights
    means = []
    for values in problem.table.values:
        observed = ~np.isnan(values)
        offsets = np.where(observed, values - np.fmin.reduce(values), 0.0)
        means.append((shares @ offsets / (shares @ observed + 1e-300) / (offsets.max() + 1e-300)).round(12))
        if len(set(means[-1])) == problem.k:
            break
    ranked, order, kinds = np.lexsort(means[::-1]), np.arange(problem.k), np.array(problem.kinds)
    for kind in range(len(problem.templates)):
        order[kinds == kind] = ranked[kinds[ranked] == kind]
    return FamilyDensity(weights[order], [components[place] for place in order], problem.kinds)
