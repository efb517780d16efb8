"""The EM step for a mixture of families, on a batch of runs at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.table import Table
from .._kernels.arrays import Array, blocks
from .._kernels.squarem import EMRuns, run_em
from .._model.density import normalise
from ..families import Family
from ..families._batch import Batch

_CACHED_CELLS = 2**16


@dataclass(frozen=True)
class _Part:
    """One kernel, and where it sits in the mixture."""

    kernel: Batch
    components: Any  # indices, or a slice for all of them
    columns: list[int]  # which parts of those components it models
    span: slice  # of a run's state

    def of(self, states: Array) -> Array:
        """Return this kernel's state in every component of every run."""
        return states[:, self.span].reshape(-1, len(self.kernel.initial))


class FamilyEM:
    """Prepared families bound to weighted rows. A run's state is its log weights, then each kernel's states.

    The objective is the likelihood plus the terms of the message length that the estimators (n - 1 in a variance,
    0.5 on a count) trade against it. The likelihood alone may fall from one step to the next.
    """

    def __init__(self, templates: list[Family], kinds: list[int], table: Table, weights: Array) -> None:
        self.templates, self.kinds, self.table, self.weights = templates, kinds, table, weights
        self.k, self.total = len(kinds), weights.sum()
        self.parts: list[_Part] = []
        initial, self.cost = [np.zeros(self.k)], 5.0 * self.k
        for kind, template in enumerate(templates):
            members = np.flatnonzero(np.equal(kinds, kind))
            for kernel, columns in _kernels(template, table, weights):
                start = sum(map(len, initial))
                initial.append(np.tile(kernel.initial, len(members)))
                span = slice(start, start + len(initial[-1]))
                self.parts.append(_Part(kernel, members if len(templates) > 1 else slice(None), columns, span))
                self.cost += kernel.cost * len(members)
        self.initial = np.concatenate(initial)

    def on_rows(self, rows: Array, weights: Array) -> "FamilyEM":
        """Return the same problem on some of the rows."""
        return FamilyEM(self.templates, self.kinds, self.table[rows], weights)

    def run(self, starts: Array, tol: float, max_iter: int, pace: float = 1.0) -> EMRuns:
        """Iterate each start; a ``pace`` below 1 takes only that share of each step, and no jumps."""

        def damped(states: Array, runs: Array) -> tuple[Array, Array]:
            objective, following = self._step(states, runs)
            return objective, states + pace * (following - states)

        return run_em(damped if pace < 1 else self._step, starts, tol=tol, max_iter=max_iter, accelerate=pace == 1)

    def start_from(self, memberships: Array) -> Array:
        """Return the states fitted to (b, k, n) memberships."""
        initial = np.tile(self.initial, (len(memberships), 1))
        return self._maximise([part.of(initial) for part in self.parts], memberships.copy())

    def carried_from(self, other: "FamilyEM", states: Array) -> tuple[Array, Array]:
        """Return the next states on these rows, from those on fewer, and the log densities under the first."""
        previous = [part.of(states) for part in other.parts]
        joint = np.repeat(self._log_weights(states)[:, :, None], len(self.weights), axis=2)
        for part, source, own in zip(self.parts, other.parts, previous, strict=True):
            log_density = part.kernel.evaluate_foreign(source.kernel, own)
            joint[:, part.components] += log_density.reshape(len(states), -1, len(self.weights))
        log_densities = normalise(joint)
        return self._maximise(previous, joint), log_densities[0]

    def log_joint(self, states: Array) -> tuple[Array, Array]:
        """Return the (b, k, n) log weighted densities, and the (b,) rest of the objective."""
        log_weights = self._log_weights(states)
        log_prior = 0.5 * log_weights.sum(axis=1)
        joint = np.zeros((len(states), self.k, len(self.weights))) if len(self.templates) > 1 else None
        for part in self.parts:
            log_density, extra = part.kernel.evaluate(part.of(states))
            log_density = log_density.reshape(len(states), -1, len(self.weights))
            log_prior += extra.reshape(len(states), -1).sum(axis=1)
            if joint is None:
                joint = log_density
            else:
                joint[:, part.components] += log_density
        assert joint is not None
        joint += log_weights[:, :, None]
        return joint, log_prior

    def fitted(self, state: Array) -> tuple[Array, list[Family]]:
        """Return the weights and fitted components of one run."""
        pieces: list[dict[int, Family]] = [{} for _ in range(self.k)]
        for part in self.parts:
            for component, own in zip(np.arange(self.k)[part.components], part.of(state[None]), strict=True):
                pieces[component].update(zip(part.columns, part.kernel.fitted(own), strict=True))
        components = [
            self.templates[kind]._with_parts([piece[column] for column in sorted(piece)])
            for kind, piece in zip(self.kinds, pieces, strict=True)
        ]
        return np.exp(self._log_weights(state[None])[0]), components

    def _log_weights(self, states: Array) -> Array:
        return states[:, : self.k] - np.logaddexp.reduce(states[:, : self.k], axis=1, keepdims=True)

    def _step(self, states: Array, runs: Array) -> tuple[Array, Array]:
        objective, following = np.full(len(states), -np.inf), states.copy()
        sound = np.flatnonzero(np.isfinite(states).all(axis=1))
        for block in blocks(len(sound), max(_CACHED_CELLS // (self.k * len(self.weights)), 1)):
            own = states[sound[block]]
            joint, log_prior = self.log_joint(own)
            objective[sound[block]] = (normalise(joint) @ self.weights + log_prior) / self.total
            if not np.isfinite(objective[sound[block]]).all():
                np.nan_to_num(joint, copy=False)
            following[sound[block]] = self._maximise([part.of(own) for part in self.parts], joint)
        return objective, following

    def _maximise(self, previous: list[Array], memberships: Array) -> Array:
        # Keeps an empty component defined, and products clear of slow subnormal numbers.
        memberships += 1e-60
        shares = np.multiply(memberships, self.weights, out=memberships)
        pieces = [np.log((shares.sum(axis=2) + 0.5) / (self.total + 0.5 * self.k))]
        for part, own in zip(self.parts, previous, strict=True):
            updated = part.kernel.update(own, shares[:, part.components].reshape(len(own), -1))
            pieces.append(updated.reshape(len(shares), -1))
        return np.concatenate(pieces, axis=1)


def _kernels(template: Family, table: Table, weights: Array) -> list[tuple[Batch, list[int]]]:
    """Return a kernel for each class of family in the template, with the parts that it models."""
    parts = template._parts(table)
    grouped: dict[Any, list[int]] = {}
    for column, (family, _) in enumerate(parts):
        grouped.setdefault((family._batch_class(), column if family.multivariate else None), []).append(column)
    return [
        (kernel([parts[column][0] for column in columns], [parts[column][1] for column in columns], weights), columns)
        for (kernel, _), columns in grouped.items()
    ]
