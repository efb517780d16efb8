"""A fitted mixture of families: its density, its draws and its message length."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .._data.table import Table
from .._kernels.arrays import Array, normalise
from ..families import Family
from ..families._listed import ListedComponents
from .density import Density
from .message_length import structure_cost
from .mixture import MixtureModel


@dataclass(frozen=True, eq=False)
class FamilyDensity(Density):
    """Weighted components; those of one ``kinds`` number are interchangeable."""

    weights: Array
    components: list[Family]
    kinds: list[int]

    @classmethod
    def of(cls, model: MixtureModel, theta: Array) -> "FamilyDensity":
        """Return a run's mixture, with interchangeable components in ascending order of mean, first column first."""
        listed, means = model.components, []
        assert isinstance(listed, ListedComponents)
        (rows,), _ = model.sources(theta[None])
        normalise(rows, model.observations.counts[0])
        for values in listed.whole.values:
            observed = ~np.isnan(values)
            offsets = np.where(observed, values - np.fmin.reduce(values), 0.0)
            means.append((rows @ offsets / (rows @ observed + 1e-300) / (offsets.max() + 1e-300)).round(12))
            if len(set(means[-1])) == model.k:
                break
        ranked, order, kinds = np.lexsort(means[::-1]), np.arange(model.k), np.array(listed.kinds)
        for kind in set(listed.kinds):
            order[kinds == kind] = ranked[kinds[ranked] == kind]
        fitted = listed.fitted(model.own(theta))
        return cls(np.exp(model.log_weights(theta))[order], [fitted[place] for place in order], listed.kinds)

    @property
    def n_parameters(self) -> float:
        return len(self.weights) - 1 + sum(component.n_parameters for component in self.components)

    def log_joint(self, rows: Table) -> Array:
        result = np.repeat(np.log(self.weights)[:, None], len(rows), axis=1)
        # A value absurdly far out has a density of 0, which is refused below if no component does better.
        with np.errstate(over="ignore"):
            for total, component in zip(result, self.components, strict=True):
                for family, columns in component._parts(rows):
                    total += family._view(columns).log_density(family)
            impossible = ~(result > -np.inf).any(axis=0)
            if impossible.any():
                raise ValueError(refusal(self.components, rows[np.flatnonzero(impossible)[:1]], fitted=True))
        result[:, ~observed_rows(self.components[0], rows)] = np.nan
        return result

    def draw(self, n_samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
        labels = rng.choice(len(self.weights), n_samples, p=self.weights)
        drawn = [self.components[label]._drawn(count, rng) for label, count in sorted(Counter(labels).items())]
        sequences = self.components[0]._reads_sequences
        grouped = np.concatenate([rows if sequences else rows.reshape(len(rows), -1) for rows in drawn])
        rows = np.empty_like(grouped)
        rows[np.argsort(labels, kind="stable")] = grouped
        return rows, labels

    def message_length(self, table: Table, weights: Array) -> float:
        """Return the nats that state this mixture, and then the weighted rows with its help."""
        rows = np.flatnonzero(observed_rows(self.components[0], table) & (weights > 0))
        if not len(rows):
            raise ValueError("Every row of X is missing, so there is nothing to encode. Pass observed rows.")
        table, weights = table[rows], weights[rows]
        shares = self.log_joint(table)
        for total, component in zip(shares, self.components, strict=True):
            for family, columns in component._parts(table):
                total += family._log_accuracy(columns)
        length = -normalise(shares) @ weights
        shares *= weights
        for own, component in zip(shares, self.components, strict=True):
            for family, columns in component._parts(table):
                view = family._view(columns)
                length += family.parameter_cost(view.cells, own[view.rows]) if view.size else 0.0
        return float(length + structure_cost(self.weights, shares.sum(axis=1), self.kinds))


def observed_rows(component: Family, table: Table) -> Array:
    """Return which rows say anything."""
    return np.any([family._observed(columns) for family, columns in component._parts(table)], axis=0)


def refusal(components: list[Family], row: Table, *, fitted: bool) -> str:
    """Explain why no component can produce a row."""
    reasons = []
    for component in components:
        for family, columns in component._parts(row):
            view = family._view(columns)
            if view.offset[0]:
                reasons.append(family._refusal(columns, 0))
            elif fitted and not view.log_density(family)[0] > -np.inf:
                reasons.append(f"the fitted {type(family).__name__} gives no density to {columns.describe(0)}")
    return (
        f"No component can produce a row of X: {'; '.join(dict.fromkeys(reasons))}. "
        "Choose a family that suits the column, or replace the value with NaN to skip it."
    )
