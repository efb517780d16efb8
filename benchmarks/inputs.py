"""Generated inputs for the timings. Each generator returns the data and its truth."""

import numpy as np

from distopt_sklearn.datasets import make_mixture

from .subgroup_shapes import CALIBRATED, GROUPED

ONE_GROUP_SHAPES = ("normal", "t(3)", "gamma(4)", "log-normal(0.5)", "beta(2, 2)", "normal, 16% at a floor")


def column(n):
    """Return three overlapping groups of unequal size and width."""
    return make_mixture(n, weights=[0.3, 0.45, 0.25], means=[20, 33, 50], stds=[4, 4.5, 6], random_state=n)


def ladder(n, k):
    """Return k groups, four standard deviations apart."""
    return make_mixture(n, means=4.0 * np.arange(k), random_state=k)


def clusters(n, d, k, distance=3.5):
    """Return k correlated clusters whose centres lie about ``distance`` apart, their labels and their centres."""
    rng = np.random.default_rng([n, d, k])
    centres, y = rng.normal(0, distance / np.sqrt(2 * d), (k, d)), rng.choice(k, n, p=rng.dirichlet([15] * k))
    X = rng.normal(size=(n, d))
    for group, centre in enumerate(centres):
        X[y == group] = centre + X[y == group] @ (0.8 * np.eye(d) + rng.normal(0, 0.3 / np.sqrt(d), (d, d)))
    return X, y, centres


def two_group_columns(n, width):
    """Return columns of two groups each, and the group of every cell."""
    rng = np.random.default_rng([n, width])
    upper = rng.random((n, width)) < rng.uniform(0.2, 0.8, width)
    return rng.normal(upper * rng.uniform(3.5, 6, width), np.where(upper, rng.uniform(0.7, 1.5, width), 1)), upper


def wide_table(n, width):
    """Return columns of which every tenth holds subgroups, and which those are."""
    rng, grouped = np.random.default_rng([n, width]), np.arange(width) % 10 == 0
    single, several = [CALIBRATED[name] for name in ONE_GROUP_SHAPES], list(GROUPED.values())
    draws = (shapes[rng.integers(len(shapes))] for shapes in (several if flag else single for flag in grouped))
    return np.column_stack([draw(rng, (1, n))[0] for draw in draws]), grouped
