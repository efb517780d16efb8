"""What a likelihood is computed on: weighted rows and intervals, for a batch of problems."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._kernels.arrays import FAR, Array, stack_padded
from .sample import Sample


def _nothing() -> Array:
    return np.empty((1, 0))


@dataclass(frozen=True)
class Observations:
    """n exact rows and then m intervals. Only problems of one column have intervals or come several at a time.

    A problem with fewer entries than the others is padded with entries of no weight.
    """

    values: Array  # (problems, d, n), NaN where missing
    counts: Array  # (problems, n + m)
    support: Array  # (problems, n + m), how much each entry adds to the rows that a component rests on
    lower: Array = field(default_factory=_nothing)  # (problems, m)
    upper: Array = field(default_factory=_nothing)
    truncated: bool = False  # the last three intervals lie below, above and inside the window, and hold no rows
    variances: Array | None = None  # (problems, n), where each row stands for a cell of values that share memberships
    rows: Array | None = None  # the positions of these rows in the whole, if they are a sample of it

    @classmethod
    def of_columns(cls, samples: Sequence[Sample], least_widths: Sequence[float]) -> "Observations":
        """Return each distinct value: as its interval if that is wider than its column's least width, else as exact."""
        points, point_counts, intervals = [], [], []
        for sample, least_width in zip(samples, least_widths, strict=True):
            kept = sample.upper - sample.lower > least_width
            wide = sample.wide[kept]
            points.append(np.delete(sample.values, wide) if len(wide) else sample.values)
            point_counts.append(np.delete(sample.counts, wide) if len(wide) else sample.counts)
            intervals.append((sample.lower[kept], sample.upper[kept], sample.counts[wide]))
        lower, upper, counts = (stack_padded(part, repeat=False) for part in zip(*intervals, strict=True))
        upper = np.where(upper > lower, upper, lower + 1.0)
        truncated = samples[0].recording.truncation != (None, None)
        if truncated:
            start, end = np.array([sample.window for sample in samples]).T
            far = np.full(len(samples), np.inf)
            lower, upper = np.column_stack([lower, -far, end, start]), np.column_stack([upper, start, far, end])
            counts = np.pad(counts, ((0, 0), (0, 3)))
        exact = stack_padded(point_counts, repeat=False)
        counts = np.concatenate([exact, counts], axis=1) if counts.size else exact
        bounds = np.clip(lower, -FAR, FAR / 2), np.clip(upper, -FAR / 2, FAR)
        return cls(stack_padded(points, repeat=True)[:, None], counts, counts, *bounds, truncated)

    @property
    def n_rows(self) -> int:
        return self.values.shape[2]

    @cached_property
    def total(self) -> Array:
        """The (problems,) sums of the counts."""
        return self.counts.sum(axis=1)

    @cached_property
    def gapped(self) -> bool:
        return bool(np.isnan(self.values).any())

    @cached_property
    def log_widths(self) -> Array:
        """What each problem's log-likelihood loses when rounded values' masses are put on the density scale."""
        widths = self.upper - self.lower
        return np.vecdot(self.counts[:, self.n_rows :], np.log(np.where(widths < FAR / 4, widths, 1.0)))

    def with_counts(self, counts: Array) -> "Observations":
        """Return one problem as several, which differ in their (problems, n + m) counts alone."""
        return replace(self, counts=counts, support=counts)
