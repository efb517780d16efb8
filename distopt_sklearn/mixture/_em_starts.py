"""A start for EM that the user gave."""

from typing import Any

import numpy as np

from .._data.sample import Sample
from .._fit.genes import encode
from .._kernels.arrays import Array
from .._validation import as_numbers


def read_initial_parameters(
    weights: Any, means: Any, precisions: Any, k: int, d: int, covariance_type: str
) -> dict[str, Array | None]:
    """Return the three ``*_init`` parameters as checked arrays."""
    shape = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[covariance_type]
    weights, means = _shaped("weights_init", weights, (k,)), _shaped("means_init", means, (k, d))
    precisions = _shaped("precisions_init", precisions, shape)
    if weights is not None and (weights.min() < 0 or abs(weights.sum() - 1) > 1e-6):
        raise ValueError(f"weights_init must lie in the range [0, 1] and add up to 1; got {weights}.")
    if precisions is not None and covariance_type in ("full", "tied"):
        roots = np.sqrt(np.abs(np.diagonal(precisions, axis1=-2, axis2=-1))) + 1e-150
        scaled = precisions / roots[..., None] / roots[..., None, :]
        if not np.allclose(scaled, scaled.mT, atol=1e-6) or np.linalg.eigvalsh(scaled).min() <= 0:
            raise ValueError("precisions_init must be symmetric and positive-definite.")
    elif precisions is not None and precisions.min() <= 0:
        raise ValueError("precisions_init must be positive.")
    return {"weights_init": weights, "means_init": means, "precisions_init": precisions}


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Array | None:
    if value is None:
        return None
    array = as_numbers(name, value)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite and have the shape {shape}; got shape {array.shape}.")
    return array


def column_start(
    sample: Sample, k: int, weights_init: Array | None, means_init: Array | None, precisions_init: Array | None
) -> Array:
    """Return the genes of a start on one column, filling in what the user left out."""
    if means_init is None:
        means = sample.values[sample.index_at((np.arange(k) + 0.5) / k)] + 1e-3 * np.arange(k)
    else:
        means = (means_init[:, 0] - sample.centre) / sample.scale
    stds = 1 / k if precisions_init is None else precisions_init.ravel() ** -0.5 / sample.scale
    weights = np.full(k, 1 / k) if weights_init is None else np.maximum(weights_init, 1e-12)
    return encode(weights, means, np.broadcast_to(stds, k), np.array([np.log(0.01), 0.0, 0.0]))
