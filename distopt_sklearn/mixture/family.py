"""FamilyMixture: EM over any list of component estimators."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._data.cells import read_cells, read_frequencies
from .._data.frames import check_names, check_width
from .._data.observations import Observations
from .._data.table import Table
from .._fit.em import EM
from .._fit.restarts import fixed_task
from .._fit.tables import RowSearch
from .._kernels.arrays import Array
from .._model.density import Fit
from .._model.family import FamilyDensity, observed_rows, refusal
from .._model.mixture import MixtureModel
from .._parallel import seeded_chunks
from .._validation import MAX_COMPONENTS, check_choice, check_number
from ..families import Family, Normal, Product
from ..families._listed import ListedComponents
from .base import BaseMixture

_STARTS_PER_TASK = 48
_ROWS_PER_COMPONENT = 300  # in the sample that a long table is searched on


class FamilyMixture(BaseMixture):
    """A mixture of any families, for tables of measurements, counts and categories, and for sequences.

    The components are fitted by minimum message length estimators inside EM (Allison, 2005). Missing cells are
    skipped. Components of the same family come in ascending order of their mean in the first column.

    Parameters
    ----------
    families : Family or list of Family, optional
        One family for all components, or a list with one for each. A one-column family given several columns
        models each independently. The default is ``Normal()``.
    n_components : int, default=2
        The number of components, unless ``families`` is a list, whose length sets it.
    init : {"auto", "random"}, default="auto"
        Start from partitions of the rows, or from random fractional memberships. Either way, the best run is then
        rearranged, one component at a time, for as long as that improves it.
    n_init : int or "auto", default="auto"
        The number of starts; "auto" is up to 48, more for small data and many components.
    tol : float, default=1e-7
        Stop when the objective per row has less than this left to gain, or 10 iterations gain less than 100 times it.
    max_iter : int, default=1000
        The most iterations of a run. Each is up to three EM steps.
    n_jobs : int, optional
        The number of workers, which share the starts 48 at a time. It never changes the result.
    random_state : int, RandomState or Generator, optional
        Seeds ``sample``, and the starts if ``init`` or ``n_init`` is set. The default search is the same for every
        seed, so set ``n_init`` to see whether other starts agree with it.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    components_ : list of Family
        The fitted model of each component; a :class:`~distopt_sklearn.families.Product` for independent columns.
    weights_ : ndarray of shape (n_components,)
    history_ : ndarray of shape (n_iter_,)
        The objective per row in the last run: the log-likelihood plus the estimators' small corrections.
    seed_ : int
        The ``random_state`` that repeats this fit. Under the default search, so does any other.
    converged_, n_iter_
        See :class:`BaseMixture`.

    Examples
    --------
    >>> from distopt_sklearn.families import Multistate, Normal, Product
    >>> X = [[1.0, "no"], [1.4, "no"], [0.7, None], [5.2, "yes"], [4.6, "yes"], [5.0, "yes"]]
    >>> model = FamilyMixture(Product([Normal(), Multistate()]), random_state=0).fit(X)
    >>> model.predict([[1.1, "no"], [None, "yes"]])
    array([0, 1])
    """

    _density: FamilyDensity

    def __init__(
        self,
        families: Family | Sequence[Family] | None = None,
        n_components: int = 2,
        *,
        init: str = "auto",
        n_init: int | str = "auto",
        tol: float = 1e-7,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.families = families
        self.n_components = n_components
        self.init = init
        self.n_init = n_init
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def message_length(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the length in nats of a message that states this mixture and then X; lower is better.

        This is Wallace and Freeman's two-part length. Its priors and measurement accuracies come from the training
        data, and are listed in ``docs/families.md``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or sequences
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row was observed.
        """
        self._fitted()
        table = self._read(X, reset=False)
        return self._density.message_length(table, read_frequencies(sample_weight, len(table)))

    def _listed(self) -> list[Any]:
        """Return the family of each component."""
        if isinstance(self.families, list | tuple):
            return list(self.families)
        return [Normal() if self.families is None else self.families] * self.n_components

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("init", self.init, ["auto", "random"])
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, integer=True)
        families = self._listed()
        if not 1 <= len(families) <= MAX_COMPONENTS or not all(isinstance(family, Family) for family in families):
            raise ValueError(
                f"families must be a family such as Normal(), with its parentheses, or a list of 1 to {MAX_COMPONENTS} "
                f"of them, one per component; got {self.families!r}. For one per column, use Product([...])."
            )

    def _read(self, X: Any, *, reset: bool) -> Table:
        sequences = all(family._reads_sequences for family in (self._listed() if reset else self.components_))
        table = read_cells(X, sequences=sequences)
        if reset or not sequences:  # sequences have no fixed width
            check_names(self, X, reset=reset)
            check_width(self, table.width, reset=reset)
        if not reset and not sequences and hasattr(self, "feature_names_in_"):
            return Table(table.values, table.levels, self.feature_names_in_.tolist())
        return table

    def _fit(self, X: Table, weights: Array | None, seed: int) -> Fit:
        for family in self._listed():
            family._check_size(len(self._listed()), X.width)
        table, weights = X.collapse(weights)
        templates, kinds = _prepared(self._listed(), table, weights)
        possible = [sum(part._view(own).offset for part, own in template._parts(table)) for template in templates]
        if (impossible := np.flatnonzero(np.array(possible).max(axis=0))).size:
            raise ValueError(refusal(templates, table[impossible[:1]], fitted=False))
        if not (observed := observed_rows(templates[0], table)).all():
            table, weights = table[np.flatnonzero(observed)], weights[observed]
        if weights.sum() < max(len(kinds), 2) - 1e-9:
            raise ValueError(
                f"X has {weights.sum():g} sample(s), and {len(kinds)} component(s) need at least {max(len(kinds), 2)}. "
                "Give more rows or fewer components; sample_weight counts rows, so do not normalise it."
            )
        observations = Observations(table.values[None], weights[None], weights[None])
        model = MixtureModel(ListedComponents(templates, kinds, table, observations))
        search = RowSearch(EM(model, self.tol, self.max_iter), _ROWS_PER_COMPONENT)
        n_starts = search.affordable(min(12 * len(kinds) - 6, _STARTS_PER_TASK))
        n_starts = n_starts if isinstance(self.n_init, str) or len(kinds) == 1 else self.n_init
        is_default = self.init == self.n_init == "auto"
        tasks = [fixed_task(n_starts)] if is_default else seeded_chunks(n_starts, _STARTS_PER_TASK, seed)
        return self._best_of(partial(_fit_starts, search, self.init), tasks)

    def _adopt(self, fit: Fit, seed: int) -> Self:
        super()._adopt(fit, seed)
        self.components_ = self._density.components
        return self


def _fit_starts(search: RowSearch, method: str, numbers: range, rng: np.random.Generator) -> Fit:
    proposals = search.proposals(rng)
    best, history = search.run(proposals.starts(len(numbers), method), proposals)
    return Fit(
        FamilyDensity.of(search.solver.model, best.theta[0, 0]), bool(best.converged[0, 0]), history, best.loss[0, 0]
    )


def _prepared(families: list[Family], table: Table, weights: Array) -> tuple[list[Family], list[int]]:
    """Return each distinct family with its priors set, and which of them each component has."""
    single = all(family is families[0] for family in families)
    keys = [0] * len(families) if single else [_signature(family) for family in families]
    distinct = dict(zip(keys, families, strict=True))
    templates = []
    for family in distinct.values():
        template = clone(family) if family.multivariate or table.width == 1 else Product([family] * table.width)
        template._prepare(table, weights)
        for part, _ in template._parts(table):
            part._in_mixture = True
        templates.append(template)
    return templates, [list(distinct).index(key) for key in keys]


def _signature(value: Any) -> Any:
    """Return a key that is equal for families of one class and equal parameters."""
    if isinstance(value, Family):
        return type(value), _signature(value.get_params(deep=False))
    if isinstance(value, dict):
        return frozenset((key, _signature(item)) for key, item in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(map(_signature, value))
    return value if isinstance(value, Hashable) else id(value)
