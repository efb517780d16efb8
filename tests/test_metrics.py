"""Metrics, scorers and the one-standard-error rule."""

from functools import partial

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from distopt_sklearn import EMGMM, EvolutionaryGMM, metrics
from distopt_sklearn.datasets import make_mixture
from distopt_sklearn.model_selection import tightest_within_one_se

X = make_mixture(600, means=[50, 70], stds=4, random_state=0)[0]
WEIGHTS = np.random.default_rng(0).integers(0, 4, 600)
SAME_ROWS = [(np.arange(600), np.arange(600))]
SCORERS = [getattr(metrics, f"{name}_scorer") for name in ("chi_square", "separation", "aic", "bic", "icl")]
scorers = pytest.mark.parametrize("scorer", SCORERS, ids=repr)
pytestmark = pytest.mark.filterwarnings("ignore::distopt_sklearn.EmptyGroupWarning")


@pytest.mark.parametrize("model", [EMGMM(2), GaussianMixture(2, tol=1e-8), make_pipeline(StandardScaler(), EMGMM(2))])
def test_chi_square_and_overlap_match_scipy_for_any_gaussian_mixture(model):
    reference, edges = EMGMM(2).fit(X), np.array([-np.inf, 46, 48, 50, 53, 60, 67, 70, 73, np.inf])
    expected = 600 * np.diff(reference.to_scipy().cdf(edges))
    statistic = stats.chisquare(np.histogram(X, edges)[0], expected).statistic
    assert metrics.chi_square(model.fit(X), X[:, 0], n_bins=edges) == pytest.approx(statistic, rel=1e-3)
    assert metrics.overlap(model) == pytest.approx(reference.overlap_, rel=1e-3)


def test_the_criteria_are_scikit_learns_negated():
    model = GaussianMixture(2, random_state=0).fit(X)
    doubt = -np.log(model.predict_proba(X).max(axis=1)).sum()
    assert_allclose(
        [scorer(model, X) for scorer in SCORERS[2:]], [-model.aic(X), -model.bic(X), -model.bic(X) - 2 * doubt]
    )


def test_separation_charges_for_overlap():
    model = EMGMM.from_parameters([1, 1], [55, 65], [7, 7])
    assert metrics.separation_scorer(model, X) == pytest.approx(metrics.chi_square_scorer(model, X) - model.overlap_**2)


@scorers
def test_the_true_model_scores_highest(scorer):
    true, *wrong = (EMGMM.from_parameters([1, 1], means, [4, 4]) for means in ([50, 70], [52, 68], [30, 90]))
    assert all(scorer(true, X) > scorer(model, X) for model in [*wrong, EMGMM(1).fit(X)])


@pytest.mark.parametrize("scorer", SCORERS[3:], ids=repr)
def test_a_criterion_on_the_training_rows_finds_two_groups(scorer):
    search = GridSearchCV(EvolutionaryGMM(random_state=0), {"n_components": [1, 2, 3]}, scoring=scorer, cv=SAME_ROWS)
    assert search.fit(X).best_params_ == {"n_components": 2}


@pytest.mark.parametrize("scorer", [None, *SCORERS], ids=repr)
def test_routed_weights_reach_the_fit_and_the_score(scorer):
    repeated = X.repeat(WEIGHTS, axis=0)
    reference = make_pipeline(StandardScaler(), EMGMM(2, random_state=0)).fit(repeated)
    with sklearn.config_context(enable_metadata_routing=True):
        mixture = EMGMM(random_state=0).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), mixture)
        pipeline.set_score_request(sample_weight=True)  # scikit-learn 1.6 asks for this
        search = GridSearchCV(pipeline, {"emgmm__n_components": [2]}, scoring=scorer, cv=SAME_ROWS, error_score="raise")
        search.fit(X, sample_weight=WEIGHTS)
    assert search.best_score_ == pytest.approx(
        scorer(reference, repeated) if scorer else reference.score(repeated), rel=1e-5
    )


def test_a_scorer_can_decline_the_weights():
    with sklearn.config_context(enable_metadata_routing=True):
        mixture = EMGMM(random_state=0).set_fit_request(sample_weight=True)
        scorer = metrics.bic_scorer.set_score_request(sample_weight=False)
        search = GridSearchCV(mixture, {}, scoring=scorer, cv=SAME_ROWS).fit(X, sample_weight=WEIGHTS)
    assert search.best_score_ == pytest.approx(-search.best_estimator_.bic(X))


def test_several_scorers_take_a_weighted_search_without_routing():
    scoring = {"bic": metrics.bic_scorer, "fit": metrics.chi_square_scorer}
    search = GridSearchCV(EMGMM(random_state=0), {"n_components": [1, 2]}, scoring=scoring, cv=SAME_ROWS)
    search.set_params(refit=partial(tightest_within_one_se, scorer="bic")).fit(X, sample_weight=WEIGHTS)
    assert search.best_params_ == {"n_components": 2}


def results(*candidates):
    params = [{"step__n_components": k, "step__overlap_tolerance": cap} for k, cap, _ in candidates]
    folds = np.transpose([scores for *_, scores in candidates])
    return {"params": params, **{f"split{fold}_test_score": scores for fold, scores in enumerate(folds)}}


def test_the_rule_takes_the_fewest_modes_then_the_tightest_cap_among_the_near_best():
    best, near, behind = [-1.0, -1.1, -0.9, -1.0], [-1.05, -1.05, -0.95, -0.97], [-1.2, -1.3, -1.1, -1.2]
    table = results((3, 0.1, best), (2, 0.5, best), (2, 0.2, near), (2, 0.1, behind), (1, 0.1, [np.nan, 0, 0, 0]))
    assert tightest_within_one_se(table) == 2


def test_the_rule_explains_what_it_cannot_use():
    with pytest.raises(ValueError, match="finite score"):
        tightest_within_one_se(results((1, 0.1, [np.nan, 0])))
    with pytest.raises(ValueError, match="no scorer 'bic'"):
        tightest_within_one_se(results((1, 0.1, [0, 0])), scorer="bic")


@pytest.mark.parametrize("scoring", [None, *SCORERS[:2]], ids=repr)
def test_the_rule_in_a_search(scoring):
    grid = {"n_components": [1, 2, 3], "overlap_tolerance": [0.1, 1.0]}
    folds = KFold(4, shuffle=True, random_state=0)
    search = GridSearchCV(
        EvolutionaryGMM(random_state=0), grid, scoring=scoring, cv=folds, refit=tightest_within_one_se
    )
    assert search.fit(X).best_params_ == {"n_components": 2, "overlap_tolerance": 0.1}
