"""scikit-learn's contract, for every public estimator."""

import inspect
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import estimator_checks, get_tags

import distopt_sklearn
from distopt_sklearn import EMGMM, EvolutionaryGMM
from distopt_sklearn.datasets import make_mixture

PUBLIC = [
    member
    for _, member in inspect.getmembers(distopt_sklearn, inspect.isclass)
    if issubclass(member, BaseEstimator) and not inspect.isabstract(member)
]
X = make_mixture(120, means=[5, 10], random_state=0)[0]
TRANSFORMER_CHECKS = [
    "check_get_feature_names_out_error",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_global_output_transform_pandas",
    "check_set_output_transform_polars",
    "check_global_set_output_transform_polars",
]
public = pytest.mark.parametrize("Estimator", PUBLIC)
both = pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def quick(Estimator):
    """Return the default estimator, except that a selector tries two sizes and not eight."""
    model = Estimator()
    return model.set_params(max_components=2) if "max_components" in model.get_params() else model


def output(model, data=X):
    return model.predict_proba(data) if hasattr(model, "predict_proba") else model.transform(data)


@estimator_checks.parametrize_with_checks([quick(Estimator) for Estimator in PUBLIC])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_no_estimator_is_left_out():
    assert len(PUBLIC) >= 7


@public
def test_no_tag_skips_or_softens_the_checks(Estimator):
    assert len(list(estimator_checks.estimator_checks_generator(Estimator()))) >= 40
    tags = get_tags(Estimator())
    assert not (tags.non_deterministic or tags.no_validation or tags._skip_test)
    assert not (tags.classifier_tags and tags.classifier_tags.poor_score)


@pytest.mark.parametrize(
    ("Estimator", "check"),
    [(Estimator, "check_dataframe_column_names_consistency") for Estimator in PUBLIC]
    + [(Estimator, check) for Estimator in PUBLIC if hasattr(Estimator, "transform") for check in TRANSFORMER_CHECKS],
)
def test_the_checks_that_the_suite_leaves_out(Estimator, check):
    getattr(estimator_checks, check)(Estimator.__name__, quick(Estimator))


@public
def test_one_column_survives_clone_pickle_freezing_and_a_read_only_memmap(Estimator, tmp_path):
    model = quick(Estimator).set_params(random_state=0).fit(X)
    np.save(tmp_path / "column.npy", X)
    mapped = np.load(tmp_path / "column.npy", mmap_mode="r")
    for copy in (clone(model).fit(mapped), pickle.loads(pickle.dumps(model)), FrozenEstimator(model).fit(-X, None)):
        assert_array_equal(output(copy, mapped), output(model))


@public
@pytest.mark.parametrize("seeded", [int, np.int64, np.random.RandomState, np.random.default_rng])
def test_every_kind_of_random_state_repeats_the_fit(Estimator, seeded):
    first, second = (quick(Estimator).set_params(random_state=seeded(3)).fit(X) for _ in range(2))
    assert_array_equal(output(first), output(second))


@both
def test_seed_repeats_an_unseeded_fit(Mixture):
    model = Mixture(3).fit(X)
    assert_array_equal(Mixture(3, random_state=model.seed_).fit(X).means_, model.means_)


@both
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_never_change_the_fit(Mixture, backend):
    serial = Mixture(3, n_init=70, random_state=0).fit(X)
    with joblib.parallel_config(backend=backend):
        parallel = Mixture(3, n_init=70, n_jobs=2, random_state=0).fit(X)
    assert_array_equal(parallel.means_, serial.means_)
    assert_array_equal(parallel.history_, serial.history_)


@both
def test_progress_is_shown_only_on_request(Mixture, capsys):
    Mixture(random_state=0).fit(X)
    assert capsys.readouterr() == ("", "")
    Mixture(random_state=0, verbose=1).fit(X)
    assert "100%" in capsys.readouterr().err


@public
def test_polars_columns_in_another_order_are_refused(Estimator):
    table = pl.DataFrame({"a": X[:, 0], "b": -3 * X[::-1, 0]})
    model = quick(Estimator).fit(table)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        output(model, table.select("b", "a"))


@pytest.mark.parametrize("Estimator", [Estimator for Estimator in PUBLIC if hasattr(Estimator, "transform")])
def test_a_series_keeps_its_index(Estimator):
    series = pd.Series(X[:, 0], index=np.arange(len(X))[::-1] * 7, name="titre")
    model = quick(Estimator).set_output(transform="pandas")
    assert model.fit_transform(series).index.equals(series.index)
    assert model.transform(series[5:]).index.equals(series.index[5:])


@public
def test_an_interrupted_refit_leaves_the_old_model_whole(Estimator, monkeypatch):
    model = quick(Estimator).fit(pd.DataFrame({"old": X[:, 0]}))
    before = dict(vars(model))

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "exp", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(pd.DataFrame({"new": X[:, 0], "other": X[::-1, 0]}))
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())
