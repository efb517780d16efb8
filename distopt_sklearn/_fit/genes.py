"""A one-column mixture as a flat vector: k log weights, k means, k log stds, log background odds, skew, tails."""

import numpy as np

from .._kernels.arrays import Array

BACKGROUND, SKEW, TAILS = -3, -2, -1
N_EXTRAS = 3


def n_components(genes: Array) -> int:
    return (genes.shape[-1] - N_EXTRAS) // 3


def decode(genes: Array) -> tuple[Array, Array, Array]:
    """Return the weights, means and stds, each (..., k)."""
    k = n_components(genes)
    weights = np.exp(genes[..., :k])
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights, genes[..., k : 2 * k], np.exp(genes[..., 2 * k : 3 * k])


def encode(weights: Array, means: Array, stds: Array, extras: Array | float = 0.0) -> Array:
    """Return the genes of components, with ``extras`` as the background and shape."""
    k = means.shape[-1]
    genes = np.empty((*means.shape[:-1], 3 * k + N_EXTRAS))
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
    return odds / (1 + odds)
