"""Choose the number of components of a mixture."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._data.frames import as_table, keeps_index
from .._kernels.arrays import Array
from .._model.storage import Storable
from .._validation import check_choice, check_n_jobs, check_number, check_verbose, read_weights, resolve_seed
from ..inference._refitting import as_row_counts
from ..mixture.base import BaseMixture
from ..mixture.evolutionary import EvolutionaryGMM
from ..mixture.family import FamilyMixture
from .criteria import Selection

MAX_CANDIDATES = 50
_BORROWED = ("cdf", "ppf", "is_outlier", "summary", "to_scipy", "message_length")


@keeps_index
class MixtureSelector(MetaEstimatorMixin, TransformerMixin, DensityMixin, Storable):
    """Fit a mixture with 1, 2, ... components, and then act as the chosen one.

    Its methods and fitted attributes, such as ``boundaries_`` and ``summary()``, are those of ``best_estimator_``.

    Parameters
    ----------
    estimator : BaseMixture, optional
        ``EvolutionaryGMM()`` by default. If "auto" finds groups and stray values in one column, an ``EMGMM`` gets
        ``background=True``, or the strays would take one of its components.
    max_components : int, default=8
        At most 50. A number that the data cannot support is skipped.
    criterion : {"auto", "aic", "aicc", "bic", "icl", "mml", "lrt", "cv"}, default="auto"
        On one column "auto" answers how many subgroups there are, and may answer 1: a skewed, flat or heavy-tailed
        group is not split. It is "bic" on several columns, and "mml" (message length) for a ``FamilyMixture``.
        "lrt" adds components while a parametric bootstrap finds each significant at 5%. "cv" takes the fewest within
        one standard error of the best held-out likelihood, over 5 shuffled folds.
    n_jobs : int, optional
        joblib workers. It never changes the result.
    random_state : int, RandomState or Generator, optional
        Seeds the folds and simulations, and the estimator unless that has a ``random_state`` of its own.
    verbose : int, default=0
        Show progress.

    Attributes
    ----------
    n_components_ : int
    best_estimator_ : BaseMixture
    criterion_ : str
        The criterion that ran; "subgroups" for "auto" on one column.
    results_ : dict of ndarrays of shape (max_components,)
        Ready for ``pandas.DataFrame``: ``n_components``; ``criterion`` (lower is better; for "lrt" the p-value
        against one component fewer, for "cv" the negative held-out log-likelihood); ``eligible``; ``note``.

    Examples
    --------
    >>> from distopt_sklearn.datasets import load_old_faithful
    >>> MixtureSelector(random_state=0).fit(load_old_faithful().waiting).n_components_
    2
    """

    _stored = ("best_estimator_", "n_components_", "criterion_", "results_")

    def __init__(
        self,
        estimator: Any = None,
        max_components: int = 8,
        criterion: str = "auto",
        *,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_components = max_components
        self.criterion = criterion
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _template(self) -> Any:
        return EvolutionaryGMM() if self.estimator is None else self.estimator

    def set_params(self, **params: Any) -> Self:
        """Set parameters; ``estimator__<name>`` reaches the default estimator too."""
        if params.get("estimator", self.estimator) is None and any(name.startswith("estimator__") for name in params):
            params["estimator"] = EvolutionaryGMM()
        return super().set_params(**params)

    def _check_parameters(self) -> None:
        check_number("max_components", self.max_components, 1, MAX_CANDIDATES, integer=True)
        check_choice("criterion", self.criterion, ["auto", "aic", "aicc", "bic", "icl", "mml", "lrt", "cv"])
        check_n_jobs(self.n_jobs)
        check_verbose(self.verbose)
        estimator = self._template()
        if not isinstance(estimator, BaseMixture):
            raise ValueError(
                f"estimator must be an EvolutionaryGMM, EMGMM or FamilyMixture; got {estimator!r}. "
                "To preprocess, put the selector last in a Pipeline."
            )
        if isinstance(getattr(estimator, "families", None), list | tuple):
            raise ValueError("A list of families fixes the number of components. Give the FamilyMixture one family.")
        for name in ("weights_init", "means_init", "precisions_init"):
            if getattr(estimator, name, None) is not None:
                raise ValueError(f"{name} fixes the number of components. Leave it at None.")

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the number of components; ``sample_weight`` gives the frequency of each row."""
        self._check_parameters()
        X, seed, estimator = as_table(X), resolve_seed(self.random_state), clone(self._template())
        estimator.random_state = seed if estimator.random_state is None else resolve_seed(estimator.random_state)
        estimator._check_parameters()
        reader = clone(estimator)
        rows = reader._read(X, reset=True)
        weights = as_row_counts(rows, read_weights(sample_weight, len(rows)))
        criterion = self.criterion
        if criterion == "auto":
            gaussian = "subgroups" if getattr(reader, "n_features_in_", 0) == 1 else "bic"
            criterion = "mml" if isinstance(estimator, FamilyMixture) else gaussian
        selection = Selection(estimator, X, len(rows), weights, self.max_components, seed, self.n_jobs, self.verbose)
        found = selection.run(criterion)
        best = min((k for k, candidate in enumerate(found) if candidate.eligible), key=lambda k: found[k].value)
        model = found[best].model
        if model is None:
            model = selection.unfitted(best + 1).set_params(**({"background": True} if found[best].strays else {}))
            model.fit(X, sample_weight=weights)
        else:
            model._warn_about(found[best].fit)
        results = {
            "n_components": np.arange(1, len(found) + 1),
            "criterion": np.array([candidate.value for candidate in found]),
            "eligible": np.array([candidate.eligible for candidate in found]),
            "note": np.array([candidate.note for candidate in found], dtype=object),
        }
        self.__dict__.update(best_estimator_=model, n_components_=best + 1, criterion_=criterion, results_=results)
        return self

    def __getattr__(self, name: str) -> Any:
        if _is_borrowed(name) and "best_estimator_" in vars(self):
            return getattr(self.best_estimator_, name)
        if name in _BORROWED:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' before {name!r}.")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *filter(_is_borrowed, dir(vars(self).get("best_estimator_")))})

    def _chosen(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def fit_predict(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Array:
        """Choose a mixture and return the group of each row."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: ArrayLike) -> Array:
        """Return the group of each row."""
        return self._chosen().predict(X)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each group."""
        return self._chosen().predict_proba(X)

    def transform(self, X: ArrayLike) -> Array:
        """Return the memberships as features."""
        return self.predict_proba(X)

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log density of each row."""
        return self._chosen().score_samples(X)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean log-likelihood."""
        return self._chosen().score(X, sample_weight=sample_weight)

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the chosen mixture's AIC."""
        return self._chosen().aic(X, sample_weight)

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the chosen mixture's BIC."""
        return self._chosen().bic(X, sample_weight)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Any, Array]:
        """Return draws from the chosen mixture, and the component of each."""
        return self._chosen().sample(n_samples, self.random_state if random_state is None else random_state)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the membership columns."""
        return self._chosen().get_feature_names_out(input_features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._template()).input_tags
        return tags


def _is_borrowed(name: str) -> bool:
    return name in _BORROWED or (name.endswith("_") and not name.startswith("_"))
