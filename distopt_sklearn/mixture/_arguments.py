"""Read the compound arguments of the Gaussian estimators."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from .._data.bins import MAX_BINS
from .._data.recording import closed
from .._kernels.arrays import Array
from .._validation import as_numbers, check_number


def read_limits(name: str, value: Any, words: Collection[str] = ()) -> Any:
    """Return None, one of ``words``, or a (low, high) pair with None for an open end."""
    if value is None or (isinstance(value, str) and value in words):
        return value
    allowed = ", ".join([*map(repr, words), "None"])
    problem = f"{name} must be {allowed} or (low, high) with low < high and None for an open end; got {value!r}."
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise ValueError(problem)
    ends = [open_end if end is None else end for end, open_end in zip(value, (-np.inf, np.inf), strict=True)]
    if not all(isinstance(end, Real) for end in ends) or not ends[0] < ends[1]:
        raise ValueError(problem)
    return tuple(float(end) if np.isfinite(end) else None for end in ends)


def check_limits(censoring: Any, truncation: Any) -> None:
    """Require valid limits that leave something to be censored."""
    censoring, truncation = read_limits("censoring", censoring, ["auto"]), read_limits("truncation", truncation)
    if isinstance(censoring, tuple) and truncation is not None:
        start, end = closed(truncation)
        if not all(start < limit < end for limit in censoring if limit is not None):
            raise ValueError(
                f"censoring={censoring} must lie inside truncation={truncation}. Use censoring where rows past a "
                "limit were kept, and truncation where they were lost."
            )


def read_resolution(value: Any, n_features: int) -> Any:
    """Return "auto", None, or one rounding step per column."""
    if np.ndim(value) == 0:
        check_number("resolution", value, 0, also=["auto", None])
        return value if value is None or isinstance(value, str) else np.full(n_features, float(value))
    steps = as_numbers("resolution", value)
    if steps.shape != (n_features,) or not (np.isfinite(steps) & (steps >= 0)).all():
        raise ValueError(f"resolution must give one step of 0 or more for each of {n_features} columns; got {value!r}.")
    return steps


def read_bins(n_bins: Any) -> int | Array | None:
    """Return a count, edges, or None for "auto"."""
    if np.ndim(n_bins) == 0:
        check_number("n_bins", n_bins, 3, MAX_BINS, integer=True, also=["auto"])
        return None if isinstance(n_bins, str) else int(n_bins)
    edges = as_numbers("n_bins", n_bins)
    if edges.ndim != 1 or not 4 <= len(edges) <= MAX_BINS + 1 or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"n_bins given as edges must be 4 to {MAX_BINS + 1} strictly ascending numbers.")
    return edges


def read_points(name: str, values: Any) -> Array:
    """Return a number, a 1-D array or one column as a flat array."""
    table = as_numbers(name, values)
    if table.ndim > 2 or (table.ndim == 2 and table.shape[1] != 1):
        raise ValueError(f"{name} must be a number, a 1-D array or one column; got shape {table.shape}.")
    return table.reshape(-1)


def read_levels(q: Any) -> Array:
    levels = read_points("q", q)
    if ((levels < 0) | (levels > 1)).any():
        raise ValueError("q must lie between 0 and 1. Divide percentages by 100.")
    return levels


def read_histogram(counts: Any, edges: Any) -> tuple[Array, Array]:
    counts, edges = as_numbers("counts", counts), as_numbers("edges", edges)
    if counts.ndim != 1 or edges.shape != (counts.size + 1,):
        raise ValueError(
            f"edges must be one longer than counts, as numpy.histogram returns them; got shapes {counts.shape} for "
            f"counts and {edges.shape} for edges."
        )
    if not (edges[1:] > edges[:-1]).all():
        raise ValueError("edges must be strictly ascending, without NaN. Only the outer two may be infinite.")
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise ValueError("counts must be finite and not negative. Write an empty bin as 0.")
    return counts, edges


def read_components(weights: Any, means: Any, stds: Any) -> tuple[Array, Array, Array]:
    """Return weights (k,) that add up to 1, and means and stds (k, d), in ascending order of mean."""
    weights = as_numbers("weights", weights)
    means, stds = (as_numbers(name, value) for name, value in (("means", means), ("stds", stds)))
    means, stds = (part[:, None] if part.ndim == 1 else part for part in (means, stds))
    if weights.ndim != 1 or means.ndim != 2 or means.shape != stds.shape or not 0 < len(weights) == len(means):
        raise ValueError(
            "weights, means and stds must have one entry (or row) per component; got shapes "
            f"{weights.shape}, {means.shape} and {stds.shape}."
        )
    if not all(np.isfinite(part).all() for part in (weights, means, stds)) or weights.min() <= 0 or stds.min() <= 0:
        raise ValueError("weights and stds must be positive, and all three must be finite.")
    order = np.lexsort(means.T[::-1])
    return weights[order] / weights.sum(), means[order], stds[order]


def read_initial_parameters(
    weights: Any, means: Any, precisions: Any, k: int, d: int, covariance_type: str
) -> tuple[Array | None, Array | None, Array | None]:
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
    return weights, means, precisions


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Array | None:
    if value is None:
        return None
    array = as_numbers(name, value)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite and have the shape {shape}; got shape {array.shape}.")
    return array
