"""Ways to start and to vary one-column mixtures. Genes are (columns, candidates, p)."""

import numpy as np

from .._kernels.arrays import Array
from .genes import BACKGROUND, N_EXTRAS, SKEW, decode, encode, in_order, n_components
from .histograms import N_QUANTILES, Histograms, take

_ONE_STD = np.array([0.16, 0.5, 0.84])[:, None, None, None]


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
    return encode(np.maximum(shares, 0.01), middle, stds, _plain_extras(histograms))


def even_cuts(count: int, k: int) -> Array:
    """Return (count, k - 1) cuts that fill the unit cube evenly: multiples of irrational steps."""
    return (np.arange(1, count + 1)[:, None] * np.exp(np.arange(1, k) / np.pi) + 0.5) % 1


def uniform_starts(histograms: Histograms, k: int, count: int, rng: np.random.Generator) -> Array:
    """Return mixtures drawn uniformly within the data's range, as the paper starts."""
    weights, means, stds = rng.random((3, count, k))
    (lowest, highest), (narrowest, widest) = histograms.mean_range.T, histograms.std_range.T
    means = lowest[:, None, None] + means * (highest - lowest)[:, None, None]
    stds = narrowest[:, None, None] + stds * (widest - narrowest)[:, None, None]
    return encode((weights + 1e-9) / weights.sum(axis=1, keepdims=True), means, stds, _plain_extras(histograms))


def _plain_extras(histograms: Histograms) -> Array:
    """Return a background of about one row, and normal shapes."""
    extras = np.zeros((len(histograms.n), 1, N_EXTRAS))
    extras[:, 0, BACKGROUND] = np.log(0.003 + 0.5 / np.maximum(histograms.n, 10))
    return extras


def redraw(histograms: Histograms, genes: Array, rng: np.random.Generator) -> Array:
    """Draw a random number of each candidate's genes afresh: the paper's uniform mutation."""
    count, p = genes.shape[1:]
    order = rng.random((count, p - N_EXTRAS))
    chosen = np.zeros((count, p), dtype=bool)
    chosen[:, :-N_EXTRAS] = order <= np.maximum(rng.random((count, 1)) ** 2, order.min(axis=1, keepdims=True))
    return np.where(chosen, uniform_starts(histograms, n_components(genes), count, rng), genes)


def jitter(genes: Array, progress: float, rng: np.random.Generator) -> Array:
    """Nudge some of the genes, by steps of many sizes that shrink as the search goes on."""
    k, shape = n_components(genes), genes.shape[1:]
    sizes = 0.5 * 0.1 ** (rng.random((shape[0], 1)) + 0.5 * progress)
    noise = rng.standard_normal(shape) * (rng.random(shape) < 0.3) * sizes
    noise[:, SKEW:] = 0.0
    result = genes + noise
    result[..., k : 2 * k] += noise[:, k : 2 * k] * np.expm1(genes[..., 2 * k : 3 * k])
    return result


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
    return encode(parts[0], parts[1], parts[2], genes[:, -N_EXTRAS:])


def all_relocations(genes: Array, excess: Array, *, splits: bool = True) -> Array:
    """Return the (b, moves, p) ways to relocate a component of (b, p) genes: to the ``excess``, or to split another."""
    k = n_components(genes)
    merged, target = np.divmod(np.arange(k * (k - 1)), k) if splits else (np.arange(k - 1), np.arange(1, k))
    parents, places = (part.repeat(len(merged), axis=0) for part in (in_order(genes), excess))
    moves = relocate(parents, np.tile(merged, len(genes)), np.tile(target, len(genes)), places)
    return moves.reshape(len(genes), len(merged), genes.shape[1])


def is_settled(agreeing: Array, misfit_per_bin: Array, overlap: Array) -> Array:
    """Whether relocating is futile: half of the starts reached one close fit, whose components stand well apart."""
    return (agreeing >= 0.5) & (misfit_per_bin < 1.3) & (overlap < 0.4)
