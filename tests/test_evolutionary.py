"""EvolutionaryGMM on one column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

from distopt_sklearn import EvolutionaryGMM
from distopt_sklearn._data.pareto import pareto_density, pareto_radius
from distopt_sklearn._data.recording import RecordingOptions
from distopt_sklearn._data.sample import reduce_column
from distopt_sklearn.datasets import load_old_faithful, make_mixture

X = make_mixture(1500, weights=[0.5, 0.3, 0.2], means=[0, 6, 11], stds=[1, 1.2, 0.7], random_state=0)[0]
pytestmark = pytest.mark.filterwarnings("ignore::distopt_sklearn.EmptyGroupWarning")


@pytest.mark.parametrize(
    "options",
    [
        *({"objective": objective} for objective in ("auto", "chi2", "deviance", "pde", "likelihood")),
        {"n_bins": 30},
        {"n_bins": np.arange(-4, 15, 0.5)},
        {"binning": "uniform"},
        {"shrinkage": 0, "background": False},
        {"population_size": 30, "n_generations": 10, "mutation_rate": 0.3, "crossover_rate": 0.9, "elitism": 0.2},
    ],
)
def test_every_objective_and_setting_finds_the_groups(options):
    model = EvolutionaryGMM(3, random_state=0, **options).fit(X)
    assert_allclose(model.means_[:, 0], [0, 6, 11], atol=0.2)
    assert_allclose(model.stds_[:, 0], [1, 1.2, 0.7], atol=0.15)
    assert_allclose(model.weights_, [0.5, 0.3, 0.2], atol=0.03)
    assert model.objective_ == options.get("objective", "auto").replace("auto", "deviance")


@pytest.mark.parametrize("options", [{}, {"objective": "pde"}, {"polish": False, "n_generations": 5}])
@pytest.mark.parametrize("tolerance", [0.001, 0.05, 0.3])
def test_the_cap_is_met_where_the_data_pull_against_it(tolerance, options):
    heavy = np.random.default_rng(0).standard_t(3, (400, 1))
    assert (
        EvolutionaryGMM(3, overlap_tolerance=tolerance, random_state=0, **options).fit(heavy).overlap_
        <= tolerance + 1e-6
    )


def test_seeds_agree_on_old_faithful():
    eruptions = load_old_faithful().eruptions
    cuts = [EvolutionaryGMM(2, random_state=seed).fit(eruptions).boundaries_[0] for seed in range(10)]
    assert np.ptp(cuts) < 0.005 * eruptions.std()
    assert 2.4 < cuts[0] < 3.3


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e8)])
def test_units_do_not_matter(scale, shift):
    plain, moved = (EvolutionaryGMM(3, random_state=0).fit(Z) for Z in (X, X * scale + shift))
    assert_allclose((moved.boundaries_ - shift) / scale, plain.boundaries_, atol=1e-3)


def test_history_holds_the_best_error_of_each_generation():
    model = EvolutionaryGMM(3, n_generations=25, init="uniform", random_state=0).fit(X)
    assert model.history_.shape == (25,) == (model.n_iter_,)
    assert (np.diff(model.history_) <= 0).all()
    assert model.history_[-1] < model.history_[0]


def test_as_published_is_a_preset_of_ordinary_parameters():
    preset = EvolutionaryGMM.as_published(2, n_generations=200, random_state=0)
    assert not (preset.polish or preset.background or preset.shrinkage or preset.resolution or preset.censoring)
    assert (preset.binning, preset.init, preset.mutation) == ("uniform",) * 3
    waiting = load_old_faithful().waiting
    assert_allclose(preset.fit(waiting).means_[:, 0], [54.6, 80.1], atol=2)
    assert_array_equal(EvolutionaryGMM(**preset.get_params()).fit(waiting).means_, preset.means_)


def test_pareto_density_matches_a_count_over_the_distance_matrix():
    sample = reduce_column(X[:300, 0], None, RecordingOptions())
    radius, points = pareto_radius(sample), np.linspace(sample.values[0], sample.values[-1], 17)
    assert radius == pytest.approx(np.quantile(pdist(sample.values[:, None]), 0.18), rel=0.01)
    mirrored = np.r_[2 * points[0] - sample.values, sample.values, 2 * points[-1] - sample.values]
    within = np.abs(points[:, None] - mirrored) < radius
    assert_allclose(pareto_density(sample, points), within.sum(axis=1) / (300 * 2 * radius))


def test_pareto_density_of_a_flat_column_does_not_halve_at_its_ends():
    sample = reduce_column(np.random.default_rng(0).random(5000), None, RecordingOptions())
    assert_allclose(pareto_density(sample, sample.values[[0, -1]]) / sample.scale, 1, rtol=0.15)


@pytest.mark.parametrize("seed", range(2))
def test_as_published_finds_the_small_outer_groups_of_the_papers_figure_6(seed):
    data, truth = make_mixture(5000, means=[-44.1, -3.2, 29], stds=[16, 13, 15], weights=[6, 82, 12], random_state=1)
    assert adjusted_rand_score(truth, EvolutionaryGMM.as_published(3, random_state=seed).fit_predict(data)) > 0.55
