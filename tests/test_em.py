"""EMGMM on one column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from distopt_sklearn import EMGMM
from distopt_sklearn.datasets import load_old_faithful, make_mixture

CLOSE = make_mixture(1000, weights=[0.8, 0.2], means=[0, 2.5], random_state=0)[0]


def test_old_faithful_has_its_published_fit():
    X = load_old_faithful().eruptions
    model = EMGMM(2, random_state=0).fit(X)
    assert_allclose(model.means_[:, 0], [2.018608, 4.273343], atol=1e-4)
    assert_allclose(model.covariances_.ravel(), [0.055518, 0.191024], atol=1e-4)
    assert model.weights_[1] == pytest.approx(0.651595, abs=1e-4)
    assert model.score(X) * 272 == pytest.approx(-276.36, abs=0.01)


def test_one_component_is_the_closed_form():
    model = EMGMM(1).fit(CLOSE)
    assert_allclose([model.means_.item(), model.stds_.item()], [CLOSE.mean(), CLOSE.std()])
    assert model.boundaries_.shape == (0,)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_scikit_learn_cannot_improve_on_the_fit(covariance_type):
    ours = EMGMM(2, covariance_type=covariance_type, random_state=0).fit(CLOSE)
    start = {"weights_init": ours.weights_, "means_init": ours.means_, "precisions_init": ours.precisions_}
    theirs = GaussianMixture(2, covariance_type=covariance_type, tol=1e-10, reg_covar=0, max_iter=500, **start).fit(
        CLOSE
    )
    assert ours.bic(CLOSE) == pytest.approx(theirs.bic(CLOSE), abs=1e-3)
    assert_allclose(ours.predict_proba(CLOSE), theirs.predict_proba(CLOSE), atol=5e-3)


@pytest.mark.parametrize("X", [CLOSE, CLOSE.round(), np.maximum(CLOSE, -0.5), make_mixture(30_000, random_state=0)[0]])
def test_history_never_falls_and_ends_at_the_score(X):
    model = EMGMM(2, random_state=0).fit(X)
    assert model.converged_
    assert (np.diff(model.history_) >= 0).all()
    assert model.history_[-1] == pytest.approx(model.score(X), abs=1e-6)


def test_stopping_early_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not EMGMM(2, max_iter=1, random_state=0).fit(CLOSE).converged_


@pytest.mark.parametrize("seed", range(5))
def test_no_component_collapses_on_a_point_or_two(seed):
    X = make_mixture(22, means=[0, 5, 10], random_state=seed)[0]
    model = EMGMM(3, random_state=0).fit(X)
    assert model.weights_.min() * 22 > 2
    assert model.stds_.min() > 0.01


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_variance_floor_follows_the_scale(scale):
    plain, scaled = (EMGMM(2, random_state=0).fit(CLOSE * factor) for factor in (1, scale))
    assert_allclose(scaled.stds_ / scale, plain.stds_, rtol=1e-3)


def test_a_warm_start_continues_where_the_last_fit_ended():
    model = EMGMM(2, warm_start=True, random_state=0).fit(CLOSE)
    reached = model.lower_bound_
    assert model.fit(CLOSE).history_[0] >= reached - 1e-9


def test_no_component_sits_on_one_common_rounded_value():
    widths = load_iris().data[:, 3:]  # 29 of the 50 setosa petals are 0.2 wide
    assert EMGMM(3, random_state=0).fit(widths).stds_.min() > 0.05
