"""Varied partitions of the rows, to start from."""

import numpy as np

from .._kernels.arrays import Array

_LLOYD_STEPS = 6
# The sorts of start that "auto" takes in turn.
_K_MEANS, _FEW_COLUMNS, _SEEDS, _REWEIGHTED, _NEIGHBOURHOODS = _SORTS = range(5)
# A few columns dominate some starts, as they may in the data's own units or in the truth: the spread of log emphasis.
_EMPHASIS = np.array([0.0, 1.5, 0.0, 0.7, 0.0])


def partition(features: Array, counts: Array, k: int, numbers: range, method: str, rng: np.random.Generator) -> Array:
    """Return the (starts, k, n) memberships of rows with (f, n) features."""
    n, shares = len(counts), counts / counts.sum()
    if method == "random":
        draws = rng.random((len(numbers), k, n))
        return draws / draws.sum(axis=1, keepdims=True)
    sorts = (
        np.array(numbers) % len(_SORTS)
        if method == "auto"
        else np.full(len(numbers), _K_MEANS if method == "kmeans" else _SEEDS)
    )
    views = features * np.exp(_EMPHASIS[sorts, None, None] * rng.standard_normal((len(sorts), len(features), 1)))
    centres = _seed_centres(views, shares, k, (sorts != _NEIGHBOURHOODS) & (method != "random_from_data"), rng)
    settled = ~np.isin(sorts, [_SEEDS, _NEIGHBOURHOODS])
    for _ in range(_LLOYD_STEPS * settled.any()):
        weights = nearest(views, centres) * shares
        totals = weights @ np.ones((n, 1))
        np.divide(weights @ views.mT, totals, out=centres, where=settled[:, None, None] & (totals > 0))
    memberships = nearest(views, centres)
    # Small neighbourhoods, with the other rows left out, suit classes that differ in shape more than in place.
    local, size = sorts == _NEIGHBOURHOODS, min(max(n // (4 * k), 5), n - 1)
    distances = np.vecdot(features.T, features.T) - 2 * centres[local] @ features
    memberships[local] = distances <= np.partition(distances, size, axis=2)[..., size, None] + 1e-7
    return memberships


def _seed_centres(views: Array, shares: Array, k: int, spread_out: Array, rng: np.random.Generator) -> Array:
    """Return (b, k, d) distinct rows: by greedy k-means++ where ``spread_out``, and otherwise at random."""
    count, d, n = views.shape
    starts, norms = np.arange(count), np.einsum("bdn,bdn->bn", views, views)
    centres, least = np.empty((count, k, d)), np.full((count, n), np.inf)
    chance = np.broadcast_to(shares, (count, n))
    for component in range(k):
        running = np.cumsum(chance, axis=1)
        draws = rng.random((count, 2 + int(np.log(k)) if component else 1)) * running[:, -1:]
        picks = (running[:, None, :-1] < draws[:, :, None]).sum(axis=2)
        candidates = views[starts[:, None], :, picks]
        distances = norms[:, None] - 2 * candidates @ views + norms[starts[:, None], picks][:, :, None]
        distances = np.clip(distances, 0.0, least[:, None])
        # A pair of candidates may be equally good, and rounding error must not choose between them.
        potential = (distances @ shares) * (1 + 1e-9 * np.arange(picks.shape[1]))
        best = np.argmin(potential, axis=1) * spread_out
        centres[:, component], least = candidates[starts, best], distances[starts, best]
        chance = shares * np.where(spread_out[:, None], least, least > 1e-12 * (1 + norms))
    return centres


def nearest(views: Array, centres: Array) -> Array:
    """Return the (b, k, n) mask of each row's nearest centres; a tie counts for both."""
    closeness = centres @ views
    closeness -= 0.5 * np.vecdot(centres, centres)[:, :, None]
    return closeness >= closeness.max(axis=1, keepdims=True) - 1e-9
