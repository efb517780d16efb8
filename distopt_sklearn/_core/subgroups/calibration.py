"""Null quantiles found by simulation. Written by ``python -m benchmarks.subgroup_calibration``."""

import numpy as np

LEVELS = np.array([1.0, 0.5, 0.2, 0.1, 0.05, 0.02, 0.005])
SIZES = np.array([10, 14, 20, 35, 59, 60, 100, 170, 300])
# By size and level: the largest upper quantile of the log Bayes factor over the one-group shapes.
THRESHOLDS = np.array(
    [
        [-6.58, -1.98, -1.0, -0.31, 0.38, 1.24, 2.55],
        [-4.57, -1.02, 0.58, 1.52, 2.37, 3.22, 4.36],
        [-3.92, -0.6, 0.74, 1.68, 2.53, 3.57, 5.17],
        [-2.88, -0.49, 0.62, 1.39, 2.27, 3.35, 4.95],
        [-4.23, -0.54, 0.14, 0.89, 1.72, 2.82, 4.92],
        [-4.34, -0.54, -0.05, 0.88, 1.76, 2.95, 5.19],
        [-4.24, -0.41, 0.07, 0.58, 1.35, 2.31, 3.69],
        [-4.95, -0.28, 0.28, 0.51, 1.23, 2.25, 3.83],
        [-6.58, 0.01, 0.6, 0.84, 1.04, 2.02, 3.94],
    ]
)
VALLEY_FACTOR = 0.014
