"""From samples to fitted densities by Distribution Optimization: bin, search, and return to the column's units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data.bins import Binning
from .._data.pareto import pareto_windows
from .._data.sample import Sample
from .._kernels.arrays import Array
from .._model.background import Background
from .._model.column import ColumnDensity
from .._model.density import Fit
from .._model.discrepancy import Deviance, Discrepancy, Pearson, WindowDistance
from .column_genetics import Strategy
from .genes import background_share, decode
from .histograms import Histograms
from .objective import Objective
from .search import Solutions, search

_LIKELIHOOD_REFINEMENT = 8
_MAX_WINDOWS = 200


@dataclass(frozen=True)
class Plan:
    """Everything that EvolutionaryGMM's parameters say about fitting a column."""

    k: int
    discrepancy: str
    binning: Binning
    tolerance: float
    shrinkage: float
    background: bool
    ordered: bool
    strategy: Strategy

    def objective(self, samples: Sequence[Sample]) -> Objective:
        refinement = _LIKELIHOOD_REFINEMENT if self.discrepancy == "likelihood" else 1
        edges = [self.binning.edges(sample, self.k, refinement) for sample in samples]
        discrepancy: Discrepancy = Deviance() if self.discrepancy == "likelihood" else Pearson()
        if self.discrepancy == "pde":
            edges, discrepancy = _pareto_distance(samples, edges)
        histograms = Histograms.stack([Histograms.of(*pair) for pair in zip(samples, edges, strict=True)])
        return Objective(histograms, discrepancy, self.k, self.tolerance, self.shrinkage, self.background)

    def fit(self, samples: Sequence[Sample], islands: range, rng: np.random.Generator) -> list[Fit]:
        """Return the best fit of each sample that the islands find."""
        solutions, history = search(self.objective(samples), self.strategy, len(islands), rng)
        return self.fits(samples, solutions, history)

    def fits(self, samples: Sequence[Sample], solutions: Solutions, history: Array) -> list[Fit]:
        components, shares = zip(*decode(solutions.genes), strict=True), background_share(solutions.genes)
        densities = [
            ColumnDensity.of_sample(
                sample, parts, Background.of(sample) if self.background else None, share, ordered=self.ordered
            )
            for sample, parts, share in zip(samples, components, shares, strict=True)
        ]
        return [
            Fit(density, bool(converged), errors, float(error))
            for density, converged, errors, error in zip(
                densities, solutions.converged, history, solutions.errors, strict=True
            )
        ]


def _pareto_distance(samples: Sequence[Sample], points: list[Array]) -> tuple[list[Array], WindowDistance]:
    parts = [
        pareto_windows(sample, at[:: 1 + len(at) // _MAX_WINDOWS]) for sample, at in zip(samples, points, strict=True)
    ]
    windows = np.zeros((len(parts), *np.max([weights.shape for _, weights in parts], axis=0)))
    for padded, (_, weights) in zip(windows, parts, strict=True):
        padded[: weights.shape[0], : weights.shape[1]] = weights
    return [edges for edges, _ in parts], WindowDistance(windows)
