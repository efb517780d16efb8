"""One EM step for a batch of one-column mixtures, over exact values and intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.sample import Sample
from .._kernels.arrays import BLOCK_ROWS, Array, blocks
from .._kernels.normal import LOG_ROOT_TWO_PI, log_mass
from .._model.background import MAX_SHARE, Background
from .._model.density import normalise
from .genes import BACKGROUND, background_share, decode, encode, n_components
from .histograms import FAR, stack_padded, take

_PINNED_PRICE = 6.0


class Evidence(NamedTuple):
    """What is known of one sample's rows: points, each perhaps a cell with a variance, and intervals."""

    points: Array
    point_counts: Array
    variances: Array  # empty for exact points
    lower: Array
    upper: Array
    interval_counts: Array


def exact_evidence(sample: Sample, least_width: float) -> Evidence:
    """Return every distinct value: as its interval if that is wider than ``least_width``, else as a point."""
    kept = sample.upper - sample.lower > least_width
    wide = sample.wide[kept]
    points, counts = (np.delete(part, wide) if len(wide) else part for part in (sample.values, sample.counts))
    return Evidence(points, counts, np.empty(0), sample.lower[kept], sample.upper[kept], sample.counts[wide])


def summarise(evidence: Evidence, edges: Array) -> Evidence:
    """Pool the points between edges into cells that share their memberships, which bounds the likelihood below."""
    points, counts = evidence.points, evidence.point_counts
    if len(points) <= len(edges):
        return evidence
    starts = np.unique(points.searchsorted(np.append(-np.inf, edges)))
    starts = starts[starts < len(points)]
    # Moments about each cell's first point do not cancel, however far out the cell lies.
    offsets = points[starts].repeat(np.diff(starts, append=len(points)))
    np.subtract(points, offsets, out=offsets)
    totals, offsets = np.add.reduceat(counts, starts), np.multiply(offsets, counts, out=offsets)
    shift = np.add.reduceat(offsets, starts) / totals
    squares = np.divide(np.square(offsets, out=offsets), counts, out=offsets)  # in place: this sets a fit's peak memory
    if len(evidence.variances):
        squares += counts * evidence.variances
    variances = np.maximum(np.add.reduceat(squares, starts) / totals - shift * shift, 0.0)
    return evidence._replace(points=points[starts] + shift, point_counts=totals, variances=variances)


@dataclass(frozen=True)
class EMOptions:
    """What shapes the EM step and ends its loop."""

    background: bool = False
    tied: bool = False
    added_variance: float = 0.0  # on the working scale
    tol: float = 1e-8
    max_iter: int = 1000


class ColumnStep:
    """The EM step of genes that each belong to one of several samples."""

    def __init__(self, samples: Sequence[Sample], evidence: Sequence[Evidence], options: EMOptions) -> None:
        self.options = options

        def stacked(name: str, *, repeat: bool = False) -> Array:
            rows = [getattr(one, name) for one in evidence]
            return rows[0][None] if len(rows) == 1 else stack_padded(rows, repeat=repeat)

        self.points, self.point_counts = stacked("points", repeat=True), stacked("point_counts")
        self.variances = stacked("variances")
        if 0 < self.variances.shape[1] < self.points.shape[1]:
            self.variances = np.pad(self.variances, ((0, 0), (0, self.points.shape[1] - self.variances.shape[1])))
        self.n = np.array([sample.n for sample in samples])
        self.floors = np.array([[sample.std_floor**2] for sample in samples])
        self.added = np.array([[options.added_variance / sample.scale**2] for sample in samples])
        self._stack_intervals(samples, stacked("lower"), stacked("upper"), stacked("interval_counts"))
        if options.background:
            rows = list(zip(map(Background.of, samples), self.points, self.lower, self.upper, strict=True))
            self.stray_at_points = np.array([stray.log_density(points) for stray, points, _, _ in rows])
            self.stray_in_intervals = np.array([stray.log_mass(lower, upper) for stray, _, lower, upper in rows])

    def _stack_intervals(self, samples: Sequence[Sample], lower: Array, upper: Array, counts: Array) -> None:
        upper = np.where(upper > lower, upper, lower + 1.0)  # padding
        # Dividing a rounded value's mass by its width keeps the likelihood on the density scale.
        widths = upper - lower
        self.offsets = -np.vecdot(counts, np.log(np.where(np.isfinite(widths), widths, 1.0)))
        self.truncated = samples[0].recording.truncation != (None, None)
        if self.truncated:  # three more intervals: below, above and inside the window
            start, end = np.array([sample.window for sample in samples]).T
            far = np.full(len(samples), np.inf)
            lower, upper = np.column_stack([lower, -far, end, start]), np.column_stack([upper, start, far, end])
            counts = np.pad(counts, ((0, 0), (0, 3)))
        self.lower, self.upper = np.clip(lower, -FAR, FAR / 2), np.clip(upper, -FAR / 2, FAR)
        self.interval_counts = counts

    def __call__(self, genes: Array, owners: Array) -> tuple[Array, Array]:
        """Return the mean log-likelihood of (b, p) genes on the samples that ``owners`` names, and the next genes."""
        k, floors, n = n_components(genes), take(self.floors, owners), take(self.n, owners)
        means, variances = genes[:, k : 2 * k], np.maximum(np.exp(2 * genes[:, 2 * k : 3 * k]), floors)
        log_weights, log_stray = genes[:, :k] - np.logaddexp.reduce(genes[:, :k], axis=1, keepdims=True), None
        if self.options.background:
            share = np.minimum(background_share(genes), MAX_SHARE)[:, None]
            log_weights, log_stray = log_weights + np.log1p(-share), np.log(share)
        components = log_weights[..., None], means[..., None], variances[..., None]
        # Per component: rows, and their first and second moments about its mean.
        sums = np.zeros((3, *means.shape))
        total, rows = np.zeros(len(genes)), n
        for block in blocks(self.points.shape[1], max(256, BLOCK_ROWS // len(genes))):
            total += self._add_points(sums, block, components, log_stray, owners)
        if self.lower.shape[1]:
            gain, rows = self._add_intervals(sums, components, log_stray, owners)
            total += gain
        members = sums[0] + 1e-100
        shift = sums[1] / members
        variances = sums[2] / members - shift * shift
        grouped = members.sum(axis=1, keepdims=True)
        if self.options.tied:
            variances[:] = np.vecdot(variances, members)[:, None] / grouped
        if self.options.added_variance:
            variances += take(self.added, owners)
        following = encode(members / grouped, means + shift, np.sqrt(np.maximum(variances, floors)))
        if log_stray is not None:
            share = np.clip(1 - grouped[:, 0] / rows, 0.1 / np.maximum(n, 10), MAX_SHARE)
            following[:, BACKGROUND] = np.log(share / (1 - share))
        return total / n, following

    def _add_points(
        self, sums: Array, block: slice, components: tuple[Array, ...], log_stray: Array | None, owners: Array
    ) -> Array:
        log_weights, means, variances = components
        counts = take(self.point_counts[:, block], owners)
        distances = take(self.points[:, block], owners)[:, None] - means
        squares = distances * distances
        if self.variances.shape[1]:
            squares += take(self.variances[:, block], owners)[:, None]
        shares = squares * (-0.5 / variances)
        shares += log_weights - 0.5 * np.log(variances * (2 * np.pi))
        if log_stray is not None:
            shares = np.concatenate([shares, (take(self.stray_at_points[:, block], owners) + log_stray)[:, None]], 1)
        log_density = normalise(shares, counts)
        shares = shares[:, : means.shape[1]]
        sums[0] += shares.sum(axis=2)
        sums[1] += np.vecdot(shares, distances)
        sums[2] += np.vecdot(shares, squares)
        return np.vecdot(log_density, counts)

    def _add_intervals(
        self, sums: Array, components: tuple[Array, ...], log_stray: Array | None, owners: Array
    ) -> tuple[Array, Array]:
        """Add the moments of normals cut to each interval; return the log-likelihood and the rows, unseen included."""
        log_weights, means, variances = components
        stds, n = np.sqrt(variances), take(self.n, owners)
        low, high = ((take(bound, owners)[:, None] - means) / stds for bound in (self.lower, self.upper))
        log_masses = log_mass(low, high)
        at_low, at_high = (np.exp(np.maximum(-0.5 * z * z - LOG_ROOT_TWO_PI - log_masses, -700.0)) for z in (low, high))
        # Far out in a tail these cancel, so they are held to what they can be.
        first = np.fmin(np.fmax(at_low - at_high, low), high)
        second = first * first + np.fmin(np.fmax(1 + low * at_low - high * at_high - first * first, 0.0), 1.0)
        shares = log_masses + log_weights
        if log_stray is not None:
            shares = np.concatenate([shares, (take(self.stray_in_intervals, owners) + log_stray)[:, None]], axis=1)
        log_probability, counts = normalise(shares), take(self.interval_counts, owners)
        total, rows = np.vecdot(log_probability, counts) + take(self.offsets, owners), n
        if self.truncated:  # the rows that the window hid are missing data
            unseen = n[:, None] * np.exp(log_probability[:, -3:-1] - log_probability[:, -1:])
            counts = counts + np.zeros(log_probability.shape)
            counts[:, -3:-1] = unseen
            total, rows = total - n * log_probability[:, -1], n + unseen.sum(axis=1)
        shares = shares[:, : means.shape[1]] * counts[:, None]
        sums[0] += shares.sum(axis=2)
        sums[1] += np.vecdot(shares, first) * stds[..., 0]
        sums[2] += np.vecdot(shares, second) * variances[..., 0]
        return total, rows


def is_collapsed(genes: Array, n: Array, least_variance: Array) -> Array:
    """Whether a component rests on a point or two, or is a spike on a few close or tied rows."""
    weights, means, stds = decode(genes)
    rows = weights * n[:, None]
    spike = (rows < 6) & (stds < 0.1 * np.exp(np.vecdot(weights, np.log(stds)))[:, None])
    spike |= (weights < 0.1) & (stds * stds < 1.001 * least_variance)
    if spike.any():  # rows that no other component could have produced are a group, however tight
        spike &= (np.abs(means[..., None] - means[:, None]) < 5 * stds[:, None]).sum(axis=2) > 1
    return ((rows < 2.5) | spike).any(axis=1)


def handicap(genes: Array, n: Array, least_variance: Array) -> Array:
    """Return the mean log-likelihood that a fit must gain for each component that sits on one rounded value."""
    return _PINNED_PRICE * (decode(genes)[2] ** 2 < 1.1 * least_variance).sum(axis=1) / n
