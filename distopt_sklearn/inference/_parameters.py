"""The parameters of many fits of one model, matched up and put in the user's units."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .._model.curves import Curves, node_moments
from .._report import format_on_scale, format_value
from ..mixture._undo import undo_steps
from ..mixture.wrapped import Wrapped


class Parameters(NamedTuple):
    """What is reported of one fit or, with a leading axis, of many."""

    weights: Array
    means: Array
    stds: Array
    medians: Array
    boundaries: Array

    def flat(self) -> Array:
        """Return the values of each fit in the order of ``names``."""
        return np.concatenate([part.reshape(*self.weights.shape[:-1], -1) for part in self], axis=-1)

    def names(self, columns: Sequence[str] | None = None) -> list[str]:
        """Return a name for each value of one fit."""
        pairs = [f"cut-off {group} | {group + 1}" for group in range(len(self.boundaries))]
        if pairs and self.medians[0] > self.medians[-1]:  # a pipeline step reverses the order; cut-offs still ascend
            pairs.reverse()
        return [
            f"{kind} {index[0]}" + "".join(f", {columns[at]}" if columns else f", column {at}" for at in index[1:])
            for kind, part in zip(("weight", "mean", "std", "median"), self, strict=False)
            for index in np.ndindex(part.shape)
        ] + pairs

    def telling(self) -> Array:
        """Return which of one fit's flat values are worth showing: medians are not where they equal the means."""
        ones = Parameters(*(np.ones(part.shape, dtype=bool) for part in self))
        return ones._replace(
            medians=ones.medians & ~(np.abs(self.medians - self.means) <= 1e-6 * self.stds).all()
        ).flat()

    def formatted(self, values: Array) -> list[str]:
        """Return flat values as text, with enough digits for positions to be told apart on this fit's scale."""
        scales = self._replace(
            means=self.stds, medians=self.stds, boundaries=np.full(len(self.boundaries), self.stds.min())
        )
        return [
            format_on_scale([value], scale)[0] if name.startswith(("me", "cut")) else format_value(value)
            for name, value, scale in zip(self.names(), values, scales.flat(), strict=True)
        ]


def order_like(density: Any, reference: Any) -> Array:
    """Return a density's components in the order of the reference's nearest; on one column, their own order is."""
    if isinstance(density, ColumnDensity):
        return np.arange(len(density.weights))
    distances = (density.means - reference.means[:, None]) / reference.stds[:, None]
    return linear_sum_assignment((distances**2).sum(axis=2))[1]


def describe(wrapped: Wrapped, densities: Sequence[Any]) -> Parameters:
    """Return the parameters of fits of the wrapped mixture, in the units before the pipeline's steps."""
    reference = wrapped.mixture._fitted()
    if isinstance(reference, ColumnDensity):
        weights, curves = (
            np.array([density.weights for density in densities]),
            [density.curves for density in densities],
        )
        borders = np.array([density.borders for density in densities])
        borders = np.sort(wrapped.to_original(borders.ravel()).reshape(borders.shape), axis=1)
        if not wrapped.steps and not reference.recording.log_scale:
            means, stds = np.array([own.moments() for own in curves]).swapaxes(0, 1)
            return Parameters(weights, means, stds, np.array([own.medians for own in curves]), borders)
        nodes = reference.recording.to_original(np.array([own.nodes() for own in curves]))
        return Parameters(weights, *_undone(wrapped, nodes, 0), borders)
    orders = [order_like(density, reference) for density in densities]
    weights, means, stds = (
        np.array([getattr(density, name)[order] for density, order in zip(densities, orders, strict=True)])
        for name in ("weights", "means", "stds")
    )
    if not wrapped.steps:
        return Parameters(weights, means, stds, means, weights[:, :0])
    # Each column is mapped back on its own; a spread has no meaning in the original units if a step mixes them.
    columns = [_undone(wrapped, Curves(means[..., at], stds[..., at]).nodes(), at) for at in range(means.shape[2])]
    means, stds, medians = np.moveaxis(np.array(columns), 0, -1)
    return Parameters(weights, means, stds, medians, weights[:, :0])


def _undone(wrapped: Wrapped, nodes: Array, column: int) -> tuple[Array, Array, Array]:
    """Return the means, stds and medians of groups' nodes before the steps; NaN where their tails have no inverse."""
    middle = nodes[..., nodes.shape[-1] // 2]
    medians = undo_steps(wrapped.steps, middle.ravel(), column)[0].reshape(middle.shape)
    try:
        return *node_moments(undo_steps(wrapped.steps, nodes.ravel(), column)[0].reshape(nodes.shape)), medians
    except ValueError:
        return medians * np.nan, medians * np.nan, medians
