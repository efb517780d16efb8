"""Maximum likelihood for a batch of columns: rank varied starts on a summary, and finish the best on the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.bins import adaptive_edges, default_bin_count
from .._data.sample import Sample
from .._kernels.arrays import Array
from .._kernels.squarem import run_em
from .._model.background import Background
from .._model.column import FINE_STEPS_PER_STD, ColumnDensity
from .._model.density import Fit
from .._model.discrepancy import pearson
from . import column_moves as operators
from .column_step import ColumnStep, EMOptions, Evidence, exact_evidence, handicap, is_collapsed, summarise
from .expected_counts import Expectation
from .genes import background_share, decode, in_order
from .histograms import N_QUANTILES, Histograms

_FINE_CELLS = 4096
_FIRST_ITERATIONS, _RELOCATION_ITERATIONS, _ROUGH_TOL = 6, 5, 1e-4
_FINALISTS, _FINALIST_MARGIN = 3, 4.0  # the margin is in log-likelihood
_MAX_RELOCATIONS = 32


class _Candidates(NamedTuple):
    """Runs on (columns, candidates) axes."""

    genes: Array
    value: Array  # mean log-likelihood, or a lower bound on it, less any handicap
    converged: Array
    collapsed: Array
    history: Array  # of arrays

    def ranked(self) -> "_Candidates":
        return self.pick(np.lexsort((-self.value, self.collapsed)))

    def pick(self, order: Array) -> "_Candidates":
        return _Candidates(*(part[np.arange(len(order))[:, None], order] for part in self))

    def first(self, count: int) -> "_Candidates":
        return _Candidates(*(part[:, :count] for part in self))

    def joined(self, other: "_Candidates") -> "_Candidates":
        return _Candidates(*(np.concatenate(parts, axis=1) for parts in zip(self, other, strict=True)))


def default_starts(k: int) -> int:
    return min(2 * k + 4, 32)


def fit_columns(
    samples: Sequence[Sample],
    k: int,
    starts: range | Array,
    options: EMOptions,
    rng: np.random.Generator,
    ordered: bool,
) -> list[Fit]:
    """Return each sample's fit from the numbered ``starts``, or from the given (columns, candidates, p) genes."""
    # On a grid this fine, values are first taken as exact; _finish looks again if a component turns out narrow.
    evidence = [exact_evidence(sample, _least_width(sample)) for sample in samples]
    fine = [_fine_summary(sample, one) for sample, one in zip(samples, evidence, strict=True)]
    step = ColumnStep(samples, fine, options)
    if isinstance(starts, range):
        found = _explore(samples, fine, k, starts, options, rng)
        best = _run(step, _distinct_leaders(found, step.n), options)
        if (best.collapsed.all(axis=1) & ~found.collapsed.all(axis=1)).any():
            best = best.joined(_run(step, found, options))
    else:
        best = _run(step, _unrun(starts), options)
    best = best.ranked()
    return [
        _finish(sample, _Candidates(*(part[[column], :1] for part in best)), summary is exact, options, ordered)
        for column, (sample, summary, exact) in enumerate(zip(samples, fine, evidence, strict=True))
    ]


def rival_maxima(
    sample: Sample, k: int, n_starts: int, options: EMOptions, rng: np.random.Generator
) -> tuple[Evidence, Array]:
    """Return a summary of a sample, and the (candidates, p) genes of the maxima that a resample might prefer."""
    evidence = _fine_summary(sample, exact_evidence(sample, _least_width(sample)))
    step = ColumnStep([sample], [evidence], options)
    found = _explore([sample], [evidence], k, range(n_starts), options, rng)
    best = _distinct_leaders(_run(step, _distinct_leaders(found, step.n), options).ranked(), step.n)
    rivals = np.isfinite(best.value[0]) & (best.collapsed[0] <= best.collapsed[0, 0])
    return summarise(evidence, adaptive_edges(sample, 8 * default_bin_count(sample.n))), best.genes[0, rivals]


def _least_width(sample: Sample) -> float:
    return 0.0 if len(sample.wide) <= 64 else 0.02


def _fine_summary(sample: Sample, evidence: Evidence) -> Evidence:
    # The more rows, the dearer each exact pass, and so the nearer the summary must bring the fit.
    n_cells = int(np.clip(8 * np.sqrt(len(evidence.points)), 600, _FINE_CELLS))
    return evidence if len(evidence.points) <= 2 * n_cells else summarise(evidence, adaptive_edges(sample, n_cells))


def _explore(
    samples: Sequence[Sample], fine: list[Evidence], k: int, starts: range, options: EMOptions, rng: np.random.Generator
) -> _Candidates:
    """Return short runs from partitions of the data, and from relocations of the best of them, best first."""
    edges = [adaptive_edges(sample, max(2 * default_bin_count(sample.n), 6 * k)) for sample in samples]
    histograms = Histograms.stack([Histograms.of(*pair) for pair in zip(samples, edges, strict=True)])
    step = ColumnStep(samples, [summarise(*pair) for pair in zip(fine, edges, strict=True)], options)
    cuts = rng.random((len(starts), k - 1))
    if starts.start == 0:  # the default starts are the same from every seed
        fixed = cuts[: default_starts(k)]
        fixed[:] = operators.even_cuts(len(fixed), k)
    cuts[::2] = (np.arange(k - 1) + 0.5 + cuts[::2]) / k  # every other start is spread over the whole column
    if starts.start == 0:
        cuts[:2] = np.arange(1, k) / k
    brief = replace(options, tol=max(options.tol, _ROUGH_TOL), max_iter=min(options.max_iter, _FIRST_ITERATIONS))
    found = _run(step, _unrun(operators.partition_starts(histograms, cuts)), brief).ranked()
    columns, improving = np.arange(len(samples)), np.full(len(samples), k > 1 and len(starts) > 1)
    brief = replace(brief, max_iter=min(options.max_iter, _RELOCATION_ITERATIONS))
    # Likelihood often rewards a slight, wide component under all the others, which no partition suggests.
    low, middle, high = histograms.quantiles[:, [4, N_QUANTILES // 2, -5]].T
    broad = np.column_stack([np.full(len(samples), 0.05), middle, high - low + 1])
    for round_ in range(2 * k):
        if not improving.any():
            break
        leader = found.genes[:, 0]
        expectation = Expectation(histograms, leader, columns, background=options.background)
        expected = expectation.counts
        if not round_:
            agreeing = ((found.value[:, :1] - found.value) * step.n[:, None] < 2.0).mean(axis=1)
            misfit = pearson(histograms.counts, expected) / histograms.n_bins
            improving &= ~operators.is_settled(agreeing, misfit, expectation.binned_overlap()) | found.collapsed[:, 0]
            if not improving.any():
                break
        moves = operators.all_relocations(leader, operators.largest_excess(histograms, expected, columns))
        moves = np.concatenate([moves, operators.all_relocations(leader, broad, splits=False)], axis=1)
        if moves.shape[1] > _MAX_RELOCATIONS:
            promise = _run(step, _unrun(moves), replace(brief, max_iter=min(brief.max_iter, 1)), False)
            moves = promise.ranked().genes[:, :_MAX_RELOCATIONS]
        moved = _run(step, _unrun(moves), brief)
        moved.value[~improving] = -np.inf  # so that a column fares the same in any batch
        before, found = found.value[:, 0], found.joined(moved).ranked()
        improving &= (found.value[:, 0] - before) * step.n > 0.5 + 1e-4 * step.n
    return found


def _distinct_leaders(found: _Candidates, n: Array) -> _Candidates:
    """Return the best few runs that head for different maxima and may still win; spare places are marked -inf."""
    found = found.first(16)
    _, means, stds = decode(in_order(found.genes.reshape(-1, found.genes.shape[-1])).reshape(found.genes.shape))
    apart = np.abs(means[:, :, None] - means[:, None]) / np.minimum(stds[:, :, None], stds[:, None])
    apart = (apart + np.abs(np.log(stds[:, :, None] / stds[:, None]))).max(axis=-1)
    passed_over = np.tril(apart < 0.5, -1).any(axis=2)
    passed_over |= (found.value[:, :1] - found.value) > _FINALIST_MARGIN / n[:, None] + 1e-3
    found.value[passed_over] = -np.inf
    return found.pick(passed_over.argsort(axis=1, kind="stable")[:, :_FINALISTS])


def _unrun(genes: Array) -> _Candidates:
    history = np.empty(genes.shape[:2], dtype=object)
    history.fill(np.empty(0))
    return _Candidates(
        genes, np.zeros(history.shape), np.zeros(history.shape, bool), np.zeros(history.shape, bool), history
    )


def _run(step: ColumnStep, starts: _Candidates, options: EMOptions, accelerate: bool = True) -> _Candidates:
    """Continue every candidate whose value is not -inf."""
    result = _Candidates(*(part.copy() for part in starts))
    result.value[:, 0] = 0.0
    live = np.nonzero(result.value > -np.inf)
    owners = live[0]
    runs = run_em(
        lambda genes, run: step(genes, owners[run]),
        starts.genes[live],
        tol=options.tol,
        max_iter=options.max_iter,
        accelerate=accelerate,
    )
    sound = np.isfinite(runs.objective)
    result.genes[live] = np.where(sound[:, None], runs.states, starts.genes[live])
    ended = result.genes[live], step.n[owners], step.floors[owners]
    result.value[live], result.converged[live] = runs.objective - handicap(*ended), runs.converged
    result.collapsed[:] = True
    result.collapsed[live] = ~sound | is_collapsed(*ended)
    for run, place in enumerate(zip(*live, strict=True)):
        earlier, later = starts.history[place], runs.history(run)
        result.history[place] = np.concatenate([earlier, later]) if len(earlier) else later
    return result


def _finish(sample: Sample, best: _Candidates, is_exact: bool, options: EMOptions, ordered: bool) -> Fit:
    """Return the fit in the column's own units, after any passes over the exact rows that it still needs."""
    least_width = min(_least_width(sample), decode(best.genes)[2].min() / FINE_STEPS_PER_STD)
    widths = sample.upper - sample.lower
    if not is_exact or ((widths > least_width) & (widths <= _least_width(sample))).any():
        best = _run(ColumnStep([sample], [exact_evidence(sample, least_width)], options), best, options)
    genes, value, converged, collapsed, history = (part[0, 0] for part in best)
    weights, means, stds = decode(genes)
    density = ColumnDensity.of_sample(
        sample,
        (weights, means, np.maximum(stds, sample.std_floor)),
        Background.of(sample) if options.background else None,
        float(background_share(genes)),
        ordered=ordered,
        tied=options.tied,
    )
    # A summary of rounded values is not a strict bound, so a step on it that the rows then undercut is left out.
    history = history[history <= np.minimum.accumulate(history[::-1])[::-1]][-options.max_iter :]
    return Fit(density, bool(converged), history + sample.log_density_shift(), -float(value), bool(collapsed))
