"""From a tally of columns to their p-values: the one kernel behind the test and the screen."""

from dataclasses import dataclass

import numpy as np

from ..._kernels.arrays import Array
from .artefacts import without_artefacts
from .calibration import LEVELS, SIZES, THRESHOLDS, VALLEY_FACTOR
from .comparison import class_likelihoods, is_piled, log_bayes_factor, n_classes
from .split import FIELDS, split_in_two
from .tally import Measured, Tally
from .valley import BOUND_POWER, deepest_valleys

MIN_ROWS = 10
EMPTY, CONSTANT, TOO_SHORT = "empty", "constant", f"fewer than {MIN_ROWS} values"
TOO_COARSE = "too few distinct values"

_CLEAR_VALLEY = 1e-3
# Between these sizes the catalogue hands over to the valley test, which assumes no shape.
_HANDOVER = 2_000, 20_000
_TAIL_SLOPE = 0.8  # a Bayes factor's null tail falls as 1 / factor; less allows for shapes between the catalogue's


@dataclass(frozen=True)
class TestedColumns:
    """What a batch of columns says about subgroups."""

    table: dict[str, Array]  # one entry per column; NaN where "reason" is not empty
    piled: Array  # (tested columns,)
    likelihoods: Array  # (tested columns without a pile, classes)


def examine_columns(tally: Tally) -> TestedColumns:
    """Test each column for subgroups, and describe it as two groups."""
    reason, measured = screen_out(tally)
    names = ("pvalue", "statistic", "valley_pvalue", *FIELDS)
    table = {name: np.full(len(reason), np.nan) for name in names} | {"n": tally.n, "reason": reason}
    if measured is None:
        return TestedColumns(table, np.empty(0, dtype=bool), np.empty((0, n_classes()), dtype=np.float32))
    likelihoods = class_likelihoods(measured)
    statistic, piled = log_bayes_factor(likelihoods), is_piled(measured)
    bound, share_below = deepest_valleys(measured)
    valley_pvalue = np.minimum(VALLEY_FACTOR * bound**BOUND_POWER, 1.0)
    trust = np.interp(np.log(measured.tally.n), np.log(_HANDOVER), [1.0, 0.0])
    # The two are at their most liberal on different shapes, so neither pays a full Bonferroni share.
    pvalue = np.minimum(_shape_pvalues(statistic, measured.tally.n, piled) ** trust, (1 + trust) * valley_pvalue)
    found = split_in_two(measured, np.where(valley_pvalue < _CLEAR_VALLEY, share_below, np.nan))
    found |= {"pvalue": np.clip(pvalue, 1e-300, 1.0), "statistic": statistic, "valley_pvalue": valley_pvalue}
    for name, column in found.items():
        table[name][reason == ""] = column
    return TestedColumns(table, piled, likelihoods[~piled])


def screen_out(tally: Tally) -> tuple[Array, Measured | None]:
    """Return why each column cannot be tested ("" if it can), and the measured part of those that can."""
    faults = [tally.n_distinct == 0, (tally.n_distinct == 1) & (tally.n > 1), tally.n < MIN_ROWS - 1e-6]
    reason = np.select(faults, [EMPTY, CONSTANT, TOO_SHORT], TOO_COARSE)
    tested = np.flatnonzero(reason == TOO_COARSE)
    tally = without_artefacts(tally.select(reason == TOO_COARSE))
    varied = (tally.n_distinct >= 3) & (tally.n >= MIN_ROWS - 1e-6)
    tally = tally.select(varied)
    measured = Measured.of(tally)
    enough = (measured.last > measured.first) & (measured.n >= MIN_ROWS / 2)
    reason[tested[varied][enough]] = ""
    return reason, Measured.of(tally.select(enough)) if enough.any() else None


def _shape_pvalues(statistic: Array, n: Array, piled: Array) -> Array:
    """Return the chance of so large a statistic under the least favourable one-group shape."""
    log_n = np.log(np.rint(n))
    plain, cut_off = ([np.interp(log_n, np.log(SIZES), by_size) for by_size in table.T] for table in THRESHOLDS)
    thresholds = np.where(piled, cut_off, plain).T
    passed = np.clip((statistic[:, None] - thresholds[:, :-1]) / np.diff(thresholds), 0.0, 1.0)
    tail = _TAIL_SLOPE * np.maximum(statistic - thresholds[:, -1], 0.0)
    return np.exp(np.log(LEVELS[0]) + passed @ np.diff(np.log(LEVELS)) - tail)
