"""Overlap in several columns: the mean, over x from a component, of min(1, largest rival weighted density / own)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from .._kernels.arrays import Array
from .._kernels.multinormal import Normals, whiteners

FINE_POINTS = 4096  # for the figure that is reported and capped


@dataclass(frozen=True)
class Mixtures:
    """b mixtures of k components. Shared or spherical covariances are repeated to fill the shape."""

    weights: Array  # (b, k)
    means: Array  # (b, k, d)
    covariances: Array  # (b, k, d, d), or (b, k, d) for independent columns

    @cached_property
    def normals(self) -> Normals:
        """All b * k components as one stack."""
        means, covariances = (part.reshape(-1, *part.shape[2:]) for part in (self.means, self.covariances))
        return Normals(means, covariances)

    def __getitem__(self, which: Array) -> "Mixtures":
        return Mixtures(self.weights[which], self.means[which], self.covariances[which])


def coarse_points(cap: float) -> int:
    """Return how many points are enough to steer a search: under a tight cap, few of them reach a rival."""
    return 256 if cap >= 0.2 else 512 if cap >= 0.1 else 1024


@lru_cache(maxsize=8)
def standard_points(d: int, count: int) -> Array:
    """Return fixed (d, count) standard normal Sobol points, each with its mirror image."""
    # Past the sequence's last dimension, columns come from further scramblings.
    widths = [min(d - start, qmc.Sobol.MAXDIM) for start in range(0, d, qmc.Sobol.MAXDIM)]
    rng = np.random.default_rng(0)
    uniform = np.hstack([qmc.Sobol(width, rng=rng).random(count // 2) for width in widths])
    half = ndtri(uniform.T + 2.0**-31)
    points = np.hstack([half, -half])
    points.flags.writeable = False
    return points


@dataclass(frozen=True)
class _Contest:
    """Draws from one component of each mixture, as the other k - 1 components see them."""

    rivals: Array  # (k - 1,)
    maps: Array  # (b, k - 1, d, d), from the component's standard units to each rival's
    seen: Array  # (b, k - 1, d, points), the draws in each rival's standard units
    log_ratios: Array  # (b, k - 1, points), rival over own


def _contests(mixtures: Mixtures, points: Array) -> Iterator[_Contest]:
    normals, (count, k) = mixtures.normals, mixtures.weights.shape
    inverse_roots = normals.whiteners.reshape(mixtures.covariances.shape)
    heights = np.log(np.maximum(mixtures.weights, 1e-300)) + normals.log_peaks.reshape(count, k)
    roots = 1 / inverse_roots if normals.independent else np.linalg.cholesky(mixtures.covariances)
    depths = 0.5 * np.einsum("dn,dn->n", points, points)
    for own in range(k):
        rivals = np.flatnonzero(np.arange(k) != own)
        theirs, offsets = inverse_roots[:, rivals], mixtures.means[:, own, None] - mixtures.means[:, rivals]
        if normals.independent:
            maps = theirs * roots[:, own, None]
            seen = maps[..., None] * points
            seen += (theirs * offsets)[..., None]
        else:
            maps = theirs @ roots[:, own, None]
            seen = (maps.reshape(-1, len(points)) @ points).reshape(*offsets.shape, -1)
            seen += theirs @ offsets[..., None]
        log_ratios = depths - 0.5 * np.einsum("bkdn,bkdn->bkn", seen, seen)
        log_ratios += (heights[:, rivals] - heights[:, own, None])[:, :, None]
        yield _Contest(rivals, maps, seen, log_ratios)


def _mean_ratio(log_ratios: Array) -> Array:
    ratios = np.exp(np.clip(log_ratios, -700.0, 0.0))
    return np.where(log_ratios > -700.0, ratios, 0.0).mean(axis=-1)


def overlaps(mixtures: Mixtures, n_points: int) -> Array:
    """Return the (b, k) overlap of each component."""
    _, k, d = mixtures.means.shape
    if k == 1:
        return np.zeros(mixtures.weights.shape)
    contests = _contests(mixtures, standard_points(d, n_points))
    return np.stack([_mean_ratio(contest.log_ratios.max(axis=1)) for contest in contests], axis=1)


def overlap_bounds(mixtures: Mixtures) -> Array:
    """Return a (b, k) upper bound on the overlaps of mixtures with full covariances (Bhattacharyya's)."""
    count, k, d = mixtures.means.shape
    left, right = np.nonzero(np.tri(k, k, -1))
    covariances, gaps = mixtures.covariances, mixtures.means[:, left] - mixtures.means[:, right]
    between, log_peaks = whiteners(0.5 * (covariances[:, left] + covariances[:, right]).reshape(-1, d, d))
    gaps = (between @ gaps.reshape(-1, d, 1))[:, :, 0]
    heights = 0.5 * (np.log(mixtures.weights) - mixtures.normals.log_peaks.reshape(count, k))
    shared = np.zeros((count, k, k))
    log_shared = (log_peaks - np.vecdot(gaps, gaps) / 8).reshape(count, -1) + heights[:, left] + heights[:, right]
    shared[:, left, right] = shared[:, right, left] = np.exp(log_shared)
    return shared.sum(axis=2) / mixtures.weights


def overlap_gradients(mixtures: Mixtures, n_points: int) -> tuple[Array, Array]:
    """Return the (b, k) overlaps of mixtures with full covariances, and their (b, k, k, 1 + d + d * d) gradients.

    Entry [:, m, j] differentiates component m's overlap by component j's log weight, and by changes of its mean and
    covariance measured in its own standard units.
    """
    count, k, d = mixtures.means.shape
    points, identity = standard_points(d, n_points), np.eye(d)
    values, gradients = np.empty((count, k)), np.empty((count, k, k, 1 + d + d * d))
    for own, contest in enumerate(_contests(mixtures, points)):
        best = contest.log_ratios.max(axis=1, keepdims=True)
        values[:, own] = _mean_ratio(best[:, 0])
        pull = (contest.log_ratios == best) * (np.exp(np.clip(best, -600.0, 0.0)) * (best < 0) / n_points)
        mass, weighted = pull.sum(axis=2), contest.seen * pull[:, :, None]
        first = weighted.sum(axis=3)
        cross = (weighted.reshape(-1, n_points) @ points.T).reshape(contest.maps.shape)
        second = 0.5 * (weighted @ contest.seen.mT - mass[..., None, None] * identity)
        gradients[:, own, contest.rivals] = np.concatenate(
            [mass[..., None], first, second.reshape(count, k - 1, -1)], 2
        )
        # The draws move with their own component, through its lower Cholesky factor.
        shift = -np.einsum("bkij,bki->bj", contest.maps, first)
        lower = np.tril(-(contest.maps.mT @ cross).sum(axis=1))
        total = mass.sum(axis=1, keepdims=True)
        stretch = 0.5 * (lower + np.tril(lower, -1).mT + total[:, :, None] * identity)
        gradients[:, own, own] = np.hstack([-total, shift, stretch.reshape(count, -1)])
    return values, gradients
