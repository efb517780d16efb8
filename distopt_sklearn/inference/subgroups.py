"""The test of whether one column holds more than one group."""

from dataclasses import dataclass
from typing import Any

from .._data.cells import read_table
from .._data.sample import collapse
from .._report import Report, Section, format_on_scale, format_value
from .._validation import read_weights, resolve_seed
from ._subgroups.evidence import CONSTANT, EMPTY, MIN_ROWS, TOO_SHORT, examine_columns
from ._subgroups.tally import Tally

_REMEDIES = {
    EMPTY: "x is empty: every value is missing or has zero weight. Pass observed values.",
    CONSTANT: "x is constant, so it has no groups to find. Pass a column whose values vary.",
    TOO_SHORT: f"x holds fewer than {MIN_ROWS} values, too few to test. Pass more rows; sample_weight counts rows, "
    "so do not scale it to sum to 1.",
}


@dataclass(frozen=True, repr=False)
class SubgroupTestResult(Report):
    """The outcome of :func:`subgroup_test`.

    Attributes
    ----------
    pvalue : float
        Small where no single group explains the column.
    statistic : float
        The log Bayes factor of several normal groups against one group of any shape in the catalogue.
    valley_pvalue : float
        The part of the test that looks for a valley and assumes no shape. It finds distant groups that ``statistic``
        takes for strays, and it alone decides from 20,000 rows up.
    n : float
        The number of values, or the sum of their weights.
    cutoff, separation : float
        The Bayes border and Cohen's d of a quick two-group fit. They mean little unless ``pvalue`` is small.
    weights, means, stds : tuple of two floats
        The lower and the upper group of that fit.
    reason : str
        Empty, unless the column has too few distinct values to show a shape. ``pvalue`` is then 1.
    """

    pvalue: float
    statistic: float
    valley_pvalue: float
    n: float
    cutoff: float
    separation: float
    weights: tuple[float, float]
    means: tuple[float, float]
    stds: tuple[float, float]
    reason: str

    def _sections(self) -> list[Section]:
        heading = f"Test for subgroups in {self.n:,.0f} values"
        if self.reason:
            return [f"{heading}: not tested ({self.reason})"]
        heading += ": p < 1e-16" if self.pvalue < 1e-16 else f": p = {self.pvalue:.2g}"
        if self.pvalue > 0.05:
            return [heading, "No evidence of more than one group at the 5% level."]
        cutoff, *means = format_on_scale([self.cutoff, *self.means], min(self.stds))
        return [
            heading,
            f"More than one group. Read as two, they are cut at {cutoff} (Cohen's d {format_value(self.separation)}):",
            {"group": ["low", "high"], "weight": self.weights, "mean": means, "std": self.stds},
        ]


def subgroup_test(x: Any, *, sample_weight: Any = None, random_state: Any = None) -> SubgroupTestResult:
    """Test whether a column holds more than one group.

    One group may be normal, skewed, heavy-tailed, flat or bounded. It may be rounded, pile up at a detection limit,
    and come with stray values or codes such as -999. docs/subgroup-test.md gives the measured level and power.

    Parameters
    ----------
    x : array-like of shape (n_samples,) or (n_samples, 1)
        At least 10 values. NaN is left out.
    sample_weight : array-like of shape (n_samples,), optional
        How many times each row was observed.
    random_state : int, Generator, RandomState or None
        Accepted like everywhere in ``inference``. The test draws no random numbers, so it changes nothing.

    Returns
    -------
    SubgroupTestResult

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> subgroup_test(np.r_[rng.normal(0, 1, 140), rng.normal(5, 1, 60)]).pvalue < 0.001
    True
    >>> subgroup_test(rng.lognormal(size=200)).pvalue > 0.05
    True
    """
    resolve_seed(0 if random_state is None else random_state)
    table = read_table(x)
    if table.shape[1] != 1:
        raise ValueError(
            f"x has {table.shape[1]} columns, and subgroup_test takes one. Use SubgroupScreen for a table."
        )
    tally = Tally.of_columns([collapse(table[:, 0], read_weights(sample_weight, len(table)))])
    found = {name: column.item() for name, column in examine_columns(tally).table.items()}
    if found["reason"] in _REMEDIES:
        raise ValueError(_REMEDIES[found["reason"]])
    if found["reason"]:
        found["pvalue"] = 1.0
    for name in ("weight", "mean", "std"):
        found[f"{name}s"] = found.pop(f"{name}_low"), found.pop(f"{name}_high")
    return SubgroupTestResult(**found)
