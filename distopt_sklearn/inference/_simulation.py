"""Columns drawn from a fitted model and recorded as the real one was."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.recording import closed
from .._data.sample import Sample, as_frequencies, collapse
from .._kernels.arrays import Array
from .._model.column import ColumnDensity

MAX_SIMULATED_ROWS = 10**8
_ROWS_PER_TASK, _MOST_PER_TASK = 2_000_000, 64
_MAX_GRID = 10_000


@dataclass(frozen=True)
class Simulator:
    """Draws columns like one real column."""

    density: ColumnDensity
    n_rows: int
    grid: Array  # the ascending values that were recorded, if they were rounded; else one of them
    heaped_share: float  # of the rows near a heap, those that were rounded onto it

    @classmethod
    def like(cls, values: Array, counts: Array, density: ColumnDensity) -> "Simulator":
        recording, n_rows = density.recording, rows_to_simulate(counts)
        rounding, heaped_share = recording.rounding, 0.0
        if len(rounding.heaps):
            nearest = rounding.nearest_heap(values)
            near = np.abs(values - rounding.heaps[nearest]) <= rounding.heap_widths[nearest] / 2
            heaped_share = counts[rounding.widths(values) > rounding.step].sum() / max(counts[near].sum(), 1.0)
        grid = values if rounding.coarsest and len(values) <= _MAX_GRID else values[[len(values) // 2]]
        return cls(density, n_rows, grid, heaped_share)

    @property
    def per_task(self) -> int:
        return min(_ROWS_PER_TASK // self.n_rows, _MOST_PER_TASK)

    @property
    def seconds_each(self) -> float:
        return 4e-3 + 1e-7 * self.n_rows

    def draw(self, rng: np.random.Generator) -> Array:
        density, recording = self.density, self.density.recording
        values = density.draw(self.n_rows, rng)[0][:, 0]
        if density.background is not None:
            n_strays = rng.binomial(self.n_rows, density.background_share)
            strays = density.background.centre + density.background.width * rng.standard_cauchy(n_strays)
            start, end = np.clip(recording.window(), *((-300, 300) if recording.log_scale else (-np.inf, np.inf)))
            strays = strays[(strays > start) & (strays < end)]
            values[: len(strays)] = recording.to_original(strays)
        recorded = self._respelt(recording.record(values, self.grid[len(self.grid) // 2], self.heaped_share, rng))
        return recorded if recording.truncation == (None, None) else np.clip(recorded, *recording.truncation)

    def _respelt(self, recorded: Array) -> Array:
        """Give each value the last bits of its twin in the real column, so that one value does not count as two."""
        if len(self.grid) == 1:
            return recorded
        fill = self.density.recording.fill
        grid = self.grid if fill is None else np.union1d(self.grid, fill)
        nearest = grid[((grid[1:] + grid[:-1]) / 2).searchsorted(recorded)]
        return np.where(np.abs(recorded - nearest) < 1e-3 * np.diff(self.grid).min(), nearest, recorded)


def rows_to_simulate(counts: Array) -> int:
    n_rows = max(round(float(counts.sum())), len(counts))
    if n_rows > MAX_SIMULATED_ROWS:
        raise ValueError(f"The weights add up to {n_rows:,} rows; at most {MAX_SIMULATED_ROWS:,} can be simulated.")
    return n_rows


def measured_values(mixture: Any, column: Array, weights: Array | None) -> tuple[Array, Array, Sample]:
    """Return a column's distinct values, counts and sample, without what the mixture sets aside, such as -999."""
    values, counts = collapse(column, weights)
    sample, counts = mixture._reduce(values, counts), as_frequencies(counts)
    if sample.coded_rows:
        standard = (sample.recording.to_working(values) - sample.centre) / sample.scale
        nearest = np.clip(sample.values.searchsorted(standard - 1e-9), 0, len(sample.values) - 1)
        low, high = closed(sample.recording.reach)
        in_pile = np.logical_or(*sample.recording.censored(values)) & (values >= low) & (values <= high)
        kept = np.isclose(sample.values[nearest], standard) | in_pile
        values, counts = values[kept], counts[kept]
    return values, counts, replace(sample, coded_rows=0.0)


def refit_columns(mixture: Any, columns: Sequence[Array], like: Sample) -> list[tuple[Sample, ColumnDensity] | None]:
    """Return the sample and fit of each simulated column, or None where it is too coarse to fit."""
    samples = {}
    for position, column in enumerate(columns):
        try:
            samples[position] = mixture._reduce(column, None, like.recording)
        except ValueError:
            continue
    fits = mixture._fit_samples(list(samples.values()), mixture.random_state) if samples else []
    found = {position: (sample, fit.density) for (position, sample), fit in zip(samples.items(), fits, strict=True)}
    return [found.get(position) for position in range(len(columns))]
