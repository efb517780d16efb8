"""The exact overlap and its gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from distopt_sklearn._fit.expected_counts import Mixtures
from distopt_sklearn._fit.genes import Layout
from distopt_sklearn._model.curves import Curves
from distopt_sklearn._model.overlap import overlaps


def mixtures(k, count=8):
    rng = np.random.default_rng(k)
    return rng.dirichlet([2] * k, count), rng.normal(0, k, (count, k)), rng.lognormal(0, 0.7, (count, k))


@pytest.mark.parametrize("k", [2, 3, 4, 5, 8])
def test_overlap_matches_quadrature(k):
    batch, z = mixtures(k), np.linspace(-8, 8, 8001)
    for weights, means, stds, found in zip(*batch, overlaps(batch[0], Curves(*batch[1:])), strict=True):
        for m in range(k):
            heights = weights * norm.pdf((means[m] + stds[m] * z)[:, None], means, stds)
            under = np.minimum(heights[:, m], np.delete(heights, m, axis=1).max(axis=1))
            assert found[m] == pytest.approx(np.trapezoid(under, z) * stds[m] / weights[m], abs=2e-5)


@pytest.mark.parametrize("k", [2, 3, 6])
def test_gradient_matches_finite_differences(k):
    weights, means, stds = mixtures(k)
    genes = np.hstack([np.log(weights), means, np.log(stds)])
    values, gradient = Mixtures(Layout(k), None, genes, None).overlaps_with_gradient()
    assert_allclose(values, overlaps(weights, Curves(means, stds)), atol=1e-12)

    def at(shift):
        return overlaps(weights * np.exp(shift[:k]), Curves(means + shift[k:-k], stds * np.exp(shift[-k:])))

    differences = [(at(shift) - at(-shift)) / 2e-6 for shift in 1e-6 * np.eye(3 * k)]
    assert_allclose(gradient, np.stack(differences, axis=-1), atol=1e-6)


@pytest.mark.parametrize(("distance", "expected"), [(0, 1), (3, 2 * norm.cdf(-1.5)), (1e6, 0)])
def test_equal_components_overlap_by_their_two_tails(distance, expected):
    assert_allclose(
        overlaps(np.full((1, 2), 0.5), Curves(np.array([[0.0, distance]]), np.ones((1, 2)))), expected, atol=1e-12
    )


def test_the_overlap_of_shaped_groups_does_not_depend_on_their_order():
    weights = np.array([[0.3, 0.7], [0.7, 0.3]])
    medians, widths, skews, tails = (np.array([pair, pair[::-1]]) for pair in ([0, 1], [0.6, 0.9], [0.3, 0], [0.6, 1]))
    forward, backward = overlaps(weights, Curves(medians, widths, skews=skews, tails=tails))
    assert_allclose(forward, backward[::-1], rtol=1e-12)
