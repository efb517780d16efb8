"""The one-standard-error rule."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._kernels.arrays import Array


def tightest_within_one_se(cv_results: Mapping[str, Any], *, scorer: str = "score") -> int:
    """Return the candidate with the fewest modes, then the tightest tolerance, that fits as well as the best.

    Pass it as ``refit=`` to a search. Held-out fit is flat once the cap stops binding, so the plain best is picked by
    noise. "As well" is within one standard error of the fold-by-fold differences from the best.

    Parameters
    ----------
    cv_results : dict
        The search's ``cv_results_``.
    scorer : str, default="score"
        In a search with several scorers, the one to go by; set it with ``functools.partial``.
    """
    splits = [key for key in cv_results if re.fullmatch(rf"split\d+_test_{re.escape(scorer)}", key)]
    if not splits:
        names = sorted(key.removeprefix("mean_test_") for key in cv_results if key.startswith("mean_test_"))
        raise ValueError(
            f"The search has no scorer {scorer!r}. Use partial(tightest_within_one_se, scorer=) with {names}."
        )
    scores = np.column_stack([cv_results[key] for key in splits])

    def simplicity(index: int) -> tuple[float, ...]:
        named = {name.rsplit("__", 1)[-1]: value for name, value in cv_results["params"][index].items()}
        return named.get("n_components", 0), named.get("overlap_tolerance", 1.0), -scores[index].mean()

    return min(np.flatnonzero(as_good_as_best(scores)).tolist(), key=simplicity)


def as_good_as_best(scores: Array) -> Array:
    """Return which rows of (candidates, folds) scores lie within one paired standard error of the best."""
    usable = np.asarray(np.isfinite(scores).all(axis=1))
    if not usable.any():
        raise ValueError("No candidate has a finite score on every fold. Check the search's warnings for the cause.")
    scores = np.where(usable[:, None], scores, 0.0)
    best = scores[np.where(usable, scores.mean(axis=1), -np.inf).argmax()]
    behind, n_folds = best - scores, scores.shape[1]
    slack = 1e-5 * abs(best.mean())
    if n_folds > 1:
        # Folds share training rows, which Nadeau & Bengio's second term allows for. Near-identical fits have almost
        # no paired error, so a gap far below the noise of the score itself also counts as a tie.
        slack = behind.std(axis=1, ddof=1) * np.sqrt(1 / n_folds + 1 / (n_folds - 1)) + 0.05 * best.std(ddof=1) + slack
    return usable & (behind.mean(axis=1) <= slack)
