"""The bundled data and the generator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from distopt_sklearn.datasets import load_old_faithful, make_mixture


def test_old_faithful_has_the_means_that_r_reports():
    faithful = load_old_faithful()
    assert faithful.data.shape == (272, 2)
    assert_allclose(faithful.data.mean(axis=0), [3.487783, 70.897059], atol=1e-6)
    assert_array_equal(np.hstack([faithful[name] for name in faithful.feature_names]), faithful.data)
    assert "Azzalini" in faithful.DESCR


def test_draws_have_the_asked_weights_means_and_stds():
    X, y = make_mixture(40_000, weights=[3, 1], means=[[0, 1], [5, 9]], stds=[1, 2], random_state=0)
    assert y.mean() == pytest.approx(0.25, abs=0.01)
    assert_allclose([X[y == group].mean(axis=0) for group in (0, 1)], [[0, 1], [5, 9]], atol=0.06)
    assert_allclose([X[y == group].std(axis=0) for group in (0, 1)], [[1, 1], [2, 2]], atol=0.06)


@pytest.mark.parametrize("seeded", [int, np.random.RandomState, np.random.default_rng])
def test_a_seed_repeats_the_draws(seeded):
    assert_array_equal(make_mixture(random_state=seeded(1))[0], make_mixture(random_state=seeded(1))[0])


@pytest.mark.parametrize("options", [{"n_samples": 0}, {"weights": [1]}, {"stds": [1, -1]}, {"means": [0, np.nan]}])
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_mixture(**options)
