"""A fitted Gaussian mixture of several columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.point_masses import PointMass
from .._kernels.arrays import Array, blocks, normalise
from .._kernels.multinormal import Normals
from .._kernels.sweep import NormalRows
from ..families._covariance import compact_covariances, count_parameters, expand_covariances
from .background import Background
from .density import Density
from .table_overlap import FINE_POINTS, Mixtures, overlaps


@dataclass(eq=False)
class TableDensity(Density):
    """Missing cells are marginalised out, and so are codes.

    >>> density = TableDensity(np.array([0.5, 0.5]), np.array([[0.0, 0.0], [4.0, 4.0]]), np.ones(2), "spherical")
    >>> density.labels(np.array([[0.5, 1.0], [np.nan, 3.0], [np.nan, np.nan]])).tolist()
    [0, 1, -1]
    """

    weights: Array  # (k,)
    means: Array  # (k, d)
    covariances: Array  # in scikit-learn's shape for their type
    covariance_type: str
    steps: Array | None = None  # (d,), each column's rounding; it does not affect the density
    background: Background | None = None  # of (d, 1) arrays
    background_share: float = 0.0
    point_masses: tuple[tuple[PointMass, ...], ...] = ()  # for each column

    def __post_init__(self) -> None:
        parts = self.weights, self.means, self.covariances
        self.weights, self.means, self.covariances = (np.ascontiguousarray(part, dtype=float) for part in parts)

    @property
    def resolution(self) -> Array:
        return np.zeros(self.means.shape[1]) if self.steps is None else self.steps

    @cached_property
    def _centre(self) -> Array:
        return self.means[np.argmax(self.weights)]

    @cached_property
    def _normals(self) -> Normals:
        """The components about ``_centre``."""
        covariances = expand_covariances(self.covariances, self.covariance_type, *self.means.shape)
        return Normals(self.means - self._centre, covariances)

    @property
    def stds(self) -> Array:
        """The (k, d) standard deviations."""
        return np.sqrt(self._normals.variances)

    @property
    def precisions(self) -> Array:
        """The inverse covariances, in their shape."""
        return compact_covariances(self._normals.precisions, self.covariance_type)

    @property
    def precisions_cholesky(self) -> Array:
        """Upper triangular U with ``U @ U.T`` the precision, or its square root for independent columns."""
        normals = self._normals
        return compact_covariances(
            normals.whiteners if normals.independent else normals.whiteners.mT, self.covariance_type
        )

    @cached_property
    def overlap(self) -> float:
        """The largest share of a component that lies under its rivals, estimated on fixed Sobol points."""
        mixture = Mixtures(self.weights[None], self.means[None], self._normals.covariances[None])
        return float(overlaps(mixture, FINE_POINTS).max())

    @property
    def n_parameters(self) -> int:
        others = (self.background is not None) + sum(map(len, self.point_masses))
        return count_parameters(self.covariance_type, *self.means.shape) + others

    @property
    def stray_share(self) -> float:
        return self.background_share

    def without_codes(self, rows: Array) -> tuple[Array, Array]:
        """Return the rows with NaN for codes, and the log probability of which of their cells are codes."""
        log_probability = np.zeros(len(rows))
        rows = rows.copy() if any(self.point_masses) else rows
        for cells, points in zip(rows.T, self.point_masses, strict=False):
            for point in points:
                coded = cells == point.value
                cells[coded] = np.nan
                log_probability += coded * np.log(point.size)
            if points:
                log_probability += ~np.isnan(cells) * np.log1p(-sum(point.size for point in points))
        return rows, log_probability

    def log_joint(self, rows: Array) -> Array:
        rows = self.without_codes(rows)[0]
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            centred = NormalRows(
                np.subtract(rows.T, self._centre[:, None], order="C")[None], self._normals.independent, reused=False
            )
            (result,) = centred.log_density(self._normals, np.log(self.weights)[None])
        # A row too remote for a float is still an observed row.
        np.fmax(result, -1e300, out=result)
        if centred.gapped:
            result[:, np.isnan(rows).all(axis=1)] = np.nan
        return result

    def _shares(self, rows: Array) -> tuple[Array, Array]:
        """Return the log density of each row, and the probability that it is a stray."""
        log_density, stray = np.empty(len(rows)), np.zeros(len(rows))
        for block in blocks(len(rows)):
            joint = self.log_joint(rows[block])
            if self.background is None:
                log_density[block] = normalise(joint)
                continue
            cells, log_coded = self.without_codes(rows[block])
            rival = self.background.log_joint_density(cells.T) + np.log(self.background_share)
            measured = normalise(joint + np.log1p(-self.background_share), None, rival)
            coded = (np.isnan(cells) & ~np.isnan(rows[block])).any(axis=1)
            log_density[block] = np.where(coded & np.isnan(measured), 0.0, measured) + log_coded
            stray[block] = np.where(coded, 1.0, np.exp(rival - measured))
        return log_density, stray

    def log_density(self, rows: Array) -> Array:
        return self._shares(rows)[0]

    def stray_probability(self, rows: Array) -> Array:
        """Return the probability that each row comes from the background; 1 for a row that holds a code."""
        return self._shares(rows)[1]

    def draw(self, n_samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
        labels = rng.choice(len(self.weights), n_samples, p=self.weights / self.weights.sum())
        rows = rng.standard_normal((n_samples, self.means.shape[1]))
        for label, (mean, covariance) in enumerate(zip(self.means, self._normals.covariances, strict=True)):
            own = np.flatnonzero(labels == label)
            noise = rows[own]
            rows[own] = mean + (
                noise * np.sqrt(covariance) if covariance.ndim == 1 else noise @ np.linalg.cholesky(covariance).T
            )
        return rows, labels
