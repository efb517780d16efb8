"""What the two Gaussian estimators share: their fitted attributes, and the methods for one column."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .._data.bins import Binning
from .._data.grouped import reduce_histogram
from .._data.recording import Recording, RecordingOptions
from .._data.sample import Sample, reduce_column
from .._data.table_sample import TableSample, reduce_table
from .._fit.column_em import ColumnEM
from .._fit.column_evolution import ColumnEvolution
from .._fit.restarts import Task, best_fit
from .._kernels.arrays import Array
from .._model.chi_square import chi_square
from .._model.column import ColumnDensity
from .._model.curves import Curves
from .._model.density import Density, Fit
from .._model.message_length import gaussian_message_length
from .._model.table import TableDensity
from .._validation import check_choice, resolve_seed, unchanged_on_error
from ..families._covariance import check_matrices
from ._arguments import (
    check_limits,
    read_components,
    read_histogram,
    read_levels,
    read_limits,
    read_points,
    read_resolution,
)
from ._complaints import EmptyGroupWarning as EmptyGroupWarning
from ._complaints import empty_groups, not_one_column
from ._scipy import to_scipy
from ._summary import Summary, summarise
from .base import BaseMixture

STARTS_PER_TASK = 32


class BaseGaussianMixture(BaseMixture):
    """A mixture of normal components, in ascending order of median, first column first.

    Attributes
    ----------
    means_, stds_ : ndarray of shape (n_components, n_features)
        On the log scale if ``log_scale=True``.
    covariances_, precisions_, precisions_cholesky_ : ndarray
        In the shapes of scikit-learn's ``GaussianMixture``.
    overlap_ : float
        The largest share of any component that lies under a rival.
    resolution_ : float or ndarray of shape (n_features,)
        The rounding step used, 0 for none. For a partly rounded column, the coarse step; for a dilution series, the
        step of the logs.
    boundaries_ : ndarray of shape (n_components - 1,)
        One column only. The ascending cut-offs, in original units. An empty group's two cut-offs coincide, or are
        infinite at an end.
    chi_square_ : float
        One column only. Pearson's chi-square of the fit on the training data.
    censoring_ : tuple of (float or None, float or None)
        One column only. The detection limits used.
    background_weight_ : float
        The share of rows put down to stray values and, on one column, codes; ``weights_`` divides the rest.
    """

    resolution: Any
    censoring: Any
    truncation: Any
    log_scale: bool
    background: bool | str
    assignment: str
    shape: str

    _max_column_components: int

    @abstractmethod
    def _column_plan(self) -> ColumnEM | ColumnEvolution:
        """Return how one column is fitted."""

    @abstractmethod
    def _column_tasks(self, seed: int) -> list[Task]:
        """Return the starts for one column."""

    @abstractmethod
    def _fit_table(self, sample: TableSample, seed: int) -> Fit:
        """Fit several columns."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("shape", self.shape, ["auto", "normal"])
        check_choice("log_scale", self.log_scale, [True, False])
        check_choice("background", self.background, ["auto", True, False])
        check_choice("assignment", self.assignment, ["auto", "ordered", "posterior"])
        check_limits(self.censoring, self.truncation)

    def _one_column_options(self) -> dict[str, bool]:
        """Return, for each option that needs one column, whether it is in use."""
        return {
            "censoring": not (self.censoring is None or isinstance(self.censoring, str)),
            "truncation": self.truncation is not None,
            "log_scale": self.log_scale,
            "assignment": self.assignment == "ordered",
        }

    def _recording_options(self) -> RecordingOptions:
        resolution = read_resolution(self.resolution, 1)
        return RecordingOptions(
            float(resolution[0]) if isinstance(resolution, np.ndarray) else resolution,
            read_limits("censoring", self.censoring, ["auto"]),
            read_limits("truncation", self.truncation),
            bool(self.log_scale),
        )

    def _binning(self) -> Binning:
        return Binning()

    def _fit(self, X: Array, weights: Array | None, seed: int) -> Fit:
        if X.shape[1] == 1:
            return self._fit_sample(self._reduce(X[:, 0], weights), seed)
        self._refuse_one_column_options(X.shape[1])
        (n, d), k, form = X.shape, self.n_components, getattr(self, "covariance_type", "full")
        if form in ("full", "tied"):
            check_matrices(k, d, "use EMGMM(covariance_type='diag')")
        resolution = read_resolution(self.resolution, d)
        sample = reduce_table(X, weights, resolution, codes=bool(self.background), one_scale=form == "spherical")
        if sample.observations.n_rows < k:
            raise ValueError(
                f"n_components={k} is more than the {sample.observations.n_rows} distinct rows of X (n_samples={n}). "
                "Lower n_components."
            )
        return self._fit_table(sample, seed)

    def _refuse_one_column_options(self, n_features: int) -> None:
        for name, in_use in self._one_column_options().items():
            if in_use and n_features > 1:
                raise ValueError(
                    f"{name}={getattr(self, name)!r} needs one column, but X has {n_features}. Pick a column with "
                    f"ColumnTransformer, cut each column with MixtureDiscretizer, or leave {name} at its default."
                )

    def _reduce(self, column: Array, weights: Array | None, recording: Recording | None = None) -> Sample:
        """Return the sample that this estimator fits, read afresh or as ``recording`` says."""
        self._check_column_components()
        sample = reduce_column(column, weights, recording or self._recording_options(), self.n_components)
        cleared = sample.without_codes() if self.background else sample
        return cleared if len(cleared.values) >= self.n_components else sample

    def _check_column_components(self) -> None:
        if self.n_components > self._max_column_components:
            raise ValueError(
                f"{type(self).__name__} fits at most {self._max_column_components} components to one column; "
                f"got n_components={self.n_components}."
            )

    def _fit_sample(self, sample: Sample, seed: int) -> Fit:
        return self._described(
            self._best_of(partial(_fit_one, self._column_plan(), sample), self._column_tasks(seed)), sample
        )

    def _fit_samples(self, samples: Sequence[Sample], seed: int) -> list[Fit]:
        """Fit many samples as one batch; each gets the fit that it would get alone."""
        chunks = [self._column_plan().fit(samples, *task) for task in self._column_tasks(seed)]
        return [best_fit(fits) for fits in zip(*chunks, strict=True)]

    def _described(self, fit: Fit, sample: Sample) -> Fit:
        """Add what is reported about the training data."""
        assert isinstance(fit.density, ColumnDensity)
        misfit = chi_square(fit.density, sample, self._binning().edges(sample))
        return replace(fit, n_rows=sample.n + sample.coded_rows, chi_square=misfit)

    def _adopt(self, fit: Fit, seed: int) -> Self:
        super()._adopt(fit, seed)
        density: Any = fit.density
        self._n_rows, self.background_weight_ = fit.n_rows, density.stray_share
        for name in ("boundaries_", "chi_square_", "censoring_"):
            self.__dict__.pop(name, None)
        if not isinstance(density, ColumnDensity):
            self.means_, self.stds_, self.covariances_ = density.means, density.stds, density.covariances
            self.precisions_, self.precisions_cholesky_ = density.precisions, density.precisions_cholesky
            self.resolution_ = density.resolution
            return self
        self.means_, self.stds_ = density.means[:, None], density.stds[:, None]
        shape = {"full": (-1, 1, 1), "spherical": (-1,)}.get(getattr(self, "covariance_type", "full"), (-1, 1))
        stds = (np.sqrt(density.weights @ density.stds**2) if density.tied else density.stds).reshape(shape)
        self.covariances_, self.precisions_, self.precisions_cholesky_ = stds**2, stds**-2, 1 / stds
        self.boundaries_, self.chi_square_ = density.borders, fit.chi_square
        self.resolution_, self.censoring_ = density.recording.rounding.typical, density.recording.censoring
        return self

    def _adopt_column(self, fit: Fit, seed: int) -> Self:
        """Take on a fit of one column that did not come through ``fit``."""
        self.__dict__.pop("feature_names_in_", None)
        self.n_features_in_ = 1
        return self._adopt(fit, seed)

    def _doubts(self, fit: Fit) -> Iterator[Warning]:
        yield from super()._doubts(fit)
        if isinstance(fit.density, ColumnDensity) and fit.density.ordered:
            yield from empty_groups(fit.density)

    def _column(self, asked: str) -> ColumnDensity:
        """Return the fitted density, which must be of one column for what was ``asked``."""
        density = self._fitted()
        if not isinstance(density, ColumnDensity):
            raise not_one_column(asked, self.n_features_in_)
        return density

    @property
    def overlap_(self) -> float:
        density: Any = self._fitted()
        return float(density.overlap)

    def fit_histogram(self, counts: ArrayLike, edges: ArrayLike) -> Self:
        """Fit grouped data by the probabilities of its bins.

        Parameters
        ----------
        counts : array-like of shape (n_bins,)
        edges : array-like of shape (n_bins + 1,)
            Ascending. The first may be ``-inf`` and the last ``inf``, for an open bin.
        """
        self._check_parameters()
        self._check_column_components()
        sample = reduce_histogram(*read_histogram(counts, edges), self._recording_options(), self.n_components)
        seed = resolve_seed(self.random_state)
        fit = self._fit_sample(sample, seed)
        with unchanged_on_error(self):
            self._adopt_column(fit, seed)
        self._warn_about(fit)
        return self

    @classmethod
    def from_parameters(cls, weights: ArrayLike, means: ArrayLike, stds: ArrayLike, **parameters: Any) -> Self:
        """Return a fitted model with known components.

        Parameters
        ----------
        weights : array-like of shape (n_components,)
            Positive; they are scaled to add up to 1.
        means, stds : array-like of shape (n_components,) or (n_components, n_features)
        **parameters
            Passed to the constructor, such as ``log_scale`` or ``assignment``.
        """
        components = read_components(weights, means, stds)
        model = cls(**{"shape": "normal", **parameters, "n_components": len(components[0])})
        model._check_parameters()
        model._refuse_one_column_options(components[1].shape[1])
        fit = Fit(_known_density(model, *components))
        model.n_features_in_ = components[1].shape[1]
        model._adopt(fit, 0)._warn_about(fit)
        return model

    @property
    def _ordered(self) -> bool:
        return self.assignment != "posterior"

    def is_outlier(self, X: ArrayLike) -> Array:
        """Return whether each row is more likely a stray value than a member of any group.

        Without a background, no row is.
        """
        density: Any = self._fitted()
        return density.stray_probability(self._read(X, reset=False)) > 0.5

    def cdf(self, X: ArrayLike) -> Array:
        """Return the share of the groups at or below each value, for a number, a 1-D array or one column."""
        return self._column("cdf").cdf(read_points("X", X)).reshape(np.shape(X)[:1])

    def ppf(self, q: ArrayLike) -> Array:
        """Return the value below which each share ``q`` of the groups lies."""
        return self._column("ppf").ppf(read_levels(q)).reshape(np.shape(q)[:1])

    def group_cdf(self, X: ArrayLike) -> Array:
        """Return the share of each group at or below each value, of shape (len(X), n_components)."""
        return self._column("group_cdf").group_cdf(read_points("X", X))

    def group_ppf(self, q: ArrayLike) -> Array:
        """Return the value below which each share ``q`` of each group lies, of shape (len(q), n_components)."""
        return self._column("group_ppf").group_ppf(read_levels(q)[:, None])

    def message_length(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the length of a two-part message that states this model and then X; lower is better."""
        self._fitted()
        return gaussian_message_length(self, X, sample_weight)

    def summary(self) -> Summary:
        """Return a printable table of the groups, their cut-offs, and what was found about the data."""
        self._fitted()
        return summarise(self)

    def to_scipy(self) -> Any:
        """Return the groups of a one-column model as a ``scipy.stats.Mixture``, in original units."""
        return to_scipy(self._column("to_scipy"))


def _fit_one(plan: ColumnEM | ColumnEvolution, sample: Sample, starts: range, rng: np.random.Generator) -> Fit:
    return plan.fit([sample], starts, rng)[0]


def _known_density(model: Any, weights: Array, means: Array, stds: Array) -> Density:
    """Return the density of known (k, d) components, read as the model's parameters say."""
    kind = getattr(model, "covariance_type", "full")
    if (kind == "tied" and np.ptp(stds, axis=0).any()) or (kind == "spherical" and np.ptp(stds, axis=1).any()):
        raise ValueError(f"These stds differ where covariance_type={kind!r} makes them equal. Use 'full'.")
    if means.shape[1] > 1:
        full = stds[..., None] ** 2 * np.eye(means.shape[1])
        covariances = {"full": full, "tied": full[0], "diag": stds**2, "spherical": stds[:, 0] ** 2}[kind]
        return TableDensity(weights, means, covariances, kind)
    recording = model._recording_options().read(np.empty(0), np.empty(0))
    start, end = ndtr((recording.window()[:, None] - means[:, 0]) / stds[:, 0])
    if weights @ (end - start) < 1e-9:
        raise ValueError(f"The components have no mass inside truncation={model.truncation}. Check the units.")
    return ColumnDensity(
        weights, Curves(means[:, 0], stds[:, 0]), recording, ordered=model._ordered, tied=kind == "tied"
    )
