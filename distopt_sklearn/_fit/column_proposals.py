"""Starts and moves for mixtures of one column, guided by its histogram. Genes are (columns, candidates, p)."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array, take
from .._model.discrepancy import pearson
from .expected_counts import ExpectedCounts
from .genes import BACKGROUND, decode, encode, in_order, n_components
from .histograms import N_QUANTILES, Histograms
from .search import Candidates, Flaw

_ONE_STD = np.array([0.16, 0.5, 0.84])[:, None, None, None]
# Moves are futile where this share of the starts came this near one fit, with this misfit per bin and this overlap.
_CONSENSUS, _CLOSE_FIT, _APART = 0.5, 1.3, 0.4
_BROAD_WEIGHT = 0.05
_MOST_COMPARED = 16
_TWINS = 0.5  # the shift in standard units, plus the log ratio of spreads, within which components are alike


@dataclass(frozen=True)
class ColumnProposals:
    histograms: Histograms
    background: bool
    tolerance: float = 1.0
    broad: bool = False  # likelihood often rewards a slight, wide component, which no partition suggests
    patience = 1

    def _expected(self, genes: Array, problems: Array) -> ExpectedCounts:
        shaped = genes.shape[1] % 3 == 0 and bool(genes[:, -3:-1].any())
        return ExpectedCounts(self.histograms, genes, problems, background=self.background, shaped=shaped)

    def wanted(self, found: Candidates) -> Array:
        expected = self._expected(found.theta[:, 0], np.arange(len(found.theta)))
        agreeing = found.agreement(4.0 if self.broad else 0.05)
        misfit = pearson(self.histograms.counts, expected.counts) / self.histograms.n_bins
        apart = expected.binned_overlap() < min(_APART, 0.9 * self.tolerance)
        settled = (agreeing >= _CONSENSUS) & (misfit < _CLOSE_FIT) & apart & (found.loss.shape[1] > 2)
        return ~settled | (found.flaw[:, 0] > 0)

    def moves(self, theta: Array, problems: Array) -> Array:
        moves = [relocations(theta, largest_excess(self.histograms, self._expected(theta, problems).counts, problems))]
        if self.broad:
            low, middle, high = self.histograms.quantiles[problems][:, [4, N_QUANTILES // 2, -5]].T
            wide = np.column_stack([np.full(len(theta), _BROAD_WEIGHT), middle, high - low + 1])
            moves.append(relocations(theta, wide, splits=False))
        return np.concatenate(moves, axis=1)


def partition_starts(histograms: Histograms, cuts: Array, n_extras: int = 1) -> Array:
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
    return encode(np.maximum(shares, 0.01), middle, stds, plain_extras(histograms, n_extras))


def spread_cuts(count: int, k: int, rng: np.random.Generator) -> Array:
    """Return (count, k - 1) cuts: two into equal shares, and the rest a randomly shifted lattice in the unit cube."""
    cuts = (np.arange(count)[:, None] * np.exp(np.arange(1, k) / np.pi) + rng.random(k - 1)) % 1
    cuts[::2] = (np.arange(k - 1) + 0.5 + cuts[::2]) / k  # every other start is spread over the whole column
    cuts[:2] = np.arange(1, k) / k
    return cuts


def plain_extras(histograms: Histograms, n_extras: int) -> Array:
    """Return a background of about one row, and normal shapes."""
    extras = np.zeros((len(histograms.n), 1, n_extras))
    extras[:, 0, BACKGROUND] = np.log(0.003 + 0.5 / np.maximum(histograms.n, 10))
    return extras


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


def relocate(genes: Array, merged: Array, target: Array, excess: Array) -> Array:
    """Merge components ``merged`` and ``merged + 1`` of (b, p) ordered genes, and use the freed one elsewhere.

    It splits component ``target`` or, where that names the freed one itself, moves to the ``excess``.
    """
    parts = np.array(decode(genes))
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
    return encode(parts[0], parts[1], parts[2], genes[:, 3 * n_components(genes) :])


def relocations(genes: Array, excess: Array, *, splits: bool = True) -> Array:
    """Return the (b, moves, p) ways to relocate a component of (b, p) genes: to the ``excess``, or to split another."""
    k = n_components(genes)
    merged, target = np.divmod(np.arange(k * (k - 1)), k) if splits else (np.arange(k - 1), np.arange(1, k))
    parents, places = (part.repeat(len(merged), axis=0) for part in (in_order(genes), excess))
    moves = relocate(parents, np.tile(merged, len(genes)), np.tile(target, len(genes)), places)
    return moves.reshape(len(genes), len(merged), genes.shape[1])


def without_twins(found: Candidates) -> Candidates:
    """Return the best ranked candidates, less those that are crawling toward the same optimum as a better one."""
    found = found.first(_MOST_COMPARED)
    _, means, stds = decode(in_order(found.theta.reshape(-1, found.theta.shape[-1])).reshape(found.theta.shape))
    apart = np.abs(means[:, :, None] - means[:, None]) / np.minimum(stds[:, :, None], stds[:, None])
    apart = (apart + np.abs(np.log(stds[:, :, None] / stds[:, None]))).max(axis=-1)
    return found._replace(flaw=np.where(np.tril(apart < _TWINS, -1).any(axis=2), Flaw.EMPTY, found.flaw)).ranked()
