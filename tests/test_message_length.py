"""Message lengths against cases worked by hand, numerical Fisher information, and the classes they choose."""

from itertools import product
from math import log, pi, sqrt

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.base import clone

from distopt_sklearn import FamilyMixture
from distopt_sklearn import families as f
from distopt_sklearn.families._cost import covariance_cost
from distopt_sklearn.mixture.em import EMGMM
from distopt_sklearn.mixture.evolutionary import EvolutionaryGMM

LATTICE = 0.5 * (1 - log(12))  # per parameter


def length(family, X, k=1):
    return FamilyMixture(family, k).fit(X).message_length(X)


def test_a_coin_by_hand():
    p = 30.5 / 41
    expected = log(2) + 0.5 * log(40 / (p * (1 - p))) + LATTICE - 30 * log(p) - 10 * log(1 - p)
    assert length(f.Multistate(), ["heads"] * 30 + ["tails"] * 10) == pytest.approx(expected)


def test_a_normal_by_hand():
    # Mean 5, sum of squares 66, range 10.
    variance, prior = 66 / 4, 1 / (10 * log(10 / (0.1 / sqrt(2 * pi))) * sqrt(66 / 4))
    parameters = -log(prior) + 0.5 * log(2 * 5**2 / variance**2) + 2 * LATTICE
    data = 2.5 * log(2 * pi * variance) + 66 / (2 * variance) - 5 * log(0.1)
    X = [[1], [2], [4], [7], [11]]
    assert length(f.Normal(accuracy=0.1), X) == pytest.approx(log(2) + parameters + data)
    assert length(f.MultivariateNormal(accuracy=0.1), X) == pytest.approx(log(2) + parameters + data)


def test_a_poisson_by_hand():
    counts, rate = np.array([1, 2, 3, 2] * 5), 40.5 / 20.5
    parameters = log(2) + rate / 2 + 0.5 * log(20 / rate) + LATTICE
    expected = log(2) + parameters - stats.poisson.logpmf(counts, rate).sum()
    assert length(f.Poisson(), counts[:, None]) == pytest.approx(expected)


def test_two_distant_classes_by_hand():
    groups = [np.tile([0.0, 1, 2, 3, 4], 6), np.tile([100.0, 104], 5)]
    weights = [30.5 / 41, 10.5 / 41]
    expected = 2 * log(2) - log(2) + 0.5 * log(40 / (weights[0] * weights[1])) + LATTICE
    for x, weight in zip(groups, weights, strict=True):
        std = x.std(ddof=1)
        expected += log(104 * log(104 * sqrt(2 * pi) / 0.5)) + log(sqrt(2) * len(x) / std) + 2 * LATTICE
        expected -= np.log(weight * stats.norm.pdf(x, x.mean(), std) * 0.5).sum()
    assert length(f.Normal(accuracy=0.5), np.concatenate(groups)[:, None], 2) == pytest.approx(expected)


def test_a_markov_chain_is_its_multistates():
    strings = ["aab"] * 30 + ["abba"] * 20 + ["baa"] * 15
    contexts = [["a"] * 50 + ["b"] * 15, ["a"] * 45 + ["b"] * 50, ["a"] * 35 + ["b"] * 20]
    expected = sum(length(f.Multistate(), symbols) - log(2) for symbols in contexts) + log(2)
    assert length(f.MarkovChain(), strings) == pytest.approx(expected)


def test_the_code_is_decodable_and_nearly_tight():
    # Kraft's inequality, over every table of 6 rows in which all three states occur.
    tables = [rows for rows in product("abc", repeat=6) if len(set(rows)) == 3]
    lengths = {rows: length(f.Multistate(), list(rows)) for rows in {tuple(sorted(rows)) for rows in tables}}
    assert 0.1 < sum(np.exp(log(2) - lengths[tuple(sorted(rows))]) for rows in tables) <= 1


def fisher(distribution, at):
    """Return one row's Fisher information, by quadrature over numerical scores."""
    steps = 1e-5 * np.eye(len(at))

    def outer(u):
        x = distribution(*at).ppf(u)
        scores = np.array([distribution(*at + h).logpdf(x) - distribution(*at - h).logpdf(x) for h in steps]) / 2e-5
        return scores[:, None] * scores

    # The substitution crowds the points into the tails.
    z = np.linspace(-7, 7, 1401)
    return integrate.trapezoid(outer(stats.norm.cdf(z)) * stats.norm.pdf(z), z)


def test_gamma_cost_uses_the_true_fisher_information():
    x = np.random.default_rng(0).gamma(3, size=500)
    model = f.Gamma(accuracy=0.01).fit(x)
    at = np.array([log(model.mean_), -0.5 * log(model.shape_)])
    information = fisher(lambda mean, cv: stats.gamma(np.exp(-2 * cv), scale=np.exp(mean + 2 * cv)), at)
    extent = log(x.max() / x.min())
    volume = extent * log(extent * sqrt(2 * pi) * x.max() / 0.01)
    expected = log(volume) + 0.5 * log(np.linalg.det(500 * information)) + 2 * LATTICE
    assert model.parameter_cost(x, np.ones(500)) == pytest.approx(expected, abs=1e-4)


def test_student_cost_uses_the_true_fisher_information():
    x = np.random.default_rng(0).standard_t(4, 500)
    model = f.StudentT(accuracy=0.01).fit(x)
    at = np.array([model.location_, log(model.scale_), log(model.df_)])
    information = fisher(lambda location, scale, df: stats.t(np.exp(df), location, np.exp(scale)), at)
    volume = np.ptp(x) * log(np.ptp(x) * sqrt(2 * pi) / 0.01) * log(100)
    expected = log(volume) + 0.5 * log(np.linalg.det(500 * information)) + 3 * LATTICE
    assert model.parameter_cost(x, np.ones(500)) == pytest.approx(expected, abs=1e-4)


def test_covariance_cost_uses_the_true_fisher_information():
    def covariance(p):
        correlations = np.array([[1, p[3], p[4]], [p[3], 1, p[5]], [p[4], p[5], 1]])
        return correlations * np.outer(np.exp(p[:3]), np.exp(p[:3]))

    at = np.array([0.3, -1.0, 2.0, 0.5, -0.2, 0.4])
    precision = np.linalg.inv(covariance(at))
    slopes = [precision @ (covariance(at + h) - covariance(at - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    information = np.array([[np.trace(a @ b) / 2 for a in slopes] for b in slopes])
    log_fisher = log(np.linalg.det(200 * information) * np.linalg.det(200 * precision))
    expected = 3 * 4.0 + log(pi**2 / 2) + 0.5 * log_fisher + 9 * LATTICE
    assert covariance_cost(np.full(3, 4.0), covariance(at), 200) == pytest.approx(expected)


def test_halving_the_accuracy_costs_a_bit_for_each_observed_cell():
    X = np.random.default_rng(0).normal(size=(200, 2))
    X[:50, 0] = np.nan
    assert length(f.Normal(0.001), X) - length(f.Normal(0.002), X) == pytest.approx(350 * log(2), abs=0.2)


rng = np.random.default_rng(0)
ONE_CLASS = {
    "normal": (f.Normal(), rng.normal(size=(300, 3))),
    "coarsely rounded": (f.Normal(), rng.normal(size=(5000, 1)).round()),
    "rounded gamma": (f.Gamma(), rng.gamma(25, 0.2, (3000, 1)).round()),
    "counts": (f.Poisson(), rng.poisson(0.7, (300, 3))),
    "few rows for the states": (f.Multistate(), rng.integers(6, size=(60, 8))),
    "few symbols for the transitions": (f.MarkovChain(), rng.integers(12, size=(60, 20))),
    "correlated": (f.MultivariateNormal(), rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3))),
}


@pytest.mark.parametrize("case", ONE_CLASS)
def test_no_classes_are_invented(case):
    assert np.argmin([length(*ONE_CLASS[case], k) for k in range(1, 6)]) == 0


def test_the_true_number_of_classes_is_shortest():
    rng = np.random.default_rng(1)
    y = rng.integers(4, size=600)
    X = np.c_[rng.normal(3.0 * y), rng.poisson(np.array([2, 12, 2, 12])[y]), rng.binomial(2, (y + 1) / 5)]
    family = f.Product([f.Normal(), f.Poisson(), f.Multistate()])
    assert np.argmin([length(family, X, k) for k in range(1, 7)]) == 3


def test_the_true_number_of_factors_is_shortest():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 10)) + rng.normal(0, 0.5, (400, 10))
    families = [f.Normal(), f.Factor(1), f.Factor(2), f.Factor(3), f.Factor(4), f.MultivariateNormal()]
    assert np.argmin([length(family, X) for family in families]) == 2


@pytest.mark.parametrize(("form", "family"), [("diag", f.Normal()), ("full", f.MultivariateNormal())])
def test_gaussian_estimators_share_the_families_code(form, family):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(2000, 3)) + 6 * rng.integers(2, size=(2000, 1))
    model = EMGMM(2, covariance_type=form, random_state=0).fit(X)
    assert model.message_length(X) == pytest.approx(length(family, X, 2), abs=0.1)


def test_a_log_scale_model_shares_the_log_normals_code():
    X = np.random.default_rng(4).lognormal(np.repeat([0, 3], 500), 0.4)[:, None]
    model = EMGMM(2, log_scale=True, random_state=0).fit(X)
    assert model.message_length(X) == pytest.approx(length(f.LogNormal(), X, 2), abs=0.1)


def test_a_censored_column_costs_the_same_in_any_unit():
    X = np.maximum(np.random.default_rng(5).normal(size=(400, 1)), -0.5)
    first, second = (EMGMM(1, censoring=(-0.5 * u, None)).fit(X * u).message_length(X * u) for u in (1, 1000))
    assert first == pytest.approx(second)


@pytest.mark.parametrize("step", [1e-9, 1.0])
@pytest.mark.parametrize(
    ("model", "width"),
    [(EvolutionaryGMM(), 1), (EMGMM(), 1), (EMGMM(covariance_type="tied"), 1)]
    + [(EMGMM(covariance_type=form), 2) for form in ("full", "tied", "diag", "spherical")],
    ids=repr,
)
def test_gaussian_lengths_find_the_classes(model, width, step):
    rng = np.random.default_rng(6)
    X = np.round((rng.normal(size=(900, width)) + 5 * rng.integers(2, size=(900, 1))) / step) * step
    fits = [clone(model).set_params(n_components=k, random_state=0).fit(X) for k in range(1, 5)]
    assert np.argmin([fit.message_length(X) for fit in fits]) == 1
    assert fits[1].message_length(X, np.full(900, 2)) == pytest.approx(fits[1].message_length(np.vstack([X, X])))


@pytest.mark.parametrize(("estimator", "value"), [(EvolutionaryGMM, -999), (EvolutionaryGMM, 59.123), (EMGMM, 59.123)])
def test_a_code_or_imputed_value_costs_its_share_and_one_statement(estimator, value):
    clean = np.random.default_rng(7).normal(np.repeat([50, 70], 150), 4).round(1)[:, None]
    X = np.r_[clean, np.full((40, 1), value)]
    without, first, second = (estimator(random_state=0).fit(z).message_length(z) for z in (clean, X, X * 1000))
    assert first == pytest.approx(second, abs=0.01)
    share = 40 / 340
    which_rows = -40 * log(share) - 300 * log(1 - share) + 0.5 * log(340 / (share * (1 - share))) + LATTICE
    assert first - without == pytest.approx(which_rows + log(np.ptp(X) / 0.1), abs=2)


def test_values_past_a_limit_cost_the_same_however_they_are_written():
    X = np.random.default_rng(8).lognormal(size=(300, 1))
    model = EMGMM(1, log_scale=True, censoring=(0.5, None)).fit(np.maximum(X, 0.5))
    assert model.message_length(np.where(X < 0.5, 0, X)) == pytest.approx(model.message_length(np.maximum(X, 0.5)))
