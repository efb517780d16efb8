"""Distribution Optimization as a scikit-learn estimator."""

from functools import partial
from typing import Any, Self

import numpy as np

from .._data.bins import Binning
from .._data.table_sample import TableSample
from .._fit.cap import CappedEM
from .._fit.column_evolution import ColumnEvolution
from .._fit.column_genetics import Strategy
from .._fit.genetic import Breeding
from .._fit.priors import Priors
from .._fit.restarts import Task
from .._fit.tables import GaussianTable, RowSearch
from .._model.density import Fit
from .._parallel import seeded_chunks
from .._validation import check_choice, check_number
from ._arguments import read_bins
from .gaussian import STARTS_PER_TASK, BaseGaussianMixture

_LARGEST_POPULATION = 2**29  # numbers in the covariances of all its mixtures
MIN_TOLERANCE = 1e-9
MAX_POPULATION = 10_000
MAX_GENERATIONS = 1_000_000


class EvolutionaryGMM(BaseGaussianMixture):
    """A Gaussian mixture fitted to separate its groups: least chi-square under a cap on their overlap.

    A genetic search (Distribution Optimization) finds the mixture, and a constrained polish takes it to the optimum.
    On several columns, our extension evolves a population by likelihood under the same cap.

    Parameters
    ----------
    n_components : int, default=2
        The number of groups; at most 50 on one column.
    overlap_tolerance : float in [1e-9, 1], default=0.5
        The largest share of any component that may lie under a rival. It is always met; 1 lifts the cap.
    shape : {"auto", "normal"}, default="auto"
        "auto" makes groups normal on a scale that is learned with them, such as the logarithm, and skewed,
        heavy-tailed or flat where the data clearly ask. "normal" gives plain normal components, as on any table.
    objective : {"auto", "chi2", "deviance", "pde", "likelihood"}, default="auto"
        Pearson's chi-square, the likelihood-ratio chi-square, the distance to the Pareto density estimate, or the
        likelihood (on one column, of bins eight times finer). On one column "auto" is "deviance", or "chi2" with
        ``shape="normal"``. On several it is "likelihood".
    n_bins : "auto", int or array-like, default="auto"
        About 3 n^0.4 bins, a count, or edges in original units. The outer bins are open, and an edge that would
        split a rounded value moves to the side.
    binning : {"adaptive", "uniform"}, default="adaptive"
        Bins that follow the data, or of equal width.
    shrinkage : float, default=1.0
        How strongly small samples are drawn toward distinct groups of like widths and weights; on several columns,
        toward a shared covariance. 0 turns it off.
    background : "auto" or bool, default="auto"
        Whether a thin, heavy-tailed density takes the stray values, and codes are set aside. "auto" is True.
    resolution : "auto", None, float or array-like, default="auto"
        The step to which values were rounded, one per column if they differ. None takes them as exact.
    censoring : "auto", None or (low, high), default="auto"
        Detection limits: a value at or past one is known only to be so. "auto" looks for a pile at each end.
    truncation : None or (low, high), default=None
        Limits outside which rows were never recorded.
    log_scale : bool, default=False
        Fit log-normal groups. Cut-offs, densities and samples stay in original units.
    assignment : {"auto", "ordered", "posterior"}, default="auto"
        Predict by the cut-offs or by the plain posterior. "auto" is "ordered" on one column.
    population_size, n_generations : "auto" or int, default="auto"
        Individuals on each island, and generations. The polish and its moves do the work of the later generations,
        so "auto" breeds only with ``polish=False`` or ``init="uniform"``.
    mutation_rate, crossover_rate : float in [0, 1], default=0.7 and 0.2
        The chance that an individual mutates, and that a pair is crossed.
    elitism : float in [0, 1], default=0.05
        The share of each island that survives unchanged, rounded up.
    init, mutation : {"guided", "uniform"}, default="guided"
        Start from partitions of the data and mutate by small steps, splits and merges; or draw uniformly within the
        data's range, as the paper does.
    polish : bool, default=True
        Take each island's best to its optimum, then relocate components while that helps.
    n_init : "auto" or int, default="auto"
        The number of islands, each an independent restart. "auto" grows with ``n_components``.
    n_jobs : int, optional
        joblib workers for the restarts. It never changes the fit.
    random_state : int, RandomState or Generator, optional
    verbose : int, default=0
        Show progress.

    Attributes
    ----------
    objective_ : str
        The objective that ran.
    history_ : ndarray of shape (n_generations,)
        The least error of each generation, before the polish.

    Examples
    --------
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> model = EvolutionaryGMM(2, random_state=0).fit(load_old_faithful().data[:, :1])
    >>> model.predict([[1.8], [4.4]])
    array([0, 1])
    """

    _max_column_components = 50

    def __init__(
        self,
        n_components: int = 2,
        *,
        overlap_tolerance: float = 0.5,
        shape: str = "auto",
        objective: str = "auto",
        n_bins: Any = "auto",
        binning: str = "adaptive",
        shrinkage: float = 1.0,
        background: bool | str = "auto",
        resolution: Any = "auto",
        censoring: Any = "auto",
        truncation: Any = None,
        log_scale: bool = False,
        assignment: str = "auto",
        population_size: int | str = "auto",
        n_generations: int | str = "auto",
        mutation_rate: float = 0.7,
        crossover_rate: float = 0.2,
        elitism: float = 0.05,
        init: str = "guided",
        mutation: str = "guided",
        polish: bool = True,
        n_init: int | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.overlap_tolerance = overlap_tolerance
        self.shape = shape
        self.objective = objective
        self.n_bins = n_bins
        self.binning = binning
        self.shrinkage = shrinkage
        self.background = background
        self.resolution = resolution
        self.censoring = censoring
        self.truncation = truncation
        self.log_scale = log_scale
        self.assignment = assignment
        self.population_size = population_size
        self.n_generations = n_generations
        self.mutation_rate = mutation_rate
        self.crossover_rate = crossover_rate
        self.elitism = elitism
        self.init = init
        self.mutation = mutation
        self.polish = polish
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def as_published(cls, n_components: int = 2, **parameters: Any) -> Self:
        """Return an estimator set as near to the paper as the parameters allow, with none of our additions.

        It has normal components, equal-width bins, uniform starts and mutation, one population, and no shrinkage,
        background, polish or allowance for rounding and limits. ``parameters`` override the preset. These differences
        remain:

        - The chi-square is squared (eq. 2 omits that), its outer bins are open, and it stays finite where a bin
          expects nothing.
        - The overlap is the exact area ratio, not a sum over the data (eq. 3), and the tolerance is a hard cap, not
          a ratio between the two errors.
        - The paper derives the bins from the standard deviation without a formula. We use Scott's width, with at
          least 10 bins.
        - As in the R package, starting means are spaced across the range, spreads are drawn within a tenth of it,
          and mutation turns to small steps in the second half.
        - The paper gives no figures for its budget. We use 75 individuals and 600 generations per component.
        - A tournament is won by the best of three entrants, not drawn by rank from a random number of them.
        - Crossover pairs components in order of mean, and averages the logs of weights and standard deviations.
        """
        check_number("n_components", n_components, 1, integer=True)
        preset: dict[str, Any] = {
            "shape": "normal",
            "objective": "chi2",
            "binning": "uniform",
            "shrinkage": 0.0,
            "background": False,
            "resolution": None,
            "censoring": None,
            "population_size": 75 * n_components,
            "n_generations": 600 * n_components,
            "init": "uniform",
            "mutation": "uniform",
            "polish": False,
            "n_init": 1,
        }
        return cls(n_components, **(preset | parameters))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("overlap_tolerance", self.overlap_tolerance, MIN_TOLERANCE, 1)
        check_number("shrinkage", self.shrinkage, 0)
        check_number("population_size", self.population_size, 2, MAX_POPULATION, integer=True, also=["auto"])
        check_number("n_generations", self.n_generations, 1, MAX_GENERATIONS, integer=True, also=["auto"])
        for name in ("mutation_rate", "crossover_rate", "elitism"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("init", "mutation"):
            check_choice(name, getattr(self, name), ["guided", "uniform"])
        check_choice("objective", self.objective, ["auto", "chi2", "deviance", "pde", "likelihood"])
        check_choice("binning", self.binning, ["adaptive", "uniform"])
        check_choice("polish", self.polish, [True, False])
        read_bins(self.n_bins)

    def _one_column_options(self) -> dict[str, bool]:
        return {
            "objective": self.objective in ("chi2", "deviance", "pde"),
            "n_bins": not isinstance(self.n_bins, str),
            "binning": self.binning != "adaptive",
            "init": self.init != "guided",
            "mutation": self.mutation != "guided",
            "polish": not self.polish,
        } | super()._one_column_options()

    def _objective(self, n_features: int) -> str:
        if self.objective != "auto":
            return self.objective
        return "likelihood" if n_features > 1 else "deviance" if self.shape == "auto" else "chi2"

    def _binning(self) -> Binning:
        return Binning(read_bins(self.n_bins), self.binning == "uniform")

    def _column_tasks(self, seed: int) -> list[Task]:
        n_islands = min(2 * self.n_components, 16) if isinstance(self.n_init, str) else self.n_init
        return seeded_chunks(n_islands, STARTS_PER_TASK, seed)

    def _breeding(self, size: int, n_generations: int) -> Breeding:
        """Return the settings of the genetic search, given what "auto" stands for."""
        return Breeding(
            size if isinstance(self.population_size, str) else self.population_size,
            n_generations if isinstance(self.n_generations, str) else self.n_generations,
            self.mutation_rate,
            self.crossover_rate,
            self.elitism,
        )

    def _column_plan(self) -> ColumnEvolution:
        # With the polish and guided starts, no further generation was found to improve any fit.
        quick = self.polish and self.init == "guided"
        breeding = self._breeding(12, 1) if quick else self._breeding(50, 100 * self.n_components)
        return ColumnEvolution(
            k=self.n_components,
            discrepancy=self._objective(1),
            binning=self._binning(),
            tolerance=self.overlap_tolerance,
            priors=Priors(self.shrinkage, bool(self.background)),
            shaped=self.shape == "auto",
            ordered=self._ordered,
            strategy=Strategy(breeding, self.init == "guided", self.mutation == "guided", self.polish),
        )

    def _fit_table(self, sample: TableSample, seed: int) -> Fit:
        table = GaussianTable(sample, self.n_components, background=bool(self.background), shrinkage=self.shrinkage)
        search = table.search(CappedEM(table.model, tolerance=self.overlap_tolerance))
        breeding = self._breeding(search.affordable(18 if table.worth_searching else 6), 1)
        if breeding.population_size * table.k * table.d**2 > _LARGEST_POPULATION:
            raise ValueError(
                f"{breeding.population_size} mixtures of {table.d} columns do not fit in memory. Lower population_size."
            )
        islands = seeded_chunks(1 if isinstance(self.n_init, str) else self.n_init, 1, seed)
        return self._best_of(partial(_fit_island, table, search, breeding), islands)

    def _adopt(self, fit: Fit, seed: int) -> Self:
        self.objective_ = self._objective(self.n_features_in_)
        return super()._adopt(fit, seed)


def _fit_island(table: GaussianTable, search: RowSearch, breeding: Breeding, _: range, rng: np.random.Generator) -> Fit:
    proposals = search.proposals(rng)
    population, history = search.evolved(breeding, proposals)
    best = search.run(population, proposals if table.worth_searching else None)[0]
    return table.fit(best, history - table.sample.log_density_shift())
