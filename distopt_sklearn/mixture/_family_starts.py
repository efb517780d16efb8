"""Memberships to start EM from: fresh ones, and rearrangements of a fit that may be stuck."""

from itertools import combinations, permutations

import numpy as np

from .._kernels.arrays import Array
from .._model.density import normalise

_MOST_SPLITS = 12
_MOST_SWAPS = 10


def random_memberships(count: int, k: int, n: int, rng: np.random.Generator) -> Array:
    """Return (count, k, n) fractional memberships, in proportion to random integers from 1 to 10."""
    draws = rng.integers(1, 11, (count, k, n))
    return draws / draws.sum(axis=1, keepdims=True)


def spread_memberships(features: Array, weights: Array, count: int, k: int, rng: np.random.Generator) -> Array:
    """Return (count, k, n) partitions of rows with (f, n) features, of three sorts in turn.

    The sorts are k-means; the nearest of k distant rows when a few features count most; and k small neighbourhoods
    with the other rows left out, which suits classes that differ in shape more than in place.
    """
    sort = np.arange(count) % 3
    emphasis = np.where(sort[:, None] == 1, rng.gamma(0.4, size=(count, len(features))), 1.0)
    norms = emphasis @ features**2

    def distances(centres: Array) -> Array:
        scaled = centres * emphasis[:, None]
        return np.maximum(norms[:, None] - 2 * scaled @ features + np.vecdot(scaled, centres)[:, :, None], 0.0)

    to_seeds = np.empty((count, k, len(weights)))
    nearest = np.ones((count, len(weights)))
    for seed in range(k):
        running = np.cumsum(weights * (nearest + 1e-9), axis=1)
        rows = (running < rng.random((count, 1)) * running[:, -1:]).sum(axis=1)
        to_seeds[:, seed] = distances(features.T[rows, None])[:, 0]
        nearest = to_seeds[:, : seed + 1].min(axis=1)
    memberships = _nearest(to_seeds)
    moved = memberships
    for _ in range(3):
        shares = moved * weights
        moved = _nearest(distances(shares @ features.T / (shares.sum(axis=2, keepdims=True) + 1e-12)))
    memberships[sort == 0] = moved[sort == 0]
    size = min(max(len(weights) // (4 * k), 5), len(weights) - 1)
    local = to_seeds[sort == 2]
    memberships[sort == 2] = local <= np.partition(local, size, axis=2)[:, :, size, None] + 1e-7
    return memberships


def _nearest(distances: Array) -> Array:
    """Share each row among its nearest centres, with slack so that ties fall the same way in any units."""
    closest = distances <= distances.min(axis=1, keepdims=True) + 1e-7
    return closest / closest.sum(axis=1, keepdims=True)


def rearrangements(
    log_joint: Array, features: Array, heaps: list[Array], weights: Array, kinds: list[int], rng: np.random.Generator
) -> Array:
    """Return (m, k, n) memberships in which one component has moved, or two of different families have swapped."""
    k = len(log_joint)
    memberships = log_joint.copy()
    log_density = normalise(memberships)
    without, spare = _without_each(log_joint, log_density, weights)
    pairs = list(permutations(spare, 2))
    if len(pairs) > _MOST_SPLITS:
        # Favour moving the components that would be missed least into those that look most like two.
        gains = [_halved(features, shares, rng)[1] for shares in memberships * weights]
        missed, whole = np.argsort(spare), np.argsort(np.argsort(gains)[::-1])
        keys = np.array([(1 + missed[dropped]) * (1 + whole[split]) for dropped, split in pairs])
        pairs = [pairs[pair] for pair in np.argsort(keys * rng.gamma(3, size=len(keys)))[:_MOST_SPLITS]]
    moves = []
    for dropped, split in pairs:
        far_side, _ = _halved(features, without[dropped][split] * weights, rng)
        moves.append(_handed_over(without[dropped], dropped, far_side, split))
    ranked = np.sort(log_density)
    worst = [log_density <= ranked[int(share * len(ranked))] + 1e-9 for share in (0.02, 0.15)]
    for dropped in spare[:2]:
        moves += [_given(without[dropped], dropped, rows) for rows in worst + heaps]
    swaps = [list(pair) for pair in combinations(range(k), 2) if kinds[pair[0]] != kinds[pair[1]]]
    for swap in rng.permutation(len(swaps))[:_MOST_SWAPS]:
        moves.append(memberships.copy())
        moves[-1][swaps[swap]] = memberships[swaps[swap][::-1]]
    return np.array(moves)


def rescues(log_joint: Array, weights: Array, rows: Array) -> Array:
    """Return (m, k, n) memberships that give some rows to one of the components that would be missed least."""
    without, spare = _without_each(log_joint, normalise(log_joint.copy()), weights)
    return np.array([_given(without[dropped], dropped, rows) for dropped in spare[:2]])


def _without_each(log_joint: Array, log_density: Array, weights: Array) -> tuple[list[Array], Array]:
    """Return the memberships with each component left out, and the components from least to most missed."""
    without, losses = [], []
    for dropped in range(len(log_joint)):
        rest = log_joint.copy()
        rest[dropped] = -np.inf
        losses.append((log_density - normalise(rest)) @ weights)
        without.append(rest)
    return without, np.argsort(losses)


def _given(memberships: Array, receiver: int, rows: Array) -> Array:
    return np.where(rows, np.arange(len(memberships))[:, None] == receiver, memberships)


def find_heaps(columns: Array, weights: Array) -> list[Array]:
    """Return the rows of the two heaviest ties in (d, n) measurements, such as zeros or a detection limit."""
    heaps = []
    for column in columns:
        values, which = np.unique(column, return_inverse=True)
        totals = np.bincount(which, weights) * ~np.isnan(values)
        usual = np.sort(totals)[len(totals) // 2]
        for value in np.argsort(-totals, kind="stable")[:2]:
            if totals[value] >= 4 * usual and len(values) > 5:
                heaps.append((totals[value] / usual, which == value))
    return [rows for _, rows in sorted(heaps, key=lambda heap: -heap[0])[:2]]


def _handed_over(memberships: Array, receiver: int, rows: Array, giver: int) -> Array:
    result = memberships.copy()
    result[receiver], result[giver] = memberships[giver] * rows, memberships[giver] * ~rows
    return result


def _halved(features: Array, shares: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Return which rows lie beyond a component's centre along its longest axis, and how bimodal it is there."""
    shares = shares + 1e-60
    centred = features - (features @ shares / shares.sum())[:, None]
    along = rng.normal(size=len(features)) @ centred
    for _ in range(4):
        axis = centred @ (along * shares)
        along = axis / (np.linalg.norm(axis) + 1e-300) @ centred
    # The share of the variance that lies between the two sides is 2 / pi for a normal, and more for two groups.
    between = (np.abs(along) @ shares) ** 2 / (along**2 @ shares * shares.sum() + 1e-300)
    return along > 1e-9, (between - 2 / np.pi) * np.sqrt(shares.sum())
