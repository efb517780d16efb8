"""Starts and moves for mixtures of one column, guided by its histogram. Genes are (columns, candidates, p)."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array, take
from .._model.discrepancy import pearson
from .expected_counts import ExpectedCounts, Mixtures
from .genes import Layout
from .histograms import N_QUANTILES, Histograms
from .search import Candidates, Flaw

_ONE_STD = np.array([0.16, 0.5, 0.84])[:, None, None, None]
# Relocating is futile where this share of the starts came near one fit, with this misfit per bin and this overlap.
_CONSENSUS, _CLOSE_FIT, _APART = 0.5, 1.3, 0.4
_BROAD_WEIGHT = 0.05
_MOST_COMPARED = 16
_TWINS = 0.5  # the shift in standard units, plus the log ratio of spreads, within which components are alike
_FIRST_SCALES = np.array([[0.0, 0.0], [0.7, 0.0], [0.7, 0.5], [-0.7, 0.5]])  # the bend and the origin
_SEED = 1e-3  # the genes of a trait that has just been added


@dataclass(frozen=True)
class Relocations:
    """Merge two components, and use the freed one elsewhere."""

    layout: Layout
    histograms: Histograms
    background: bool
    alike: float  # the deviance between runs that head for one optimum, as far as the solver takes them
    tolerance: float = 1.0
    broad: bool = False  # likelihood often rewards a slight, wide component, which no partition suggests
    patience = 1

    def _expected(self, genes: Array, problems: Array) -> ExpectedCounts:
        return ExpectedCounts(Mixtures(self.layout, self.histograms, genes, problems), self.background)

    def wanted(self, found: Candidates, starts: Candidates) -> Array:
        expected = self._expected(found.theta[:, 0], np.arange(len(found.theta)))
        misfit = pearson(self.histograms.counts, expected.counts) / self.histograms.n_bins
        apart = expected.binned_overlap() < min(_APART, 0.9 * self.tolerance)
        settled = (
            (starts.agreement(self.alike) >= _CONSENSUS) & (misfit < _CLOSE_FIT) & apart & (starts.loss.shape[1] > 2)
        )
        return (~settled | (found.flaw[:, 0] > 0)) & (self.layout.k > 1)

    def moves(self, theta: Array, problems: Array) -> Array:
        excess = largest_excess(self.histograms, self._expected(theta, problems).counts, problems)
        moves = [relocations(self.layout, theta, excess)]
        if self.broad:
            low, middle, high = self.histograms.quantiles[problems][:, [4, N_QUANTILES // 2, -5]].T
            wide = np.column_stack([np.full(len(theta), _BROAD_WEIGHT), middle, high - low + 1])
            moves.append(relocations(self.layout, theta, wide, splits=False))
        return np.concatenate(moves, axis=1)


@dataclass(frozen=True)
class TraitMoves:
    """Add or take away a scale, its origin, the skews or the tails."""

    layout: Layout
    histograms: Histograms
    scaled: bool  # the scale may bend
    patience = 1

    def wanted(self, found: Candidates, starts: Candidates) -> Array:
        return np.ones(len(found.loss), dtype=bool)

    def moves(self, theta: Array, problems: Array) -> Array:
        layout, rows = self.layout, np.arange(len(theta))
        moves = theta[:, None].repeat(3 + 3 * self.scaled, axis=1)
        for move, places in enumerate([[layout.skews], [layout.tails], [layout.skews, layout.tails]]):
            for place in places:
                moves[:, move, place] = _SEED * ~theta[:, place].any(axis=1, keepdims=True)
        if self.scaled:
            # The scales are straight, from zero, from below the data and from above: each move tries another.
            bend, shift = theta[:, layout.power], theta[:, layout.origin]
            now = np.where(bend == 0, 0, np.where(shift == 0, 1, 2 + (bend < 0)))
            others = (now[:, None] + np.arange(1, 4)) % 4
            others[(others == 1) & np.isnan(self.histograms.origins[problems, :1])] = 2
            moves[rows, 3:, layout.power : layout.origin + 1] = _FIRST_SCALES[others]
        return moves


def partition_starts(histograms: Histograms, cuts: Array) -> Array:
    """Return the mixtures that describe the rows between (candidates, k - 1) cuts.

    Cuts are shares of the bins or, for every fourth candidate from the first, of the rows.
    """
    columns = np.arange(len(histograms.n))[:, None, None]
    last_bins = (np.sort(cuts, axis=1) * (histograms.n_bins[:, None, None] - 1)).astype(np.intp)
    levels = np.zeros((len(columns), len(cuts), cuts.shape[1] + 2))
    levels[..., 1:-1] = (histograms.counts.cumsum(axis=1) / histograms.n[:, None])[columns, last_bins]
    levels[:, ::4, 1:-1] = np.sort(cuts[::4], axis=1)
    levels[..., -1] = 1.0
    shares = levels[..., 1:] - levels[..., :-1]
    ranks = ((levels[..., :-1] + _ONE_STD * shares) * (N_QUANTILES - 1e-6)).astype(np.intp)
    low, middle, high = histograms.quantiles[columns, ranks]
    narrowest = np.maximum(histograms.std_range[:, 0], 2 / histograms.n_bins * 0.25)[:, None, None]
    stds = np.maximum(0.5 * (high - low), np.where(high > low, histograms.std_range[:, :1, None], narrowest))
    return Layout(cuts.shape[1] + 1).encode(np.maximum(shares, 0.01), middle, stds, thin_background(histograms))


def spread_cuts(count: int, k: int, rng: np.random.Generator) -> Array:
    """Return (count, k - 1) cuts: two into equal shares, and the rest a randomly shifted lattice in the unit cube."""
    cuts = (np.arange(count)[:, None] * np.exp(np.arange(1, k) / np.pi) + rng.random(k - 1)) % 1
    cuts[::2] = (np.arange(k - 1) + 0.5 + cuts[::2]) / k  # every other start is spread over the whole column
    cuts[:2] = np.arange(1, k) / k
    return cuts


def thin_background(histograms: Histograms) -> Array:
    """Return the (columns, 1, 1) gene of a background of about one row."""
    return np.log(0.003 + 0.5 / np.maximum(histograms.n, 10))[:, None, None]


def largest_excess(histograms: Histograms, expected: Array, columns: Array) -> Array:
    """Return the weight, mean and std (b, 3) of a component for the bins that each candidate most underfits."""
    excess = take(histograms.counts, columns) - expected
    rows = np.arange(len(expected))
    surprise = excess / np.sqrt(expected + 1)
    padded = np.zeros((len(rows), expected.shape[1] + 2))
    padded[:, 1:-1] = surprise
    worst = (surprise + 0.4 * np.maximum(padded[:, 2:] + padded[:, :-2], 0)).argmax(axis=1)
    share = np.maximum(1.5 * excess[rows, worst] / histograms.n[columns], 0.005)
    return np.stack([share, histograms.marks[columns, worst], 0.6 * histograms.widths[columns, worst]], axis=1)


def relocate(layout: Layout, genes: Array, merged: Array, target: Array, excess: Array) -> Array:
    """Merge components ``merged`` and ``merged + 1`` of (b, p) ordered genes, and use the freed one elsewhere.

    It splits component ``target`` or, where that names the freed one itself, moves to the ``excess``.
    """
    parts = np.array(layout.decode(genes))
    rows, freed = np.arange(len(genes)), merged + 1
    (w1, m1, s1), (w2, m2, s2) = parts[:, rows, merged], parts[:, rows, freed]
    share = w2 / (w1 + w2)
    # A slight component is dropped: averaging in a distant one would smear its neighbour.
    share = np.where(np.abs(share - 0.5) > 0.42, np.rint(share), share)
    variance = (1 - share) * s1**2 + share * s2**2 + share * (1 - share) * (m2 - m1) ** 2
    parts[:, rows, merged] = w1 + w2, m1 + share * (m2 - m1), np.sqrt(variance)
    weight, mean, std = parts[:, rows, target]
    parts[:, rows, target] = weight / 2, mean - 0.8 * std, 0.6 * std
    parts[:, rows, freed] = np.where(target == freed, excess.T, (weight / 2, mean + 0.8 * std, 0.6 * std))
    return layout.encode(parts[0], parts[1], parts[2], genes[:, layout.background :])


def relocations(layout: Layout, genes: Array, excess: Array, *, splits: bool = True) -> Array:
    """Return the (b, moves, p) ways to relocate a component of (b, p) genes: to the ``excess``, or to split another."""
    k = layout.k
    merged, target = np.divmod(np.arange(k * (k - 1)), k) if splits else (np.arange(k - 1), np.arange(1, k))
    parents, places = (part.repeat(len(merged), axis=0) for part in (layout.in_order(genes), excess))
    moves = relocate(layout, parents, np.tile(merged, len(genes)), np.tile(target, len(genes)), places)
    return moves.reshape(len(genes), len(merged), genes.shape[1])


def without_twins(layout: Layout, found: Candidates) -> Candidates:
    """Return the best ranked candidates, less those that are crawling toward the same optimum as a better one."""
    found = found.first(_MOST_COMPARED)
    _, means, stds = layout.decode(layout.in_order(found.theta))
    apart = np.abs(means[:, :, None] - means[:, None]) / np.minimum(stds[:, :, None], stds[:, None])
    apart = (apart + np.abs(np.log(stds[:, :, None] / stds[:, None]))).max(axis=-1)
    return found._replace(flaw=np.where(np.tril(apart < _TWINS, -1).any(axis=2), Flaw.EMPTY, found.flaw)).ranked()
