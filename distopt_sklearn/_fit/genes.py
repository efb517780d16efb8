"""A one-column mixture as a flat vector: k log weights, k means, k log stds, any shape, log background odds."""

import numpy as np

from .._kernels.arrays import Array
from .._model.background import MAX_SHARE

SKEW, TAILS, BACKGROUND = -3, -2, -1
N_EXTRAS = 3


def n_components(genes: Array) -> int:
    return (genes.shape[-1] - 1) // 3


def decode(genes: Array) -> tuple[Array, Array, Array]:
    """Return the weights, means and stds, each (..., k)."""
    k = n_components(genes)
    weights = np.exp(genes[..., :k])
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights, genes[..., k : 2 * k], np.exp(genes[..., 2 * k : 3 * k])


def encode(weights: Array, means: Array, stds: Array, extras: Array) -> Array:
    """Return the genes of components, with ``extras`` as the shape and background."""
    k = means.shape[-1]
    genes = np.empty((*means.shape[:-1], 3 * k + np.shape(extras)[-1]))
    genes[..., :k], genes[..., k : 2 * k], genes[..., 2 * k : 3 * k] = np.log(weights), means, np.log(stds)
    genes[..., 3 * k :] = extras
    return genes


def in_order(genes: Array) -> Array:
    """Return (b, p) genes with the components in ascending order of mean, so that like is crossed with like."""
    k = n_components(genes)
    order = genes[:, k : 2 * k].argsort(axis=1)
    columns = np.concatenate([order, order + k, order + 2 * k], axis=1)
    result = genes.copy()
    result[:, : 3 * k] = genes[np.arange(len(genes))[:, None], columns]
    return result


def background_share(genes: Array) -> Array:
    odds = np.exp(genes[..., BACKGROUND])
    return np.minimum(odds / (1 + odds), MAX_SHARE)
