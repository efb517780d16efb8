"""The solver of Distribution Optimization: Gauss-Newton descents on its objective, under the cap."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._kernels.arrays import Array
from .gauss_newton import descend
from .objective import CAP_SLACK, Objective
from .search import Candidates

_LEAST_GAIN = 0.01
_UNSETTLED_PRICE = 0.01  # of two runs at one optimum, the one that has converged wins


@dataclass(frozen=True)
class Polish:
    objective: Objective

    @property
    def k(self) -> int:
        return self.objective.layout.k

    @property
    def counts(self) -> Array:
        return self.objective.histograms.counts

    def with_counts(self, counts: Array) -> Self:
        """Return the solver of problems that differ from this one in their counts alone."""
        return replace(
            self, objective=replace(self.objective, histograms=self.objective.histograms.with_counts(counts))
        )

    def least_gain(self, problems: Array) -> Array:
        return _LEAST_GAIN + 1e-6 * self.objective.histograms.n[problems]

    def promise(self, theta: Array, problems: Array) -> Array:
        return self.objective.error(theta, problems)

    def race(self, starts: Array, problems: Array, to_beat: Array | float | None) -> Candidates:
        objective, owners = self.objective, problems.repeat(starts.shape[1])
        records = None
        if to_beat is not None:
            records = np.full(len(objective.histograms.n), np.inf)
            records[problems] = to_beat
        flat, stiffness = (
            objective.clip(objective.layout.trimmed(starts).reshape(len(owners), -1), owners),
            2 * (objective.histograms.n + 20),
        )
        ended = descend(
            objective.local_model, flat, owners, objective.bounds(flat.shape[1]), stiffness, to_beat=records
        )
        theta, merit, violation, converged = (part.reshape(*starts.shape[:2], *part.shape[1:]) for part in ended)
        theta = np.concatenate([theta, starts[..., flat.shape[1] :]], axis=2)
        found = Candidates(theta, merit + _UNSETTLED_PRICE * ~converged, np.zeros(merit.shape, dtype=int), converged)
        order = found.order()
        found, violation = found.picked(order), violation[np.arange(len(order)), order[:, 0]]
        # Only a contender is worth the work of moving inside the cap.
        over = np.flatnonzero((violation > CAP_SLACK) & (found.loss[:, 0] < (np.inf if to_beat is None else to_beat)))
        if len(over):
            found.theta[over, 0] = objective.meet_cap(found.theta[over, 0], problems[over])
            found.loss[over] = np.maximum(
                found.loss[over], objective.error(found.theta[over, 0], problems[over])[:, None]
            )
        return found

    def solve(self, starts: Array) -> Candidates:
        """Return the ranked optima of every problem's starts."""
        return self.race(starts, np.arange(len(starts)), np.inf)

    def within_cap(self, starts: Array) -> Candidates:
        """Return every problem's starts as they stand, but narrowed to meet the cap, and ranked."""
        shape, owners = starts.shape[:2], np.arange(len(starts)).repeat(starts.shape[1])
        genes = self.objective.meet_cap(starts.reshape(len(owners), -1), owners)
        errors = self.objective.error(genes, owners).reshape(shape)
        return Candidates(
            genes.reshape(starts.shape), errors, np.zeros(shape, dtype=int), np.ones(shape, bool)
        ).ranked()
