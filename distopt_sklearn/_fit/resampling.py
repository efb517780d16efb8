"""Bootstrap refits of one column as a batch. Rows are redrawn on a summary, so the cost does not grow with n."""

from dataclasses import dataclass, fields, replace

import numpy as np

from .._data.sample import Sample
from .._kernels.arrays import Array
from .._kernels.squarem import run_em
from .column_em import rival_maxima
from .column_genetics import Strategy
from .column_step import ColumnStep, EMOptions, Evidence, is_collapsed
from .histograms import Histograms
from .objective import Objective
from .search import descend, rival_optima


def redraw_counts(counts: Array, size: int, rng: np.random.Generator) -> Array:
    """Return ``size`` bootstrap resamples of frequencies, each with the same total."""
    total = counts.sum()
    n_rows = max(round(float(total)), 1)
    return rng.multinomial(n_rows, counts / total, size) * (total / n_rows)


@dataclass(frozen=True)
class EvolutionRefits:
    """Polishes each resample from every optimum that is competitive on the data."""

    objective: Objective
    starts: Array

    @classmethod
    def of(
        cls, objective: Objective, strategy: Strategy, n_islands: int, rng: np.random.Generator
    ) -> "EvolutionRefits":
        objective, starts = rival_optima(objective, strategy, n_islands, rng)
        # Full shrinkage would narrow the intervals around a biased centre; a little keeps resamples from collapsing.
        return cls(replace(objective, shrinkage=0.2 * objective.shrinkage), starts)

    def __call__(self, size: int, rng: np.random.Generator) -> Array:
        """Return the (size, p) genes of resamples."""
        one = self.objective.histograms
        many = Histograms(*(getattr(one, field.name).repeat(size, axis=0) for field in fields(one)))
        objective = replace(self.objective, histograms=replace(many, counts=redraw_counts(one.counts[0], size, rng)))
        return descend(objective, np.tile(self.starts, (size, 1, 1)), np.arange(size)).genes


@dataclass(frozen=True)
class EMRefits:
    """Runs EM on each resample from every maximum that is competitive on the data."""

    sample: Sample
    evidence: Evidence
    starts: Array
    options: EMOptions

    @classmethod
    def of(cls, sample: Sample, k: int, n_starts: int, options: EMOptions, rng: np.random.Generator) -> "EMRefits":
        # Far finer than a resample's own noise.
        options = replace(options, tol=max(options.tol, 1e-4 / sample.n))
        return cls(sample, *rival_maxima(sample, k, n_starts, options, rng), options)

    def __call__(self, size: int, rng: np.random.Generator) -> Array:
        """Return the (size, p) genes of resamples."""
        evidence, n_points = self.evidence, len(self.evidence.points)
        counts = redraw_counts(np.append(evidence.point_counts, evidence.interval_counts), size, rng)
        resamples = [evidence._replace(point_counts=row[:n_points], interval_counts=row[n_points:]) for row in counts]
        step, owners = (
            ColumnStep([self.sample] * size, resamples, self.options),
            np.arange(size).repeat(len(self.starts)),
        )
        runs = run_em(
            lambda genes, run: step(genes, owners[run]),
            np.tile(self.starts, (size, 1)),
            tol=self.options.tol,
            max_iter=self.options.max_iter,
        )
        collapsed = is_collapsed(runs.states, step.n[owners], step.floors[owners])
        best = np.lexsort((-runs.objective.reshape(size, -1), collapsed.reshape(size, -1)))[:, 0]
        return runs.states.reshape(size, len(self.starts), -1)[np.arange(size), best]
