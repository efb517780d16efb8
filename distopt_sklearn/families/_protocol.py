"""The batch that drives a user's family through its public methods, and keeps it from collapsing."""

from copy import copy, deepcopy
from typing import Any

import numpy as np

from .._kernels.arrays import Array
from ._batch import IMPOSSIBLE, Batch

_BLURS = (0.5, 0.8, 1.3)  # in units of the accuracy


class ProtocolBatch(Batch):
    """A state is the component's membership of each row."""

    def _bind(self) -> None:
        self.views = [family._view(table) for family, table in zip(self.families, self.tables, strict=True)]
        self.initial = np.ones(len(self.weights))
        self.cost = 30.0 * len(self.families)

    def evaluate(self, states: Array) -> tuple[Array, Array]:
        log_density, log_prior = np.zeros(states.shape), np.zeros(len(states))
        for component, state in enumerate(states):
            for (family, own), view in zip(self._refitted(state), self.views, strict=True):
                log_density[component] += own
                if view.size:
                    # At a fixed weight, the cost is what a minimum message length estimator trades against fit.
                    log_prior[component] -= family.parameter_cost(view.cells, self.weights[view.rows])
        return np.maximum(log_density, IMPOSSIBLE), log_prior

    def carried(self, states: Array, other: Any, rows: Array) -> Array:
        own = np.zeros((len(states), len(self.weights)))
        own[:, rows] = states * (other.weights / self.weights[rows])
        return own

    def update(self, states: Array, shares: Array) -> Array:
        return shares / self.weights

    def fitted(self, state: Array) -> list[Any]:
        return [family for family, _ in self._refitted(state)]

    def _refitted(self, state: Array) -> list[tuple[Any, Array]]:
        """Return a copy of each family fitted to a component's rows, with its log density of every row."""
        shares, results = np.maximum(state, 1e-30) * self.weights, []
        for template, view in zip(self.families, self.views, strict=True):
            family = copy(template) if _is_flat(template) else deepcopy(template)
            if not view.size:
                results.append((family, view.offset))
                continue
            own, everyone = shares[view.rows], self.weights[view.rows]
            # A family never has to cope with less than two rows' weight.
            own = own + max(2.0 - own.sum(), 0.0) / everyone.sum() * everyone
            results.append((family, _fit_within_accuracy(family, view, own)))
        return results


def _fit_within_accuracy(family: Any, view: Any, weights: Array) -> Array:
    """Fit a family and return its log densities. If a value gets a probability above 1, fit it to blurred values."""
    family.fit(view.cells, weights)
    log_density = view.log_density(family)
    for blur in _BLURS if len(family._scales) == 1 and not family.multivariate else ():
        if log_density[view.rows].max() + np.log(family.accuracy_) <= 0:
            break
        blurred = view.cells + blur * family.accuracy_ * np.array([[-1.0], [0.0], [1.0]])
        usable = np.reshape(family.supports(blurred.ravel()), blurred.shape)
        family.fit(np.where(usable, blurred, view.cells).ravel(), np.tile(weights / 3, 3))
        log_density = view.log_density(family)
    return log_density


def _is_flat(family: Any) -> bool:
    """Say whether a shallow copy shares nothing that ``fit`` could change in place."""
    own = (value for name, value in vars(family).items() if name not in ("_origin", "_scales"))
    return all(value is None or isinstance(value, str | int | float) for value in own)
