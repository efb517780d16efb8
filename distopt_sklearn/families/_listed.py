"""Components from a list of families: a batch for each class of family in each kind of component."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.observations import Observations
from .._data.table import Table
from .._kernels.arrays import CACHED_CELLS, Array
from ._batch import Batch
from ._components import Assign, Components, Refit
from .base import Family


@dataclass(frozen=True)
class _Part:
    """One batch, and where it sits in the mixture."""

    batch: Batch
    components: Any  # indices, or a slice for all of them
    columns: list[int]  # which parts of those components it models
    span: slice  # of theta

    def of(self, theta: Array) -> Array:
        """Return this batch's state in every component of every run."""
        return theta[:, self.span].reshape(-1, len(self.batch.initial))


class ListedComponents(Components):
    """Prepared families on rows of a table. Theta is each batch's states in turn.

    The log prior is those terms of the message length that the estimators (n - 1 in a variance, 0.5 on a count) trade
    against the likelihood. A component that is short of rows borrows variance, which may lower their sum.
    """

    weight_prior = 0.5
    ascends = False

    def __init__(self, templates: list[Family], kinds: list[int], whole: Table, observations: Observations) -> None:
        self.templates, self.kinds, self.whole, self.observations = templates, kinds, whole, observations
        table = whole if observations.rows is None else whole[observations.rows]
        self.parts: list[_Part] = []
        initial: list[Array] = []
        cost = 5.0 * self.k
        for kind, template in enumerate(templates):
            members = np.flatnonzero(np.equal(kinds, kind))
            for batch, columns in _batches(template, table, observations.counts[0]):
                start = sum(map(len, initial))
                initial.append(np.tile(batch.initial, len(members)))
                span = slice(start, start + len(initial[-1]))
                self.parts.append(_Part(batch, members if len(templates) > 1 else slice(None), columns, span))
                cost += batch.cost * len(members)
        self._initial = np.concatenate(initial)
        self.work = 5 * cost * len(table)
        self.batch_size = max(CACHED_CELLS // (self.k * len(table)), 1)

    @property
    def n_parameters(self) -> float:
        (theta,) = self.start(np.ones((1, self.k, self.observations.n_rows)))
        return self.k - 1 + sum(component.n_parameters for component in self.fitted(theta))

    def on(self, observations: Observations) -> Self:
        return type(self)(self.templates, self.kinds, self.whole, observations)

    def sweep(self, theta: Array, log_weights: Array, problems: Array, assign: Assign, rough: bool) -> Refit:
        joint, log_prior = self._evaluate(theta, log_weights)
        rows = assign(slice(None), joint)
        sizes = rows.sum(axis=2)
        if np.isnan(sizes).any():
            np.nan_to_num(rows, copy=False)
        return Refit(self._maximise(theta, rows), sizes, log_prior)

    def log_joint(self, theta: Array, log_weights: Array) -> Array:
        return self._evaluate(theta, log_weights)[0]

    def start(self, memberships: Array) -> Array:
        return self._maximise(np.tile(self._initial, (len(memberships), 1)), memberships * self.observations.counts)

    def features(self) -> Array:
        return np.concatenate([part.batch.features() for part in self.parts])

    def carried(self, theta: Array, summary: Self) -> Array:
        rows, own = summary.observations.rows, self.observations.rows
        assert rows is not None
        places = rows if own is None else own.searchsorted(rows)
        pairs = zip(self.parts, summary.parts, strict=True)
        states = [part.batch.carried(source.of(theta), source.batch, places) for part, source in pairs]
        return np.concatenate([part.reshape(len(theta), -1) for part in states], axis=1)

    def fitted(self, theta: Array) -> list[Family]:
        """Return the fitted family of each component of one run."""
        pieces: list[dict[int, Family]] = [{} for _ in range(self.k)]
        for part in self.parts:
            for component, own in zip(np.arange(self.k)[part.components], part.of(theta[None]), strict=True):
                pieces[component].update(zip(part.columns, part.batch.fitted(own), strict=True))
        return [
            self.templates[kind]._with_parts([piece[column] for column in sorted(piece)])
            for kind, piece in zip(self.kinds, pieces, strict=True)
        ]

    def _evaluate(self, theta: Array, log_weights: Array) -> tuple[Array, Array]:
        n = self.observations.n_rows
        joint, log_prior = log_weights[:, :, None].repeat(n, axis=2), np.zeros(len(theta))
        for part in self.parts:
            log_density, own = part.batch.evaluate(part.of(theta))
            joint[:, part.components] += log_density.reshape(len(theta), -1, n)
            log_prior += own.reshape(len(theta), -1).sum(axis=1)
        return joint, log_prior

    def _maximise(self, theta: Array, rows: Array) -> Array:
        # Keeps an empty component defined, and products clear of slow subnormal numbers.
        rows += 1e-60
        states = [
            part.batch.update(part.of(theta), rows[:, part.components].reshape(-1, rows.shape[2]))
            for part in self.parts
        ]
        return np.concatenate([part.reshape(len(theta), -1) for part in states], axis=1)


def _batches(template: Family, table: Table, weights: Array) -> list[tuple[Batch, list[int]]]:
    """Return a batch for each class of family in the template, with the parts that it models."""
    parts = template._parts(table)
    grouped: dict[Any, list[int]] = {}
    for column, (family, _) in enumerate(parts):
        grouped.setdefault((family._batch_class(), column if family.multivariate else None), []).append(column)
    return [
        (batch([parts[column][0] for column in columns], [parts[column][1] for column in columns], weights), columns)
        for (batch, _), columns in grouped.items()
    ]
