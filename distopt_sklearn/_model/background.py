"""The thin, heavy-tailed density that takes the stray values: a Cauchy as wide as the bulk of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.observations import Observations
from .._data.sample import Sample
from .._kernels.arrays import Array

MAX_SHARE = 0.1
_BULK = np.array([0.05, 0.5, 0.95])


@dataclass(frozen=True)
class Background:
    """A Cauchy density in each column, with numbers or arrays that broadcast against the values.

    Its position and width come from the data alone, so they are the same for every k.
    """

    centre: Any
    width: Any

    @classmethod
    def of(cls, sample: Sample) -> "Background":
        """Return the background of one column, in the sample's standard units."""
        return cls._around(*sample.values[sample.index_at(_BULK)])

    @classmethod
    def of_rows(cls, observations: Observations) -> "Background":
        """Return the background of exact rows, as (problems, d, 1) arrays."""
        order = observations.values.argsort(axis=2)
        values = np.take_along_axis(observations.values, order, axis=2)
        running = (np.take_along_axis(observations.counts[:, None], order, axis=2) * ~np.isnan(values)).cumsum(axis=2)
        places = [(running < level * running[..., -1:]).sum(axis=2, keepdims=True) for level in _BULK * (1 + 1e-11)]
        return cls._around(*(np.take_along_axis(values, place, axis=2) for place in places))

    @classmethod
    def _around(cls, low: Any, middle: Any, high: Any) -> "Background":
        # Many strays on one side must not stretch it.
        return cls(middle, np.clip(high - low, 1.0, 30.0))

    def in_units(self, centre: Any, scale: Any) -> "Background":
        """Return the background of ``centre + scale * x``."""
        return Background(centre + scale * self.centre, scale * self.width)

    def log_joint_density(self, values: Array) -> Array:
        """Return the log density of the observed cells of (..., d, n) rows."""
        logs = self.log_density(values)
        return logs[..., 0, :] if values.shape[-2] == 1 else np.nansum(logs, axis=-2)

    def cdf(self, x: Array) -> Array:
        return np.arctan2(self.width, self.centre - x) / np.pi

    def log_mass(self, lower: Array, upper: Array) -> Array:
        """Return the log mass between bounds, accurately however far out they lie."""
        low, high = (np.clip((bound - self.centre) / self.width, -1e150, 1e150) for bound in (lower, upper))
        return np.log(np.maximum(np.arctan2(high - low, 1 + high * low) / np.pi, 1e-300))

    def log_density(self, x: Array) -> Array:
        result = np.clip((x - self.centre) / self.width, -1e150, 1e150)
        result *= result
        result += 1
        return np.subtract(-np.log(np.pi * self.width), np.log(result, out=result), out=result)
