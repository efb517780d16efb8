"""The thin, heavy-tailed density that takes the stray values: a Cauchy as wide as the bulk of the data."""

from dataclasses import dataclass

import numpy as np

from .._data.sample import Sample
from .._kernels.arrays import Array

MAX_SHARE = 0.1
_BULK = np.array([0.05, 0.5, 0.95])


@dataclass(frozen=True)
class Background:
    """A Cauchy density. Its position and width come from the data alone, so they are the same for every k."""

    centre: float
    width: float

    @classmethod
    def of(cls, sample: Sample) -> "Background":
        """Return the background of a sample, in the sample's standard units."""
        low, middle, high = sample.values[sample.index_at(_BULK)]
        # Many strays on one side must not stretch it.
        return cls(float(middle), float(np.clip(high - low, 1.0, 30.0)))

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
