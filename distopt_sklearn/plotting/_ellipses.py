"""The points and ellipses of a mixture of several columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.interpolate import make_interp_spline
from sklearn.pipeline import make_pipeline

from .._data.sample import centre_and_scale
from .._kernels.arrays import Array
from .._model.table import TableDensity
from .._validation import check_number, read_weights
from ..families._covariance import expand_covariances
from ..mixture.wrapped import Wrapped
from ._column import on_axis
from ._pipeline import in_original_units

_MOST_POINTS = 5000
_LEVELS = np.array([0.5, 0.95])


@dataclass(frozen=True)
class PairPicture:
    """Two columns of the rows, in original units unless the pipeline mixes its columns."""

    points: Array  # (n, 2)
    groups: Array
    sizes: Array  # relative to the mean
    outlines: Array  # (n_components, levels, vertices, 2)
    weights: Array
    names: list[str]
    n_off_axis: float
    n_rows: int

    @classmethod
    def of(cls, wrapped: Wrapped, density: TableDensity, X: Any, sample_weight: Any, features: Any) -> Self:
        values, d = wrapped.numbers(X), density.means.shape[1]
        try:
            traced = [in_original_units(wrapped, X, density.means[:, column], column) for column in range(d)]
            names = [name or f"x{source}" for _, source, name in traced]
        except ValueError:  # a step such as PCA, whose outputs are then the axes
            names, wrapped = _output_names(wrapped, d), Wrapped(wrapped.mixture)
        pair = _read_features(features, names)
        counts = read_weights(1.0 if sample_weight is None else sample_weight, len(values))
        assert counts is not None
        rows = np.flatnonzero((counts > 0) & ~np.isnan(values[:, pair]).any(axis=1))
        if not len(rows):
            raise ValueError("No row of X has both columns observed. Choose other columns with features=.")
        shown = np.ones(len(rows), dtype=bool)
        for column in pair:
            x = values[rows, column]
            distinct = np.unique(x)
            if len(distinct) > 1:
                bulk = np.percentile(x, [25, 75]), centre_and_scale(distinct)[1]
                components = density.means[:, column], density.stds[:, column], density.weights * len(rows)
                shown &= on_axis(x, *bulk, *components)
        n_off_axis, rows = float(counts[rows[~shown]].sum()), rows[shown]
        drawn = np.random.default_rng(0).choice(rows, min(len(rows), _MOST_POINTS), replace=False)

        points, outlines = values[drawn][:, pair], _outlines(density, pair)
        for side, column in enumerate(pair):
            # As for one column, the steps are undone within the data and continued straight beyond them.
            knots = np.unique(points[:, side])
            if wrapped.steps and len(knots) > 1:
                undo = make_interp_spline(knots, in_original_units(wrapped, X, knots, column)[0], k=1)
                points[:, side], outlines[..., side] = undo(points[:, side]), undo(outlines[..., side])
        groups, sizes = density.labels(values[drawn]), counts[drawn] / counts[drawn].mean()
        names = [names[column] for column in pair]
        return cls(points, groups, sizes, outlines, density.weights, names, n_off_axis, len(rows))


def _read_features(features: Any, names: list[str]) -> list[int]:
    if np.shape(features) != (2,):
        raise ValueError(f"features must be two column names or positions; got {features!r}.")
    pair = [names.index(key) if key in names else key for key in features]
    for column in pair:
        check_number("Each of features", column, 0, len(names) - 1, integer=True, also=names[:10])
    if pair[0] == pair[1]:
        raise ValueError(f"features must be two different columns; got {features!r}.")
    return pair


def _outlines(density: TableDensity, pair: list[int]) -> Array:
    """Return the ellipses that hold each level of each component's marginal."""
    k, d = density.means.shape
    covariances = expand_covariances(density.covariances, density.covariance_type, k, d)
    blocks = covariances[:, pair][:, :, pair] if covariances.ndim == 3 else covariances[:, pair, None] * np.eye(2)
    angles, radii = np.linspace(0, 2 * np.pi, 121), np.sqrt(-2 * np.log1p(-_LEVELS))
    circles = radii[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return density.means[:, None, None, pair] + circles @ np.linalg.cholesky(blocks).mT[:, None]


def _output_names(wrapped: Wrapped, d: int) -> list[str]:
    try:
        return [str(name) for name in make_pipeline(*wrapped.steps).get_feature_names_out()]
    except AttributeError:
        return [f"Transformed column {column}" for column in range(d)]
