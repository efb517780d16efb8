"""The batched optimisers against finite differences and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from distopt_sklearn import EMGMM, EvolutionaryGMM
from distopt_sklearn._fit.genetic import Breeding, evolve
from distopt_sklearn._kernels.squarem import run_em
from distopt_sklearn.datasets import make_mixture
from distopt_sklearn.metrics import overlap

X = make_mixture(500, weights=[2, 1, 1], means=[0, 2.5, 6], stds=[1, 0.8, 1.4], random_state=0)[0]
ONE = np.zeros(1, dtype=np.intp)


TRAITS = {
    "normal": [],
    "from zero": [0.6, 0],
    "from below": [0.6, 0.4],
    "from above": [-0.5, 0.4],
    "shaped": [0.3, 0.2, 0.4, -0.3, 0.1, 0.2, -0.4, 0.3],
}


@pytest.mark.parametrize("truncation", [None, (1, 16)])
@pytest.mark.parametrize("traits", TRAITS.values(), ids=TRAITS)
@pytest.mark.parametrize("name", ["chi2", "pde", "likelihood"])
def test_gradients_match_finite_differences(name, traits, truncation):
    model = EvolutionaryGMM(3, objective=name, overlap_tolerance=0.1, truncation=truncation)
    objective = model._column_plan().objective([model._reduce(X[:, 0] + 5, None)])
    genes = np.r_[np.log([0.5, 0.3, 0.2]), -0.7, 0.3, 1.8, np.log([0.4, 0.3, 0.6]), -4, traits]
    local = objective.local_model(genes[None], ONE)

    def error_and_constraints(point):
        return np.append(objective.error(point[None], ONE), objective.local_model(point[None], ONE).constraints)

    steps = 1e-6 * np.diag(genes != 0)
    slopes = np.array([error_and_constraints(genes + step) - error_and_constraints(genes - step) for step in steps])
    assert local.value == pytest.approx(objective.error(genes[None], ONE))
    assert_allclose(local.gradient[0], slopes[:, 0] / 2e-6, rtol=1e-4, atol=1e-4)
    # Shaped groups are cut at their crossings only roughly.
    assert_allclose(local.normals[0], slopes[:, 1:].T / 2e-6, rtol=1e-4, atol=0.04 if traits else 1e-4)


@pytest.mark.parametrize("tolerance", [0.08, 0.2, 1.0])
def test_scipy_cannot_improve_on_the_constrained_optimum(tolerance):
    edges = np.r_[-np.inf, np.linspace(-1.5, 8, 20), np.inf]
    observed = np.histogram(X, edges)[0]

    def components(point):
        return np.exp(point[:3]) / np.exp(point[:3]).sum(), point[3:6], np.exp(point[6:])

    def chi_square(point):
        weights, means, stds = components(point)
        return stats.chisquare(observed, len(X) * np.diff(stats.norm.cdf(edges[:, None], means, stds) @ weights))[0]

    def room(point):
        return tolerance - overlap(EMGMM.from_parameters(*components(point)))

    model = EvolutionaryGMM(
        3, overlap_tolerance=tolerance, n_bins=edges, shrinkage=0, shape="normal", background=False, random_state=0
    )
    model.fit(X)
    ours = np.r_[np.log(model.weights_), model.means_[:, 0], np.log(model.stds_[:, 0])]
    floor = np.r_[[-np.inf] * 6, [np.log(0.05)] * 3]  # a tenth of a bin
    nearby, cap = optimize.Bounds(np.maximum(ours - 0.3, floor), ours + 0.3), {"type": "ineq", "fun": room}
    theirs = optimize.minimize(chi_square, ours, method="SLSQP", bounds=nearby, constraints=cap)
    assert room(ours) >= 0
    assert chi_square(ours) <= theirs.fun * 1.003


def test_a_skew_does_not_drag_the_cutoff():
    rng = np.random.default_rng(1)
    x = rng.gamma(4, size=6000) / 2 + 3.2 * (rng.random(6000) < 0.5)
    valley = optimize.brentq(lambda t: stats.gamma.pdf(2 * t, 4) - stats.gamma.pdf(2 * (t - 3.2), 4), 3.3, 4.5)
    ours, plain = (model.fit(x[:, None]) for model in (EvolutionaryGMM(random_state=0), EMGMM(random_state=0)))
    assert_allclose(ours.means_[:, 0], [2, 5.2], atol=0.1)
    assert abs(ours.boundaries_[0] - valley) < 0.5 * abs(plain.boundaries_[0] - valley)


@pytest.mark.parametrize("accelerate", [False, True])
def test_the_em_loop_is_not_fooled_by_a_crawl(accelerate):
    def crawl(states, runs):
        return -(states**2).sum(axis=1), states * 0.995

    runs = run_em(crawl, np.array([[1.0, 2.0], [0.1, 0.0]]), tol=1e-6, max_iter=5000, accelerate=accelerate)
    assert runs.converged.all()
    assert runs.objective.min() > -1e-6
    assert (np.diff(runs.histories[0]) >= 0).all()
    assert (max(map(len, runs.histories)) < 20) == accelerate


def test_the_genetic_search_minimises_any_function():
    rng = np.random.default_rng(0)
    targets = np.array([[[1.0, -2.0]], [[-3.0, 0.5]]])

    def assess(genes):
        errors = ((genes - targets) ** 2).sum(axis=2)
        return genes, errors, errors

    def mutate(genes, hints, progress):
        return genes + rng.normal(0, 1 - progress, genes.shape[1:])

    best, _, history = evolve(rng.uniform(-5, 5, (2, 3, 30, 2)), assess, mutate, Breeding(30, 60, 0.7, 0.2, 0.05), rng)
    assert_allclose(best, np.broadcast_to(targets, best.shape), atol=0.05)
    assert (np.diff(history) <= 0).all()
