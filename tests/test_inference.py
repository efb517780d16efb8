"""Bootstrap intervals, seed stability, and tests by simulation."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from distopt_sklearn import EMGMM, EvolutionaryGMM, FamilyMixture, cutoffs
from distopt_sklearn.datasets import make_mixture
from distopt_sklearn.families import Multistate, Poisson, Product
from distopt_sklearn.inference import bootstrap, goodness_of_fit, likelihood_ratio_test, seed_stability

both = pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])
X, GROUP = make_mixture(800, weights=[0.7, 0.3], means=[50, 90], stds=[3, 4], random_state=0)


@both
def test_intervals_of_separate_groups_match_the_textbook(Mixture):
    result = bootstrap(Mixture(random_state=0).fit(X), X, n_resamples=1999, random_state=0)
    sizes, stds = np.bincount(GROUP), np.array([X[group == GROUP].std() for group in (0, 1)])
    assert_allclose(result.means.high - result.means.low, 3.92 * stds / np.sqrt(sizes), rtol=0.15)
    assert_allclose(result.weights.high - result.weights.low, 3.92 * np.sqrt(0.21 / 800), rtol=0.15)
    for interval in (result.weights, result.means, result.stds, result.boundaries):
        assert ((interval.low < interval.estimate) & (interval.estimate < interval.high)).all()
    assert "cut-off 0 | 1" in repr(result)
    assert "<table>" in result._repr_html_()


@both
@pytest.mark.parametrize("step", [StandardScaler(), FunctionTransformer(np.negative, np.negative)])
def test_intervals_come_back_in_original_units(Mixture, step):
    plain = bootstrap(Mixture(random_state=0).fit(X), X, random_state=0)
    pipeline = make_pipeline(step, Mixture(random_state=0)).fit(X)
    piped, order = bootstrap(pipeline, X, random_state=0), pipeline.predict([[50], [90]])
    for name in ("weights", "means", "stds", "boundaries"):
        ours, theirs = getattr(piped, name), getattr(plain, name)
        ours = np.array(ours) if name == "boundaries" else np.array(ours)[:, order]
        assert (np.abs(np.subtract(ours, theirs)) < 0.25 * (theirs.high - theirs.low)).all()


@both
def test_a_frequency_table_gives_the_intervals_of_its_rows(Mixture):
    values, counts = np.unique(X.round(), return_counts=True)
    model = Mixture(random_state=0).fit(X.round())
    table = bootstrap(model, values, sample_weight=counts, n_resamples=99, random_state=1)
    assert_allclose(
        table.boundaries, bootstrap(model, pd.Series(X.round()[:, 0]), n_resamples=99, random_state=1).boundaries
    )


def test_several_columns_keep_their_components_apart():
    table = make_mixture(300, means=[[0, 0], [0, 8]], random_state=0)[0] * [1, 10]
    result = bootstrap(make_pipeline(StandardScaler(), EMGMM(random_state=0)).fit(table), table, n_resamples=19)
    assert (result.means.high - result.means.low < [1, 10]).all()
    assert_allclose(np.sort(result.means.estimate[:, 1]), [0, 80], atol=3)
    with pytest.raises(ValueError, match="Cannot invert"):
        bootstrap(make_pipeline(PCA(), EMGMM(random_state=0)).fit(table), table, n_resamples=9)


@pytest.mark.parametrize(
    "compute",
    [
        lambda **given: bootstrap(EvolutionaryGMM(random_state=0), X, n_resamples=600, **given).boundaries,
        lambda **given: goodness_of_fit(EMGMM(random_state=0), X[:99], n_resamples=70, **given).null_distribution,
        lambda **given: likelihood_ratio_test(EMGMM(1), EMGMM(2), X[:99], n_resamples=70, **given).null_distribution,
        lambda **given: seed_stability(EvolutionaryGMM(), X, 9, **given).means,
    ],
)
def test_workers_do_not_change_the_result(compute, capsys):
    assert_array_equal(compute(random_state=3), compute(random_state=3, n_jobs=2, verbose=1))
    assert "100%" in capsys.readouterr().err


def test_seed_stability_tabulates_real_refits():
    rough = EvolutionaryGMM.as_published(2, n_generations=15, population_size=20)
    result = seed_stability(rough, X, 6)
    means = np.array([rough.set_params(random_state=seed).fit(X).means_[:, 0] for seed in range(6)])
    table = pd.DataFrame(result.table).set_index("parameter")
    assert_allclose(table.loc[["mean 0", "mean 1"], "cv"], stats.variation(means, ddof=1))
    assert table["cv"].max() > 100 * seed_stability(EvolutionaryGMM(), X, 6).table["cv"].max()
    assert "not sampling error" in repr(result)


def test_the_statistics_match_scipy():
    x = stats.norm.rvs(size=150, random_state=0)
    given = EMGMM.from_parameters([1], [0.1], [1.1])
    for name in ("ks", "ad"):
        known = {"loc": 0.1, "scale": 1.1}
        theirs = stats.goodness_of_fit(stats.norm, x, known_params=known, statistic=name, n_mc_samples=999, rng=0)
        ours = goodness_of_fit(given, x, name, n_resamples=499, random_state=0)
        assert ours.statistic == pytest.approx(theirs.statistic)
        assert ours.pvalue == pytest.approx(theirs.pvalue, abs=0.08)


@pytest.mark.parametrize("statistic", ["chi2", "ks", "ad"])
@pytest.mark.parametrize("record", [np.round, lambda x: np.maximum(x, -1.0), lambda x: np.r_[x, [-999] * 4]])
def test_the_way_of_recording_is_not_a_misfit(statistic, record):
    rng = np.random.default_rng(5)
    columns = [record(rng.normal(0, 1.5, 300)) for _ in range(12)]
    pvalues = [
        goodness_of_fit(EvolutionaryGMM(1), x, statistic, n_resamples=19, random_state=rng).pvalue for x in columns
    ]
    assert 0.25 < np.mean(pvalues) < 0.8


@pytest.mark.parametrize("statistic", ["chi2", "ks", "ad"])
def test_a_wrong_model_is_rejected(statistic):
    assert goodness_of_fit(EMGMM(1), X.round(), statistic, n_resamples=19, random_state=0).pvalue == 0.05


def test_the_likelihood_ratio_is_that_of_the_models():
    one, two, three = (EMGMM(k, random_state=0).fit(X) for k in (1, 2, 3))
    result = likelihood_ratio_test(one, two, X, n_resamples=19, random_state=0)
    assert result.statistic == pytest.approx(2 * len(X) * (two.score(X) - one.score(X)))
    assert result.pvalue == 0.05
    assert result.null_distribution.min() > -1e-3
    assert likelihood_ratio_test(two, three, X, n_resamples=19, random_state=0).pvalue > 0.05


def test_the_likelihood_ratio_takes_tables_and_families():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(120, 2)).round(1)
    cloud[::9, 0] = np.nan
    assert likelihood_ratio_test(EMGMM(1), EMGMM(2), cloud, n_resamples=9, random_state=0).pvalue > 0.1
    counts = pd.DataFrame({"visits": rng.poisson([2, 12] * 60)})
    models = (FamilyMixture(Poisson(), n_components=k) for k in (1, 2))
    assert likelihood_ratio_test(*models, counts, n_resamples=9, random_state=0).pvalue == 0.1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bootstrap(EMGMM(), X, n_resamples=0), ValueError, "n_resamples"),
        (lambda: bootstrap(EMGMM(), []), ValueError, "empty"),
        (lambda: bootstrap(EMGMM(), X, verbose="yes"), ValueError, "verbose"),
        (lambda: bootstrap(EMGMM(), X, confidence_level=95), ValueError, "confidence_level"),
        (lambda: bootstrap(GaussianMixture(2).fit(X), X), TypeError, "EMGMM"),
        (lambda: goodness_of_fit(EMGMM(), X, "cvm"), ValueError, "statistic"),
        (lambda: goodness_of_fit(EMGMM(), np.c_[X, X[::-1]]), ValueError, "one column"),
        (lambda: likelihood_ratio_test(EMGMM(2), EMGMM(1), X), ValueError, "Swap"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_cut_offs_respect_a_pile_as_the_model_does():
    floored = np.maximum(make_mixture(600, means=[0, 4], random_state=0)[0], 2.6)
    model = EvolutionaryGMM(censoring=(2.6, None), random_state=0).fit(floored)
    assert model._density.working_borders[0] < 2.6
    interval = bootstrap(model, floored, n_resamples=99, random_state=0).boundaries
    assert interval.estimate == cutoffs(model) == 2.6
    assert_array_equal(seed_stability(model, floored, 2).boundaries[0], cutoffs(model))


def test_cut_offs_behind_a_reversing_step_are_named_for_the_groups_of_predict():
    three = make_mixture(300, means=[0, 8, 16], random_state=0)[0]
    pipeline = make_pipeline(FunctionTransformer(np.negative, np.negative), EMGMM(3, random_state=0)).fit(three)
    table = pd.DataFrame(seed_stability(pipeline, three, 2).table).set_index("parameter")
    cut = table.loc["cut-off 0 | 1", "mean"]
    assert pipeline.predict([[cut + 0.1], [cut - 0.1]]).tolist() == [0, 1]


def test_a_model_of_other_rows_is_refitted_aloud():
    own = bootstrap(EMGMM(random_state=0), X, n_resamples=9, random_state=0)
    assert "at least 39 resamples" in repr(own)
    for model in (EMGMM(random_state=0).fit(X + 20), EMGMM.from_parameters([1, 1], [0, 9], [1, 1])):
        with pytest.warns(UserWarning, match="not the fit of X"):
            result = bootstrap(model, X, n_resamples=9, random_state=0)
        assert_allclose(result.boundaries, own.boundaries, atol=0.01)


@pytest.mark.filterwarnings("error")
def test_a_histogram_is_resampled_through_its_midpoints():
    counts, edges = np.histogram(X, 40)
    model = EvolutionaryGMM(random_state=0).fit_histogram(counts, edges)
    interval = bootstrap(model, (edges[1:] + edges[:-1]) / 2, sample_weight=counts, n_resamples=99).boundaries
    assert interval.low < interval.estimate == cutoffs(model) < interval.high


def test_an_unfitted_pipeline_picks_columns_and_takes_weights():
    table = pd.DataFrame({"site": "a", "p": X[:200, 0], "q": X[200:400, 0]})
    picked = make_column_transformer((make_pipeline(SimpleImputer(), StandardScaler()), ["p", "q"]))
    weights = np.arange(200) % 3
    result = bootstrap(make_pipeline(picked, EMGMM(1)), table, sample_weight=weights, n_resamples=5)
    assert_allclose(result.means.estimate[0], np.average(table[["p", "q"]], axis=0, weights=weights))


@pytest.mark.parametrize("rows", [X[:100], np.c_[X[:100], X[100:200] / 9 + X[:100]]])
def test_weights_that_are_shares_do_not_shrink_the_evidence(rows):
    plain, shares = (
        likelihood_ratio_test(EMGMM(1), EMGMM(2), rows, n_resamples=3, sample_weight=weights, random_state=0)
        for weights in (None, np.full(100, 0.01))
    )
    assert shares.statistic == pytest.approx(plain.statistic, rel=1e-3)


def test_a_grid_that_was_logged_afterwards_is_not_a_misfit():
    columns = np.log(np.random.default_rng(1).lognormal(5, 0.4, (16, 250)).round(-1))
    pvalues = [goodness_of_fit(EvolutionaryGMM(1), x, n_resamples=9, random_state=0).pvalue for x in columns]
    assert 0.35 < np.mean(pvalues) < 0.8


def test_simulated_mixed_tables_have_the_gaps_of_the_real_one(monkeypatch):
    table = pd.DataFrame({"visits": np.arange(60) % 7, "ward": ["a", "b", None] * 20})
    models = [FamilyMixture(Product([Poisson(), Multistate()]), n_components=k).fit(table) for k in (1, 2)]
    gaps, fit = [], FamilyMixture._fit
    monkeypatch.setattr(
        FamilyMixture, "_fit", lambda m, X, *rest: gaps.append(np.isnan(X.values).sum()) or fit(m, X, *rest)
    )
    likelihood_ratio_test(*models, table, n_resamples=2)
    assert gaps == [20] * 6


@pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame])
def test_the_likelihood_ratio_keeps_the_names_that_families_go_by(Frame):
    visits = np.random.default_rng(0).poisson([2, 12] * 60)
    table = Frame({"ward": ["a", "b", "a", None] * 30, "visits": visits})
    models = (FamilyMixture(Product({"visits": Poisson(), "ward": Multistate()}), n_components=k) for k in (1, 2))
    result = likelihood_ratio_test(*models, table, n_resamples=9, random_state=0)
    assert result.pvalue == 0.1
    assert np.isfinite(result.null_distribution).all()
