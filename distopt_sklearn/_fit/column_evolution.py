"""Fit a batch of columns by Distribution Optimization on their bins, each as it would be alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.bins import Binning, fenced
from .._data.pareto import pareto_windows
from .._data.sample import Sample
from .._kernels.arrays import Array
from .._model.background import Background
from .._model.column import ColumnDensity
from .._model.density import Fit
from .._model.discrepancy import Deviance, Discrepancy, Pearson, WindowDistance
from .column_genetics import Strategy, evolve_columns
from .column_proposals import Relocations, TraitMoves
from .expected_counts import ExpectedCounts
from .genes import BEND, Layout
from .histograms import Histograms
from .objective import Objective
from .polish import Polish
from .priors import Priors
from .resampling import Resampler
from .search import SAME_OPTIMUM, Candidates, Proposals, rivals, search

_LIKELIHOOD_REFINEMENT = 8
_CURVATURE_PRICE = 1.0  # the deviance that bent curves must gain, besides half the log of the rows
_MAX_WINDOWS = 200
LIGHT_SHRINKAGE = 0.2  # enough to keep components from collapsing, and too little to bias them


@dataclass(frozen=True)
class ColumnEvolution:
    """Everything that EvolutionaryGMM's parameters say about fitting a column."""

    k: int
    discrepancy: str
    binning: Binning
    tolerance: float
    priors: Priors
    shaped: bool
    ordered: bool
    strategy: Strategy | None  # None where the starts come from elsewhere

    def objective(self, samples: Sequence[Sample]) -> Objective:
        refinement = _LIKELIHOOD_REFINEMENT if self.discrepancy == "likelihood" else 1
        edges = [self.binning.edges(sample, self.k, refinement) for sample in samples]
        if self.discrepancy == "deviance" and (self.binning.uniform or self.binning.bins is not None):
            edges = [fenced(sample, inner) for sample, inner in zip(samples, edges, strict=True)]
        discrepancy: Discrepancy = Pearson() if self.discrepancy == "chi2" else Deviance()
        if self.discrepancy == "pde":
            edges, discrepancy = _pareto_distance(samples, edges)
        return Objective(
            Layout(self.k), Histograms.of_samples(samples, edges), discrepancy, self.priors, self.tolerance
        )

    def _proposals(self, objective: Objective, samples: Sequence[Sample]) -> list[Proposals]:
        layout, histograms = objective.layout, objective.histograms
        traits: list[Proposals] = [TraitMoves(layout, histograms, scaled=not samples[0].recording.log_scale)]
        relocations: list[Proposals] = [
            Relocations(layout, histograms, self.priors.background, SAME_OPTIMUM, self.tolerance)
        ]
        return (traits if self.shaped else []) + (relocations if self.k > 1 else [])

    def polished(self, objective: Objective, samples: Sequence[Sample], starts: Array) -> Candidates:
        """Return each column's best mixture within the cap, from (columns, starts, p) normal ones."""
        best = search(Polish(objective), objective.layout.padded(starts), *self._proposals(objective, samples)).first(1)
        return best._replace(theta=objective.meet_cap(best.theta[:, 0], np.arange(len(starts)))[:, None])

    def straightened(self, objective: Objective, best: Candidates) -> Candidates:
        """Return straight curves where the scale evened out the groups' widths, but their shapes did not ask for it."""
        layout, best = objective.layout, Candidates(*(part.copy() for part in best))
        bent = np.flatnonzero(layout.traits(best.theta[:, 0])[:, BEND])
        if len(bent):
            to_beat = best.loss[bent, 0] + _CURVATURE_PRICE + 0.5 * np.log(objective.histograms.n[bent])
            found = Polish(replace(objective, straight=True)).race(best.theta[bent], bent, to_beat)
            found.theta[..., layout.power : layout.origin + 1] = 0.0
            found.theta[:, 0] = objective.meet_cap(found.theta[:, 0], bent)
            wins = found.loss[:, 0] < to_beat
            best.theta[bent[wins]], best.converged[bent[wins]] = found.theta[wins], found.converged[wins]
        return best

    def _search(
        self, objective: Objective, samples: Sequence[Sample], n_islands: int, rng: np.random.Generator
    ) -> tuple[Candidates, Array]:
        """Return each column's best mixture, and the (columns, generations) least errors."""
        assert self.strategy is not None
        champions, history = evolve_columns(objective, self.strategy, n_islands, rng)
        if not self.strategy.polish:
            return Polish(objective).within_cap(champions).first(1), history
        return self.polished(objective, samples, champions), history

    def density(self, objective: Objective, column: int, sample: Sample, genes: Array) -> ColumnDensity:
        mixtures = objective.mixtures(genes[None], np.array([column]))
        curves = mixtures.curves.of_run(0)
        background = Background.of(sample) if self.priors.background else None
        share = objective.layout.background_share(genes).item()
        if np.isfinite(sample.window).any():  # the genes hold the share inside the truncation
            seen = ExpectedCounts(mixtures, background=False).seen.item()
            share = share * seen / (share * seen + 1 - share)
        density = ColumnDensity.of_sample(
            sample, mixtures.weights[0], curves, background, share, ordered=self.ordered, tied=self.priors.tied
        )
        if curves.power is not None and not genes[objective.layout.origin]:
            density.curves = density.curves._replace(origin=np.zeros(1))  # exactly, which the change of units blurs
        return density

    def fit(self, samples: Sequence[Sample], islands: range, rng: np.random.Generator) -> list[Fit]:
        """Return the best fit of each sample that the islands find."""
        objective = self.objective(samples)
        best, history = self._search(objective, samples, len(islands), rng)
        best = self.straightened(objective, best)
        return [
            Fit(self.density(objective, column, sample, genes), bool(converged), history[column], float(loss))
            for column, (sample, (genes,), (loss,), _, (converged,)) in enumerate(zip(samples, *best, strict=True))
        ]

    def resampler(self, sample: Sample, n_islands: int, rng: np.random.Generator) -> Resampler | None:
        """Return None if each resample needs a whole search."""
        if not (self.strategy and self.strategy.polish):
            return None
        objective = self.objective([sample])
        return self.resampler_around(objective, sample, self._search(objective, [sample], n_islands, rng)[0])

    def resampler_around(self, objective: Objective, sample: Sample, best: Candidates) -> Resampler:
        # Full shrinkage would narrow the intervals around a biased centre.
        priors = replace(self.priors, shrinkage=LIGHT_SHRINKAGE * self.priors.shrinkage)
        # A resample adds its own noise to the sample's, and so would take up by chance twice the traits that a new
        # sample does.
        priors = replace(priors, doubted=tuple(~objective.layout.traits(best.theta[0, 0])))
        others = rivals(Polish(objective), best, *self._proposals(objective, [sample]))
        density = partial(self.density, objective, 0, sample)
        return Resampler(Polish(replace(objective, priors=priors)), best.theta[0, 0], others, density)


def _pareto_distance(samples: Sequence[Sample], points: list[Array]) -> tuple[list[Array], WindowDistance]:
    parts = [
        pareto_windows(sample, at[:: 1 + len(at) // _MAX_WINDOWS]) for sample, at in zip(samples, points, strict=True)
    ]
    windows = np.zeros((len(parts), *np.max([weights.shape for _, weights in parts], axis=0)))
    for padded, (_, weights) in zip(windows, parts, strict=True):
        padded[: weights.shape[0], : weights.shape[1]] = weights
    return [edges for edges, _ in parts], WindowDistance(windows)
