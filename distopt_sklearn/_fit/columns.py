"""Fit a batch of columns, each as it would be alone: by EM, or by Distribution Optimization on bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._data.bins import Binning, adaptive_edges, default_bin_count
from .._data.observations import Observations
from .._data.pareto import pareto_windows
from .._data.sample import Sample
from .._data.summaries import pool
from .._kernels.arrays import Array
from .._model.background import Background
from .._model.column import FINE_STEPS_PER_STD, ColumnDensity
from .._model.density import Fit
from .._model.discrepancy import Deviance, Discrepancy, Pearson, WindowDistance
from .._model.mixture import MixtureModel
from ..families._gaussian import GaussianComponents
from .column_genetics import Strategy, evolve_columns
from .column_proposals import ColumnProposals, partition_starts, spread_cuts, without_twins
from .em import EM, finish
from .genes import BACKGROUND, SKEW, background_share, decode, encode
from .histograms import Histograms
from .objective import Objective
from .polish import Polish
from .search import Candidates, rivals, search

_LIKELIHOOD_REFINEMENT = 8
_MAX_WINDOWS = 200
_FINE_CELLS = 600, 4096
_FEW_INTERVALS, _NARROW_INTERVAL = 64, 0.02  # past so many, intervals this narrow in standard units begin as exact
_SHAPE_OVERLAP = 0.44
_RESAMPLE_SHRINKAGE = 0.2  # all of it would narrow intervals around a biased centre; some keeps resamples from collapse


def _density(sample: Sample, genes: Array, background: bool, *, ordered: bool, tied: bool = False) -> ColumnDensity:
    weights, means, stds = decode(genes)
    components = weights, means, np.maximum(stds, sample.std_floor)
    strays = Background.of(sample) if background else None
    return ColumnDensity.of_sample(
        sample, components, strays, background_share(genes).item(), ordered=ordered, tied=tied
    )


@dataclass(frozen=True)
class Resampler:
    """Refits bootstrap resamples of one column as a batch, each from every optimum that is competitive on the data.

    Rows are redrawn on a summary, so the cost does not grow with n.
    """

    solver: EM | Polish
    starts: Array

    def __call__(self, size: int, rng: np.random.Generator) -> Array:
        """Return the (size, p) genes of resamples."""
        solver = self.solver.with_counts(redraw_counts(self.solver.counts[0], size, rng))
        return solver.solve(np.tile(self.starts, (size, 1, 1))).theta[:, 0]


def redraw_counts(counts: Array, size: int, rng: np.random.Generator) -> Array:
    """Return ``size`` bootstrap resamples of frequencies, each with the same total."""
    total = counts.sum()
    n_rows = max(round(float(total)), 1)
    return rng.multinomial(n_rows, counts / total, size) * (total / n_rows)


@dataclass(frozen=True)
class ColumnEM:
    """Everything that EMGMM's parameters say about fitting a column."""

    k: int
    tied: bool
    background: bool
    ordered: bool
    ridge: float  # on the working scale
    tol: float
    max_iter: int
    moves: bool
    given: tuple[Array | None, ...]  # the weights, means and precisions of the user's start

    def _solver(self, samples: Sequence[Sample], least_widths: Sequence[float]) -> EM:
        scales = np.array([[sample.scale] for sample in samples])
        components = GaussianComponents(
            Observations.of_columns(samples, least_widths),
            self.k,
            "tied" if self.tied else "full",
            floor=np.array([[sample.std_floor**2] for sample in samples]),
            ridge=self.ridge / scales**2 if self.ridge else None,
        )
        background = None
        if self.background:
            parts = np.array([(own.centre, own.width) for own in map(Background.of, samples)])
            background = Background(*parts.T[..., None, None])
        return EM(MixtureModel(components, background), self.tol, self.max_iter)

    def _solvers(self, samples: Sequence[Sample]) -> tuple[list[EM], ColumnProposals]:
        """Return the solver on coarse cells, on fine ones and on the values, and proposals that go by the first."""
        exact = self._solver(samples, [_least_width(sample) for sample in samples])
        # The more rows, the dearer each exact pass, and so the nearer the cells must bring the fit.
        sizes = [int(np.clip(8 * np.sqrt(len(sample.values)), *_FINE_CELLS)) for sample in samples]
        pairs = zip(samples, sizes, strict=True)
        fine = pool(
            exact.model.observations,
            [adaptive_edges(*pair) if len(pair[0].values) > 2 * pair[1] else None for pair in pairs],
        )
        edges = [adaptive_edges(sample, max(2 * default_bin_count(sample.n), 6 * self.k)) for sample in samples]
        solvers = [exact.on(pool(fine, edges)), exact.on(fine), exact]
        proposals = ColumnProposals(Histograms.of_samples(samples, edges), self.background, broad=True)
        return solvers[: 2 + (fine is not exact.model.observations)], proposals

    def fit(self, samples: Sequence[Sample], numbers: range, rng: np.random.Generator) -> list[Fit]:
        """Return the best fit of each sample that this many starts lead to."""
        solvers, proposals = self._solvers(samples)
        if any(part is not None for part in self.given):
            found = Candidates.unrun(np.array([[self._given_start(sample)] for sample in samples]))
        else:
            starts = partition_starts(proposals.histograms, spread_cuts(len(numbers), self.k, rng))
            found = without_twins(search(solvers[0], starts, proposals if self.moves else None))
        best, histories = finish(solvers, found)
        return [
            self._described(sample, Candidates(*(part[[problem]] for part in best)), histories[problem])
            for problem, sample in enumerate(samples)
        ]

    def _described(self, sample: Sample, best: Candidates, history: Array) -> Fit:
        least_width, widths = decode(best.theta)[2].min() / FINE_STEPS_PER_STD, sample.upper - sample.lower
        if ((widths > least_width) & (widths <= _least_width(sample))).any():  # a component as narrow as the grid
            best, (history,) = self._solver([sample], [least_width]).converge(best)
        density = _density(sample, best.theta[0, 0], self.background, ordered=self.ordered, tied=self.tied)
        history = history + sample.log_density_shift()
        return Fit(density, bool(best.converged[0, 0]), history, best.loss[0, 0], bool(best.flaw[0, 0]))

    def _given_start(self, sample: Sample) -> Array:
        (weights, means, precisions), k = self.given, self.k
        if means is None:
            means = sample.values[sample.index_at((np.arange(k) + 0.5) / k)] + 1e-3 * np.arange(k)
        else:
            means = (means[:, 0] - sample.centre) / sample.scale
        stds = 1 / k if precisions is None else precisions.ravel() ** -0.5 / sample.scale
        weights = np.full(k, 1 / k) if weights is None else np.maximum(weights, 1e-12)
        return encode(weights, means, np.broadcast_to(stds, k), np.log([0.01]))

    def resampler(self, sample: Sample, n_starts: int, rng: np.random.Generator) -> Resampler | None:
        """Return None if each resample must begin at the user's start."""
        if any(part is not None for part in self.given):
            return None
        (coarse, fine, *_), proposals = self._solvers([sample])
        best = search(coarse, partition_starts(proposals.histograms, spread_cuts(n_starts, self.k, rng)), proposals)
        best = finish([coarse, fine], best)[0]
        solver = fine.on(pool(fine.model.observations, [adaptive_edges(sample, 8 * default_bin_count(sample.n))]))
        # Far finer than a resample's own noise.
        return Resampler(replace(solver, tol=max(self.tol, 1e-4 / sample.n)), rivals(solver, best, proposals))


def _least_width(sample: Sample) -> float:
    return 0.0 if len(sample.wide) <= _FEW_INTERVALS else _NARROW_INTERVAL


@dataclass(frozen=True)
class ColumnEvolution:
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
        histograms = Histograms.of_samples(samples, edges)
        return Objective(histograms, discrepancy, self.k, self.tolerance, self.shrinkage, self.background)

    def _search(self, objective: Objective, n_islands: int, rng: np.random.Generator) -> tuple[Candidates, Array]:
        """Return each column's best mixture within the cap, and the (columns, generations) least errors."""
        champions, history = evolve_columns(objective, self.strategy, n_islands, rng)
        solver, proposals = Polish(objective), self._proposals(objective)
        if not self.strategy.polish:
            return solver.within_cap(champions).first(1), history
        best = search(solver, champions, proposals).first(1)
        if objective.shrinkage:
            shaped = search(
                Polish(replace(objective, shaped=True)), best.theta, _ShapeProposals(proposals, best.loss[:, 0])
            )
            price = 0.75 * np.log(objective.histograms.n + 20)
            better = (shaped.loss[:, 0] + price < best.loss[:, 0]) & (
                objective.overlap(shaped.theta[:, 0]) < _SHAPE_OVERLAP
            )
            shaped.loss[:, 0] += price
            for kept, new in zip(best, shaped, strict=True):
                kept[better, 0] = new[better, 0]
        return best._replace(theta=objective.meet_cap(best.theta[:, 0])[:, None]), history

    def _proposals(self, objective: Objective) -> ColumnProposals:
        return ColumnProposals(objective.histograms, self.background, tolerance=self.tolerance)

    def fit(self, samples: Sequence[Sample], islands: range, rng: np.random.Generator) -> list[Fit]:
        """Return the best fit of each sample that the islands find."""
        best, history = self._search(self.objective(samples), len(islands), rng)
        return [
            Fit(_density(sample, genes, self.background, ordered=self.ordered), bool(converged), errors, float(loss))
            for sample, errors, (genes,), (loss,), _, (converged,) in zip(samples, history, *best, strict=True)
        ]

    def resampler(self, sample: Sample, n_islands: int, rng: np.random.Generator) -> Resampler | None:
        """Return None if each resample needs a whole search."""
        if not self.strategy.polish:
            return None
        objective = self.objective([sample])
        best = self._search(objective, n_islands, rng)[0]
        objective = replace(objective, shaped=bool(best.theta[0, 0, SKEW:BACKGROUND].any()))
        starts = rivals(Polish(objective), best, self._proposals(objective))
        return Resampler(Polish(replace(objective, shrinkage=_RESAMPLE_SHRINKAGE * self.shrinkage)), starts)


@dataclass(frozen=True)
class _ShapeProposals:
    """Moves for a fit with a shared skew and tail weight, where that is clearly better or the normal fit is poor."""

    proposals: ColumnProposals
    normal_loss: Array
    patience = 1

    def wanted(self, found: Candidates) -> Array:
        histograms = self.proposals.histograms
        gains = found.loss[:, 0] + 0.75 * np.log(histograms.n + 20) < self.normal_loss
        return gains | (self.normal_loss > 1.3 * histograms.n_bins)

    def moves(self, theta: Array, problems: Array) -> Array:
        return self.proposals.moves(theta, problems)


def _pareto_distance(samples: Sequence[Sample], points: list[Array]) -> tuple[list[Array], WindowDistance]:
    parts = [
        pareto_windows(sample, at[:: 1 + len(at) // _MAX_WINDOWS]) for sample, at in zip(samples, points, strict=True)
    ]
    windows = np.zeros((len(parts), *np.max([weights.shape for _, weights in parts], axis=0)))
    for padded, (_, weights) in zip(windows, parts, strict=True):
        padded[: weights.shape[0], : weights.shape[1]] = weights
    return [edges for edges, _ in parts], WindowDistance(windows)
