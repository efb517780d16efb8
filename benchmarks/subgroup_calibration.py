"""Regenerate the simulated constants of the subgroup test: ``python -m benchmarks.subgroup_calibration``."""

from pathlib import Path

import numpy as np

from distopt_sklearn.inference._subgroups import calibration
from distopt_sklearn.inference._subgroups.comparison import SHORT_COLUMN, class_likelihoods, is_piled, log_bayes_factor
from distopt_sklearn.inference._subgroups.evidence import MIN_ROWS, screen_out
from distopt_sklearn.inference._subgroups.tally import MAX_POINTS, Tally
from distopt_sklearn.inference._subgroups.valley import BOUND_POWER, deepest_valleys

from .subgroup_shapes import CALIBRATED, SPIKE_ON_A_SLAB

LEVELS = [1.0, 0.5, 0.2, 0.1, 0.05, 0.02, 0.005]
SIZES = [MIN_ROWS, 14, 20, 35, SHORT_COLUMN - 1, SHORT_COLUMN, 100, 170, MAX_POINTS]
BATCHES, BATCH = 16, 500

TEMPLATE = '''"""Null quantiles found by simulation. Written by ``python -m benchmarks.subgroup_calibration``."""

import numpy as np

LEVELS = np.array({levels})
SIZES = np.array({sizes})
# By size and level: the largest upper quantile of the log Bayes factor over the one-group shapes.
THRESHOLDS = np.array(
    [
        [  # columns without a pile at a limit
{rows[0]}
        ],
        [  # columns with one
{rows[1]}
        ],
    ]
)
VALLEY_FACTOR = {factor:.3f}
'''


def simulate(statistic, draw, n, rng):
    batches = (screen_out(Tally.of_rows(draw(rng, (BATCH, n))))[1] for _ in range(BATCHES))
    return np.concatenate([statistic(measured) for measured in batches])


def statistic_and_piled(measured):
    return np.column_stack([log_bayes_factor(class_likelihoods(measured)), is_piled(measured)])


def thresholds(n, rng):
    """Return the thresholds for columns without a pile and with one, from the shapes that often give each."""
    draws = [simulate(statistic_and_piled, draw, n, rng).T for draw in CALIBRATED.values()]
    kinds = (
        [statistics[piled == kind] for statistics, piled in draws if np.mean(piled == kind) > 0.25] for kind in (0, 1)
    )
    plain, piled = (np.max([np.quantile(part, 1 - np.array(LEVELS)) for part in parts], axis=0) for parts in kinds)
    # A short column seldom shows its pile, so too few shapes speak for the second table alone.
    return plain, np.maximum(plain, piled)


def valley_factor(n, rng):
    """Return the least multiple of the Bonferroni bound's power that is a valid p-value at these levels."""
    bounds = simulate(lambda m: deepest_valleys(m)[0], *SPIKE_ON_A_SLAB.values(), n, rng)
    levels = np.array(LEVELS[2:])
    return np.max(levels / np.quantile(bounds, levels) ** BOUND_POWER)


def main():
    rng = np.random.default_rng(0)
    tables = np.round([thresholds(n, rng) for n in SIZES], 2).transpose(1, 0, 2).tolist()
    rows = ["\n".join(f"            {row}," for row in table) for table in tables]
    factor = max(valley_factor(n, rng) for n in (20, 50, 100, 400, 1500))
    Path(calibration.__file__).write_text(TEMPLATE.format(levels=LEVELS, sizes=SIZES, rows=rows, factor=factor))


if __name__ == "__main__":
    main()
