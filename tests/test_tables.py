"""Gaussian mixtures of several columns, against SciPy, scikit-learn and simulation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from distopt_sklearn import EMGMM, EvolutionaryGMM
from distopt_sklearn._kernels.multinormal import Normals, floor_covariances
from distopt_sklearn._kernels.sweep import NormalRows
from distopt_sklearn._model.table import TableDensity
from distopt_sklearn._model.table_overlap import Mixtures, overlap_bounds, overlap_gradients, overlaps

TYPES = ["full", "tied", "diag", "spherical"]
each_type = pytest.mark.parametrize("covariance_type", TYPES)
both = pytest.mark.parametrize("Mixture", [EMGMM, EvolutionaryGMM])


def blobs(n=300, d=3, k=3, distance=7.0, seed=0):
    rng = np.random.default_rng(seed)
    centres, y = rng.normal(size=(k, d)), np.arange(n) % k
    centres *= distance / np.linalg.norm(centres[:, None] - centres, axis=2)[np.triu_indices(k, 1)].min()
    return centres[y] + rng.normal(size=(n, d)), y


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def random_mixture(covariance_type="full", k=3, d=4, spread=1.5):
    """Return a density and its covariances as full matrices."""
    rng = np.random.default_rng(1)
    roots, variances = rng.normal(size=(k, d, d)), rng.uniform(0.5, 2, (k, d))
    full = roots @ roots.mT / d + 0.3 * np.eye(d)
    compact, matrices = {
        "full": (full, full),
        "tied": (full[0], full[[0] * k]),
        "diag": (variances, variances[:, :, None] * np.eye(d)),
        "spherical": (variances[:, 0], variances[:, :1, None] * np.eye(d)),
    }[covariance_type]
    means = spread * rng.normal(size=(k, d))
    return TableDensity(rng.dirichlet(np.full(k, 5.0)), means, compact, covariance_type), matrices


def scipy_log_joint(X, weights, means, matrices):
    result, observed = np.full((len(X), len(weights)), np.nan), ~np.isnan(X)
    for seen in np.unique(observed[observed.any(axis=1)], axis=0):
        rows = (observed == seen).all(axis=1)
        for j, (mean, matrix) in enumerate(zip(means, matrices, strict=True)):
            part = multivariate_normal(mean[seen], matrix[np.ix_(seen, seen)])
            result[rows, j] = np.log(weights[j]) + part.logpdf(X[np.ix_(rows, seen)])
    return result


def simulated_overlap(weights, means, matrices):
    shares = []
    for own, (mean, matrix) in enumerate(zip(means, matrices, strict=True)):
        draws = multivariate_normal(mean, matrix).rvs(20_000, random_state=own)
        joint = np.log(weights) + np.transpose(
            [multivariate_normal(*part).logpdf(draws) for part in zip(means, matrices, strict=True)]
        )
        shares.append(np.exp(np.minimum(np.delete(joint, own, axis=1).max(axis=1) - joint[:, own], 0)).mean())
    return max(shares)


@each_type
@pytest.mark.parametrize("spread", [1.5, 1e6])
def test_density_matches_scipy_with_missing_cells(covariance_type, spread):
    density, matrices = random_mixture(covariance_type, spread=spread)
    X = with_gaps(density.draw(200, np.random.default_rng(0))[0], 0.3)
    X[0] = np.nan
    expected = scipy_log_joint(X, density.weights, density.means, matrices)
    assert_allclose(density.log_density(X), logsumexp(expected, axis=1), atol=1e-7)
    assert_allclose(density.memberships(X), softmax(expected, axis=1), atol=1e-7)
    assert_array_equal(density.labels(X), np.where(np.isnan(expected[:, 0]), -1, expected.argmax(axis=1)))


@each_type
def test_draws_have_the_moments_of_their_component(covariance_type):
    density, matrices = random_mixture(covariance_type)
    X, labels = density.draw(60_000, np.random.default_rng(0))
    assert_allclose(np.bincount(labels[:30_000]) / 30_000, density.weights, atol=0.01)
    assert_allclose(X[labels == 1].mean(axis=0), density.means[1], atol=0.05)
    assert_allclose(np.cov(X[labels == 1].T), matrices[1], atol=0.08)


@each_type
@pytest.mark.parametrize("d", [2, 30])
def test_overlap_matches_simulation(covariance_type, d):
    density, matrices = random_mixture(covariance_type, d=d, spread=2 / np.sqrt(d))
    assert density.overlap == pytest.approx(simulated_overlap(density.weights, density.means, matrices), abs=0.02)


def test_overlap_of_two_equal_spheres_has_a_closed_form():
    density = TableDensity(np.full(2, 0.5), np.array([[0.0, 0, 0], [1, 2, 2]]), np.ones(2), "spherical")
    assert density.overlap == pytest.approx(2 * norm.cdf(-1.5), abs=0.002)


def test_overlap_gradient_matches_finite_differences():
    density, matrices = random_mixture(d=3, spread=1.0)
    rng, roots = np.random.default_rng(2), np.linalg.cholesky(matrices)
    growth, shift, stretch = rng.normal(size=3), rng.normal(size=(3, 3)), rng.normal(size=(3, 3, 3))
    stretch += stretch.mT

    def moved(t):
        means = density.means + t * (roots @ shift[:, :, None])[:, :, 0]
        covariances = matrices + t * roots @ stretch @ roots.mT
        return Mixtures((density.weights * np.exp(t * growth))[None], means[None], covariances[None])

    direction = np.hstack([growth[:, None], shift, stretch.reshape(3, -1)])
    slope = (overlaps(moved(1e-7), 256) - overlaps(moved(-1e-7), 256)) / 2e-7
    assert_allclose((overlap_gradients(moved(0), 256)[1] * direction).sum(axis=(2, 3)), slope, atol=1e-6)


@pytest.mark.parametrize("spread", [0.3, 1.5, 3.0])
def test_the_overlap_bound_is_a_bound(spread):
    density, matrices = random_mixture(spread=spread)
    mixtures = Mixtures(density.weights[None], density.means[None], matrices[None])
    assert np.all(overlap_bounds(mixtures) >= overlaps(mixtures, 4096))


def test_the_overlap_bound_of_two_equal_spheres_has_a_closed_form():
    mixtures = Mixtures(np.array([[0.2, 0.8]]), np.array([[[0.0, 0, 0], [1, 2, 2]]]), np.tile(np.eye(3), (1, 2, 1, 1)))
    assert_allclose(overlap_bounds(mixtures), np.exp(-9 / 8) * np.array([[2, 0.5]]))


def test_weighted_moments_match_numpy():
    X, _ = blobs()
    weights = np.random.default_rng(0).random((1, len(X)))
    means, covariances = (
        NormalRows(X.T[None], False).moments(Normals(np.zeros((1, 3)), np.eye(3)[None]), weights).normal_parameters()
    )
    assert_allclose(means[0], np.average(X, axis=0, weights=weights[0]))
    assert_allclose(covariances[0], np.cov(X.T, aweights=weights[0], bias=True))


def test_the_floor_lifts_only_the_flat_direction():
    flat, roomy = np.ones((2, 2)), np.array([[2.0, 1.0], [1.0, 2.0]])
    assert_allclose(floor_covariances(np.array([flat, roomy]), np.full(2, 0.5)), [[[1.25, 0.75], [0.75, 1.25]], roomy])


@each_type
@pytest.mark.parametrize("reg_covar", [0.0, 0.3])
@pytest.mark.parametrize("d", [3, 40])
def test_em_reaches_scikit_learns_fit_from_the_same_start(covariance_type, reg_covar, d):
    X, y = blobs(400, d, k=2, distance=5.0)
    X *= np.linspace(0.7, 2, d)
    means = np.array([X[y == label].mean(axis=0) for label in range(2)])
    settings = {"covariance_type": covariance_type, "reg_covar": reg_covar, "tol": 1e-12, "max_iter": 1000}
    settings |= {"means_init": means[np.argsort(means[:, 0])], "random_state": 0}
    ours = EMGMM(2, **settings).fit(X)
    start = {"weights_init": ours.weights_, "means_init": ours.means_, "precisions_init": ours.precisions_}
    theirs = GaussianMixture(2, **settings | start).fit(X)
    for name in ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    assert ours.bic(X) == pytest.approx(theirs.bic(X))


@each_type
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_em_is_as_likely_as_ten_starts_of_scikit_learn(load, covariance_type):
    X = load().data
    theirs = GaussianMixture(3, covariance_type=covariance_type, n_init=10, tol=1e-5, random_state=0).fit(X)
    assert EMGMM(3, covariance_type=covariance_type, random_state=0).fit(X).score(X) >= theirs.score(X) - 1e-4


@each_type
@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_history_climbs_to_the_score(covariance_type, missing):
    X = with_gaps(blobs(distance=2.5)[0], missing)
    model = EMGMM(3, covariance_type=covariance_type, n_init=1, random_state=0).fit(X)
    assert model.n_iter_ > 2
    assert np.diff(model.history_).min() > -1e-11
    assert model.history_[-1] == pytest.approx(model.score(X), abs=1e-10)


@pytest.mark.parametrize("covariance_type", ["full", "diag", "spherical"])
def test_missing_cells_give_the_maximum_of_the_marginal_likelihood(covariance_type):
    X = with_gaps(np.random.default_rng(0).multivariate_normal([1, -2], [[1, 1.2], [1.2, 3]], 120), 0.25)

    def error(p):
        root = {"full": [[p[2], 0], [p[3], p[4]]], "diag": np.diag(p[2:4]), "spherical": p[2] * np.eye(2)}
        root = np.array(root[covariance_type])
        return -np.nanmean(scipy_log_joint(X, [1.0], [p[:2]], [root @ root.T]))

    best = minimize(error, [1, -2, 1, 1, 1], tol=1e-7)
    assert EMGMM(1, covariance_type=covariance_type).fit(X).score(X) == pytest.approx(-best.fun, abs=1e-7)


@both
def test_seeds_agree_on_iris_and_avoid_the_equal_petal_widths(Mixture):
    X, y = load_iris(return_X_y=True)
    first, *others = (Mixture(3, random_state=seed).fit(X) for seed in range(4))
    assert adjusted_rand_score(y, first.predict(X)) > 0.9
    assert np.all(np.diff(first.means_[:, 0]) > 0)
    for other in others:
        assert_allclose(other.means_, first.means_, atol=1e-3)


@both
def test_weights_are_repeats_in_any_order(Mixture):
    rng = np.random.default_rng(0)
    X, weights = with_gaps(blobs(distance=4.0)[0].round(1), 0.05), rng.integers(4, size=300)
    weighted = Mixture(3, random_state=0).fit(X, sample_weight=weights)
    repeated = Mixture(3, random_state=0).fit(rng.permutation(X.repeat(weights, axis=0)))
    assert_allclose(weighted.covariances_, repeated.covariances_, rtol=1e-9)


@both
def test_units_do_not_matter(Mixture):
    X = load_wine().data[:, :5]
    unit = np.array([1e-30, 1e-3, 1, 2.54, 1e30])
    plain, scaled = (Mixture(3, random_state=0).fit(data) for data in (X, (X + 100) * unit))
    assert_allclose(scaled.predict_proba((X + 100) * unit), plain.predict_proba(X), atol=1e-5)


@both
def test_workers_do_not_change_the_fit(Mixture):
    X, n_init = blobs(distance=4.0)[0], 40 if Mixture is EMGMM else 2
    one, two = (Mixture(3, n_init=n_init, n_jobs=n_jobs, random_state=0).fit(X) for n_jobs in (1, 2))
    assert_allclose(one.means_, two.means_, rtol=1e-9)
    assert_array_equal(pickle.loads(pickle.dumps(one)).score_samples(X), one.score_samples(X))


@both
@pytest.mark.parametrize("trouble", ["constant", "collinear", "wide", "remote", "binary", "gaps"])
def test_awkward_tables_give_the_groups(Mixture, trouble):
    X, y = blobs()
    X, y = {
        "constant": (np.c_[X, np.full(300, 7.0)], y),
        "collinear": (np.c_[X, X @ [1, 2, 0], X[:, 2]], y),
        "wide": blobs(24, 60, distance=25.0),
        "remote": blobs(distance=1e7),
        "binary": (np.c_[X, np.arange(300) % 2], y),
        "gaps": (np.c_[X, with_gaps(X + np.random.default_rng(1).normal(size=X.shape), 0.5)], y),
    }[trouble]
    model = Mixture(3, random_state=0).fit(X)
    assert model.converged_
    assert np.isfinite(model.score(X))
    assert adjusted_rand_score(y, model.predict(X)) > 0.97


def test_groups_far_apart_keep_their_own_spread():
    assert_allclose(EMGMM(3, random_state=0).fit(blobs(3000, distance=1e5)[0]).stds_, 1, atol=0.1)


@each_type
def test_rounding_floors_the_variance(covariance_type):
    X = np.repeat([[0.0, 0], [1, 2], [2, 4], [9, 18]], [40, 1, 1, 40], axis=0)
    model = EMGMM(2, covariance_type=covariance_type, resolution=1.0, random_state=0).fit(X)
    assert model.stds_.min() >= np.sqrt(1 / 12) - 1e-12


@both
def test_one_wild_row_gets_no_component(Mixture):
    X, y = blobs(k=2)
    X[0] = 30
    model = Mixture(2, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.predict(X)) > 0.95


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
@pytest.mark.parametrize("seed", range(4))
def test_one_wild_cell_collapses_no_component(covariance_type, seed):
    X, _ = blobs(seed=seed)
    X[0, 0] = 9999
    assert EMGMM(3, covariance_type=covariance_type, random_state=seed).fit(X).weights_.min() > 3 / 300


@pytest.mark.parametrize("seed", [5, 20])
def test_one_wild_cell_merges_no_groups(seed):
    X, y = blobs(seed=seed)
    X[0, 0] = 9999
    assert adjusted_rand_score(y, EMGMM(3, random_state=seed).fit_predict(X)) > 0.95


@pytest.mark.parametrize("reach", [40, 1e4, 1e12])
def test_evolution_sets_strays_aside(reach):
    X, _ = blobs()
    strays = np.random.default_rng(1).uniform(0.5, 1, (8, 3)) * np.random.default_rng(2).choice([-reach, reach], (8, 3))
    clean, spoilt = (EvolutionaryGMM(3, random_state=0).fit(data) for data in (X, np.r_[X, strays]))
    assert_allclose(spoilt.means_, clean.means_, atol=1e-2)


@both
def test_a_small_distant_group_in_a_long_table_is_found(Mixture):
    X, _ = blobs(20_000, k=2)
    X[:25] = 40 + np.random.default_rng(1).normal(size=(25, 3))
    assert Mixture(3, random_state=0).fit(X).weights_.min() == pytest.approx(25 / 20_000)


@pytest.mark.parametrize("cap", [0.3, 0.1])
def test_the_cap_binds_at_little_cost(cap):
    X = np.random.default_rng(0).standard_t(3, (600, 2))
    free, capped = EMGMM(2, random_state=0).fit(X), EvolutionaryGMM(2, overlap_tolerance=cap, random_state=0).fit(X)
    assert free.overlap_ > cap >= capped.overlap_ > 0.9 * cap
    assert simulated_overlap(capped.weights_, capped.means_, capped.covariances_) < cap + 0.015
    assert free.score(X) > capped.score(X) > EMGMM(1).fit(X).score(X)


def test_shrinkage_reaches_the_maximum_of_the_stated_objective():
    X, _ = blobs(60, 2, k=2, distance=5.0)
    X[::2, 0] *= 1.5
    model = EvolutionaryGMM(2, overlap_tolerance=1, background=False, random_state=0).fit(X)

    def error(p):
        roots = np.zeros((2, 2, 2))
        roots[:, *np.tril_indices(2)] = p[5:].reshape(2, 3)
        matrices = roots @ roots.mT
        shared = np.linalg.inv(np.linalg.inv(matrices).mean(axis=0))
        divergence = 0.5 * np.log(np.linalg.det(matrices) / np.linalg.det(shared)).sum()
        joint = scipy_log_joint(X, [p[0], 1 - p[0]], p[1:5].reshape(2, 2), matrices)
        return (16 * np.log1p(divergence) - logsumexp(joint, axis=1).sum()) / len(X)

    roots = np.linalg.cholesky(model.covariances_)[:, *np.tril_indices(2)]
    fitted = np.r_[model.weights_[0], model.means_.ravel(), roots.ravel()]
    assert model.history_[-1] == pytest.approx(error(fitted), abs=0.01)
    assert minimize(error, fitted).fun == pytest.approx(error(fitted), abs=1e-7)


def test_shrinkage_runs_from_full_covariances_to_a_tied_one():
    X, _ = blobs(150, k=2)
    X[::2, 0] *= 1.5
    none, utmost = (EvolutionaryGMM(2, shrinkage=s, background=False, random_state=0).fit(X) for s in (0, 1e9))
    assert_allclose(none.covariances_, EMGMM(2, random_state=0).fit(X).covariances_, atol=1e-4)
    tied = EMGMM(2, covariance_type="tied", random_state=0).fit(X)
    assert_allclose(utmost.covariances_, [tied.covariances_] * 2, atol=0.02)


def test_shrinkage_finds_the_cultivars_of_wine():
    X, y = load_wine(return_X_y=True)
    for seed in range(3):
        assert adjusted_rand_score(y, EvolutionaryGMM(3, random_state=seed).fit_predict(X)) > 0.9


@pytest.mark.parametrize(
    ("size", "d", "spread", "offset"),
    [(20, 4, 0.01, 1.0), (15, 20, 1.0, 3.0), (12, 3, 10.0, 25.0)],
    ids=["tight", "fewer rows than columns", "loose"],
)
def test_evolution_keeps_a_small_unlike_group(size, d, spread, offset):
    X, y = np.random.default_rng(0).normal(size=(250, d)), np.arange(250) < size
    X[y] = offset + spread * X[y]
    assert adjusted_rand_score(y, EvolutionaryGMM(2, random_state=0).fit_predict(X)) > 0.95


def test_one_sided_strays_take_no_component_that_a_group_needs():
    X, y = blobs()
    strays = 100 + 30 * np.random.default_rng(1).normal(size=(12, 3))
    assert adjusted_rand_score(y, EvolutionaryGMM(3, random_state=0).fit(np.r_[X, strays]).predict(X)) > 0.97


def test_a_tiny_cap_is_met_even_on_one_cloud():
    X = np.random.default_rng(0).normal(size=(60, 2))
    assert EvolutionaryGMM(2, overlap_tolerance=1e-6, n_generations=2, random_state=0).fit(X).overlap_ <= 1e-6


def test_history_has_one_error_per_generation():
    X = load_iris().data
    model = EvolutionaryGMM(4, shrinkage=0, population_size=6, n_generations=7, random_state=0).fit(X)
    assert len(model.history_) == 7
    assert np.diff(model.history_).max() <= 1e-9
    assert -model.score(X) <= model.history_[-1] + 1e-9 < model.history_[0]


def test_a_low_iteration_limit_is_respected():
    with pytest.warns(ConvergenceWarning):
        assert EMGMM(3, max_iter=1, random_state=0).fit(blobs(distance=2.0)[0]).n_iter_ == 1


@both
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1.0, 2.0]], "1 sample"),
        ([[1.0, 2.0]] * 5, "distinct rows"),
        ([[1.0, np.nan], [2.0, np.nan], [4.0, np.nan]], "Column 1"),
        ([[np.nan, np.nan]] * 3, "missing"),
        ([[1e200, 0.0], [0.0, 1.0], [1.0, 2.0]], "unit"),
    ],
)
def test_unfittable_tables_are_refused(Mixture, X, message):
    with pytest.raises(ValueError, match=message):
        Mixture(2).fit(X)


@each_type
def test_more_starts_never_do_worse_than_the_default(covariance_type):
    X = np.random.default_rng(0).normal(size=(50, 5))
    default, more = (EMGMM(2, covariance_type=covariance_type, n_init=n, random_state=0).fit(X) for n in ("auto", 5))
    assert more.score(X) >= default.score(X)


def test_every_parameter_of_gaussian_mixture_is_accepted(capsys):
    X = load_iris().data
    theirs = GaussianMixture(3, verbose=2, verbose_interval=1, random_state=0)
    ours = EMGMM(**theirs.get_params()).fit(X)
    assert capsys.readouterr().out.count("Iteration") == ours.n_iter_
    assert ours.score(X) >= theirs.fit(X).score(X)


@each_type
def test_warm_starts_continue_to_the_same_maximum(covariance_type):
    X, settings = blobs(distance=3.0)[0], {"covariance_type": covariance_type, "n_init": 1, "random_state": 0}
    with pytest.warns(ConvergenceWarning):
        warm = EMGMM(3, warm_start=True, max_iter=1, **settings).fit(X)
    first = warm.score(X)
    assert first < warm.set_params(max_iter=1000).fit(X).score(X) == pytest.approx(EMGMM(3, **settings).fit(X).score(X))


@pytest.mark.parametrize("d", [2, 3])
def test_a_long_narrow_table_ends_at_the_maximum_of_all_its_rows(d):
    X, _ = blobs(60_000, d, k=2, distance=2.5)
    ours = EMGMM(2, random_state=0).fit(X)
    start = {"weights_init": ours.weights_, "means_init": ours.means_, "precisions_init": ours.precisions_}
    theirs = GaussianMixture(2, tol=1e-9, reg_covar=0, init_params="random", **start).fit(X)
    assert ours.history_[-1] == pytest.approx(theirs.score(X), abs=1e-7)
