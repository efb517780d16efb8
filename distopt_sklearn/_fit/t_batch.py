"""A batch of mixtures, held as one array so that the EM loop can extrapolate it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.arrays import Array
from .._kernels.multinormal import Normals


@dataclass(frozen=True)
class Mixtures:
    """b mixtures of k components. Shared or spherical covariances are repeated to fill the shape."""

    weights: Array  # (b, k)
    means: Array  # (b, k, d)
    covariances: Array  # (b, k, d, d), or (b, k, d) for independent columns

    def pack(self) -> Array:
        """Return the (b, p) states."""
        count = len(self.weights)
        return np.concatenate([self.weights, self.means.reshape(count, -1), self.covariances.reshape(count, -1)], 1)

    @classmethod
    def unpack(cls, states: Array, k: int, d: int) -> "Mixtures":
        """Return views of packed states."""
        shape = (len(states), k, d)
        covariances = states[:, k + k * d :]
        covariances = covariances.reshape(shape if covariances.shape[1] == k * d else (*shape, d))
        return cls(states[:, :k], states[:, k : k + k * d].reshape(shape), covariances)

    @cached_property
    def normals(self) -> Normals:
        """All b * k components as one stack."""
        means, covariances = (part.reshape(-1, *part.shape[2:]) for part in (self.means, self.covariances))
        return Normals(means, covariances)

    def __getitem__(self, which: Array) -> "Mixtures":
        return Mixtures(self.weights[which], self.means[which], self.covariances[which])
