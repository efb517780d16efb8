"""Fit a table: search on a sample of its rows, and finish on all of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.summaries import condense, thin
from .._data.table_sample import TableSample
from .._kernels.arrays import Array
from .._model.background import Background
from .._model.density import Fit
from .._model.mixture import MixtureModel
from .._model.table import TableDensity
from ..families._covariance import compact_covariances, expand_covariances, is_independent
from ..families._gaussian import GaussianComponents
from .em import EM, finish
from .genetic import Breeding, evolve
from .partitions import nearest
from .row_proposals import RowProposals, rescue
from .search import Candidates, Flaw, search

_SAMPLE_ROWS, _ROWS_PER_COMPONENT = 1500, 200
_ROWS_PER_PARAMETER = 25  # of a component's mean, where it has a full covariance too
_GROWTH = 10  # from one sample to the next
_WORK_PER_SWEEP = 3e7  # that the default starts may take together
_FEWEST_STARTS = 6
_LOCAL_ITERATIONS = 3  # that improve each individual of a generation
_AUTO_FLOOR = 1e-6  # of a column's variance
_WIDE_FLOOR = 1e-2  # where the rows are too few to span the columns, and the floor is all that shapes the rest
_GAPPED_FLOOR = 3e-3
_WILD = 100.0  # robust spreads from its column's centre: one such cell outweighs ten thousand rows in a variance
_SAFETY_FLOOR = 1e-13
_BORROWED_PER_COLUMN = 4.0  # the rows that a covariance borrows from the shared one, at the default shrinkage


@dataclass(frozen=True)
class RowSearch:
    """The search on a table, whatever its components and whichever EM solves it."""

    solver: EM
    rows_per_component: int = _ROWS_PER_COMPONENT
    condensed: bool = False  # the rows are numbers, for which a grid's cells can stand

    @cached_property
    def solvers(self) -> list[EM]:
        """The solver on ever more rows."""
        whole, k = self.solver.model.observations, self.solver.k
        cells = condense(whole) if self.condensed and k > 1 else whole
        sizes: list[int] = []
        size = max(_SAMPLE_ROWS, k * self.rows_per_component)
        while k > 1 and 2 * size < whole.n_rows and not (sizes and cells is not whole):
            sizes.append(size)
            size *= _GROWTH
        summaries = [whole]
        for size in reversed(sizes):
            summaries.insert(0, thin(summaries[0], size))
        summaries[-1:-1] = [] if cells is whole else [cells]
        return [self.solver.on(summary) for summary in summaries]

    def affordable(self, wanted: int) -> int:
        """Return how many starts to try by default: fewer where each is very dear."""
        return min(wanted, max(int(_WORK_PER_SWEEP / self.solvers[0].model.components.work), _FEWEST_STARTS))

    def proposals(self, rng: np.random.Generator) -> RowProposals:
        return RowProposals(self.solvers[0].model, rng)

    def run(self, starts: Array, proposals: RowProposals | None) -> tuple[Candidates, Array]:
        """Return the best mixture that (b, p) starts on the first sample lead to, and the history of its last run."""
        first, solvers = self.solvers[0], self.solvers
        if len(starts) == 1 and proposals is None:  # nothing to choose, so no sample to choose on
            solvers = [first, *(solver for solver in solvers[1:] if solver.model.observations.rows is None)]
            best, (history,) = finish(solvers, Candidates.unrun(starts[None]))
        else:
            best, (history,) = finish(
                solvers, search(first, starts[None], *([proposals] if proposals else [])), rescue if proposals else None
            )
        if best.flaw[0, 0] == Flaw.EMPTY:
            raise ValueError("No start gave a finite fit. Check that each family's log_density is never NaN.")
        return best, history

    def evolved(self, breeding: Breeding, proposals: RowProposals) -> tuple[Array, Array]:
        """Return the last generation of a genetic search whose local step is EM, and each one's least loss per row."""
        solver = self.solvers[0]

        def assess(genes: Array) -> tuple[Array, Array, Array]:
            ended = solver.run(genes[0], np.zeros(genes.shape[1], dtype=np.intp), _LOCAL_ITERATIONS)
            loss = np.minimum(ended.loss / (2 * solver.model.observations.total), 1e5)[None]
            return ended.theta[None], loss + 1e6 * ended.flaw, loss

        def mutate(genes: Array, *_: object) -> Array:
            return proposals.mutants(genes[0])[None] if solver.k > 1 else genes

        starts = proposals.starts(breeding.population_size)
        starts = np.resize(starts, (1, 1, breeding.population_size, starts.shape[1]))
        _, population, history = evolve(starts, assess, mutate, breeding, proposals.rng)
        return population[0, 0], (history[0] + 5e5) % 1e6 - 5e5


@dataclass(frozen=True)
class GaussianTable:
    """A Gaussian mixture on the sample of a table."""

    sample: TableSample
    k: int
    covariance_type: str = "full"
    background: bool = False
    ridge: float | None = None  # added to each variance, in original units; None floors them instead
    shrinkage: float = 0.0

    @property
    def d(self) -> int:
        return len(self.sample.scale)

    @cached_property
    def _support(self) -> float:
        return float(self.sample.observations.support.sum())

    @property
    def _independent(self) -> bool:
        return is_independent(self.covariance_type, self.d)

    @property
    def _wide(self) -> bool:
        """Whether the rows are too few for even a pooled covariance matrix."""
        return not self._independent and self._support < self.d + self.k

    @property
    def _borrowed(self) -> float:
        # Past 30 times the rows, the covariances are as good as equal, and EM would only crawl.
        borrowed = min(self.shrinkage * _BORROWED_PER_COLUMN * (self.d + 2), 30 * self._support)
        return 0.0 if self.k == 1 or self._wide else borrowed

    @property
    def _fewest_rows(self) -> float:
        spanned = min(self.d, 3 + self.d**2 / (self.d + self._borrowed))  # borrowed rows span most of the columns
        return {"full": spanned + 2.5, "diag": 3.5, "spherical": 2.5, "tied": 2.5}[self.covariance_type]

    @property
    def worth_searching(self) -> bool:
        """One component has one maximum, and a search among collapsed fits would only find the most collapsed."""
        return self.k > 1 and self._support >= self.k * self._fewest_rows and not self._wide

    @property
    def has_wild_cell(self) -> bool:
        return bool((np.abs(self.sample.observations.values) > _WILD).any())

    def _floor_share(self) -> float:
        observations = self.sample.observations
        if self.ridge is not None:
            return _SAFETY_FLOOR
        if self._wide:
            return _WIDE_FLOOR
        if observations.gapped and not self._independent:
            # A few complete rows always lie flat, and EM creeps towards their plane if the others cannot hold it back.
            needed = self._fewest_rows * self.k if self.covariance_type == "full" else self.d + self.k
            complete = observations.support[~np.isnan(observations.values).any(axis=1)].sum()
            if complete < 2 * needed and self._support < 10 * needed:
                return _GAPPED_FLOOR
        return _AUTO_FLOOR

    @cached_property
    def components(self) -> GaussianComponents:
        sample = self.sample
        floor = np.maximum(self._floor_share() * sample.narrowest**2, (sample.steps / sample.scale) ** 2 / 12)
        return GaussianComponents(
            sample.observations,
            self.k,
            self.covariance_type,
            floor=np.full((1, self.d), floor.mean() if self.covariance_type == "spherical" else floor),
            ridge=self.ridge / sample.scale[None] ** 2 if self.ridge else None,
            pull=np.array([self._borrowed / self._support]),
            fewest_rows=self._fewest_rows,
            exhaustive=not self.background,
        )

    @cached_property
    def model(self) -> MixtureModel:
        background = Background.of_rows(thin(self.sample.observations, 4 * _SAMPLE_ROWS)) if self.background else None
        return MixtureModel(self.components, background)

    def search(self, solver: EM) -> RowSearch:
        per_column = _ROWS_PER_PARAMETER if self.covariance_type == "full" else _ROWS_PER_PARAMETER // 5
        return RowSearch(solver, max(_ROWS_PER_COMPONENT, per_column * self.d), condensed=True)

    def given_starts(
        self,
        proposals: RowProposals,
        count: int,
        method: str,
        weights: Array | None,
        means: Array | None,
        precisions: Array | None,
    ) -> Array:
        """Return starts with the parts that the user gave, in original units."""
        model, k, d = proposals.model, self.k, self.d
        if means is None:
            starts = proposals.starts(count, method)
        else:
            means = (means - self.sample.centre) / self.sample.scale
            starts = model.start(nearest(model.components.features()[None], means[None]) + 1e-12)
            model.own(starts)[:, : k * d] = means.ravel()
        if weights is not None:
            starts[:, :k] = np.log(np.maximum(weights, 1e-100))
        if precisions is not None:
            precisions = expand_covariances(precisions, self.covariance_type, k, d) * self._variance_unit
            spreads = -0.5 * np.log(precisions) if self._independent else np.linalg.inv(precisions)
            model.own(starts)[:, k * d :] = spreads.ravel()
        return starts

    @property
    def _variance_unit(self) -> Array:
        scale = self.sample.scale
        return scale**2 if self._independent else np.outer(scale, scale)

    def fit(self, best: Candidates, history: Array) -> Fit:
        """Return the best candidate in original units, with its components in ascending order."""
        sample, model, theta = self.sample, self.model, best.theta[0, :1]
        normals = self.components.decode(model.own(theta), np.zeros(1, dtype=np.intp))
        # Means that differ by rounding error alone leave the order to the next column.
        order = np.lexsort(normals.means.round(10).T[::-1])
        covariances = normals.covariances[order] * self._variance_unit
        covariances = covariances if self._independent else 0.5 * (covariances + covariances.mT)
        density = TableDensity(
            np.exp(model.log_weights(theta[0]))[order],
            sample.centre + sample.scale * normals.means[order],
            compact_covariances(covariances, self.covariance_type),
            self.covariance_type,
            sample.steps,
            point_masses=sample.point_masses,
        )
        if model.background is not None:
            background = model.background.in_units(sample.centre[:, None], sample.scale[:, None])
            background = Background(background.centre[0], background.width[0])
            density = replace(density, background=background, background_share=model.background_share(theta).item())
        collapsed = self.k > 1 and bool(best.flaw[0, 0] or self._support < self.k * self._fewest_rows)
        return Fit(density, bool(best.converged[0, 0]), history, best.loss[0, 0], collapsed, sample.n_rows)
