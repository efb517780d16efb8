"""Student's t family, for measurements with outliers."""

from typing import Any

import numpy as np
from scipy.special import betaln, digamma, zeta

from .._kernels.arrays import Array
from .._validation import check_number
from ._batch import ColumnsBatch
from ._continuous import Continuous
from ._cost import log_count, stating_cost
from ._scale import corrected_spread, stacked

_LEAST_DF, _MOST_DF = 1.0, 100.0


def _log_student(x: Array, location: Any, scale: Any, df: Any) -> Array:
    result = (x - location) * (1 / (scale * np.sqrt(df)))
    np.log1p(np.square(result, out=result), out=result)
    result *= -(df + 1) / 2
    result -= betaln(0.5, df / 2) + np.log(scale * np.sqrt(df))
    return result


def _df_information(df: Any) -> Any:
    """Return one row's Fisher information about the degrees of freedom."""
    return (zeta(2, df / 2) - zeta(2, (df + 1) / 2)) / 4 - (df + 5) / (2 * df * (df + 1) * (df + 3))


class StudentBatch(ColumnsBatch):
    """A state is each column's location and log scale, in robust standard units, and 1 / df."""

    def _bind(self) -> None:
        x, self.usable, self.offset = self._read()
        scales = [family._scale for family in self.families]
        self.centre, self.unit = stacked(scales, "centre"), stacked(scales, "bulk")
        self.floor = stacked(scales, "floor") / self.unit
        self.z = np.nan_to_num((x - self.centre[:, None]) / self.unit[:, None])
        self.usable = np.broadcast_to(self.usable, x.shape)
        self.gapped = self.usable.min(axis=1) == 0
        self.offset -= np.log(self.unit) @ self.usable
        self.lightest = 1 / np.array([family.df or _MOST_DF for family in self.families])
        self.heaviest = 1 / np.array([family.df or _LEAST_DF for family in self.families])
        self.initial = np.repeat([0.0, 0.0, 0.2], len(x))
        self.cost *= 15

    def _unpack(self, states: Array) -> tuple[Array, Array, Array]:
        locations, log_scales, tails = states.reshape(len(states), 3, -1).swapaxes(0, 1)
        scales = np.maximum(np.exp(np.minimum(log_scales, 100.0)), self.floor)
        return locations, scales, 1 / np.clip(tails, self.lightest, self.heaviest)

    def evaluate(self, states: Array) -> tuple[Array, Array]:
        locations, scales, dfs = self._unpack(states)
        total = np.tile(self.offset, (len(states), 1))
        for j, z in enumerate(self.z):
            part = _log_student(z, locations[:, j, None], scales[:, j, None], dfs[:, j, None])
            total += part * self.usable[j] if self.gapped[j] else part
        return total, np.log(scales).sum(axis=1)

    def update(self, states: Array, shares: Array) -> Array:
        locations, scales, dfs = self._unpack(states)
        sums = np.empty((5, *locations.shape))
        for j, z in enumerate(self.z):
            own = shares * self.usable[j] if self.gapped[j] else shares
            residuals = z - locations[:, j, None]
            squares = residuals**2
            stretch = squares / (scales[:, j, None] ** 2 * dfs[:, j, None]) + 1
            pulls = own / stretch
            sums[:2, :, j] = own.sum(axis=1), pulls.sum(axis=1)
            sums[2:, :, j] = np.vecdot(pulls, residuals), np.vecdot(pulls, squares), np.vecdot(own, np.log(stretch))
        counts, pull, first, second, log_stretch = sums + 1e-200
        shift = first / pull
        # Dividing by the total pull, not the count, has the same fixed point and gets there sooner.
        scatter = (second / pull - shift**2) * (counts + 1 / dfs)
        variances = np.maximum(corrected_spread(scatter, counts, 1.0), self.floor**2)
        # EM crawls in df, so it takes a step of Fisher scoring in 1 / df, shortened because the scale moves too.
        score = digamma((dfs + 1) / 2) - digamma(dfs / 2) + 1 - (log_stretch + pull * (dfs + 1) / dfs) / counts
        step = 0.6 * score / (2 * dfs * _df_information(dfs)) * counts / (counts + 2)
        tails = np.clip((1 - step) / dfs, 0.3 / dfs, 3 / dfs).clip(self.lightest, self.heaviest)
        return np.concatenate([locations + shift, 0.5 * np.log(variances), tails], axis=1)

    def fitted(self, state: Array) -> list[Any]:
        locations, scales, dfs = (part[0] for part in self._unpack(state[None]))
        return self._copies(location_=self.centre + self.unit * locations, scale_=self.unit * scales, df_=dfs)


class StudentT(Continuous):
    """Student's t distribution: a normal with heavy tails, which outliers barely move.

    Parameters
    ----------
    df : float, optional
        The degrees of freedom. By default each component estimates its own, from 1 to 100.
    accuracy : float, optional
        As for :class:`Normal`.

    Attributes
    ----------
    location_, scale_, df_, accuracy_ : float

    Examples
    --------
    >>> round(StudentT().fit([1.0, 2.0, 3.0, 4.0, 5.0, 1000.0]).location_)
    3
    """

    _batch = StudentBatch
    location_: float
    scale_: float
    df_: float

    def __init__(self, df: float | None = None, accuracy: float | None = None) -> None:
        self.df = df
        self.accuracy = accuracy

    @property
    def n_parameters(self) -> float:
        """The number of free parameters."""
        return 2 + (self.df is None)

    def prepare(self, X: Any, weights: Array) -> None:
        """Take the priors from the whole column."""
        check_number("df", self.df, 0.1, 1e4, also=[None])
        super().prepare(X, weights)

    def log_density(self, X: Any) -> Array:
        """Return the log density of each value."""
        return _log_student(np.asarray(X, dtype=float).ravel(), self.location_, self.scale_, self.df_)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new values."""
        return self.location_ + self.scale_ * rng.standard_t(self.df_, n_samples)

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the location and log scale, and the log of df unless it was given."""
        if not self._scale.extent:
            return 0.0
        df, log_n = self.df_, log_count(np.sum(weights))
        about_scale = 2 * df / (df + 3)
        log_fisher = 2 * (log_n - np.log(self.scale_)) + np.log(about_scale * (df + 1) / (df + 3))
        cost = stating_cost(-self._scale.log_volume, log_fisher, 2)
        if self.df is None:
            about_df = df**2 * (_df_information(df) - (2 / ((df + 1) * (df + 3))) ** 2 / about_scale)
            cost += stating_cost(-np.log(np.log(_MOST_DF / _LEAST_DF)), log_n + np.log(about_df))
        return cost
