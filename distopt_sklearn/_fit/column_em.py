"""Fit a batch of columns by maximum likelihood, each as it would be alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.bins import Binning, adaptive_edges, default_bin_count
from .._data.observations import Observations
from .._data.sample import Sample
from .._data.summaries import pool
from .._kernels.arrays import Array
from .._model.background import Background
from .._model.column import FINE_STEPS_PER_STD, ColumnDensity
from .._model.curves import Curves
from .._model.density import Fit
from .._model.mixture import MixtureModel
from ..families._gaussian import GaussianComponents
from .column_evolution import LIGHT_SHRINKAGE, ColumnEvolution
from .column_proposals import Relocations, partition_starts, spread_cuts, without_twins
from .em import EM, finish
from .genes import Layout
from .histograms import Histograms
from .priors import Priors
from .resampling import Resampler
from .search import Candidates, rivals, search

_FINE_CELLS = 600, 4096
_FEW_INTERVALS, _NARROW_INTERVAL = 64, 0.02  # past so many, intervals this narrow in standard units begin as exact
_SHAPED_FIRST = 100.0  # per row: losses on bins and on values do not compare, and a shape was kept only where it gained
_ALIKE = 4.0  # the deviance between runs that a few iterations leave on the way to one maximum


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
    shaped: bool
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

    def _solvers(self, samples: Sequence[Sample]) -> tuple[list[EM], Relocations]:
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
        proposals = Relocations(
            Layout(self.k), Histograms.of_samples(samples, edges), self.background, _ALIKE, broad=True
        )
        return solvers[: 2 + (fine is not exact.model.observations)], proposals

    def fit(self, samples: Sequence[Sample], numbers: range, rng: np.random.Generator) -> list[Fit]:
        """Return the best fit of each sample that this many starts lead to."""
        solvers, proposals = self._solvers(samples)
        if any(part is not None for part in self.given):
            found = Candidates.unrun(np.array([[self._given_start(sample)] for sample in samples]))
        else:
            starts = partition_starts(proposals.histograms, spread_cuts(len(numbers), self.k, rng))
            found = without_twins(proposals.layout, search(solvers[0], starts, *([proposals] if self.moves else [])))
        best, histories = finish(solvers, found)
        fits = [
            self._described(sample, Candidates(*(part[[problem]] for part in best)), histories[problem])
            for problem, sample in enumerate(samples)
        ]

        return self._with_shapes(samples, best, fits) if self.shaped else fits

    def _shaping(self) -> ColumnEvolution:
        """Return the plan that learns a scale and shapes, by the likelihood of fine bins: EM has no M-step for them."""
        priors = Priors(LIGHT_SHRINKAGE, self.background, self.tied)
        return ColumnEvolution(self.k, "likelihood", Binning(), 1.0, priors, True, self.ordered, None)

    def _with_shapes(self, samples: Sequence[Sample], normal: Candidates, fits: list[Fit]) -> list[Fit]:
        plan = self._shaping()
        objective = plan.objective(samples)
        best = plan.straightened(objective, plan.polished(objective, samples, normal.theta))
        for column, (sample, (genes,)) in enumerate(zip(samples, best.theta, strict=True)):
            if objective.layout.traits(genes).any():
                density, loss = (
                    plan.density(objective, column, sample, genes),
                    best.loss[column, 0] - _SHAPED_FIRST * sample.n,
                )
                fits[column] = Fit(density, bool(best.converged[column, 0]), np.zeros(1), loss)
        return fits

    def _described(self, sample: Sample, best: Candidates, history: Array) -> Fit:
        least_width, widths = (
            Layout(self.k).decode(best.theta)[2].min() / FINE_STEPS_PER_STD,
            sample.upper - sample.lower,
        )
        if ((widths > least_width) & (widths <= _least_width(sample))).any():  # a component as narrow as the grid
            best, (history,) = self._solver([sample], [least_width]).converge(best)
        density = self._density(sample, best.theta[0, 0])
        history = history + sample.log_density_shift()
        return Fit(density, bool(best.converged[0, 0]), history, best.loss[0, 0], bool(best.flaw[0, 0]))

    def _density(self, sample: Sample, genes: Array) -> ColumnDensity:
        layout = Layout(self.k)
        weights, means, stds = layout.decode(genes)
        curves, strays = (
            Curves(means, np.maximum(stds, sample.std_floor)),
            Background.of(sample) if self.background else None,
        )
        share = layout.background_share(genes).item()
        return ColumnDensity.of_sample(sample, weights, curves, strays, share, ordered=self.ordered, tied=self.tied)

    def _given_start(self, sample: Sample) -> Array:
        (weights, means, precisions), k = self.given, self.k
        if means is None:
            means = sample.values[sample.index_at((np.arange(k) + 0.5) / k)] + 1e-3 * np.arange(k)
        else:
            means = (means[:, 0] - sample.centre) / sample.scale
        stds = 1 / k if precisions is None else precisions.ravel() ** -0.5 / sample.scale
        weights = np.full(k, 1 / k) if weights is None else np.maximum(weights, 1e-12)
        return Layout(k).encode(weights, means, np.broadcast_to(stds, k), np.log([0.01]))

    def resampler(self, sample: Sample, n_starts: int, rng: np.random.Generator) -> Resampler | None:
        """Return None if each resample must begin at the user's start."""
        if any(part is not None for part in self.given):
            return None
        (coarse, fine, *_), proposals = self._solvers([sample])
        best = search(coarse, partition_starts(proposals.histograms, spread_cuts(n_starts, self.k, rng)), proposals)
        best = finish([coarse, fine], best)[0]
        if self.shaped:
            plan = self._shaping()
            objective = plan.objective([sample])
            return plan.resampler_around(objective, sample, plan.polished(objective, [sample], best.theta))
        solver = fine.on(pool(fine.model.observations, [adaptive_edges(sample, 8 * default_bin_count(sample.n))]))
        # Far finer than a resample's own noise.
        others, solver = (
            rivals(solver, best, *([proposals] if self.k > 1 else [])),
            replace(solver, tol=max(self.tol, 1e-4 / sample.n)),
        )
        return Resampler(solver, best.theta[0, 0], others, partial(self._density, sample))


def _least_width(sample: Sample) -> float:
    return 0.0 if len(sample.wide) <= _FEW_INTERVALS else _NARROW_INTERVAL
