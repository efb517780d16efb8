"""Describe each column of a batch as two normal groups and a few strays."""

import numpy as np

from ..._data.observations import Observations
from ..._fit.em import EM
from ..._fit.genes import Layout
from ..._kernels.arrays import Array
from ..._kernels.normal import crossings
from ..._model.background import Background
from ..._model.mixture import MixtureModel
from ...families._gaussian import GaussianComponents
from .comparison import centre_and_scale
from .tally import MAX_POINTS, Measured, even_ranks

FIELDS = ("cutoff", "separation", "weight_low", "weight_high", "mean_low", "mean_high", "std_low", "std_high")

_LONG_COLUMN, _LONG_POINTS = 3000, 2000
_STRAY_SHARE = 0.01
_PRIOR_ROWS = 1.0  # each width is drawn towards the other by this many rows, so that no group collapses
_PILE_WIDTH = 0.25  # a group that is one repeated value gets this share of the other's width
_TAIL_STRETCH = 1.5  # a normal's tail is 1 to 2 times as long as the same number of rows next to it
_MAX_ITER = 12


def split_in_two(measured: Measured, share_below: Array) -> dict[str, Array]:
    """Return each column's ``FIELDS``. The fit starts from ``share_below``, or finds a start where that is NaN."""
    tally = measured.tally
    ranks, used = even_ranks(tally.n, MAX_POINTS if tally.n.max() <= _LONG_COLUMN else _LONG_POINTS)
    points = _with_piles(measured, ranks - measured.piles[:, :1])
    size = used.sum(axis=1)
    n_low = np.where(np.isnan(share_below), _widest_split(points, used), np.rint(share_below * size))
    n_low = np.clip(n_low, 2, size - 2)

    # The quartiles of each side give a start that strays cannot move.
    sizes = np.stack([n_low, size - n_low], axis=1)
    places = (np.cumsum(sizes, axis=1) - sizes)[..., None] + sizes[..., None] * [0.25, 0.5, 0.75]
    quartiles = np.take_along_axis(points[:, None], places.astype(np.intp), axis=2)
    means, stds = quartiles[..., 1], (quartiles[..., 2] - quartiles[..., 0]) / 1.35
    centre = means.mean(axis=1, keepdims=True)
    scale = np.maximum(
        quartiles[:, 1, 2:] - quartiles[:, 0, :1],
        1e-3 * np.ptp(points, axis=1, keepdims=True) * (np.ptp(means, axis=1, keepdims=True) == 0),
    )
    stds = np.maximum(stds / scale, 1e-3)
    layout = Layout(2)
    starts = layout.encode(sizes / size[:, None], (means - centre) / scale, stds, np.log([_STRAY_SHARE]))

    counts = used * (np.maximum(tally.n, size) / size)[:, None]
    observations = Observations(np.clip((points - centre) / scale, -1e6, 1e6)[:, None], counts, counts)
    narrowest = np.where(measured.piles.any(axis=1), _PILE_WIDTH * stds.max(axis=1), 1e-3)
    components = GaussianComponents(
        observations, 2, "full", narrowest[:, None] ** 2, pull=_PRIOR_ROWS / observations.total
    )
    solver = EM(MixtureModel(components, Background(np.zeros((1, 1, 1)), 2.0)), tol=1e-4)
    weights, means, stds = (
        part.T for part in layout.decode(layout.in_order(solver.run(starts, np.arange(len(size)), _MAX_ITER).theta))
    )
    cutoff = crossings((weights[0], means[0], stds[0]), (weights[1], means[1], stds[1]))[0]
    separation = (means[1] - means[0]) / np.sqrt((weights * stds**2).sum(axis=0))
    cutoff, means, stds = centre[:, 0] + scale[:, 0] * cutoff, centre.T + scale.T * means, scale.T * stds
    return dict(zip(FIELDS, (cutoff, separation, *weights, *means, *stds), strict=True))


def _with_piles(measured: Measured, ranks: Array) -> Array:
    """Return the values at ranks that run on into the piles.

    A pile that touches the measured values is their hidden tail, and is drawn as their stretched mirror image.
    """
    tally, n = measured.tally, measured.n[:, None]
    points = measured.at(np.where(ranks > n, 2 * n - ranks, np.abs(ranks)))
    ends = measured.at(np.hstack([0 * n, n]))
    depths = np.abs(measured.at(np.abs([0, 1] * n - measured.piles / 4)) - ends)
    recorded = tally.values[np.column_stack([tally.bounds[:-1], tally.bounds[1:] - 1])]
    touching = np.abs(recorded - ends) <= depths
    for side, beyond in enumerate((ranks < 0, ranks > n)):
        end = ends[:, side, None]
        tail = np.where(touching[:, side, None], end - _TAIL_STRETCH * (points - end), recorded[:, side, None])
        points = np.where(beyond, tail, points)
    return points


def _widest_split(points: Array, used: Array) -> Array:
    """Return how many points lie below the cut that leaves the least variance within the two sides."""
    centre, scale = centre_and_scale(points, used)
    z = (points - centre) / scale
    kept = used & (np.abs(z) < 7)
    rows, totals = np.cumsum(kept, axis=1), np.cumsum(z * kept, axis=1)
    above = rows[:, -1:] - rows
    between = (totals - rows * totals[:, -1:] / rows[:, -1:]) ** 2 / np.maximum(rows * above, 1)
    return (between * (np.minimum(rows, above) >= 3)).argmax(axis=1) + 1
