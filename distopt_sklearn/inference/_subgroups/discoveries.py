"""False discovery rates for a table of tested columns."""

import numpy as np
from scipy.stats import false_discovery_control

from ..._kernels.arrays import Array, blocks
from ..._kernels.squarem import run_em
from .comparison import n_one_group_classes

_MAX_LEARNED = 3000
_PRIOR_COLUMNS = 30.0  # imagined one-group columns, which keep a narrow table from learning much
_CAUTION = 2.0  # multiplies the odds of one group, for true shapes that fall between the catalogue's
_ITERATIONS = 15


def adjust_pvalues(pvalues: Array, statistics: Array, piled: Array, likelihoods: Array) -> Array:
    """Return the least false discovery rate at which each column is selected.

    A p-value allows for the worst one-group shape, which few columns have, so Benjamini-Hochberg alone spends little
    of the rate. The table shows how common each shape is, and so how likely each column is to be one group.
    ``likelihoods`` has a row for each column that is not ``piled``.
    """
    adjusted = false_discovery_control(pvalues)
    # The likelihood of a column with a pile is too rough to learn from.
    if not piled.all():
        learned = np.maximum(_learned_rates(statistics[~piled], likelihoods), pvalues[~piled])
        adjusted[~piled] = np.minimum(adjusted[~piled], learned)
    return adjusted


def _learned_rates(statistics: Array, likelihoods: Array) -> Array:
    """Return the expected share of one-group columns among those at least as likely to hold groups as each."""
    order = np.argsort(statistics, kind="stable")
    stride = -(-len(order) // _MAX_LEARNED)
    columns_per_class = stride * _class_sizes(likelihoods[order[stride // 2 :: stride]])
    one_group = np.concatenate(
        [_chance_of_one_group(likelihoods[b], columns_per_class) for b in blocks(len(order), 256)]
    )
    ranked = np.sort(one_group)
    # One more false hit is always allowed for, so that the learned rate never rests on a handful of columns.
    rates = np.minimum.accumulate(((1 + np.cumsum(ranked)) / np.arange(1, len(ranked) + 1))[::-1])[::-1]
    return rates[ranked.searchsorted(one_group, side="right") - 1]


def _prior(n_classes: int) -> Array:
    return (np.arange(n_classes) < n_one_group_classes()) * (_PRIOR_COLUMNS / n_one_group_classes())


def _class_sizes(likelihoods: Array) -> Array:
    """Return the expected number of columns in each class, by EM on the classes' shares."""
    n_columns, n_classes = likelihoods.shape
    prior = _prior(n_classes)
    likelihoods = np.maximum(likelihoods, 1e-15, dtype=float)

    def sizes_at(shares: Array) -> tuple[Array, Array]:
        totals = likelihoods @ shares
        return shares * ((1 / totals) @ likelihoods), totals

    def step(states: Array, _: Array) -> tuple[Array, Array]:
        shares = np.exp(np.maximum(states[0] - states.max(), -30.0))
        shares /= shares.sum()
        sizes, totals = sizes_at(shares)
        objective = (np.log(totals).sum() + prior @ np.log(shares)) / n_columns
        return np.array([objective]), np.log((sizes + prior + 1e-4) / (n_columns + _PRIOR_COLUMNS))[None]

    start = np.log(prior / _PRIOR_COLUMNS + 0.1 / n_classes)
    return sizes_at(np.exp(run_em(step, start[None], tol=1e-5, max_iter=_ITERATIONS).states[0]))[0]


def _chance_of_one_group(likelihoods: Array, sizes: Array) -> Array:
    """Return each column's posterior probability of one group, given the other columns."""
    prior = _prior(len(sizes))
    own = likelihoods * (sizes + prior)
    own /= own.sum(axis=1, keepdims=True)
    # No column may vouch for itself.
    joint = likelihoods * (np.maximum(sizes - own, 0.0) + prior)
    joint[:, : n_one_group_classes()] *= _CAUTION
    return joint[:, : n_one_group_classes()].sum(axis=1) / joint.sum(axis=1)
