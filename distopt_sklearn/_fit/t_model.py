"""The likelihood of a Gaussian mixture on one table: its EM step, its floors, and what counts as collapsed."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._data.observations import Table
from .._data.summaries import condense
from .._kernels.arrays import Array, blocks
from .._kernels.multinormal import floor_covariances
from .._kernels.squarem import EMRuns, run_em
from .._model.table import TableDensity, compact_covariances, count_parameters, expand_covariances
from .t_batch import Mixtures
from .t_collapse import have_collapsed, may_have_collapsed
from .t_shrinkage import borrowed_rows, shrink
from .t_sweep import Sweep

_AUTO_FLOOR = 1e-6  # of a column's variance
_WIDE_FLOOR = 1e-2  # where the rows are too few to span the columns, and the floor is all that shapes the rest
_GAPPED_FLOOR = 3e-3
_SAFETY_FLOOR = 1e-13
_BATCH_CELLS = 2**21


def runs_in_order(likelihoods: Array, *faults: Array) -> Array:
    """Return the order of runs from best to worst; each fault outweighs the likelihood and the faults before it."""
    # Rounding error must not decide between equals, or the units of a column would steer the search.
    return np.lexsort([(likelihoods.max() - likelihoods).round(9), *faults])


@dataclass(frozen=True)
class Model:
    """k components of one covariance type on a table. A state is a packed mixture, in the table's standard units."""

    table: Table
    k: int
    covariance_type: str = "full"
    ridge: float | None = None  # added to each variance, in original units; None floors them instead
    borrowed: float = 0.0  # the rows that each full covariance takes from a shared one

    def shrunk(self, strength: float) -> "Model":
        """Return the model with its covariances drawn together; every likelihood then includes the charge for it."""
        if self.k == 1 or self.wide:
            return self
        # Past this the covariances are as good as equal, and EM would only crawl.
        return replace(self, borrowed=min(strength * borrowed_rows(self.d), 30 * self.table.evidence))

    def without(self, rows: Array) -> "Model":
        """Return the model on the rows outside a mask."""
        return self._on(self.table.without(rows))

    @property
    def d(self) -> int:
        return len(self.table.columns)

    @property
    def independent(self) -> bool:
        return self.covariance_type in ("diag", "spherical")

    @property
    def n_parameters(self) -> int:
        return count_parameters(self.covariance_type, self.k, self.d)

    @cached_property
    def wide(self) -> bool:
        """Whether the rows are too few for even a pooled covariance matrix."""
        return not self.independent and bool(self.table.evidence < self.d + self.k)

    @cached_property
    def floor(self) -> Array:
        """The least variance of each column."""
        least = self._floor_share() * self.table.narrowest**2
        floor = np.maximum(least, (self.table.steps / self.table.scale) ** 2 / 12)
        return np.full(self.d, floor.mean()) if self.covariance_type == "spherical" else floor

    def _floor_share(self) -> float:
        if self.ridge is not None:
            return _SAFETY_FLOOR
        if self.wide:
            return _WIDE_FLOOR
        if self.table.gapped and not self.independent:
            # A few complete rows always lie flat, and EM creeps towards their plane if the others cannot hold it back.
            needed = self.fewest_rows * self.k if self.covariance_type == "full" else self.d + self.k
            complete = self.table.support[~np.isnan(self.table.columns).any(axis=0)].sum()
            if complete < 2 * needed and self.table.evidence < 10 * needed:
                return _GAPPED_FLOOR
        return _AUTO_FLOOR

    @property
    def fewest_rows(self) -> float:
        """A component on fewer rows owes its likelihood to their lying flat, which so few rows always nearly do."""
        # Borrowed rows span most of the columns.
        spanned = min(self.d, 3 + self.d**2 / (self.d + self.borrowed))
        return {"full": spanned + 2.5, "diag": 3.5, "spherical": 2.5, "tied": 2.5}[self.covariance_type]

    @cached_property
    def can_be_proper(self) -> bool:
        return bool(self.table.evidence >= self.k * self.fewest_rows)

    @property
    def batch_size(self) -> int:
        """How many mixtures one step may hold in memory."""
        return max(_BATCH_CELLS // (self.k * self.d * max(256, 1 if self.independent else self.d)), 1)

    @cached_property
    def summary(self) -> "Model":
        """The model on few enough rows for a search."""
        return self._summarised(1)

    @cached_property
    def long_summary(self) -> "Model":
        """The model on enough rows to choose among the finalists of a search."""
        return self._summarised(10) if self.condensed is self else self.condensed

    @cached_property
    def condensed(self) -> "Model":
        """The model on points so like the table that EM can do its crawling there."""
        return self._on(condense(self.table))

    def _summarised(self, factor: int) -> "Model":
        per_column = 25 if self.covariance_type == "full" else 5
        return self._on(self.table.summary(factor * max(1500, self.k * max(200, per_column * self.d))))

    def _on(self, table: Table) -> "Model":
        return self if table is self.table else replace(self, table=table)

    @property
    def work(self) -> float:
        """Roughly the multiplications in one step of one mixture."""
        if self.independent:
            return self.k * self.table.n_rows * (2 * self.d + 40)
        per_row = self.d**2 + 60 * self.d if self.table.gapped else self.d**2 / 2 + 40
        return self.k * (self.table.n_rows * per_row + self.d**3)

    @cached_property
    def _sweep(self) -> Sweep:
        return Sweep(self.table, self.covariance_type)

    def decode(self, states: Array) -> Mixtures:
        """Return the mixtures of finite states, with the floors applied."""
        raw = Mixtures.unpack(states, self.k, self.d)
        if self.covariance_type == "tied":
            covariances = floor_covariances(raw.covariances[:, 0], self.floor).repeat(self.k, axis=0)
        else:
            covariances = floor_covariances(raw.covariances.reshape(-1, *raw.covariances.shape[2:]), self.floor)
        weights = raw.weights / raw.weights.sum(axis=1, keepdims=True)
        return Mixtures(weights, raw.means, covariances.reshape(raw.covariances.shape))

    def encode(self, mixtures: Mixtures, counts: Array | None = None) -> Array:
        """Return states with the covariances pooled as their type demands; ``counts`` weigh each variance."""
        covariances = mixtures.covariances
        if self.covariance_type == "tied":
            covariances = np.einsum("bk,bkij->bij", mixtures.weights, covariances)[:, None].repeat(self.k, axis=1)
        elif self.covariance_type == "spherical":
            shares = None if counts is None else np.broadcast_to(counts, covariances.shape)
            covariances = np.average(covariances, axis=2, weights=shares, keepdims=True).repeat(self.d, axis=2)
        return Mixtures(mixtures.weights, mixtures.means, covariances).pack()

    def regularise(self, covariances: Array) -> Array:
        """Return fitted covariances with the ridge added."""
        if not self.ridge:
            return covariances
        ridge = self.ridge / self.table.scale**2
        return covariances + (ridge if self.independent else np.diag(ridge))

    def step(self, states: Array, runs: Array | None = None, rough: bool = False) -> tuple[Array, Array]:
        """Return the mean log-likelihood of each state in original units, and its EM successor."""
        valid = np.isfinite(states.sum(axis=1)) & (states[:, : self.k].min(axis=1) > 0)
        if valid.all() and len(states) <= self.batch_size:
            return self._step(states, rough)
        likelihood, following = np.full(len(states), -np.inf), np.full(states.shape, np.nan)
        which = np.flatnonzero(valid)
        for block in blocks(len(which), self.batch_size):
            likelihood[which[block]], following[which[block]] = self._step(states[which[block]], rough)
        return likelihood, following

    def _step(self, states: Array, rough: bool) -> tuple[Array, Array]:
        now = self.decode(states)
        likelihood, weights, (counts, means, covariances) = self._sweep(np.log(now.weights), now.normals, rough)
        covariances = self.regularise(covariances).reshape(now.covariances.shape)
        if self.borrowed:
            charge, covariances = shrink(now.normals, weights, covariances, self.borrowed / self.table.evidence)
            likelihood -= charge
        following = Mixtures(weights, means.reshape(now.means.shape), covariances)
        successors = self.encode(following, counts.reshape(*weights.shape, -1))
        if not rough:
            # Near a floor the likelihood is noisy, so a state that has arrived must stand exactly still to be seen to.
            arrived = (np.abs(successors - states) <= 1e-11 * np.abs(states) + 1e-9 * self.floor.min()).all(axis=1)
            successors[arrived] = states[arrived]
        return likelihood - self.table.log_scale, successors

    def run(self, states: Array, tol: float, max_iter: int, *, rough: bool = False) -> EMRuns:
        """Run EM from each state."""
        # With a sizeable ridge the fixed point is no maximum, so jumps that gain likelihood would lead away from it.
        mild = not self.ridge or self.ridge < 1e-3 * (self.table.scale**2).min()
        return run_em(partial(self.step, rough=rough), states, tol=tol, max_iter=max_iter, accelerate=mild)

    def collapsed(self, states: Array) -> Array:
        """Return which finite states have a component on too few rows."""
        if self.k == 1 or not self.can_be_proper:
            return np.full(len(states), self.k > 1)
        collapsed = np.zeros(len(states), dtype=bool)
        which = np.flatnonzero(may_have_collapsed(states[:, : self.k], self.table, self.fewest_rows))
        for chunk in blocks(len(which), self.batch_size):
            collapsed[which[chunk]] = have_collapsed(self.decode(states[which[chunk]]), self.table, self.fewest_rows)
        return collapsed

    def density(self, state: Array) -> TableDensity:
        """Return one state in original units, with its components in ascending order."""
        table, mixture = self.table, self.decode(state[None])
        # Means that differ by rounding error alone leave the order to the next column.
        order = np.lexsort(mixture.means[0].round(10).T[::-1])
        covariances = mixture.covariances[0, order] * self._variance_unit
        if not self.independent:
            covariances = 0.5 * (covariances + covariances.mT)
        means = table.centre + table.scale * mixture.means[0, order]
        covariances = compact_covariances(covariances, self.covariance_type)
        return TableDensity(mixture.weights[0, order], means, covariances, self.covariance_type, table.steps)

    def standard_covariances(self, precisions: Array) -> Array:
        """Return the covariances, in standard units, of precisions in scikit-learn's shapes."""
        precisions = expand_covariances(precisions, self.covariance_type, self.k, self.d) * self._variance_unit
        return 1 / precisions if self.independent else np.linalg.inv(precisions)

    @property
    def _variance_unit(self) -> Array:
        return self.table.scale**2 if self.independent else np.outer(self.table.scale, self.table.scale)
