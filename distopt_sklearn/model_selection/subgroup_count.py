"""How many subgroups a column holds: the "auto" criterion for one column, on a batch of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.base import clone
from tqdm import trange

from .._data.bins import default_bin_count
from .._data.sample import Sample, collapse
from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .._model.density import Fit
from ..inference._subgroups.evidence import examine_columns
from ..inference._subgroups.tally import Tally
from ..mixture.evolutionary import EvolutionaryGMM

_MAX_OVERLAP = 0.46
_ONE_GROUP_PVALUE = 0.25
_CLEAR_OVERLAP, _CLEAR_ROWS = 0.02, 6
_ISLAND_ROWS, _ISLAND_DISTANCE, _ISLAND_SHARE = 5, 5.0, 0.9
_POOR_FIT, _APART_OVERLAP = 1.5, 0.06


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

    def density(self, position: int) -> ColumnDensity:
        density = self.fits[position].density
        assert isinstance(density, ColumnDensity)
        return density


def count_subgroups(
    probe: EvolutionaryGMM,
    columns: Sequence[Array],
    weights: Array | None,
    samples: Sequence[Sample],
    max_components: int,
    seed: int,
    verbose: int = 0,
) -> list[Count]:
    """Fit 1, 2, ... components to each column for as long as another could still win."""
    counts = [Count() for _ in samples]
    tallied = [
        collapse(one.recording.to_working(column), weights) for column, one in zip(columns, samples, strict=True)
    ]
    pvalues = _pvalues(tallied)
    islands = [_count_islands(sample, max_components) for sample in samples]
    for k in trange(1, max_components + 1, desc="components") if verbose else range(1, max_components + 1):
        open_columns = [
            column
            for column, (count, sample) in enumerate(zip(counts, samples, strict=True))
            if len(count.fits) == k - 1 and (k <= islands[column] or _may_win(count, sample, k, pvalues[column]))
        ]
        if not open_columns:
            continue
        fits = clone(probe).set_params(n_components=k)._fit_samples([samples[i] for i in open_columns], seed)
        for column, fit in zip(open_columns, fits, strict=True):
            n, count = samples[column].n, counts[column]
            count.fits.append(fit)
            density = count.density(k - 1)
            # Components that share rows may be one group of another shape, and the more rows, the more of those fit.
            count.criteria.append(fit.loss + _price(k, n) + 1.5 * np.sqrt(n) * density.overlap**2)
            count.refusals.append(_refusal(density, n, pvalues[column]))
    for count, sample, rows, least in zip(counts, samples, tallied, islands, strict=True):
        _refuse_split_groups(count, sample, *rows)
        if count.best + 1 < least and count.density(least - 1).overlap <= _MAX_OVERLAP:
            count.refusals[:least] = [f"wide gaps separate {least} groups"] * (least - 1) + [""]
    return counts


def _pvalues(tallied: list[tuple[Array, Array]]) -> Array:
    return examine_columns(Tally.of_columns(tallied)).table["pvalue"]


def _count_islands(sample: Sample, most: int) -> int:
    """Return how many groups wide gaps alone show, if 4 or more, else 1. A short column has too few bins for them."""
    values, counts = sample.values, sample.counts
    if default_bin_count(sample.n) > 6 * most:
        return 1
    widest, found = np.argsort(-np.diff(values))[: most + 2] + 1, 1
    totals = np.cumsum([np.append(0.0, counts * values**power) for power in range(3)], axis=1)
    for n_cuts in range(3, len(widest) + 1):
        ends = np.concatenate([[0], np.sort(widest[:n_cuts]), [len(values)]])
        sums = np.diff(totals[:, ends])
        # What is left over are strays; and a value or two of a coarse grid have no spread to judge a gap by.
        rows, first, second = sums[:, (sums[0] >= _ISLAND_ROWS) & (np.diff(ends) >= 3)]
        if len(rows) < 4 or rows.sum() < _ISLAND_SHARE * sample.n:
            continue
        means = first / rows
        stds = np.sqrt(np.maximum(second / rows - means**2, 0.0) * rows / (rows - 1) + sample.std_floor**2)
        if (np.diff(means) > _ISLAND_DISTANCE * np.maximum(stds[1:], stds[:-1])).all():
            found = len(rows)
    return min(found, most)


def _refuse_split_groups(count: Count, sample: Sample, values: Array, counts: Array) -> None:
    """Stop at fewer groups that stand apart and each look like one, if the winner only traces their shapes."""
    best = count.best
    if count.density(best).overlap <= _APART_OVERLAP:
        return
    # One more component that fits closely is more often a true shoulder.
    is_poor = count.fits[best].loss > _POOR_FIT * default_bin_count(sample.n)
    for position in range(1, best if is_poor else best - 1):
        density = count.density(position)
        if count.refusals[position] or density.overlap > _APART_OVERLAP:
            continue
        cuts = values.searchsorted(density.working_borders)
        groups = list(zip(np.split(values, cuts), np.split(counts, cuts), strict=True))
        if (_pvalues(groups) > _ONE_GROUP_PVALUE).all():
            reason = f"{position + 1} groups of other shapes explain the data"
            count.refusals[position + 1 :] = [reason] * (len(count.fits) - position - 1)
            return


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
    each = density.overlaps
    if ((each < _CLEAR_OVERLAP) & (density.weights * n >= _CLEAR_ROWS)).any():
        return ""
    return f"one group of another shape explains the data (p = {pvalue:.2f})"
