"""What a fitted mixture is, apart from any estimator: a density over rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._kernels.arrays import Array, blocks


def normalise(log_joint: Array, counts: Array | None = None) -> Array:
    """Turn log weighted densities (..., k, n) into memberships in place; return the log of their sums (..., n).

    With ``counts`` (..., n), each row's memberships add up to its count.
    """
    peak = log_joint.max(axis=-2, keepdims=True)
    log_joint -= peak
    # exp is many times slower where it underflows.
    log_joint.clip(-700.0, 0.0, out=log_joint)
    np.exp(log_joint, out=log_joint)
    total = log_joint.sum(axis=-2, keepdims=True)
    log_joint *= (1.0 if counts is None else counts[..., None, :]) / total
    np.log(total, out=total)
    total += peak
    return total[..., 0, :]


class Density(ABC):
    """A mixture with known parameters. A row with nothing observed gets NaN, or group -1."""

    weights: Array

    @property
    @abstractmethod
    def n_parameters(self) -> float:
        """The number of free parameters, the weights included."""

    @abstractmethod
    def log_joint(self, rows: Any) -> Array:
        """Return a new (k, n) array of log weight plus log density, with NaN for a wholly missing row."""

    @abstractmethod
    def draw(self, n_samples: int, rng: np.random.Generator) -> tuple[Any, Array]:
        """Return rows in random order, and the component that each came from."""

    def log_density(self, rows: Any) -> Array:
        """Return the log density of each row."""
        result = np.empty(len(rows))
        for block in blocks(len(rows)):
            result[block] = normalise(self.log_joint(rows[block]))
        return result

    def memberships(self, rows: Any) -> Array:
        """Return the (n, k) probabilities of each row's group."""
        result = np.empty((len(self.weights), len(rows)))
        for block in blocks(len(rows)):
            shares = self._log_odds(rows[block])
            normalise(shares)
            result[:, block] = shares
        return result.T

    def labels(self, rows: Any) -> Array:
        """Return each row's group."""
        result = np.empty(len(rows), dtype=np.intp)
        for block in blocks(len(rows)):
            odds = self._log_odds(rows[block])
            best, label = odds[0], result[block]
            label[:] = 0
            # Several times faster than argmax along a short leading axis.
            for group in range(1, len(odds)):
                np.maximum(label, (odds[group] > best) * group, out=label)
                np.maximum(best, odds[group], out=best)
            label -= np.isnan(best)
        return result

    def _log_odds(self, rows: Any) -> Array:
        """Return the unnormalised (k, n) log memberships."""
        return self.log_joint(rows)


@dataclass(frozen=True)
class Fit:
    """A fitted density and how its optimiser fared."""

    density: Density
    converged: bool = True
    history: Array = field(default_factory=lambda: np.empty(0))
    loss: float = 0.0  # what the optimiser minimised; ranks the restarts
    collapsed: bool = False  # a component rests on too few rows to be a group
    n_rows: float = np.nan  # the observed rows behind it
    chi_square: float = np.nan
