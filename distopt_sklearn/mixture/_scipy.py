"""A fitted one-column model as a SciPy distribution."""

from typing import Any

from scipy import stats

from .._data.recording import OPEN
from .._model.column import ColumnDensity


def to_scipy(density: ColumnDensity) -> Any:
    start, end = density.recording.window()
    parts = [stats.Normal(mu=mean, sigma=std) for mean, std in zip(density.means, density.stds, strict=True)]
    weights = density.weights
    if density.recording.truncation != OPEN:
        weights = weights * [part.cdf(start, end) for part in parts]
        parts = [stats.truncate(part, start, end) for part, weight in zip(parts, weights, strict=True) if weight]
        weights = weights[weights > 0]
    if density.recording.log_scale:
        parts = [stats.exp(part) for part in parts]
    return stats.Mixture(parts, weights=weights / weights.sum())
