"""Cut-offs and ordered assignment."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.stats import norm

from distopt_sklearn import EMGMM, EmptyGroupWarning, EvolutionaryGMM

components = st.lists(st.tuples(st.floats(0.01, 1), st.floats(-10, 10), st.floats(0.1, 5)), min_size=1, max_size=5)
GRID = np.r_[-1e300, -1e6, np.linspace(-40, 40, 801) + 1e-3 * np.pi, 1e6, 1e300][:, None]


@pytest.mark.filterwarnings("ignore::distopt_sklearn.EmptyGroupWarning")
@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(components, st.sampled_from([None, (-1.0, None), (None, 2.0), (-3.0, 3.0)]))
def test_ordered_probabilities_agree_with_the_cut_offs_and_never_turn_back(parts, censoring):
    model = EvolutionaryGMM.from_parameters(*zip(*parts, strict=True), censoring=censoring)
    labels, shares = model.predict(GRID), model.predict_proba(GRID)
    assert (model.boundaries_[1:] >= model.boundaries_[:-1]).all()
    assert_array_equal(labels, (model.boundaries_ < GRID).sum(axis=1))
    assert_allclose(shares.sum(axis=1), 1)
    assert_allclose(shares[np.arange(len(GRID)), labels], shares.max(axis=1), atol=1e-9)
    assert (np.diff(shares[:, ::-1].cumsum(axis=1), axis=0) >= -1e-9).all()


@pytest.mark.parametrize(("weights", "means", "stds"), [([0.9, 0.1], [10, 20], [1, 3]), ([0.3, 0.7], [0, 3], [2, 1])])
def test_a_cut_off_is_where_the_weighted_densities_cross(weights, means, stds):
    ordered, plain = (M.from_parameters(weights, means, stds) for M in (EvolutionaryGMM, EMGMM))
    assert ordered.boundaries_ == pytest.approx(
        [brentq(lambda x: np.diff(weights * norm.pdf(x, means, stds))[0], *means)]
    )
    between = np.linspace(*means, 50)[:, None]
    posterior = weights * norm.pdf(between, means, stds)
    for model in (ordered, plain):
        assert_allclose(model.predict_proba(between), posterior / posterior.sum(axis=1, keepdims=True))


def test_a_cut_off_need_not_lie_between_the_means():
    assert EMGMM.from_parameters([0.99, 0.01], [0, 1], [1, 1]).boundaries_ == pytest.approx([0.5 + np.log(99)])


@pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])
def test_assignment_decides_where_a_very_low_value_goes(Mixture):
    for assignment, group in (("ordered", 0), ("posterior", 1)):
        assert Mixture.from_parameters([1, 1], [0, 4], [0.3, 2], assignment=assignment).predict([[-9]]) == group


def test_a_component_that_never_takes_over_has_an_empty_group():
    with pytest.warns(EmptyGroupWarning, match=r"\[1\]"):
        model = EvolutionaryGMM.from_parameters([0.49, 0.02, 0.49], [0, 1, 2], [1, 1, 1])
    assert_allclose(model.boundaries_, [1, 1])
    assert 1 not in model.predict(GRID)
    assert model.predict_proba(GRID)[:, 1].max() < 1e-200
    with pytest.warns(EmptyGroupWarning):
        assert EvolutionaryGMM.from_parameters([0.9, 0.1], [0, 0.1], [1, 0.5]).boundaries_ == np.inf
