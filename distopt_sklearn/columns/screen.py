"""Select the columns of a wide table that hold subgroups."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.cells import read_numbers
from .._data.frames import keeps_index
from .._kernels.arrays import Array, blocks
from .._parallel import run_tasks
from .._validation import check_n_jobs, check_number, resolve_seed, unchanged_on_error
from ..inference._subgroups.discoveries import adjust_pvalues
from ..inference._subgroups.evidence import TestedColumns, examine_columns
from ..inference._subgroups.tally import Tally

_CELLS_PER_TASK, _MAX_COLUMNS_PER_TASK = 2**18, 512


@keeps_index
class SubgroupScreen(SelectorMixin, BaseEstimator):
    """Keep the columns that hold more than one group, at a given false discovery rate.

    Each column gets the p-value of :func:`~distopt_sklearn.inference.subgroup_test`. NaN is left out, and a column
    that cannot be tested is marked and dropped.

    Parameters
    ----------
    fdr : float, default=0.05
        The share of the selected columns that may be expected to hold only one group.
    n_jobs : int, optional
        The number of workers. It never changes the result.
    random_state : int, Generator, RandomState or None
        Accepted like on every estimator here. The screen draws no random numbers, so it changes nothing.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    results_ : dict of ndarrays of shape (n_features,)
        Ready for ``pandas.DataFrame``. The numbers of an untested column are NaN.

        - ``feature``, ``n``: the column's name and its number of values.
        - ``pvalue``, ``statistic``, ``valley_pvalue``: as in ``subgroup_test``.
        - ``adjusted_pvalue``: the least ``fdr`` that selects the column. It lies between ``pvalue`` and
          Benjamini-Hochberg's value, because it learns from the table which shapes are common.
        - ``selected``: whether ``adjusted_pvalue <= fdr``.
        - ``cutoff``, ``separation`` (Cohen's d), and ``weight_``, ``mean_`` and ``std_`` each with ``low`` and
          ``high``: a quick two-group fit. For a cut-off to report, fit ``EvolutionaryGMM`` to the column.
        - ``reason``: why the column was not tested, or "".
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when X has column names.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).gamma(4, size=(200, 50))
    >>> X[:60, 7] += 12
    >>> SubgroupScreen().fit(X).get_support(indices=True)
    array([7])
    """

    def __init__(
        self, fdr: float = 0.05, *, n_jobs: int | None = None, random_state: Any = None, verbose: int = 0
    ) -> None:
        self.fdr = fdr
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Test every column of X, of shape (n_samples, n_features); ``y`` is ignored."""
        check_number("fdr", self.fdr, 0, 1, above=True)
        check_n_jobs(self.n_jobs)
        resolve_seed(0 if self.random_state is None else self.random_state)
        with unchanged_on_error(self):
            self._fit(read_numbers(self, X, reset=True, compact=True))
        return self

    def _fit(self, values: Array) -> None:
        chunks = blocks(values.shape[1], min(max(_CELLS_PER_TASK // len(values), 1), _MAX_COLUMNS_PER_TASK))
        tasks = [(values[:, chunk],) for chunk in chunks]
        seconds = 6e-7 * values.size  # a guess; threads gain a little on a short job, and processes much on a long one
        parts = run_tasks(
            _weigh_chunk,
            tasks,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            description="columns",
            seconds=seconds if seconds > 4 else None,
        )
        table = {name: np.concatenate([part.table[name] for part in parts]) for name in parts[0].table}

        tested, adjusted = table["reason"] == "", np.full(values.shape[1], np.nan)
        piled = np.concatenate([part.piled for part in parts])
        likelihoods = np.concatenate([part.likelihoods for part in parts])
        adjusted[tested] = adjust_pvalues(table["pvalue"][tested], table["statistic"][tested], piled, likelihoods)
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(len(tested))])
        self.results_ = {
            "feature": np.array(names, dtype=object),
            "pvalue": table.pop("pvalue"),
            "adjusted_pvalue": adjusted,
            "selected": adjusted <= self.fdr,
            **table,
        }

    def transform(self, X: Any) -> Any:
        """Return the selected columns of X."""
        selected = self.get_support()
        if not selected.any():
            warnings.warn("No column holds subgroups at this fdr, so none is selected.", UserWarning, stacklevel=2)
        return read_numbers(self, X, reset=False, compact=True)[:, selected]

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "results_")
        return self.results_["selected"].copy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _weigh_chunk(columns: Array) -> TestedColumns:
    return examine_columns(Tally.of_rows(columns.T))
