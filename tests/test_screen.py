"""Screening a table for columns with subgroups."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from distopt_sklearn import SubgroupScreen
from distopt_sklearn.inference import subgroup_test


@pytest.fixture(scope="module")
def table():
    """1,200 one-group columns, then 150 with two groups cut near 2.2."""
    rng, size = np.random.default_rng(0), (120, 300)
    single = rng.normal(size=size), rng.lognormal(0, 0.6, size), rng.random(size), rng.poisson(6, size)
    return np.hstack([*single, rng.normal(size=(120, 150)) + 4 * (rng.random((120, 150)) < 0.3)])


@pytest.fixture(scope="module")
def results(table):
    return SubgroupScreen().fit(table).results_


def test_most_grouped_columns_are_found_and_few_others(results):
    hits = results["selected"]
    assert hits[1200:].mean() > 0.9
    assert hits[:1200].sum() <= 0.08 * hits.sum()
    assert np.median(results["cutoff"][1200:]) == pytest.approx(2 + np.log(7 / 3) / 4, abs=0.1)
    assert np.median(results["separation"][1200:]) == pytest.approx(4, abs=0.2)
    assert np.median(results["weight_high"][1200:]) == pytest.approx(0.3, abs=0.02)


def test_a_table_of_one_group_columns_has_no_hits(table):
    assert not SubgroupScreen().fit(table[:, :1200]).get_support().any()


def test_adjusted_pvalues_lie_between_the_plain_ones_and_benjamini_hochberg(results):
    plain, adjusted = results["pvalue"], results["adjusted_pvalue"]
    assert (plain <= adjusted).all()
    assert (adjusted <= false_discovery_control(plain)).all()
    assert results["selected"].sum() > np.sum(false_discovery_control(plain) <= 0.05)


def test_fdr_sets_the_selection(table, results):
    strict = SubgroupScreen(fdr=0.001).fit(table).get_support()
    np.testing.assert_array_equal(strict, results["adjusted_pvalue"] <= 0.001)
    assert 0 < strict.sum() < results["selected"].sum()


def test_a_column_is_tested_as_it_would_be_alone(table):
    X = table[:, ::45].copy()
    X[np.random.default_rng(1).random(X.shape) < np.linspace(0, 0.8, X.shape[1])] = np.nan
    together, alone = SubgroupScreen().fit(X).results_, [subgroup_test(x) for x in X.T]
    np.testing.assert_allclose(together["pvalue"], [result.pvalue for result in alone], rtol=1e-3)
    np.testing.assert_allclose(together["cutoff"][-3:], [result.cutoff for result in alone[-3:]], atol=0.02)


def test_workers_progress_and_float32_do_not_change_the_result(table, capsys):
    X = table.astype(np.float32)
    before = X.copy()
    plain, other = SubgroupScreen().fit(X.astype(float)), SubgroupScreen(n_jobs=2, verbose=1, random_state=5).fit(X)
    pd.testing.assert_frame_equal(pd.DataFrame(plain.results_), pd.DataFrame(other.results_), check_exact=True)
    np.testing.assert_array_equal(X, before)
    assert "100%" in capsys.readouterr().err


def test_hopeless_columns_are_marked_and_the_rest_tested(table):
    good, row = table[:, -1] * 1.0, np.arange(120)
    good[good > 2.2] += 3
    columns = {"same": 1.0, "none": np.nan, "few": np.where(row < 9, good, np.nan), "flag": row % 2, "good": good}
    screen = SubgroupScreen().set_output(transform="pandas")
    assert list(screen.fit_transform(pd.DataFrame(columns))) == ["good"]
    found = pd.DataFrame(screen.results_).set_index("feature")
    assert list(found["reason"]) == ["constant", "empty", "fewer than 10 values", "too few distinct values", ""]
    assert list(found["n"]) == [120, 0, 9, 120, 120]
    assert found.iloc[:4][["pvalue", "adjusted_pvalue", "cutoff"]].isna().all(axis=None)
    assert not SubgroupScreen().fit(np.full((20, 3), np.nan)).get_support().any()


def test_a_series_is_one_column(table):
    x = pd.Series(table[:, -1], name="marker")
    assert SubgroupScreen().fit_transform(x).shape == (120, 1)


def test_it_feeds_a_classifier(table):
    y = np.arange(120) % 2
    X = table[:, :200].copy()
    X[:, 7] += 6 * y
    model = make_pipeline(SubgroupScreen(), LogisticRegression()).fit(X[:80], y[:80])
    assert list(model[0].get_support(indices=True)) == [7]
    assert model.score(X[80:], y[80:]) > 0.95


@pytest.mark.parametrize("options", [{"fdr": 0}, {"fdr": 5}, {"fdr": "low"}, {"n_jobs": 0}, {"random_state": -1}])
def test_bad_parameters_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SubgroupScreen(**options).fit(np.eye(12))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_estimator_checks_pass():
    statuses = [check["status"] for check in estimator_checks.check_estimator(SubgroupScreen(), on_fail=None)]
    assert set(statuses) <= {"passed", "skipped"}
    assert statuses.count("passed") >= 40
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
    ):
        check("SubgroupScreen", SubgroupScreen())
