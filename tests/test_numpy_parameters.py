"""A grid made with NumPy hands the estimators NumPy scalars, which must act as Python's do."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from distopt_sklearn import EMGMM, EvolutionaryGMM, FamilyMixture, MixtureDiscretizer, MixtureSelector
from distopt_sklearn.inference import bootstrap

rng = np.random.default_rng(0)
TABLE = np.exp(0.3 * rng.normal(size=(120, 2)) + 2 * (np.arange(120) % 2)[:, None])
MODELS = [
    EvolutionaryGMM(1),
    EvolutionaryGMM(2),
    EvolutionaryGMM(2, n_init=3, n_generations=3, population_size=8, background=False),
    EMGMM(2),
    EMGMM(2, n_init=3, shape="auto", background=True),
    EMGMM(2, n_init=1),
    FamilyMixture(n_components=2),
    FamilyMixture(n_components=2, n_init=3),
    MixtureSelector(max_components=3),
    MixtureDiscretizer(2),
]


def with_numpy_scalars(model):
    parameters = model.get_params(deep=False).items()
    scalars = {name: np.array([value])[0] for name, value in parameters if isinstance(value, int | float | str)}
    return clone(model).set_params(**scalars)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_numpy_scalars_give_the_same_fit_and_can_be_stored(model, width):
    X, model = TABLE[:, :width], clone(model).set_params(random_state=0)
    stored = json.dumps(with_numpy_scalars(model).fit(X).to_dict())
    assert_array_equal(type(model).from_dict(json.loads(stored)).transform(X), model.fit(X).transform(X))


@pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])
def test_numpy_scalars_give_the_same_intervals(Mixture):
    X, model = TABLE[:, :1], Mixture(2, random_state=0)
    found = bootstrap(with_numpy_scalars(model), X, n_resamples=np.int64(40), random_state=np.int64(0))
    assert_array_equal(found.boundaries, bootstrap(model, X, n_resamples=40, random_state=0).boundaries)
