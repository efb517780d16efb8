"""The Displays, checked through what they draw."""

import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from distopt_sklearn import (
    EMGMM,
    BayesBorderClassifier,
    EvolutionaryGMM,
    MixtureSelector,
    SubgroupScreen,
    cutoffs,
    inference,
    plotting,
)
from distopt_sklearn.datasets import load_old_faithful, make_mixture
from distopt_sklearn.plotting import (
    ConvergenceDisplay,
    CriterionDisplay,
    MixtureDisplay,
    PosteriorDisplay,
    QQDisplay,
    ScreenDisplay,
    ToleranceDisplay,
)

plt.switch_backend("agg")
X = make_mixture(500, weights=[0.6, 0.4], means=[10, 18], stds=[2, 2.5], random_state=0)[0]
FAITHFUL = pd.DataFrame(load_old_faithful().data, columns=["eruptions", "waiting"])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def evolved(k=2, **parameters):
    return EvolutionaryGMM(k, random_state=0, **parameters)


def drawn(model, data, **options):
    return MixtureDisplay.from_estimator(model.fit(data), data, **options)


def area(patch):
    heights, edges, _ = patch.get_data()
    return heights @ np.abs(np.diff(edges))


def legend_texts(ax):
    return [text.get_text() for text in [ax.get_legend().get_title(), *ax.get_legend().get_texts()]]


def test_the_package_imports_without_matplotlib_and_a_plot_names_the_extra():
    code = (
        "import sys, distopt_sklearn as d; assert 'matplotlib' not in sys.modules; sys.modules['matplotlib'] = None;"
        "d.plotting.ConvergenceDisplay([3, 2]).plot()"
    )
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "distopt-sklearn[plot]" in error.splitlines()[-1]


@pytest.mark.parametrize("name", plotting.__all__)
def test_an_unfitted_estimator_is_refused_before_a_figure_opens(name):
    model = {"CriterionDisplay": MixtureSelector(), "ScreenDisplay": SubgroupScreen()}.get(name, evolved())
    data = () if name in ("CriterionDisplay", "ConvergenceDisplay") else (X,)
    with pytest.raises(NotFittedError):
        getattr(plotting, name).from_estimator(model, *data)
    assert not plt.get_fignums()


def test_bars_and_curves_match_numpy_and_scipy():
    model = EMGMM.from_parameters([0.6, 0.4], [10, 18], [2, 2.5])
    display = MixtureDisplay.from_estimator(model, X[:, 0])
    heights, edges, _ = display.histogram_.get_data()
    assert_allclose(heights, np.histogram(X, edges, density=True)[0])
    grid = display.mixture_line_.get_xdata()
    parts = [0.6 * stats.norm.pdf(grid, 10, 2), 0.4 * stats.norm.pdf(grid, 18, 2.5)]
    assert_allclose([line.get_ydata() for line in display.component_lines_], parts)
    assert_allclose(display.mixture_line_.get_ydata(), sum(parts))
    assert_allclose(display.border_lines_[0].get_xdata(), model.boundaries_[0])
    points, smooth = display.pareto_line_.get_data()
    assert np.trapezoid(smooth, points) == pytest.approx(1, abs=0.02)


def test_weights_draw_as_repeated_rows_and_nan_is_left_out():
    counts, model = np.arange(len(X)) % 3, evolved().fit(X)
    weighted = MixtureDisplay.from_estimator(model, np.r_[X, [[np.nan]]], sample_weight=np.r_[counts, 50])
    repeated = MixtureDisplay.from_estimator(model, X.repeat(counts, axis=0))
    assert_allclose(weighted.histogram_.get_data().values, repeated.histogram_.get_data().values)
    assert weighted.n_off_axis == 0


@pytest.mark.parametrize("model", [evolved(), GaussianMixture(2), make_pipeline(StandardScaler(), evolved())])
@pytest.mark.parametrize("step", [0.1, 2])
def test_bars_of_rounded_data_hold_equal_whole_numbers_of_steps(model, step):
    display = drawn(model, np.round(X / step) * step)
    places = display.histogram_.get_data().edges / step - 0.5
    assert_allclose(places, np.round(places), atol=1e-6)
    assert np.ptp(np.diff(places)) < 1e-6
    assert area(display.histogram_) == pytest.approx(1)


def test_a_pile_is_a_bar_past_its_limit_with_its_share_as_area():
    display = drawn(evolved(censoring=(9.5, 20)), np.clip(X, 9.5, 20))
    low, high = display.piles_
    assert_allclose([area(low), area(high)], [np.mean(X <= 9.5), np.mean(X >= 20)])
    assert_allclose([low.get_data().edges.max(), high.get_data().edges.min()], [9.5, 20])
    assert area(low) + area(high) + area(display.histogram_) == pytest.approx(1)


def test_a_truncated_mixture_has_unit_area_inside_its_limits():
    grid, total = drawn(evolved(truncation=(9, 20)), X[(X > 9) & (X < 20)][:, None]).mixture_line_.get_data()
    assert_allclose(grid[[0, -1]], [9, 20])
    assert np.trapezoid(total, grid) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize(
    "model", [evolved(log_scale=True), make_pipeline(FunctionTransformer(np.log, np.exp), EMGMM())]
)
def test_logs_are_drawn_on_a_log_axis_in_original_units(model):
    display = drawn(model, np.exp(X / 4))
    grid, total = display.mixture_line_.get_data()
    assert display.ax_.get_xscale() == "log"
    assert np.trapezoid(total, np.log10(grid)) == pytest.approx(1, abs=0.02)
    assert_allclose(display.border_lines_[0].get_xdata(), cutoffs(model)[0])


@pytest.mark.parametrize("kind", [MixtureDisplay, QQDisplay, PosteriorDisplay])
def test_strays_are_counted_and_do_not_squash_the_plot(kind):
    data = np.r_[X, [[-999]] * 30, [[1e7]]]
    ax = kind.from_estimator(evolved().fit(data), data).ax_
    assert -10 < ax.get_xlim()[0] < ax.get_xlim()[1] < 40
    assert "31 values off the axis" in legend_texts(ax)


def test_a_component_stretched_over_strays_does_not_widen_the_axis():
    model = EMGMM.from_parameters([0.56, 0.38, 0.06], [10, 18, 3e5], [2, 2.5, 2e6])
    display = MixtureDisplay.from_estimator(model, np.r_[X, [[-999]] * 30, [[1e7]]])
    assert display.n_off_axis == 31
    assert display.ax_.get_xlim()[1] < 40


def test_qq_counts_codes_in_the_ranks_if_the_model_covers_them():
    model = EMGMM.from_parameters([100, 300, 200], [-999, 10, 18], [1, 2, 2.5])
    display = QQDisplay.from_estimator(model, np.r_[X, [[-999]] * 100])
    assert_allclose(model.cdf(display.expected), (100.5 + np.arange(500)) / 600)


def test_curves_and_bars_leave_out_the_same_share_for_strays():
    display = drawn(evolved(), np.r_[X, [[-999]] * 100])
    grid, total = display.mixture_line_.get_data()
    assert_allclose([area(display.histogram_), np.trapezoid(total, grid)], 5 / 6, atol=0.02)


def test_a_spike_of_imputed_values_is_drawn():
    display = drawn(evolved(), np.r_[X, [[X.mean()]] * 30])
    assert display.n_off_axis == 0
    assert area(display.histogram_) == pytest.approx(1)


def test_a_small_distant_group_stays_on_the_axis():
    display = drawn(evolved(3), np.r_[X, X[:20] + 150])
    assert display.n_off_axis == 0
    assert len(display.border_lines_) == 2


def test_one_group_and_an_empty_group_get_no_invented_cutoff():
    assert drawn(evolved(1), X).border_lines_ == []
    display = MixtureDisplay.from_estimator(EMGMM.from_parameters([60, 3, 37], [10, 12, 18], [2, 3, 2.5]), X)
    assert len(display.border_lines_) == 1
    assert "Group 1 (3%, empty)" in legend_texts(display.ax_)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), evolved()),
        make_pipeline(FunctionTransformer(np.negative, np.negative), evolved()),
        GridSearchCV(evolved(), {"n_components": [1, 2]}, cv=2),
        MixtureSelector(max_components=2, random_state=0),
        BayesBorderClassifier(evolved()),
    ],
)
def test_wrapped_mixtures_draw_like_the_plain_one(model):
    grid, total = drawn(model, X).mixture_line_.get_data()
    assert_allclose(total, np.exp(evolved().fit(X).score_samples(grid[:, None])), atol=4e-3)


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_column_name_stays_plain_text(series):
    name = r"cost in $\nosuchcommand{$"
    data = pd.Series(X[:, 0], name=name) if series is pd.Series else pl.Series(name, X[:, 0])
    model = evolved().fit(data)
    for kind in (MixtureDisplay, QQDisplay, PosteriorDisplay):
        display = kind.from_estimator(model, data)
        display.figure_.canvas.draw()
        assert display.ax_.get_xlabel().startswith(name)


def test_a_picked_column_keeps_its_name_and_shows_its_interval():
    model = make_pipeline(make_column_transformer((StandardScaler(), ["waiting"])), evolved()).fit(FAITHFUL)
    result = inference.bootstrap(model, FAITHFUL, n_resamples=39, random_state=0)
    display = MixtureDisplay.from_estimator(model, FAITHFUL, intervals=result)
    (span,) = display.interval_spans_
    assert display.ax_.get_xlabel() == "waiting"
    assert_allclose(
        span.get_x() + np.array([0, span.get_width()]), np.r_[result.boundaries.low, result.boundaries.high]
    )
    with pytest.raises(ValueError, match="bootstrap for this model"):
        drawn(evolved(3), X, intervals=result)


@pytest.mark.parametrize("size", [(3.4, 3), (6, 4), (12, 3)])
@pytest.mark.parametrize("layout", [None, "constrained"])
def test_the_legend_lies_above_the_data_on_shared_axes_too(size, layout):
    figure, axes = plt.subplots(1, 2, figsize=(2 * size[0], size[1]), layout=layout, sharey=True)
    displays = [drawn(evolved(3), X, ax=axes[0]), drawn(evolved(), 3 * X, ax=axes[1])]
    figure.canvas.draw()
    for display, ax in zip(displays, axes, strict=True):
        tallest = max(display.histogram_.get_data().values.max(), display.mixture_line_.get_ydata().max())
        assert ax.get_legend().get_window_extent().y0 > ax.transData.transform((0, tallest))[1]


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_ellipses_hold_their_stated_share(covariance_type):
    model = EMGMM(2, covariance_type=covariance_type, random_state=0).fit(FAITHFUL)
    rows, groups = model.sample(4000)
    for group, lines in enumerate(MixtureDisplay.from_estimator(model, FAITHFUL).ellipses_):
        if covariance_type != "spherical":  # those run out of the view
            inside = [line.get_path().contains_points(rows[groups == group]).mean() for line in lines]
            assert_allclose(inside, [0.5, 0.95], atol=0.04)
        assert_allclose(lines[0].get_xydata()[:-1].mean(axis=0), model.means_[group])


def test_two_columns_are_in_original_units_unless_the_pipeline_mixes_them():
    display = drawn(make_pipeline(StandardScaler(), EMGMM(2)), FAITHFUL, features=("waiting", 0))
    points = np.concatenate([scatter.get_offsets() for scatter in display.scatters_])
    assert_allclose(np.sort(points, axis=0), np.sort(FAITHFUL[["waiting", "eruptions"]], axis=0))
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("waiting", "eruptions")
    assert drawn(make_pipeline(PCA(2), EMGMM(2)), FAITHFUL).ax_.get_xlabel() == "pca0"
    with pytest.raises(ValueError, match="features"):
        drawn(EMGMM(2), FAITHFUL, features=("height", 0))


def test_qq_points_are_the_quantiles_at_middle_ranks():
    display = QQDisplay.from_estimator(EMGMM.from_parameters([1], [13], [4]), X)
    assert_allclose(display.points_.get_ydata(), np.sort(X[:, 0]))
    assert_allclose(display.points_.get_xdata(), stats.norm.ppf((np.arange(500) + 0.5) / 500, 13, 4))


def test_qq_counts_a_pile_in_the_ranks_and_thins_a_long_column():
    data = np.maximum(stats.norm.ppf((np.arange(50_000) + 0.5) / 50_000), -0.5)
    display = QQDisplay.from_estimator(EMGMM(1, censoring=(-0.5, None), resolution=None).fit(data[:, None]), data)
    assert len(display.observed) <= 1000
    assert display.observed.max() == pytest.approx(data.max())
    assert_allclose(display.expected, display.observed, atol=0.01)


@pytest.mark.parametrize("model", [EMGMM(2), make_pipeline(StandardScaler(), BayesBorderClassifier(EMGMM(2)))])
def test_posterior_curves_are_predict_proba(model):
    data = make_mixture(600, means=[0, 3], stds=[0.5, 3], random_state=0)[0]
    display = PosteriorDisplay.from_estimator(model.fit(data), data)
    curves = np.column_stack([line.get_ydata() for line in display.lines_])
    assert_allclose(curves, model.predict_proba(display.grid[:, None]), atol=1e-8)


def test_convergence_draws_the_history():
    for model in (evolved().fit(X), EMGMM(2).fit(X)):
        assert_array_equal(ConvergenceDisplay.from_estimator(model).line_.get_ydata(), model.history_)
    with pytest.raises(ValueError, match="no history"):
        ConvergenceDisplay.from_estimator(EMGMM.from_parameters([1], [0], [1]))


def test_criterion_draws_each_bic_and_rings_the_choice():
    model = make_pipeline(FunctionTransformer(), MixtureSelector(EMGMM(), 3, "bic", random_state=0)).fit(X)
    display = CriterionDisplay.from_estimator(model)
    assert_allclose(display.line_.get_ydata()[:2], [EMGMM(k).fit(X).bic(X) for k in (1, 2)], atol=0.01)
    assert display.chosen_.get_xdata().tolist() == [2]
    with pytest.raises(TypeError, match="MixtureSelector"):
        CriterionDisplay.from_estimator(evolved().fit(X))


def test_tolerance_refits_without_touching_the_model():
    model = evolved().fit(X)
    (line,) = ToleranceDisplay.from_estimator(model, X, tolerances=[0.01]).lines_
    tight = evolved(overlap_tolerance=0.01).fit(X)
    assert_allclose(line.get_xydata(), [[0.01, tight.chi_square_], [0.5, model.chi_square_]])
    assert model.overlap_tolerance == 0.5


def test_tolerance_draws_a_search_with_one_curve_for_each_k():
    search = GridSearchCV(evolved(), {"n_components": [1, 2], "overlap_tolerance": [0.5, 0.01]}, cv=2).fit(X)
    display = ToleranceDisplay.from_search(search)
    assert_allclose(display.lines_[1].get_ydata(), search.cv_results_["mean_test_score"][[3, 2]])
    assert_allclose(display.chosen_.get_xydata(), [[search.best_params_["overlap_tolerance"], search.best_score_]])


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_screen_draws_the_selected_columns_clearest_first_in_original_units(steps):
    table = pd.DataFrame(np.random.default_rng(0).normal(100, 1, (300, 20))).add_prefix("$gene_^$")
    table.iloc[:120, 3] += 5
    table.iloc[:120, 11] += 10
    table.iloc[:, 5] = 1.0
    display = ScreenDisplay.from_estimator(make_pipeline(*steps, SubgroupScreen(0.01)).fit(table), table)
    display.figure_.canvas.draw()
    assert [ax.get_title().splitlines()[0] for ax in display.ax_] == ["$gene_^$11", "$gene_^$3"]
    assert_allclose([panel.border_lines_[0].get_xdata()[0] for panel in display.displays_], [105, 102.5], atol=0.5)


def test_screen_says_when_a_drawn_column_was_not_selected():
    table = np.random.default_rng(0).normal(size=(100, 6))
    display = ScreenDisplay.from_estimator(SubgroupScreen().fit(table), table)
    assert [ax.get_title().endswith("not selected") for ax in display.ax_] == [True] * 4


def test_the_example_prints_both_cutoffs_and_saves_its_picture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[1] / "docs" / "examples" / "old_faithful.py"))
    assert capsys.readouterr().out.count("cut-off") >= 2
    assert plt.imread("old_faithful.png").std() > 0
