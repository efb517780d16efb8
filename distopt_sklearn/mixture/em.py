"""Maximum-likelihood Gaussian mixtures as a scikit-learn estimator."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._data.table_sample import TableSample
from .._fit.column_em import ColumnEM
from .._fit.em import EM
from .._fit.restarts import Task, fixed_task
from .._fit.tables import GaussianTable, RowSearch
from .._kernels.arrays import Array
from .._model.density import Fit
from .._parallel import seeded_chunks
from .._validation import check_choice, check_number
from ._arguments import read_initial_parameters
from .gaussian import STARTS_PER_TASK, BaseGaussianMixture

_SEARCH_STARTS, _PLAIN_STARTS = 30, 10


class EMGMM(BaseGaussianMixture):
    """A Gaussian mixture of maximum likelihood, by accelerated EM from several varied starts.

    It takes the place of scikit-learn's ``GaussianMixture``, and adds weights, missing cells and rounding.

    Parameters
    ----------
    n_components : int, default=2
        At most 200 on one column.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
    shape : {"normal", "auto"}, default="normal"
        "auto" goes on from EM's fit to learn a scale and shapes, as ``EvolutionaryGMM`` does, by the likelihood of
        fine bins under weak priors. Where it finds any, ``history_`` holds the final mean log-likelihood alone.
    tol : float, default=1e-8
        Stop when the mean log-likelihood still to be gained is estimated to be below this.
    reg_covar : "auto" or float, default="auto"
        "auto" floors each variance relative to its column's scale. A number is added to every variance.
    max_iter : int, default=1000
        The most accelerated iterations, of up to three EM steps each.
    n_init : "auto" or int, default="auto"
        "auto" is a search from fixed starts that splits and merges components, and is the same for every seed. A
        number above 1 adds that many random starts to it, and 1 is a single start without the search.
    init_params : {"auto", "kmeans", "k-means++", "random", "random_from_data"}, default="auto"
        How several columns are started; "auto" mixes several ways. One column starts from partitions.
    weights_init, means_init, precisions_init : array-like, optional
        A start of your own, in scikit-learn's shapes.
    warm_start : bool, default=False
        Start from the last fit.
    background : bool, default=False
        Whether a thin, heavy-tailed density takes the stray values, and codes such as -999 are set aside.
    resolution, censoring, truncation, log_scale
        As in ``EvolutionaryGMM``.
    assignment : {"posterior", "ordered"}, default="posterior"
        Predict by the plain posterior, or (one column) by the cut-offs.
    n_jobs : int, optional
        joblib workers for the restarts. It never changes the fit.
    random_state : int, RandomState or Generator, optional
    verbose : int, default=0
        Show progress. From 2, also print the winning run's log-likelihood.
    verbose_interval : int, default=10
        The iterations between those lines.

    Attributes
    ----------
    history_ : ndarray of shape (n_iter_,)
        The mean log-likelihood after each iteration of the last run, on all the rows. After a search that run begins
        near the maximum, and is short.
    lower_bound_, lower_bounds_
        scikit-learn's names for the last entry of ``history_``, and for all of it.

    Examples
    --------
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> EMGMM(2, random_state=0).fit(load_old_faithful().data[:, :1]).means_.round(3)
    array([[2.019],
           [4.273]])
    """

    _max_column_components = 200

    def __init__(
        self,
        n_components: int = 2,
        *,
        covariance_type: str = "full",
        shape: str = "normal",
        tol: float = 1e-8,
        reg_covar: float | str = "auto",
        max_iter: int = 1000,
        n_init: int | str = "auto",
        init_params: str = "auto",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        warm_start: bool = False,
        background: bool = False,
        resolution: Any = "auto",
        censoring: Any = "auto",
        truncation: Any = None,
        log_scale: bool = False,
        assignment: str = "posterior",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.shape = shape
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.warm_start = warm_start
        self.background = background
        self.resolution = resolution
        self.censoring = censoring
        self.truncation = truncation
        self.log_scale = log_scale
        self.assignment = assignment
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("covariance_type", self.covariance_type, ["full", "tied", "diag", "spherical"])
        check_choice("init_params", self.init_params, ["auto", "kmeans", "k-means++", "random", "random_from_data"])
        check_choice("warm_start", self.warm_start, [True, False])
        check_number("tol", self.tol, 0)
        check_number("reg_covar", self.reg_covar, 0, also=["auto"])
        check_number("max_iter", self.max_iter, 0, integer=True)
        check_number("verbose_interval", self.verbose_interval, 1, integer=True)

    def _fit(self, X: Array, weights: Array | None, seed: int) -> Fit:
        fit = super()._fit(X, weights, seed)
        density: Any = fit.density
        if len(fit.history) and (any(density.point_masses) or density.background or self.shape == "auto"):
            # What was set aside before the fit adds a constant to the likelihood of the rest, and so do bins.
            total, n_rows = density.log_likelihood(X, weights)
            fit = replace(fit, history=fit.history + (total / n_rows - fit.history[-1]))
        if self.verbose >= 2:
            for done in range(0, len(fit.history), self.verbose_interval):
                print(f"Iteration {done + 1}: mean log-likelihood {fit.history[done]:.8f}")
        return fit

    def _initial(self, n_features: int) -> tuple[Array | None, Array | None, Array | None]:
        """Return the weights, means and precisions that the user gave, or the last fit under ``warm_start``."""
        given = self.weights_init, self.means_init, self.precisions_init
        if self.warm_start and self.__sklearn_is_fitted__():
            if self.means_.shape != (self.n_components, n_features):
                raise ValueError(
                    f"warm_start continues a fit of {self.means_.shape[0]} components on {self.means_.shape[1]} "
                    f"features, not of {self.n_components} on {n_features}. Set warm_start=False."
                )
            given = self.weights_, self.means_, self.precisions_
        return read_initial_parameters(*given, self.n_components, n_features, self.covariance_type)

    def _tasks(self, n_default: int, seed: int, given: tuple[Array | None, ...], searching: bool) -> list[Task]:
        """Return the default search, to which ``n_init`` adds, so that asking for more never gives a worse fit."""
        if self.n_components == 1 or given[1] is not None:
            return seeded_chunks(1, 1, seed)
        if isinstance(self.n_init, str):
            return [fixed_task(n_default)] if searching else seeded_chunks(n_default, n_default, seed)
        return ([fixed_task(n_default)] if searching else []) + seeded_chunks(self.n_init, STARTS_PER_TASK, seed)

    def _column_plan(self) -> ColumnEM:
        return ColumnEM(
            k=self.n_components,
            tied=self.covariance_type == "tied",
            background=bool(self.background),
            ordered=self._ordered,
            ridge=0.0 if isinstance(self.reg_covar, str) else self.reg_covar,
            tol=self.tol,
            max_iter=self.max_iter,
            moves=self.n_init != 1,
            shaped=self.shape == "auto" and self.max_iter > 0,
            given=self._initial(1),
        )

    def _column_tasks(self, seed: int) -> list[Task]:
        return self._tasks(min(2 * self.n_components + 4, STARTS_PER_TASK), seed, self._initial(1), self.n_init != 1)

    def _fit_table(self, sample: TableSample, seed: int) -> Fit:
        ridge = None if isinstance(self.reg_covar, str) else float(self.reg_covar)
        table = GaussianTable(sample, self.n_components, self.covariance_type, bool(self.background), ridge)
        search, given = table.search(EM(table.model, self.tol, self.max_iter)), self._initial(table.d)
        searching = self.init_params == "auto" and self.n_init != 1 and all(part is None for part in given)
        moves = searching and table.worth_searching
        n_default = search.affordable(_SEARCH_STARTS if moves else _PLAIN_STARTS)
        fit_task = partial(_fit_starts, table, search, self.init_params, given, moves)
        return self._best_of(fit_task, self._tasks(n_default, seed, given, searching))

    def _doubts(self, fit: Fit) -> Iterator[Warning]:
        yield from super()._doubts(fit)
        if fit.collapsed and self.n_components > 1:
            yield UserWarning(
                "Every maximum found has a component on too few rows to be a group. Use fewer components or, if there "
                "are stray values, EvolutionaryGMM or background=True."
            )

    def _adopt(self, fit: Fit, seed: int) -> Self:
        self.lower_bounds_ = fit.history.tolist()
        self.lower_bound_ = self.lower_bounds_[-1] if self.lower_bounds_ else -np.inf
        return super()._adopt(fit, seed)


def _fit_starts(
    table: GaussianTable,
    search: RowSearch,
    method: str,
    given: Any,
    moves: bool,
    numbers: range,
    rng: np.random.Generator,
) -> Fit:
    proposals = search.proposals(rng)
    best, history = search.run(
        table.given_starts(proposals, len(numbers), method, *given), proposals if moves else None
    )
    if moves and not table.background and (best.flaw[0, 0] or table.has_wild_cell):
        # A wild row captures a component from most starts, but not once each group has its own.
        tame = replace(table, background=True)
        tamed = tame.search(replace(search.solver, model=tame.model))
        others = tamed.proposals(rng)
        found = tamed.run(proposals.starts(len(numbers)), others)[0]
        # Each runs alone, since in a race those on their way to collapse would lead.
        again = [search.run(start[None], None) for start in others.absorbing(found.theta[0, 0], proposals)]
        best, history = min([(best, history), *again], key=lambda run: (run[0].flaw[0, 0], run[0].loss[0, 0]))
    return table.fit(best, history + table.sample.log_density_shift())
