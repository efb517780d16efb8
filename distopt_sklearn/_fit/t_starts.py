"""Starting mixtures, made from partitions of the rows."""

from dataclasses import replace

import numpy as np

from .._kernels.arrays import Array, blocks
from .._kernels.multinormal import weighted_moments
from .t_batch import Mixtures
from .t_model import Model, runs_in_order

_LLOYD_STEPS = 6
_REACH = 6.0  # standard units beyond which a row pulls no harder on a varied start


def draw_starts(model: Model, numbers: range, method: str, rng: np.random.Generator) -> Array:
    """Return the states of the numbered starts; ``method`` is "auto" or one of scikit-learn's ``init_params``."""
    chunks = (numbers[block] for block in blocks(len(numbers), model.batch_size))
    return np.vstack([_from_memberships(model, _memberships(model, chunk, method, rng)) for chunk in chunks])


def simple_start(model: Model, tries: int, rng: np.random.Generator) -> Array:
    """Return the (1, p) state of a good fit with independent columns, which has too few parameters to fit noise."""
    simple = replace(model, covariance_type="diag", borrowed=0.0)
    runs = simple.run(draw_starts(simple, range(tries), "auto", rng), 1e-3, 2, rough=True)
    best = simple.decode(runs.states[runs_in_order(runs.objective, simple.collapsed(runs.states))[:1]])
    if not model.independent:
        best = replace(best, covariances=best.covariances[..., None] * np.eye(model.d))
    return model.encode(best)


def start_at_means(model: Model, means: Array) -> Array:
    """Return the (1, p) state with these means, and the weights and covariances of the rows nearest to each."""
    memberships = _nearest(model.table.filled[None], means[None])
    state = _from_memberships(model, memberships)
    Mixtures.unpack(state, model.k, model.d).means[:] = means
    return state


def start_with_group(model: Model, others: Mixtures, rows: Array) -> Array:
    """Return the (1, p) state that parts the table as a mixture of k - 1 does, and gives a mask of rows the last."""
    joint = others.normals.log_density(model.table.columns.T) + np.log(others.weights.T)
    labels = np.where(rows, model.k - 1, joint.argmax(axis=0))
    return _from_memberships(model, (labels == np.arange(model.k)[:, None])[None])


def _memberships(model: Model, numbers: range, method: str, rng: np.random.Generator) -> Array:
    """Return (b, k, n) memberships of the rows."""
    table, k = model.table, model.k
    if method == "random" or k == 1:
        shares = rng.random((len(numbers), k, table.n_rows))
        return shares / shares.sum(axis=1, keepdims=True)
    if method == "auto":
        views, spread_out, settled = _varied_views(model, numbers, rng)
    else:
        views = np.broadcast_to(table.filled, (len(numbers), *table.columns.shape))
        spread_out = np.full(len(numbers), method != "random_from_data")
        settled = np.full(len(numbers), method == "kmeans")
    centres = _seed_centres(views, table.shares, k, spread_out, rng)
    for _ in range(_LLOYD_STEPS * settled.any()):
        weights = _nearest(views, centres) * table.shares
        totals = weights @ np.ones((table.n_rows, 1))
        np.divide(weights @ views.mT, totals, out=centres, where=settled[:, None, None] & (totals > 0))
    return _nearest(views, centres)


def _varied_views(model: Model, numbers: range, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the (b, d, n) rows as each start measures them, and which starts use k-means++ and Lloyd's steps."""
    columns, d = model.table.filled, model.d
    # Far rows are drawn in but keep their order, so that neither strays nor a distant group decide every start.
    tamed = _REACH * np.arcsinh(columns / _REACH)
    views = np.repeat(tamed[None], len(numbers), axis=0)
    kinds = np.array(numbers) % 6
    for view, kind in zip(views, kinds, strict=True):
        if kind in (1, 4):
            # A few columns dominate, as they may in the data's own units or in the truth.
            view *= np.exp(rng.normal(0.0, 1.5 if kind == 1 else 0.7, (d, 1)))
    if (kinds == 2).any() and d < model.table.n_rows and d <= 200:
        # Whitening brings out groups that lie side by side along a strong correlation.
        values, vectors = np.linalg.eigh(np.cov(tamed, aweights=model.table.shares, bias=True))
        views[kinds == 2] = (vectors / np.sqrt(values + 1e-4 * values[-1])).T @ tamed
    return views, kinds != 5, (kinds != 5) & (kinds != 3)


def _seed_centres(views: Array, shares: Array, k: int, spread_out: Array, rng: np.random.Generator) -> Array:
    """Return (b, k, d) distinct rows: by greedy k-means++ where ``spread_out``, and otherwise at random."""
    count, d, n = views.shape
    starts, norms = np.arange(count), np.einsum("bdn,bdn->bn", views, views)
    centres, nearest = np.empty((count, k, d)), np.full((count, n), np.inf)
    chance = np.broadcast_to(shares, (count, n))
    for component in range(k):
        running = np.cumsum(chance, axis=1)
        draws = rng.random((count, 2 + int(np.log(k)) if component else 1)) * running[:, -1:]
        picks = (running[:, None, :-1] < draws[:, :, None]).sum(axis=2)
        candidates = views[starts[:, None], :, picks]
        distances = norms[:, None] - 2 * candidates @ views + norms[starts[:, None], picks][:, :, None]
        distances = np.clip(distances, 0.0, nearest[:, None])
        # A pair of candidates may be equally good, and rounding error must not choose between them.
        potential = (distances @ shares) * (1 + 1e-9 * np.arange(picks.shape[1]))
        best = np.argmin(potential, axis=1) * spread_out
        centres[:, component], nearest = candidates[starts, best], distances[starts, best]
        chance = shares * np.where(spread_out[:, None], nearest, nearest > 1e-12 * (1 + norms))
    return centres


def _nearest(views: Array, centres: Array) -> Array:
    """Return the (b, k, n) mask of each row's nearest centres; a tie counts for both."""
    closeness = centres @ views
    closeness -= 0.5 * np.vecdot(centres, centres)[:, :, None]
    return closeness >= closeness.max(axis=1, keepdims=True) - 1e-9


def _from_memberships(model: Model, memberships: Array) -> Array:
    """Return states with the moments of each part, drawn a little towards the pooled variances."""
    table, (count, k, n), d = model.table, memberships.shape, model.d
    weights = ((memberships + 1e-12) * table.shares).reshape(-1, n)
    totals = weights.sum(axis=1, keepdims=True)
    columns = table.filled
    means = weights @ columns.T / totals
    if table.gapped:
        missing = np.isnan(table.columns)
        means *= totals / (weights @ ~missing.T)
    means, variances = weighted_moments(table.columns.T, weights, means, np.ones(means.shape))
    covariances = variances
    if not model.independent:
        diagonal = np.maximum(variances, model.floor)[:, :, None] * np.eye(d)
        means, covariances = weighted_moments(table.columns.T, weights, means, diagonal)
    totals = totals.reshape(count, k)
    pooled = np.einsum("bk,bkd->bd", totals, variances.reshape(count, k, d)).repeat(k, axis=0)
    # Without this a part of few rows would start collapsed, and stay so.
    trust = 1 / (1 + (model.fewest_rows / (1e-3 + memberships @ table.support)) ** 2).reshape(-1, 1)
    if k > 1 and model.independent:
        covariances = trust * covariances + (1 - trust) * pooled
    elif k > 1:
        covariances = trust[:, :, None] * covariances + ((1 - trust) * pooled)[:, :, None] * np.eye(d)
    covariances = model.regularise(covariances).reshape(count, k, *covariances.shape[1:])
    return model.encode(Mixtures(totals / totals.sum(axis=1, keepdims=True), means.reshape(count, k, d), covariances))
