"""The parameters of many fits of one model, matched up and put in the user's units."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .._report import format_on_scale, format_value
from ..mixture._undo import undo_steps
from ..mixture.wrapped import Wrapped


class Parameters(NamedTuple):
    """What is reported of one fit or, with a leading axis, of many."""

    weights: Array
    means: Array
    stds: Array
    boundaries: Array

    def flat(self) -> Array:
        """Return the values of each fit in the order of ``names``."""
        return np.concatenate([part.reshape(*self.weights.shape[:-1], -1) for part in self], axis=-1)

    def names(self) -> list[str]:
        """Return a name for each value of one fit."""
        pairs = [f"cut-off {group} | {group + 1}" for group in range(len(self.boundaries))]
        if pairs and self.means[0] > self.means[-1]:  # a pipeline step reverses the order; cut-offs still ascend
            pairs.reverse()
        return [
            f"{kind} {index[0]}" + "".join(f", column {column}" for column in index[1:])
            for kind, part in zip(("weight", "mean", "std"), self, strict=False)
            for index in np.ndindex(part.shape)
        ] + pairs

    def formatted(self, values: Array) -> list[str]:
        """Return flat values as text, with enough digits for positions to be told apart on this fit's scale."""
        scales = self._replace(means=self.stds, boundaries=np.full(len(self.boundaries), self.stds.min())).flat()
        return [
            format_on_scale([value], scale)[0] if name.startswith(("mean", "cut")) else format_value(value)
            for name, value, scale in zip(self.names(), values, scales, strict=True)
        ]


def components_of(mixture: Any) -> Array:
    """Return the weights, means and stds of a Gaussian mixture as (3, n_features, k)."""
    return np.array(np.broadcast_arrays(mixture.weights_, mixture.means_.T, mixture.stds_.T))


def aligned(components: Array, reference: Array) -> Array:
    """Return components in the order of the reference's nearest; on one column, their own order already is."""
    if components.shape[1] == 1:
        return components
    distances = (components[1][:, None] - reference[1][..., None]) / reference[2][..., None]
    return components[..., linear_sum_assignment((distances**2).sum(axis=0))[1]]


def describe(wrapped: Wrapped, components: Array) -> Parameters:
    """Return the parameters of (fits, 3, n_features, k) components, in the units before the pipeline's steps."""
    weights, density = components[:, 0, 0], wrapped.mixture._fitted()
    if not isinstance(density, ColumnDensity):
        means, stds = components[:, 1].mT, components[:, 2].mT
        low, middle, high = (_undo_table(wrapped, points) for points in (means - stds, means, means + stds))
        return Parameters(weights, middle, np.abs(high - low) / 2 if wrapped.steps else stds, weights[:, :0])

    def undo(values: Array) -> Array:
        return wrapped.to_original(values.ravel()).reshape(values.shape)

    means, stds = components[:, 1, 0], components[:, 2, 0]
    borders = [replace(density, weights=fit[0], means=fit[1], stds=fit[2]).borders for fit in components[:, :, 0]]
    low, middle, high = (undo(density.recording.to_original(points)) for points in (means - stds, means, means + stds))
    if wrapped.steps or density.recording.log_scale:
        stds = np.abs(high - low) / 2
    return Parameters(weights, middle, stds, np.sort(undo(np.array(borders)), axis=1))


def _undo_table(wrapped: Wrapped, points: Array) -> Array:
    """Map each column back on its own; a spread has no meaning in the original units if a step mixes them."""
    columns = points.reshape(-1, points.shape[-1]).T
    undone = [undo_steps(wrapped.steps, values, column)[0] for column, values in enumerate(columns)]
    return np.column_stack(undone).reshape(points.shape)
