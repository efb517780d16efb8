"""How many subgroups a column holds: the "auto" criterion for one column, on a batch of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.base import clone

from .._core.arrays import Array
from .._core.binning import default_bin_count
from .._core.column import ColumnDensity
from .._core.density import Fit
from .._core.overlap import overlaps
from .._core.sample import Sample, collapse
from .._core.subgroups.evidence import weigh_columns
from .._core.subgroups.tally import Tally
from ..mixture.evolutionary import EvolutionaryGMM

_MAX_OVERLAP = 0.46
_ONE_GROUP_PVALUE = 0.25
_CLEAR_OVERLAP, _CLEAR_ROWS = 0.02, 6


@dataclass
class Count:
    """The candidates tried on one column, for k = 1, 2, ..."""

    fits: list[Fit] = field(default_factory=list)
    criteria: list[float] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    @property
    def best(self) -> int:
        """The position of the chosen candidate."""
        return int(np.argmin(np.where(np.array(self.refusals) == "", self.criteria, np.inf)))


def count_subgroups(
    probe: EvolutionaryGMM,
    columns: Sequence[Array],
    weights: Array | None,
    samples: Sequence[Sample],
    max_components: int,
    seed: int,
) -> list[Count]:
    """Fit 1, 2, ... components to each column for as long as another could still win."""
    counts = [Count() for _ in samples]
    tally = Tally.of_columns(
        [collapse(sample.reading.to_working(column), weights) for column, sample in zip(columns, samples, strict=True)]
    )
    pvalues = weigh_columns(tally).table["pvalue"]
    for k in range(1, max_components + 1):
        open_columns = [
            column
            for column, (count, sample) in enumerate(zip(counts, samples, strict=True))
            if len(count.fits) == k - 1 and (k == 1 or _may_win(count, sample, k, pvalues[column]))
        ]
        if not open_columns:
            break
        fits = clone(probe).set_params(n_components=k)._fit_samples([samples[i] for i in open_columns], seed)
        for column, fit in zip(open_columns, fits, strict=True):
            density, n, count = fit.density, samples[column].n, counts[column]
            assert isinstance(density, ColumnDensity)
            count.fits.append(fit)
            # Components that share rows may be one group of another shape, and the more rows, the more of those fit.
            count.criteria.append(fit.loss + _price(k, n) + 1.5 * np.sqrt(n) * density.overlap**2)
            count.refusals.append(_refusal(density, n, pvalues[column]))
    return counts


def _price(k: int, n: float) -> float:
    return float((k - 1) * (3 + 1.2 * np.log(n)))


def _may_win(count: Count, sample: Sample, k: int, pvalue: float) -> bool:
    n_bins = min(default_bin_count(sample.n), len(sample.values) + 2)
    if k > len(sample.values) or 3 * k > default_bin_count(sample.n) or (pvalue > _ONE_GROUP_PVALUE and k > 3):
        return False
    # Even a true model leaves a chi-square of about its degrees of freedom, and seldom under 0.4 of them.
    return 0.4 * max(n_bins - 3 * k, 0) + _price(k, sample.n) < count.criteria[count.best]


def _refusal(density: ColumnDensity, n: float, pvalue: float) -> str:
    if density.overlap > _MAX_OVERLAP:
        return "components overlap too much to be groups"
    if len(density.weights) == 1 or not pvalue > _ONE_GROUP_PVALUE:
        return ""
    # The test takes a few distant rows for strays, but several that form a group of their own are one.
    each = overlaps(density.weights[None], density.means[None], density.stds[None])[0]
    if ((each < _CLEAR_OVERLAP) & (density.weights * n >= _CLEAR_ROWS)).any():
        return ""
    return f"one group of another shape explains the data (p = {pvalue:.2f})"
