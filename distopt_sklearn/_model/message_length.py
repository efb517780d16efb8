"""Two-part message lengths: the cost of a mixture's structure, and the whole message for the Gaussian estimators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from .._data.cells import read_frequencies
from .._data.recording import closed
from .._kernels.arrays import Array
from .._kernels.normal import log_normal
from ..families._cost import covariance_cost, log_count, mean_cost, multistate_cost, normal_cost, stating_cost
from ..families._scale import Scale, measure, stacked
from .column import ColumnDensity


def structure_cost(weights: Array, counts: Array, kinds: Sequence[int]) -> float:
    """Return the nats that state the number of components, with prior 2^-k, and their weights.

    The order of components of one kind carries no information, which saves the log of their factorial.
    """
    occupied = np.bincount(kinds, counts >= 1)
    return float(len(weights) * np.log(2) + multistate_cost(weights[None], counts[None]) - gammaln(occupied + 1).sum())


def gaussian_message_length(model: Any, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Return the nats that state a fitted ``EMGMM`` or ``EvolutionaryGMM``, and then X.

    The priors are those of the ``Normal`` and ``MultivariateNormal`` families, with their ranges taken from X.
    """
    log_likelihood, n_rows = model._log_likelihood(X, sample_weight)
    values, density = model._read(X, reset=False), model._fitted()
    frequencies = read_frequencies(sample_weight, len(values))
    raw, values = values, values if isinstance(density, ColumnDensity) else density.without_codes(values)[0]
    columns = [(x[counted], frequencies[counted]) for x in values.T for counted in [~np.isnan(x) & (frequencies > 0)]]
    for column, (x, _) in enumerate(columns):
        if not len(x):
            raise ValueError(f"Every cell of column {column} is missing, so it has no range for the priors. Drop it.")
    if isinstance(density, ColumnDensity):
        scale, n_rows, length = _column_terms(density, *columns[0])
        scales, totals = [scale], [n_rows]
    else:
        scales = [measure(*column, step or None) for column, step in zip(columns, model.resolution_, strict=True)]
        totals, length = [weights.sum() for _, weights in columns], 0.0
        for cells, scale, points in zip(raw.T, scales, density.point_masses, strict=False):
            length += _point_masses_cost([point.size for point in points], cells, scale.accuracy, n_rows)
        length += _shares_cost([1 - density.background_share, density.background_share], n_rows)
        for column, (scale, total) in enumerate(zip(scales, totals, strict=True)):
            marginals = partial(log_normal, mean=model.means_[:, [column]], std=model.stds_[:, [column]])
            length -= total * (np.log(scale.accuracy) - model.weights_ @ scale.grid_excess(marginals))
    shares = model.weights_
    length += 0.5 * np.log(max(n_rows, 1.0)) * getattr(density, "n_shape_parameters", 0)
    length += structure_cost(shares, shares * n_rows, [0] * len(shares)) - log_likelihood
    return float(length + _gaussians_cost(model, scales, np.outer(shares, totals)))


def _column_terms(density: ColumnDensity, x: Array, weights: Array) -> tuple[Scale, float, float]:
    """Return the scale of one column's priors, the rows behind its groups, and the nats beyond groups and likelihood.

    Those state the share of each source of rows and the point masses, and turn densities into probabilities.
    """
    recording = density.recording
    plain = np.ones(len(x), dtype=bool)
    for point in density.point_masses:
        plain &= ~density.is_at(x[:, None], point)
    # A point mass or a censored value has a probability already.
    measured = plain & ~np.logical_or(*recording.censored(x))
    # A code says nothing of where a group may lie, and a censored value no more than its limit.
    telling = plain if plain.any() else ~plain
    values, counts = np.clip(x[telling], *closed(recording.censoring)), weights[telling]
    scale = measure(values, counts, None if recording.rounded_logs else recording.rounding.typical or None)
    length = _point_masses_cost([point.size for point in density.point_masses], x, scale.accuracy, weights.sum())
    length -= weights[measured].sum() * np.log(scale.accuracy)
    rest, stray = (1 - density.point_share) * weights.sum(), density.background_share
    length += _shares_cost([1 - stray, stray], rest)
    return measure(np.log(values), counts) if recording.log_scale else scale, (1 - stray) * rest, length


def _shares_cost(shares: list[float], n_rows: float) -> float:
    used = np.array([[share for share in shares if share > 0]])
    return multistate_cost(used, used * n_rows) if used.size > 1 else 0.0


def _point_masses_cost(shares: list[float], cells: Array, accuracy: float, n_rows: float) -> float:
    """Return the nats that state the value and the share of each point mass in a column."""
    values = len(shares) * np.log1p((np.nanmax(cells) - np.nanmin(cells)) / accuracy)
    return values + _shares_cost([1 - sum(shares), *shares], n_rows)


def _gaussians_cost(model: Any, scales: list[Scale], counts: Array) -> float:
    """Return the cost of all means and covariances, given the (k, d) weight behind each mean."""
    log_volumes, extents = stacked(scales, "log_volume"), stacked(scales, "extent")
    form, rows = getattr(model, "covariance_type", "full"), counts.mean(axis=1)
    if form == "diag" or (form != "tied" and len(scales) == 1):
        return normal_cost(np.broadcast_to(log_volumes, counts.shape), np.log(model.stds_), counts)
    if form == "full":
        return sum(covariance_cost(log_volumes, *pair) for pair in zip(model.covariances_, rows, strict=True))
    if form == "tied":
        shared = np.reshape(model.covariances_, (len(scales), len(scales)))
        spread = covariance_cost(log_volumes, shared, rows.sum()) - mean_cost(extents, shared, counts.sum(axis=0))
        return spread + sum(mean_cost(extents, shared, count) for count in counts)
    means = sum(mean_cost(extents, np.diag(stds**2), count) for stds, count in zip(model.stds_, counts, strict=True))
    return means + stating_cost(-np.log(stacked(scales, "log_std_range").max()), log_count(2 * counts.sum(axis=1)))
