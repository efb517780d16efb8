"""Cut each column of a table at its Bayes borders."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.cells import read_numbers
from .._data.frames import keeps_index
from .._kernels.arrays import Array, blocks
from .._model.storage import Storable
from .._parallel import run_tasks
from .._validation import check_choice, check_n_jobs, check_number, read_weights, resolve_seed, unchanged_on_error
from ..mixture.evolutionary import EvolutionaryGMM
from ..model_selection.subgroup_count import count_subgroups

_CELLS_PER_TASK, _MAX_COLUMNS_PER_TASK = 2**20, 128


@keeps_index
class MixtureDiscretizer(OneToOneFeatureMixin, TransformerMixin, Storable):
    """Like ``KBinsDiscretizer``, but each column is cut where ``EvolutionaryGMM`` would cut it alone.

    NaN stays NaN. A column that cannot be fitted, such as a constant or empty one, becomes a single group and is
    marked in ``reasons_``.

    Parameters
    ----------
    n_components : int or "auto", default=2
        The groups in each column. "auto" counts each column's subgroups as ``MixtureSelector`` does, and may find 1.
    overlap_tolerance : float in (0, 1], default=0.5
    encode : {"ordinal", "onehot", "proba"}, default="ordinal"
        One column of group numbers for each input, or a dense column for each group: 0 or 1, or its probability.
    max_components : int, default=8
        The most groups that "auto" considers.
    log_scale : bool, default=False
        Fit log-normal groups.
    n_jobs : int, optional
        joblib workers. It never changes the result.
    random_state : int, RandomState or Generator, optional
    verbose : int, default=0
        Show progress.

    Attributes
    ----------
    boundaries_ : list of ndarray
        Each column's ascending cut-offs.
    n_components_ : ndarray of shape (n_features,)
    estimators_ : list of EvolutionaryGMM or None
        Each column's model, or None where there is a reason.
    reasons_ : ndarray of shape (n_features,)
        Why a column could not be fitted, or "".

    Examples
    --------
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> MixtureDiscretizer(random_state=0).fit(load_old_faithful().data).transform([[2.0, 85.0], [4.5, np.nan]])
    array([[ 0.,  1.],
           [ 1., nan]])
    """

    _stored = ("estimators_", "reasons_")

    def __init__(
        self,
        n_components: int | str = 2,
        *,
        overlap_tolerance: float = 0.5,
        encode: str = "ordinal",
        max_components: int = 8,
        log_scale: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.overlap_tolerance = overlap_tolerance
        self.encode = encode
        self.max_components = max_components
        self.log_scale = log_scale
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit every column of X; ``sample_weight`` gives the frequency of each row."""
        limit = EvolutionaryGMM._max_column_components
        check_number("n_components", self.n_components, 1, limit, integer=True, also=["auto"])
        check_number("max_components", self.max_components, 1, limit, integer=True)
        check_choice("encode", self.encode, ["ordinal", "onehot", "proba"])
        check_n_jobs(self.n_jobs)
        k, most = (1, self.max_components) if isinstance(self.n_components, str) else (self.n_components, None)
        shared = {"overlap_tolerance": self.overlap_tolerance, "log_scale": self.log_scale}
        probe = EvolutionaryGMM(k, random_state=resolve_seed(self.random_state), **shared)  # type: ignore[arg-type]
        probe._check_parameters()
        with unchanged_on_error(self):
            values = read_numbers(self, X, reset=True, compact=True)
            self._fit(probe, values, read_weights(sample_weight, len(values)), most)
        if (failed := np.flatnonzero(self.reasons_ != "")).size:
            name = getattr(self, "feature_names_in_", range(values.shape[1]))[failed[0]]
            message = f"{len(failed)} column(s) were left as one group; see reasons_. Column {name!r}: "
            warnings.warn(message + self.reasons_[failed[0]], UserWarning, stacklevel=2)
        return self

    def _fit(self, probe: EvolutionaryGMM, values: Array, weights: Array | None, most: int | None) -> None:
        if len(values) == 1:
            raise ValueError("X holds 1 sample, and groups need at least 2 distinct values. Pass more rows.")
        chunks = list(blocks(values.shape[1], min(max(_CELLS_PER_TASK // len(values), 1), _MAX_COLUMNS_PER_TASK)))
        seconds = values.shape[1] * (5e-3 if most else 5e-4 * probe.n_components**2) + 5e-8 * values.size  # a guess
        parts = run_tasks(
            _fit_chunk,
            ((probe, values[:, chunk], weights, most) for chunk in chunks),
            total=len(chunks),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            description="columns",
            seconds=seconds,
        )
        found = [outcome for part in parts for outcome in part]
        self.estimators_ = [None if isinstance(outcome, str) else outcome for outcome in found]
        self.reasons_ = np.array([outcome if isinstance(outcome, str) else "" for outcome in found], dtype=object)
        self._restore()

    def _restore(self) -> None:
        self.boundaries_ = [np.empty(0) if model is None else model.boundaries_ for model in self.estimators_]
        self.n_components_ = np.array([len(borders) + 1 for borders in self.boundaries_])

    def transform(self, X: ArrayLike) -> Array:
        """Return the encoded groups."""
        check_is_fitted(self)
        check_choice("encode", self.encode, ["ordinal", "onehot", "proba"])
        values = read_numbers(self, X, reset=False, compact=True)
        ends = np.cumsum(np.ones_like(self.n_components_) if self.encode == "ordinal" else self.n_components_)
        result = np.empty((len(values), ends[-1]), order="F")
        for position, part in enumerate(np.split(result, ends[:-1], axis=1)):
            column = values[:, position].astype(float)
            part[:] = self._encoded(position, column)
            part[np.isnan(column)] = np.nan
        return result

    def _encoded(self, position: int, column: Array) -> Array:
        model, cuts = self.estimators_[position], self.boundaries_[position]
        if self.encode == "proba" and model is not None:
            # On a log scale, a new value at or below zero lies under every cut-off, as in the other encodings.
            lowest = np.finfo(float).tiny if model.log_scale else -np.inf
            return model._density.memberships(np.maximum(column, lowest)[:, None])
        groups = cuts.searchsorted(column)[:, None]
        return groups if self.encode == "ordinal" else groups == np.arange(len(cuts) + 1)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the input names, or for "onehot" and "proba" each name followed by its group numbers."""
        names = super().get_feature_names_out(input_features)
        if self.encode == "ordinal":
            return names
        pairs = zip(names, self.n_components_, strict=True)
        return np.array([f"{name}_{group}" for name, count in pairs for group in range(count)], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _fit_chunk(
    probe: EvolutionaryGMM, table: Array, weights: Array | None, max_components: int | None
) -> list[EvolutionaryGMM | str]:
    """Return each column's model, or the reason that it has none; ``max_components`` asks for a count of its groups."""
    columns, seed, parameters = np.ascontiguousarray(table.T, float), probe.random_state, probe.get_params()
    outcomes: list[Any] = []
    for column in columns:
        try:
            outcomes.append(probe._reduce(column, weights))
        except ValueError as error:
            outcomes.append(str(error))
    usable = [position for position, outcome in enumerate(outcomes) if not isinstance(outcome, str)]
    samples = [outcomes[position] for position in usable]
    if not usable:
        return outcomes
    if max_components is None:
        fits = probe._fit_samples(samples, seed)
    else:
        counts = count_subgroups(probe, list(columns[usable]), weights, samples, max_components, seed)
        fits = [count.fits[count.best] for count in counts]
    for position, sample, fit in zip(usable, samples, fits, strict=True):
        model = EvolutionaryGMM(**parameters | {"n_components": len(fit.density.weights)})
        outcomes[position] = model._adopt_column(model._described(fit, sample), seed)
    return outcomes
