"""What a fitted mixture is, apart from any estimator: a density over rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._kernels.arrays import Array, blocks, normalise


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

    def log_likelihood(self, rows: Any, weights: Array | None) -> tuple[float, float]:
        """Return the total log-likelihood, and the number of rows behind it."""
        if weights is not None and not weights.all():  # a row of weight 0 may be one that the model cannot score
            rows, weights = rows[np.flatnonzero(weights)], weights[weights > 0]
        log_density = self.log_density(rows)
        counted = ~np.isnan(log_density)
        if not counted.any():
            raise ValueError("Every row of X is missing, so there is nothing to score. Pass observed rows.")
        if weights is None:
            return float(log_density.sum(where=counted)), float(np.count_nonzero(counted))
        return float(log_density[counted] @ weights[counted]), float(weights[counted].sum())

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
