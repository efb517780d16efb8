"""Each family alone, against SciPy, scikit-learn and hand-worked cases."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.decomposition import FactorAnalysis

from distopt_sklearn import families as f

rng = np.random.default_rng(0)
POSITIVE = rng.gamma(3.0, 2.0, 400)
COUNTS = rng.poisson(4.0, 400)
CORRELATED = rng.normal(size=(2000, 2)) @ rng.normal(size=(2, 6)) + rng.normal(size=(2000, 6)) * rng.uniform(0.5, 1, 6)
CASES = [
    (f.Normal(), POSITIVE, lambda m: stats.norm(m.mean_, m.std_)),
    (f.LogNormal(), POSITIVE, lambda m: stats.lognorm(m.log_std_, scale=np.exp(m.log_mean_))),
    (f.Gamma(), POSITIVE, lambda m: stats.gamma(m.shape_, scale=m.scale_)),
    (f.StudentT(), POSITIVE, lambda m: stats.t(m.df_, m.location_, m.scale_)),
    (f.Poisson(), COUNTS, lambda m: stats.poisson(m.rate_)),
    (f.Multistate(), COUNTS, lambda m: stats.rv_discrete(values=(m.states_.astype(int), m.probabilities_))),
    (f.MultivariateNormal(), CORRELATED, lambda m: stats.multivariate_normal(m.mean_, m.covariance_)),
    (
        f.Factor(2),
        CORRELATED,
        lambda m: stats.multivariate_normal(m.mean_, m.loadings_ @ m.loadings_.T + np.diag(m.noise_variance_)),
    ),
]
each_family = pytest.mark.parametrize(("family", "X", "oracle"), CASES, ids=[type(case[0]).__name__ for case in CASES])


@each_family
def test_log_density_matches_scipy(family, X, oracle):
    model = clone(family).fit(X)
    expected = oracle(model).logpmf(X) if family.discrete else oracle(model).logpdf(X)
    np.testing.assert_allclose(model.log_density(X), expected, rtol=1e-9)


@each_family
def test_weights_count_rows(family, X, oracle):
    weights = np.random.default_rng(1).integers(0, 4, len(X))
    weighted, repeated = clone(family).fit(X, weights), clone(family).fit(np.repeat(X, weights, axis=0))
    np.testing.assert_allclose(weighted.log_density(X), repeated.log_density(X), rtol=1e-5)


@each_family
def test_draws_follow_the_fitted_distribution(family, X, oracle):
    model = clone(family).fit(X)
    drawn, expected = model.sample(20_000, np.random.default_rng(2)), oracle(model).rvs(size=20_000, random_state=3)
    if family.multivariate:
        drawn, expected = drawn.sum(axis=1), expected.sum(axis=1)
    assert stats.ks_2samp(drawn, expected).statistic < 0.02


def test_variances_divide_by_n_minus_one():
    assert f.Normal().fit(POSITIVE).std_ == pytest.approx(POSITIVE.std(ddof=1))
    assert f.LogNormal().fit(POSITIVE).log_std_ == pytest.approx(np.log(POSITIVE).std(ddof=1))
    np.testing.assert_allclose(f.MultivariateNormal().fit(CORRELATED).covariance_, np.cov(CORRELATED.T))


def test_gamma_and_student_are_close_to_maximum_likelihood():
    shape, _, scale = stats.gamma.fit(POSITIVE, floc=0)
    gamma = f.Gamma().fit(POSITIVE)
    assert (gamma.shape_, gamma.scale_) == pytest.approx((shape, scale), rel=0.004)
    x = 5 + 2 * np.random.default_rng(4).standard_t(3, 3000)
    student = f.StudentT().fit(x)
    assert (student.df_, student.location_, student.scale_) == pytest.approx(
        stats.t.fit(x, 3, loc=5, scale=2), rel=0.004
    )
    assert f.StudentT(df=7).fit(x).df_ == pytest.approx(7)


def test_factor_matches_scikit_learn():
    peer = FactorAnalysis(2, tol=1e-9, max_iter=20_000, svd_method="lapack").fit(CORRELATED)
    np.testing.assert_allclose(f.Factor(2).fit(CORRELATED).covariance_, peer.get_covariance() * 2000 / 1999, atol=1e-3)


def test_missing_cells_are_marginalised():
    X = CORRELATED[:300, :2].copy()
    X[X[:, 0] > 0.5, 1] = np.nan
    whole = ~np.isnan(X[:, 1])

    def loss(p):
        covariance = np.array([[p[2], 0], [p[3], p[4]]]) @ np.array([[p[2], p[3]], [0, p[4]]])
        seen = stats.multivariate_normal(p[:2], covariance).logpdf(X[whole]).sum()
        return -seen - stats.norm(p[0], abs(p[2])).logpdf(X[~whole, 0]).sum() - np.log(abs(p[2] * p[4]))

    best = optimize.minimize(loss, [0, 0, 1, 0, 1]).x
    np.testing.assert_allclose(f.MultivariateNormal().fit(X).mean_, best[:2], atol=1e-3)


@pytest.mark.parametrize("family", [f.Normal(), f.LogNormal(), f.Gamma(), f.StudentT(), f.Poisson(), f.Multistate()])
@pytest.mark.parametrize("total", [1e-9, 0.5, 1.0, 1.5])
def test_little_weight_is_safe(family, total):
    x = np.array([1.0, 2.0, 5.0, 9.0])
    model = clone(family).fit(x, np.full(4, total / 4))
    assert np.isfinite(model.log_density(x)).all()
    assert 0 <= model.parameter_cost(x, np.full(4, total / 4)) < 10


def test_markov_chain_by_hand():
    chain = f.MarkovChain().fit(["aab", "ab", "b"])
    np.testing.assert_allclose(chain.initial_, [2.5 / 4, 1.5 / 4])
    np.testing.assert_allclose(chain.transitions_, [[1.5 / 4, 2.5 / 4], [0.5, 0.5]])
    expected = [2.5 / 4 * 2.5 / 4 * 0.5, 2.5 / 4 * 2.5 / 4]
    np.testing.assert_allclose(np.exp(chain.log_density([["a", "b", "a"], ["a", None, "a", "b"]])), expected)
    assert chain.n_parameters == 3


def test_markov_draws_follow_the_chain():
    chain = f.MarkovChain().fit(["aaaabbcaaab" * 9, "cbaab" * 7])
    drawn = chain.sample(1000, np.random.default_rng(0))
    assert set(map(len, drawn)) == {35, 99}
    np.testing.assert_allclose(f.MarkovChain().fit(drawn).transitions_, chain.transitions_, atol=0.02)


def test_product_adds_its_columns_and_skips_missing_cells():
    X = np.c_[POSITIVE, COUNTS]
    X[:50, 1] = np.nan
    product = f.Product([f.Gamma(), f.Poisson()]).fit(X)
    expected = f.Gamma().fit(POSITIVE).log_density(POSITIVE)
    expected[50:] += f.Poisson().fit(COUNTS[50:]).log_density(COUNTS[50:])
    np.testing.assert_allclose(product.log_density(X), expected)
    assert product.n_parameters == 3


def test_product_parameters_are_reached_by_column():
    product = f.Product({"age": f.Normal(), "dose": f.Normal()}).set_params(age__accuracy=0.5, dose=f.Gamma())
    assert product.get_params()["age__accuracy"] == 0.5
    assert isinstance(clone(product).families["dose"], f.Gamma)


def test_a_refit_forgets_the_old_data():
    assert f.Multistate().fit(["a", "b"]).fit(["c"]).states_.tolist() == ["c"]


@pytest.mark.parametrize(("family", "outside"), [(f.Poisson(), 1.5), (f.LogNormal(), 0), (f.Gamma(), 0)])
def test_a_value_outside_the_support_has_no_density(family, outside):
    assert family.fit([1, 2, 3, 7]).log_density([-1, outside]).tolist() == [-np.inf, -np.inf]


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1]])
def test_a_product_checks_its_weights(weights):
    with pytest.raises(ValueError, match="weight"):
        f.Product([f.Normal()]).fit([[1.0], [2.0], [4.0]], weights)


def test_a_product_keyed_by_numbers_is_read_by_those_keys():
    model = f.Product({5: f.Normal(), 0: f.Poisson()}).fit(pd.DataFrame({5: [1.0, 2.0, 6.0], 0: [1, 0, 2]}))
    assert model[5].mean_ == pytest.approx(3)
    assert isinstance(model[0], f.Poisson)
