"""The criteria that MixtureSelector can go by. Each fills in a table of candidates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold
from tqdm import tqdm

from .._data.frames import take_rows
from .._kernels.arrays import Array
from .._model.density import Fit
from .._parallel import run_tasks
from ..inference._refitting import fit_quietly
from ..inference.likelihood_ratio import likelihood_ratio_test
from ..metrics import icl
from ..mixture.em import EMGMM
from ..mixture.evolutionary import EvolutionaryGMM
from .refit import as_good_as_best
from .subgroup_count import count_subgroups

_TOO_FEW_ROWS = "skipped: a component rests on too few rows"
_FOLDS = 5
_LRT_LEVEL, _LRT_RESAMPLES = 0.05, 99
_ROWS_FOR_THREADS = 10_000
_MML_PATIENCE = 2
_ROWS_PER_COMPONENT = 3
_PROBE_PARAMETERS = ("overlap_tolerance", "resolution", "censoring", "truncation", "log_scale")


@dataclass
class Candidate:
    """One number of components. Lower values are better."""

    value: float = np.nan
    note: str = "not tried: more components could no longer win"
    model: Any = None
    eligible: bool = False
    fit: Fit | None = None
    strays: bool = False  # the count set some rows aside, so the chosen model must too


@dataclass(frozen=True)
class Selection:
    """A search over the number of components of one estimator on one data set."""

    estimator: Any
    X: Any
    n_rows: int
    weights: Array | None
    max_components: int
    seed: int
    n_jobs: int | None
    verbose: int
    allow_collapse: bool = False

    def run(self, criterion: str) -> list[Candidate]:
        """Return the candidates for k = 1, 2, ...; the eligible one of least value wins."""
        ways = {"subgroups": self._by_subgroups, "cv": self._by_cv, "lrt": self._by_lrt, "mml": self._by_mml}
        found = ways[criterion]() if criterion in ways else self._each(self._scored, criterion)
        if not self.allow_collapse and {candidate.note for candidate in found[1:3]} == {_TOO_FEW_ROWS}:
            return replace(self, allow_collapse=True).run(criterion)
        return found + [Candidate() for _ in range(self.max_components - len(found))]

    def unfitted(self, k: int) -> Any:
        return clone(self.estimator).set_params(n_components=k)

    def _each(self, function: Any, *arguments: Any) -> list[Any]:
        tasks = [(k, *arguments) for k in range(1, self.max_components + 1)]
        seconds = 0.004 * self.max_components**2 if self.n_rows < _ROWS_FOR_THREADS else None
        return run_tasks(
            function, tasks, n_jobs=self.n_jobs, verbose=self.verbose, description="components", seconds=seconds
        )

    def _fitted(self, k: int, X: Any, weights: Array | None) -> Candidate:
        """Return the candidate fitted without warnings; an error at k=1 is about the data, and is raised."""
        model = self.unfitted(k)
        try:
            fit = fit_quietly(model, X, weights)
        except ValueError as error:
            if k == 1:
                raise
            return Candidate(note=f"skipped: {error}")
        # With rows to spare, a collapse may be onto a stray value, which would spoil every k alike.
        excused = self.allow_collapse and fit.n_rows >= 10 * model._n_parameters()
        if k > 1 and ((fit.collapsed and not excused) or fit.n_rows < _ROWS_PER_COMPONENT * k):
            return Candidate(note=_TOO_FEW_ROWS)
        return Candidate(note="" if fit.converged else "did not converge", model=model, eligible=True, fit=fit)

    def _scored(self, k: int, criterion: str) -> Candidate:
        candidate = self._fitted(k, self.X, self.weights)
        model, X, weights = candidate.model, self.X, self.weights
        if model is None:
            return candidate
        if criterion == "aicc":
            log_likelihood, n = model._log_likelihood(X, weights)
            size = model._n_parameters()
            if n <= size + 1:
                return Candidate(np.inf, "too few rows for its parameters", eligible=k == 1)
            candidate.value = -2 * log_likelihood + 2 * size * n / (n - size - 1)
        elif criterion == "icl":
            candidate.value = icl(model, X, weights)
        else:
            candidate.value = getattr(model, "message_length" if criterion == "mml" else criterion)(X, weights)
        return candidate

    def _by_mml(self) -> list[Candidate]:
        found: list[Candidate] = []
        sizes = range(1, self.max_components + 1)
        for k in tqdm(sizes, desc="components") if self.verbose else sizes:
            found.append(self._scored(k, "mml"))
            # Around a stray value the lengths jump about, and two failures say nothing of the next.
            if not self.allow_collapse and k - 1 - np.nanargmin([one.value for one in found]) >= _MML_PATIENCE:
                break
        return found

    def _by_subgroups(self) -> list[Candidate]:
        parameters = self.estimator.get_params()
        probe = EvolutionaryGMM(1, **{name: parameters[name] for name in _PROBE_PARAMETERS if name in parameters})
        probe._check_parameters()
        rows = probe._read(self.X, reset=True)
        sample = probe._reduce(rows[:, 0], self.weights)
        (count,) = count_subgroups(
            probe, [rows[:, 0]], self.weights, [sample], self.max_components, self.seed, self.verbose
        )
        found = [Candidate(*pair, eligible=not pair[1]) for pair in zip(count.criteria, count.refusals, strict=True)]
        if count.best and isinstance(self.estimator, EMGMM):
            seen = rows if self.weights is None else rows[self.weights > 0]
            found[count.best].strays = bool((count.density(count.best).stray_probability(seen) > 0.5).any())
        return found

    def _by_lrt(self) -> list[Candidate]:
        """Add components while each is significant; only the last accepted stays eligible."""
        found = [self._fitted(1, self.X, self.weights)]
        for k in range(2, self.max_components + 1):
            found.append(candidate := self._fitted(k, self.X, self.weights))
            if candidate.model is not None:
                candidate.value = likelihood_ratio_test(
                    found[-2].model,
                    candidate.model,
                    self.X,
                    n_resamples=_LRT_RESAMPLES,
                    sample_weight=self.weights,
                    n_jobs=self.n_jobs,
                    random_state=self.seed + k,
                    verbose=self.verbose,
                ).pvalue
            candidate.eligible = candidate.value <= _LRT_LEVEL
            if not candidate.eligible:
                break
            found[-2].eligible = False
        return found

    def _by_cv(self) -> list[Candidate]:
        """Score held-out rows; only the fewest components within one standard error of the best stay eligible."""
        folds = self._folds()
        self._fitted(1, self.X, self.weights)  # so that a fault of the whole data is not blamed on a fold
        found, scores = zip(*self._each(self._held_out, folds), strict=True)
        chosen = int(as_good_as_best(np.array(scores)).argmax())
        for position, (candidate, fold_scores) in enumerate(zip(found, scores, strict=True)):
            candidate.value, candidate.eligible = -float(np.mean(fold_scores)), position == chosen
        return list(found)

    def _folds(self) -> list[tuple[Any, Array | None, Any, Array | None]]:
        """Return the training rows and weights, then the held-out ones, of each fold."""
        X, weights = self.X, self.weights
        if (len(X) if weights is None else weights.sum()) < _FOLDS:
            raise ValueError(f'criterion="cv" needs at least {_FOLDS} rows, one for each fold. Use "auto" or "bic".')
        if weights is None:
            splits = KFold(_FOLDS, shuffle=True, random_state=self.seed % 2**32).split(np.arange(self.n_rows))
            return [(take_rows(X, train), None, take_rows(X, test), None) for train, test in splits]
        # A weight is a number of rows, which are dealt to the folds one by one.
        whole = np.maximum(np.rint(weights), 1).astype(np.int64)
        dealt = np.random.default_rng(self.seed).multinomial(whole, [1 / _FOLDS] * _FOLDS).T
        return [(X, weights * (whole - held) / whole, X, weights * held / whole) for held in dealt]

    def _held_out(self, k: int, folds: list[Any]) -> tuple[Candidate, Array]:
        scores = np.full(len(folds), np.nan)
        for fold, (train, train_weights, test, test_weights) in enumerate(folds):
            try:
                candidate = self._fitted(k, train, train_weights)
            except ValueError as error:
                raise ValueError(
                    f'One fold of X cannot be fitted, so use a criterion other than "cv". {error}'
                ) from None
            if candidate.model is None:
                return candidate, scores
            scores[fold] = candidate.model.score(test, sample_weight=test_weights)
        return Candidate(note=""), scores
