"""The k components of a mixture, bound to observations: all that the model and its solvers know of a family."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .._data.observations import Observations
from .._kernels.arrays import Array

Assign = Callable[[slice, Array], Array]
"""The E-step: from a block of observations and its (b, k, m) log weighted densities to the rows each component gets."""


class Refit(NamedTuple):
    """What a sweep over the observations gives for each of b runs."""

    theta: Array  # (b, p), the components' next parameters
    sizes: Array  # (b, k), the rows that each was given
    log_prior: Array | float  # (b,), the rest of the objective at the parameters that the sweep began with


class Components(ABC):
    """Parameters ``theta`` come as (b, p) for a batch of runs. EM extrapolates, so any finite theta must be safe."""

    kinds: list[int]  # the components of one kind are interchangeable
    observations: Observations
    batch_size: int  # how many runs a sweep should take at once
    work: float  # roughly the multiplications in one sweep of one run
    weight_prior = 0.0  # the rows that each component is given for nothing
    ascends = True  # no M-step lowers the objective, once near its fixed point
    may_jump = True  # the fixed point is a maximum, so a jump that gains leads toward it

    @property
    def k(self) -> int:
        return len(self.kinds)

    @property
    @abstractmethod
    def n_parameters(self) -> float:
        """The free parameters of the mixture."""

    @abstractmethod
    def on(self, observations: Observations) -> Self:
        """Return the same components on a summary of the observations."""

    @abstractmethod
    def sweep(self, theta: Array, log_weights: Array, problems: Array, assign: Assign, rough: bool) -> Refit:
        """Pass the log weighted densities through ``assign``, a block at a time, and refit to the rows it gives."""

    @abstractmethod
    def log_joint(self, theta: Array, log_weights: Array) -> Array:
        """Return the (b, k, n) log weighted densities of a table's rows."""

    @abstractmethod
    def start(self, memberships: Array) -> Array:
        """Return the theta fitted to (b, k, n) memberships of a table's rows."""

    @abstractmethod
    def features(self) -> Array:
        """Return (f, n) coordinates of a table's rows, of about unit spread, in which like rows lie close."""

    def carried(self, theta: Array, summary: Self) -> Array:
        """Return the theta that stands here for one fitted to a summary."""
        return theta

    def degeneracy(self, theta: Array, weights: Array, problems: Array) -> tuple[Array, Array | float]:
        """Return which runs have a component that has collapsed, and the deviance that each is charged for spikes."""
        return np.zeros(len(theta), dtype=bool), 0.0
