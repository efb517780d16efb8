"""A Gaussian mixture over one column, with the way that column was recorded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from .._data.checks import not_positive
from .._data.point_masses import PointMass
from .._data.recording import OPEN, Recording, closed, loosened
from .._data.sample import Sample
from .._kernels.arrays import Array, blocks, normalise
from .._kernels.normal import log_mass
from .background import Background
from .borders import OrderedOdds, bayes_borders
from .curves import Curves, Scores
from .density import Density
from .overlap import overlaps

FINE_STEPS_PER_STD = 30  # on a finer grid, an interval's mean density is that of its centre to 1e-4


@dataclass(eq=False)
class ColumnDensity(Density):
    """Groups on the working scale, in ascending order of median. Rows are (n, 1), in original units."""

    weights: Array
    curves: Curves
    recording: Recording = field(default_factory=Recording)
    background: Background | None = None
    background_share: float = 0.0
    ordered: bool = True
    tied: bool = False
    point_masses: tuple[PointMass, ...] = ()  # the rest of the model shares the probability that they leave

    @classmethod
    def of_sample(
        cls,
        sample: Sample,
        weights: Array,
        curves: Curves,
        background: Background | None,
        share: float,
        *,
        ordered: bool,
        tied: bool = False,
    ) -> "ColumnDensity":
        """Return the density of components, in any order, that were fitted in a sample's standard units."""
        order = np.lexsort((curves.widths, curves.medians))
        centre, scale = sample.centre, sample.scale
        n_rows = sample.n + sample.coded_rows
        point_masses = tuple(
            point._replace(size=point.size / n_rows) for point in sample.point_masses if sample.coded_rows
        )
        if background is None:
            share = 0.0
        else:
            background = background.in_units(centre, scale)
            share = max(share, 1 - (1 - share) * sample.n / (n_rows * (1 - sum(point.size for point in point_masses))))
        weights, curves = weights[order] / weights.sum(), curves.groups(order).in_units(centre, scale)
        return cls(weights, curves, sample.recording, background, float(share), ordered, tied, point_masses)

    @property
    def n_parameters(self) -> float:
        k = len(self.weights)
        others = self.n_shape_parameters + (self.background is not None) + len(self.point_masses)
        return 2 * k - 1 + (1 if self.tied else k) + others

    @property
    def n_shape_parameters(self) -> int:
        curves = self.curves
        parts = [curves.power, curves.origin, curves.skews, curves.tails]
        return sum(int(np.count_nonzero(part)) for part in parts if part is not None)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return self.curves.moments()

    @property
    def means(self) -> Array:
        return self._moments[0]

    @property
    def stds(self) -> Array:
        return self._moments[1]

    @property
    def point_share(self) -> float:
        return sum((point.size for point in self.point_masses), 0.0)

    @property
    def stray_share(self) -> float:
        """The share of all rows that are strays or codes."""
        return (1 - self.point_share) * self.background_share + sum(
            point.size for point in self.point_masses if point.is_code
        )

    @cached_property
    def working_borders(self) -> Array:
        return bayes_borders(self.weights, self.curves)

    @cached_property
    def borders(self) -> Array:
        """The cut-offs in original units. One that would give a censored pile to the wrong group moves to the limit."""
        borders = self.recording.to_original(self.working_borders)
        if self.recording.censoring == OPEN:
            return borders
        (low, high), (below, above) = closed(self.recording.censoring), self._pile_positions
        borders = np.where((self.working_borders >= below) & (borders < low), low, borders)
        return np.where((self.working_borders < above) & (borders >= high), np.nextafter(high, -np.inf), borders)

    @cached_property
    def _pile_positions(self) -> Array:
        """Where each pile's rows typically lie: the mean score, past the limit, of the component that gives it most."""
        positions = closed(OPEN)
        for end, (way, limit) in enumerate(zip((1, -1), self.recording.measurable, strict=True)):
            if np.isfinite(limit):
                z = way * Scores(self.curves, np.array([limit])).u[:, 0]
                main = np.argmax(np.log(self.weights) + log_ndtr(z))
                depth = np.sqrt(2 / np.pi) / erfcx(-z[main] / np.sqrt(2))
                positions[end] = self.curves.quantiles(np.array([-way * depth]))[main, 0]
        return positions

    @cached_property
    def overlap(self) -> float:
        return float(self.overlaps.max())

    @cached_property
    def overlaps(self) -> Array:
        return overlaps(self.weights[None], self.curves.of_run(None))[0]

    @cached_property
    def _ordered_odds(self) -> OrderedOdds:
        return OrderedOdds(self.weights, self.curves, self.working_borders)

    @cached_property
    def _log_window(self) -> float:
        """The log of the mass that truncation leaves."""
        start, end = self.recording.window()[:, None]
        return 0.0 if self.recording.truncation == OPEN else float(normalise(self._log_masses(start, end))[0])

    def working(self, rows: Array) -> Array:
        """Return the column on the working scale."""
        x = rows[:, 0]
        if not self.recording.takes_zeros and (x <= 0).any():
            raise not_positive(x[x <= 0][0])
        return np.clip(self.recording.to_working(x), *self._reach)

    @cached_property
    def _reach(self) -> tuple[float, float]:
        """Bounds inside which no squared distance overflows."""
        medians, least = self.curves.medians, self.curves.widths.min()
        return medians[0] - 1e100 * least, medians[-1] + 1e100 * least

    def log_joint(self, rows: Array) -> Array:
        joint = self.curves.log_density(self.working(rows), np.log(self.weights)[:, None])
        for past, masses in self._piles(rows[:, 0]):
            np.copyto(joint, masses[: len(joint)], where=past)
        return joint

    def _log_odds(self, rows: Array) -> Array:
        if not self.ordered:
            return self.log_joint(rows)
        working = self.working(rows)
        if self.recording.censoring != OPEN:
            (low, high), (below, above) = closed(self.recording.censoring), self._pile_positions
            np.minimum(working, below, out=working, where=rows[:, 0] <= low if np.isfinite(below) else False)
            np.maximum(working, above, out=working, where=rows[:, 0] >= high if np.isfinite(above) else False)
        return self._ordered_odds(working)

    def labels(self, rows: Array) -> Array:
        if not self.ordered:
            return super().labels(rows)
        result = np.empty(len(rows), dtype=np.intp)
        for block in blocks(len(rows), 4 * 16384):
            x = rows[block, 0]
            if not self.recording.takes_zeros and (x <= 0).any():
                raise not_positive(x[x <= 0][0])
            label = -np.isnan(x).astype(np.int16)
            for border in self.borders:
                label += x > border
            result[block] = label
        return result

    def log_density(self, rows: Array) -> Array:
        offset = np.log1p(-self.point_share) - self._log_window
        result = self._by_blocks(rows, lambda sources: normalise(sources) + offset)
        for point in self.point_masses:
            result[self.is_at(rows, point)] = np.log(point.size)
        return result

    def is_at(self, rows: Array, point: PointMass) -> Array:
        return np.abs(rows[:, 0] - point.value) <= 1e-13 * abs(point.value) + 1e-12 * self.curves.widths.min()

    def stray_probability(self, rows: Array) -> Array:
        """Return the probability that each row comes from the background."""

        def last_share(sources: Array) -> Array:
            normalise(sources)
            return sources[-1]

        result = np.zeros(len(rows)) if self.background is None else self._by_blocks(rows, last_share, outside=1.0)
        for past, _ in self._piles(rows[:, 0]):
            result[past & self._within_reach(rows[:, 0])] = 0.0
        for point in self.point_masses:
            result[self.is_at(rows, point)] = point.is_code
        return result

    def _by_blocks(self, rows: Array, reduce: Callable[[Array], Array], outside: float = -np.inf) -> Array:
        if self._is_coarse and len(rows) > 4096:
            # Interval masses are dear, and a rounded column has few distinct values.
            distinct = np.unique(rows[:, 0])
            if len(distinct) <= len(rows) // 4:
                return self._by_blocks(distinct[:, None], reduce, outside)[distinct.searchsorted(rows[:, 0])]
        result = np.empty(len(rows))
        for block in blocks(len(rows)):
            result[block] = reduce(self._log_sources(rows[block]))
        if self.recording.truncation != OPEN:
            start, end = loosened(self.recording.truncation)
            result[(rows[:, 0] < start) | (rows[:, 0] > end)] = outside
        return result

    @cached_property
    def _is_coarse(self) -> bool:
        """Whether the rounding is wide enough to matter beside the components."""
        recording = self.recording
        marks = self.curves.quantiles(np.arange(-2.5, 3))
        marks = marks if recording.rounded_logs else recording.to_original(marks)
        return bool(recording.rounding.coarsest * FINE_STEPS_PER_STD > np.diff(marks).min())

    @cached_property
    def _log_shares(self) -> Array:
        return np.log(self.weights * (1 - self.background_share))[:, None]

    def _log_sources(self, rows: Array) -> Array:
        """Return the log likelihood of each row under each component and, last, the background."""
        x, working, recording = rows[:, 0], self.working(rows), self.recording
        sources = self.curves.log_density(working, self._log_shares)
        if self.background is not None:
            stray = self.background.log_density(working) + np.log(self.background_share)
            sources = np.concatenate([sources, stray[None]])
        if recording.log_scale:
            sources -= working
        if self._is_coarse:
            lower, upper = recording.bounds(x)
            wide = np.flatnonzero((upper > lower) & (upper < np.inf) & ~recording.censored(x)[0])
            lower, upper = lower[wide], upper[wide]
            if recording.rounded_logs:
                widths = x[wide] * (upper - lower)
            else:
                widths = recording.to_original(upper) - recording.to_original(lower)
            sources[:, wide] = self._log_masses(lower, upper) - np.log(widths)
        for past, masses in self._piles(x):
            np.copyto(sources, masses, where=past if self.background is None else past & self._within_reach(x))
        return sources

    def _within_reach(self, x: Array) -> Array:
        low, high = closed(self.recording.reach)
        return (x >= low) & (x <= high)

    def _piles(self, x: Array) -> Iterator[tuple[Array, Array]]:
        """Yield, for each detection limit, which values lie at or past it, and each source's log mass there."""
        if self.recording.censoring != OPEN:
            for limit, past in zip(self.recording.censoring, self.recording.censored(x), strict=True):
                if limit is not None:
                    yield past, self._log_masses(*self.recording.bounds(np.array([limit], dtype=float)))

    def scores(self, working: Array) -> Array:
        """Return the (k, n) normal scores of values on the working scale."""
        return np.where(np.isinf(working), working, Scores(self.curves, working, limit=1e100).u)

    def _log_masses(self, lower: Array, upper: Array) -> Array:
        masses = self._log_shares + log_mass(self.scores(lower), self.scores(upper))
        if self.background is None:
            return masses
        return np.concatenate([masses, [self.background.log_mass(lower, upper) + np.log(self.background_share)]])

    def bin_shares(self, edges: Array) -> Array:
        """Return the share of recorded rows between working-scale edges that span the window, background included."""
        return np.exp(normalise(self._log_masses(edges[:-1], edges[1:])) - self._log_window)

    @cached_property
    def window_levels(self) -> Array:
        """Each group's CDF at the start and at the end of the truncation, as (2, k)."""
        return ndtr(self.scores(self.recording.window())).T

    @property
    def seen_weights(self) -> Array:
        """The groups' shares of the rows inside the truncation."""
        seen = self.weights * np.diff(self.window_levels, axis=0)[0]
        return seen / seen.sum()

    def group_cdf(self, x: Array) -> Array:
        """Return each group's CDF within the truncation, as (n, k)."""
        start, end = self.window_levels
        return np.clip((ndtr(self.scores(self.recording.to_working(x))).T - start) / (end - start + 1e-300), 0.0, 1.0)

    def group_ppf(self, levels: Array) -> Array:
        """Return the inverse of ``group_cdf``, for (n, 1) or (n, k) levels."""
        start, end = self.window_levels
        u = ndtri(start + levels * (end - start)).T
        working = np.where(np.isinf(u), u, self.curves.quantiles(np.nan_to_num(u, nan=np.nan, posinf=0, neginf=0)))
        return self.recording.to_original(np.clip(working, *self.recording.window())).T

    def cdf(self, x: Array) -> Array:
        """Return the CDF of the groups together, within the truncation."""
        return np.minimum(self.group_cdf(x) @ self.seen_weights, 1.0)

    def ppf(self, levels: Array) -> Array:
        """Return the inverse of ``cdf``."""
        # The mixture's quantile lies between those of its groups.
        each = self.group_ppf(levels[:, None])[:, self.seen_weights > 0]
        result, high = each.min(axis=1), each.max(axis=1)
        inner = (levels > 0) & (levels < 1) & (result < high)

        def excess(x: Array, level: Array) -> Array:
            return self.cdf(x.ravel()).reshape(x.shape) - level

        found = find_root(excess, (result[inner], high[inner]), args=(levels[inner],))
        result[inner] = np.where(np.isnan(found.x), result[inner], found.x)
        return result

    def draw(self, n_samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
        components = rng.choice(len(self.weights), n_samples, p=self.seen_weights)
        if self.recording.truncation == OPEN:
            u = rng.standard_normal(n_samples)
        else:
            u = ndtri(rng.uniform(*self.window_levels[:, components]))
        working = np.clip(self.curves.groups(components).quantiles(u[:, None]), *self.recording.window())
        return self.recording.to_original(working), components
