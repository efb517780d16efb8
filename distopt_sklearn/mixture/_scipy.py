"""A fitted one-column model as a SciPy distribution."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from .._data.recording import OPEN
from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .._model.curves import Curves, Scores, node_moments


class _Group:
    """One shaped group, in the form that ``scipy.stats.make_distribution`` takes."""

    __make_distribution_version__ = "1.16.0"
    parameters = ()
    support = (-np.inf, np.inf)

    def __init__(self, curves: Curves) -> None:
        self.curves = curves

    def _scores(self, x: Array) -> Array:
        return Scores(self.curves, np.ravel(x)).u.reshape(np.shape(x))

    def logpdf(self, x: Array) -> Array:
        return self.curves.log_density(np.ravel(x)).reshape(np.shape(x))

    def pdf(self, x: Array) -> Array:
        return np.exp(self.logpdf(x))

    def cdf(self, x: Array) -> Array:
        return ndtr(self._scores(x))

    def ccdf(self, x: Array) -> Array:
        return ndtr(-self._scores(x))

    def icdf(self, p: Array) -> Array:
        return self.curves.quantiles(ndtri(np.ravel(p))).reshape(np.shape(p))

    def moment(self, order: int, kind: str) -> Array | None:
        return node_moments(self.curves.nodes() ** order)[0][0] if kind == "raw" else None


def to_scipy(density: ColumnDensity) -> Any:
    curves, weights = density.curves, density.seen_weights
    if curves.is_normal:
        parts = [stats.Normal(mu=mean, sigma=std) for mean, std in zip(density.means, density.stds, strict=True)]
    else:
        parts = [stats.make_distribution(_Group(curves.groups(group)))() for group in np.arange(len(weights))[:, None]]
    parts = [part for part, weight in zip(parts, weights, strict=True) if weight]
    if density.recording.truncation != OPEN:
        parts = [stats.truncate(part, *density.recording.window()) for part in parts]
    if density.recording.log_scale:
        parts = [stats.exp(part) for part in parts]
    return stats.Mixture(parts, weights=weights[weights > 0])
