"""EM as a solver, and the way from a search on a summary to a fit of all the observations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._data.observations import Observations
from .._kernels.arrays import Array, take
from .._kernels.squarem import EMRuns, run_em
from .._model.mixture import MixtureModel
from .search import Candidates, Flaw

ROUGH_TOL, _ROUGH_GAIN = 1e-5, 0.2  # per row and in all: with no more than this to gain, a run can be ranked
_RACE_ITERATIONS = 5
_FINALISTS = 4
_DOUBT = 10  # times the least gain: a lead that converging may yet overturn
_CHECK_EVERY = 10  # iterations, where an M-step may lower the objective


class Ended(NamedTuple):
    """Where each of b runs ended."""

    theta: Array
    loss: Array
    flaw: Array
    converged: Array
    histories: list[Array]  # the objective per row after each iteration


@dataclass(frozen=True)
class EM:
    """Accelerated EM on one model."""

    model: MixtureModel
    tol: float = 1e-8
    max_iter: int = 1000

    @property
    def k(self) -> int:
        return self.model.k

    def on(self, observations: Observations) -> Self:
        return replace(self, model=self.model.on(observations))

    @property
    def counts(self) -> Array:
        return self.model.observations.counts

    def with_counts(self, counts: Array) -> Self:
        """Return the solver of problems that differ from this one in their counts alone."""
        return self.on(self.model.observations.with_counts(counts))

    def solve(self, starts: Array) -> Candidates:
        """Return the ranked optima of every problem's starts."""
        return self.converge(Candidates.unrun(starts)._replace(flaw=np.zeros(starts.shape[:2])))[0]

    def least_gain(self, problems: Array) -> Array:
        return 4 * self._rough_tol(problems) * take(self.model.observations.total, problems)

    def _rough_tol(self, problems: Array) -> Array:
        return np.maximum(max(self.tol, ROUGH_TOL), _ROUGH_GAIN / take(self.model.observations.total, problems))

    def promise(self, theta: Array, problems: Array) -> Array:
        with np.errstate(all="ignore"):
            for _ in range(3):
                objective, theta = self.model.step(theta, problems, rough=True)
        return -objective

    def run(self, theta: Array, problems: Array, n_iter: int | None = None) -> Ended:
        """Iterate each of (b, p) starts to convergence, or roughly for ``n_iter`` iterations."""
        if n_iter is not None:
            runs = self._iterate(theta, problems, self._rough_tol(problems), min(n_iter, self.max_iter), rough=True)
        elif self._runs_out_together:
            runs = self._iterate(theta, problems, self.tol, self.max_iter)
        else:
            *parts, histories = zip(*map(self._run_out, theta[:, None], problems[:, None]), strict=True)
            states, objective, converged = map(np.concatenate, parts)
            runs = EMRuns(states, objective, converged, [history for (history,) in histories])
        theta = np.where(np.isfinite(runs.objective)[:, None], runs.states, theta)
        return Ended(*self._judged(theta, runs.objective, problems), runs.converged, runs.histories)

    @property
    def _runs_out_together(self) -> bool:
        return self.model.components.ascends

    def _judged(self, theta: Array, objective: Array, problems: Array) -> tuple[Array, Array, Array]:
        """Return theta, with its losses and flaws."""
        model = self.model
        collapsed, price = model.components.degeneracy(model.own(theta), np.exp(model.log_weights(theta)), problems)
        loss = price - 2 * objective * take(model.observations.total, problems)
        return theta, loss, np.where(np.isfinite(objective), collapsed, Flaw.EMPTY)

    def _iterate(
        self,
        theta: Array,
        problems: Array,
        tol: Array | float,
        max_iter: int,
        *,
        rough: bool = False,
        pace: float = 1.0,
    ) -> EMRuns:
        def step(states: Array, runs: Array) -> tuple[Array, Array]:
            objective, following = self.model.step(states, problems[runs], rough)
            return objective, following if pace == 1 else states + pace * (following - states)

        return run_em(step, theta, tol=tol, max_iter=max_iter, accelerate=pace == 1 and self.model.components.may_jump)

    def _run_out(self, theta: Array, problem: Array) -> EMRuns:
        """Converge one run whose objective may dip."""
        states, history, tol, pace = theta, np.empty(0), self.tol, 1.0
        while True:
            n_iter = min(self.max_iter - len(history), _CHECK_EVERY)
            runs = self._iterate(states, problem, tol, n_iter, pace=pace)
            states, (lap,) = runs.states, runs.histories
            history = np.append(history, lap)
            # Spare components drift along a ridge for thousands of steps, for a gain of no statistical meaning.
            converged = runs.converged | (len(lap) == _CHECK_EVERY and np.ptp(lap) < 100 * self.tol)
            if converged[0] or len(history) >= self.max_iter or not np.isfinite(runs.objective[0]):
                return EMRuns(states, runs.objective, converged, [history])
            # A component on the edge of having too few rows can widen and narrow for ever; shorter steps settle it.
            if np.diff(lap).min(initial=0) < -ROUGH_TOL and np.diff(lap).max() > ROUGH_TOL:
                pace, tol = pace / 3, 10 * tol

    def race(self, starts: Array, problems: Array, to_beat: Array | float | None) -> Candidates:
        """A few iterations rank the runs as well as racing them further would, at any size tried."""
        flat, owners = starts.reshape(-1, starts.shape[2]), problems.repeat(starts.shape[1])
        ended = self.run(flat, owners, None if to_beat is None else _RACE_ITERATIONS)
        return Candidates(*(part.reshape(*starts.shape[:2], *part.shape[1:]) for part in ended[:4])).ranked()

    def converge(self, found: Candidates) -> tuple[Candidates, list[Array]]:
        """Return the candidates run to convergence and ranked, and the history of each problem's best."""
        live = found.flaw < Flaw.EMPTY
        live[:, 0] = True
        at, found = np.nonzero(live), Candidates.unrun(found.theta)
        ended = self.run(found.theta[at], at[0])
        for kept, new in zip(found, ended, strict=False):
            kept[at] = new
        order, runs = found.order(), live.cumsum().reshape(live.shape) - 1
        return found.picked(order), [ended.histories[run] for run in runs[np.arange(len(order)), order[:, 0]]]


Rescue = Callable[[MixtureModel, Array, int], Array]
"""(a model on more rows, the theta fitted to a sample, its size) -> (moves, p) starts for rows that it missed."""


def finish(solvers: Sequence[EM], found: Candidates, rescue: Rescue | None = None) -> tuple[Candidates, list[Array]]:
    """Take what a search with the first solver found through ever fuller summaries, and converge it with the last.

    Return the ranked candidates, and the history of each problem's best in that last run.
    """
    problems, before = np.arange(len(found.theta)), solvers[0]
    for solver in solvers[1:] or solvers:
        summary = before.model.observations
        if solver is not before and summary.rows is not None:
            # A sample misjudges a lead by about the root of its size.
            starts = solver.model.carried(found.leaders(_FINALISTS, np.sqrt(summary.total)).theta[0], before.model)
            if rescue is not None:
                starts = np.concatenate([starts, rescue(solver.model, starts[0], summary.n_rows)])
            is_settled = len(starts) == 1 and solver.model.observations.rows is None
            found = Candidates.unrun(starts[None]) if is_settled else solver.race(starts[None], problems, np.inf)
            found = found if solver.model.observations.rows is not None else found.first(1)
        if solver.model.observations.rows is None:
            best, histories = solver.converge(found.leaders(_FINALISTS, _DOUBT * before.least_gain(problems)))
            if (spoilt := best.flaw[:, 0] > found.flaw[:, 0]).any() and found.loss.shape[1] > best.loss.shape[1]:
                # The leaders were on their way to collapse, so the rest of the field is run out too.
                wanted = spoilt[:, None] | found.leading(_FINALISTS, _DOUBT * before.least_gain(problems))
                best, histories = solver.converge(found._replace(flaw=np.where(wanted, found.flaw, Flaw.EMPTY)))
            found = best.first(1)
        before = solver
    return found, histories
