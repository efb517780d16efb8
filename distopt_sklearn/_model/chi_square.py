"""Pearson's chi-square between a fitted density and a sample."""

import numpy as np

from .._data.sample import Sample
from .._kernels.arrays import FAR, Array
from .column import ColumnDensity
from .discrepancy import pearson


def binned_counts(density: ColumnDensity, sample: Sample, inner_edges: Array) -> tuple[Array, Array]:
    """Return the observed and expected rows in each bin; the outer bins are open."""
    observed = np.diff(sample.rows_below(inner_edges), prepend=0.0, append=sample.n)
    start, end = np.clip(sample.window, -FAR, FAR)
    edges = sample.centre + sample.scale * np.concatenate([[start], inner_edges, [end]])
    return observed, sample.n * density.bin_shares(edges)


def chi_square(density: ColumnDensity, sample: Sample, inner_edges: Array) -> float:
    return float(pearson(*binned_counts(density, sample, inner_edges)))
