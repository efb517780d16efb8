"""FamilyMixture: the optimum it finds, the data it takes, its errors, and scikit-learn's contract."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from distopt_sklearn import FamilyMixture
from distopt_sklearn import families as f

IRIS = load_iris().data
CONTINUOUS = [f.Normal(), f.LogNormal(), f.Gamma(), f.StudentT(), f.MultivariateNormal(), f.Factor(1)]
MIXED = f.Product([f.Gamma(), f.Poisson(), f.Multistate()])


def patients(n=300, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    cough = np.where(rng.random(n) < np.array([0.1, 0.8])[y], "yes", "no")
    return pd.DataFrame({"crp": rng.gamma(9, 1 + 3 * y), "visits": rng.poisson(2 + 6 * y), "cough": cough}), y


def sequences(n=200):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    return ["".join("ab"[s] for s in np.cumsum(rng.random(rng.integers(30, 50)) < [0.1, 0.7][c]) % 2) for c in y], y


class Exponential(f.Family):
    n_parameters = 1

    def supports(self, X):
        return X > 0

    def fit(self, X, weights):
        self.mean_ = np.average(X, weights=weights)
        return self

    def log_density(self, X):
        return -np.log(self.mean_) - X / self.mean_

    def sample(self, n_samples, rng):
        return rng.exponential(self.mean_, n_samples)

    def parameter_cost(self, X, weights):
        return f.stating_cost(-np.log(10), np.log(weights.sum()))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("family", [None, f.MultivariateNormal()])
def test_estimator_checks(family):
    results = estimator_checks.check_estimator(FamilyMixture(family), on_fail=None)
    assert [result["check_name"] for result in results if result["status"] not in ("passed", "skipped")] == []
    assert len(results) >= 40


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
    ],
)
def test_feature_name_checks(check):
    getattr(estimator_checks, check)("FamilyMixture", FamilyMixture())


def test_the_fit_is_a_fixed_point_of_the_plain_algorithm():
    table, _ = patients()
    table.loc[:40, "crp"] = np.nan
    model = FamilyMixture(f.Product([f.Normal(), f.Poisson(), f.Multistate()]), tol=1e-13).fit(table)
    seen, joint = table.crp.notna().to_numpy(), []
    for shares in model.predict_proba(table).T:
        mean = np.average(table.crp[seen], weights=shares[seen])
        std = np.sqrt(shares[seen] @ (table.crp[seen] - mean) ** 2 / (shares[seen].sum() - 1))
        rate = (shares @ table.visits + 0.5) / (shares.sum() + 1 / table.visits.mean())
        yes = (shares @ (table.cough == "yes") + 0.5) / (shares.sum() + 1)
        density = np.where(seen, stats.norm.pdf(table.crp, mean, std), 1) * stats.poisson.pmf(table.visits, rate)
        joint.append((shares.sum() + 0.5) / 301 * density * np.where(table.cough == "yes", yes, 1 - yes))
    np.testing.assert_allclose(model.score_samples(table), np.log(np.sum(joint, axis=0)), rtol=1e-6)


@pytest.mark.parametrize(("family", "form"), [(f.Normal(), "diag"), (f.MultivariateNormal(), "full")])
def test_large_tables_reach_scikit_learns_optimum(family, form):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 30_000, p=[0.6, 0.38, 0.02])
    X = rng.normal(np.array([[0, 0], [3, 1], [-2, 6]])[y])
    peer = GaussianMixture(3, covariance_type=form, means_init=[[0, 0], [3, 1], [-2, 6]], tol=1e-8, random_state=0)
    assert FamilyMixture(family, 3).fit(X).score(X) == pytest.approx(peer.fit(X).score(X), abs=1e-6)


@pytest.mark.parametrize("family", CONTINUOUS, ids=repr)
def test_units_and_row_order_change_nothing(family):
    other = IRIS[::-1] * [1e-60, 2.54, 1e60, 1000]
    model, scaled = FamilyMixture(family, 3).fit(IRIS), FamilyMixture(family, 3).fit(other)
    np.testing.assert_allclose(model.predict_proba(IRIS), scaled.predict_proba(other)[::-1], atol=2e-3)
    assert model.message_length(IRIS) == pytest.approx(scaled.message_length(other), abs=0.1)


@pytest.mark.parametrize("init", ["auto", "random"])
def test_other_starts_agree_with_the_default(init):
    expected = FamilyMixture(n_components=3).fit_predict(IRIS)
    for seed in range(4):
        model = FamilyMixture(n_components=3, init=init, n_init=6, random_state=seed)
        np.testing.assert_array_equal(model.fit_predict(IRIS), expected)


def test_workers_change_nothing():
    one, two = (FamilyMixture(n_components=4, n_init=100, n_jobs=jobs, random_state=1).fit(IRIS) for jobs in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(IRIS), two.predict_proba(IRIS))


def test_weights_equal_repeated_rows():
    table, _ = patients()
    weights = np.random.default_rng(0).integers(0, 4, len(table))
    repeated = table.loc[table.index.repeat(weights)].sample(frac=1, random_state=0)
    first, second = FamilyMixture(MIXED).fit(table, sample_weight=weights), FamilyMixture(MIXED).fit(repeated)
    np.testing.assert_allclose(first.predict_proba(table), second.predict_proba(table), rtol=1e-9)
    assert first.message_length(table, weights) == pytest.approx(second.message_length(repeated))


def test_every_form_of_table_gives_one_fit():
    table, y = patients()
    table = table.astype({"visits": "Int64"})
    table.loc[:9, "visits"], table.loc[5:20, "cough"] = pd.NA, None
    before = table.copy()
    lists = {name: [None if pd.isna(cell) else cell for cell in table[name].tolist()] for name in table}
    expected = FamilyMixture(MIXED).fit(table).predict_proba(table)
    assert adjusted_rand_score(y, expected.argmax(axis=1)) > 0.9
    coded = table.assign(cough=table.cough.map({"no": 10, "yes": 30})).to_numpy(float, na_value=np.nan)
    categories = table.astype({"cough": pd.CategoricalDtype(["yes", "never", "no"])})
    for X in (pl.DataFrame(lists), categories, table.to_numpy(), table.to_numpy().tolist(), coded):
        np.testing.assert_allclose(FamilyMixture(MIXED).fit(X).predict_proba(X), expected, atol=1e-9)
    by_name = f.Product({"cough": f.Multistate(), "crp": f.Gamma(), "visits": f.Poisson()})
    np.testing.assert_allclose(FamilyMixture(by_name).fit(table).predict_proba(table), expected)
    pd.testing.assert_frame_equal(table, before)


def test_every_form_of_sequences_gives_one_fit():
    strings, y = sequences()
    model = FamilyMixture(f.MarkovChain()).fit(strings)
    assert adjusted_rand_score(y, model.predict(strings)) > 0.95
    padded = np.array([[*map(ord, row), *[np.nan] * (50 - len(row))] for row in strings])
    words = [[letter * 3 for letter in row] for row in strings]
    for X in (np.array(strings), pd.Series(strings), pl.Series(words), words, padded, pd.DataFrame(padded)):
        other = FamilyMixture(f.MarkovChain()).fit(X)
        np.testing.assert_allclose(other.score_samples(X), model.score_samples(strings), rtol=1e-5)
        assert np.isfinite(other.score(other.sample(5, random_state=0)[0]))
    assert model.predict(["", None]).tolist() == [-1, -1]
    assert np.isfinite(model.score_samples(["abxab"])).all()


def test_many_sequences_over_a_large_alphabet():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    X = np.cumsum(rng.integers(1, 4, (4000, 8)) * np.array([1, -1])[y, None], axis=1) + rng.integers(30, size=(4000, 1))
    assert adjusted_rand_score(y, FamilyMixture(f.MarkovChain()).fit_predict(X % 30)) > 0.99


def test_an_unseen_category_is_improbable_and_says_nothing():
    table, _ = patients()
    model = FamilyMixture(MIXED).fit(table)
    unseen, missing = table.assign(cough="maybe"), table.assign(cough=None)
    np.testing.assert_allclose(model.predict_proba(unseen), model.predict_proba(missing), atol=1e-12)
    np.testing.assert_allclose(model.score_samples(unseen) - model.score_samples(missing), np.log(0.5 / 301.5))


def test_an_empty_row_has_no_group():
    model = FamilyMixture().fit(np.vstack([IRIS, np.full((9, 4), np.nan)]))
    assert model.predict(np.full((1, 4), np.nan)) == -1
    np.testing.assert_allclose(model.weights_, FamilyMixture().fit(IRIS).weights_)


@pytest.mark.parametrize("order", [1, -1])
def test_each_family_of_a_list_finds_its_own_class(order):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 1, 400), rng.lognormal(2.5, 0.6, 600)][:, None]
    normal, skewed = FamilyMixture([f.Normal(), f.LogNormal()][::order], n_components=7).fit(X).components_[::order]
    assert (normal.mean_, normal.std_, skewed.log_mean_, skewed.log_std_) == pytest.approx((0, 1, 2.5, 0.6), abs=0.1)


@pytest.mark.parametrize("n", [600, 6000])
def test_a_family_of_ones_own(n):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    X = np.c_[rng.exponential(np.array([1.0, 30.0])[y]), rng.normal(2.0 * y)]
    X[:30, 0] = np.nan
    model = FamilyMixture(f.Product([Exponential(), f.Normal()])).fit(X)
    assert [part[0].mean_ for part in model.components_] == pytest.approx([1, 30], rel=0.15)
    assert model.message_length(X) < clone(model).set_params(n_components=1).fit(X).message_length(X)
    assert model.sample(7)[0].shape == (7, 2)


def test_a_subclass_keeps_its_own_estimator():
    class UnitNormal(f.Normal):
        def fit(self, X, weights):
            super().fit(X, weights).std_ = 1.0
            return self

    model = FamilyMixture(UnitNormal(), n_init=1, random_state=0).fit(IRIS[:, [2]])
    assert [part.std_ for part in model.components_] == [1.0, 1.0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", [*CONTINUOUS, f.Poisson(), f.Multistate()], ids=repr)
def test_components_that_empty_out_stay_finite(family):
    X = np.repeat([[1.0, 5.0, 2.0], [9.0, 5.0, 7.0]], 20, axis=0)
    model = FamilyMixture(family, 5).fit(X)
    assert model.weights_.sum() == pytest.approx(1)
    assert np.isfinite(model.message_length(X))
    assert model.predict(X)[0] != model.predict(X)[-1]


@pytest.mark.filterwarnings("error")
def test_components_on_the_edge_of_too_few_rows_settle():
    for seed in range(3):
        assert FamilyMixture(f.MultivariateNormal(), 6).fit(np.random.default_rng(seed).normal(size=(70, 5))).converged_


def test_a_class_too_rare_for_the_sample_is_found():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [30_000, 20_000, 6])
    X = rng.normal(np.array([[0, 0, 0], [5, 5, 0], [1, 9, 12]])[y])
    assert FamilyMixture(n_components=3).fit(X).weights_.min() * len(X) == pytest.approx(6.5, abs=0.1)


def test_a_wild_value_does_not_blur_the_other_classes():
    x = np.random.default_rng(0).normal(np.repeat([0.0, 8.0], 200))
    model = FamilyMixture(n_components=3).fit(np.append(x, 1e13)[:, None])
    expected = [x[:200].std(ddof=1), x[200:].std(ddof=1)]
    assert [part.std_ for part in model.components_[:2]] == pytest.approx(expected, rel=1e-2)


def test_draws_carry_their_labels_and_survive_pickling():
    table, _ = patients()
    model = pickle.loads(pickle.dumps(FamilyMixture(MIXED).fit(table)))
    rows, labels = model.sample(2000, random_state=0)
    assert (model.predict(pd.DataFrame(rows, columns=table.columns)) == labels).mean() > 0.95
    assert labels.mean() == pytest.approx(model.weights_[1], abs=0.04)


def test_grid_search_reaches_the_family():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 7)) + 0.3 * rng.normal(size=(300, 7))
    pipeline = make_pipeline(StandardScaler(), FamilyMixture(f.Factor(), 1))
    search = GridSearchCV(pipeline, {"familymixture__families__n_factors": [1, 2]}, cv=3).fit(X)
    assert search.best_estimator_[-1].components_[0].loadings_.shape == (7, 2)


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning):
        FamilyMixture(n_components=3, max_iter=1).fit(np.random.default_rng(0).normal(size=(500, 1)))


@pytest.mark.parametrize(
    ("families", "change", "message"),
    [
        (None, {}, "Normal needs numbers, but column 'cough'"),
        (f.Multistate(), {}, "column 'crp': Multistate needs labels that recur"),
        (f.Poisson(), {}, "whole numbers from 0, not .* column 'crp'"),
        (MIXED, {"crp": lambda t: t.crp - 8}, "No component can produce.* column 'crp'"),
        (MIXED, {"visits": np.nan}, "Every cell of column 'visits'"),
        (MIXED, {"crp": np.inf}, "infinity .column 'crp'"),
        (MIXED, {"crp": lambda t: t.crp + 1e9}, "column 'crp': Gamma cannot resolve"),
        (f.Product([f.Normal()]), {}, "1 families, but X has 3 columns"),
        (f.Product({"crp": f.Normal()}), {}, "'visits', 'cough'. have no family"),
        (f.Factor(3), {"cough": 1.0}, "more columns than factors"),
        (f.Normal(accuracy=-1), {}, "accuracy must be"),
        (f.Normal, {}, "with its parentheses"),
        ([], {}, "families must be"),
    ],
)
def test_errors_name_their_cause(families, change, message):
    with pytest.raises(ValueError, match=message):
        FamilyMixture(families).fit(patients()[0].assign(**change))


def test_an_impossible_value_is_refused_after_the_fit_too():
    table, _ = patients()
    with pytest.raises(ValueError, match=r"not 2\.5 in column 'visits'"):
        FamilyMixture(MIXED).fit(table).predict(table.assign(visits=2.5))


def test_normalised_weights_are_refused():
    with pytest.raises(ValueError, match="do not normalise"):
        FamilyMixture().fit(IRIS, sample_weight=np.full(150, 1 / 150))


class Laplace(f.Family):
    """Written as the manual says, with no floor on its scale."""

    n_parameters = 2

    def fit(self, X, weights):
        self.centre_ = np.quantile(X, 0.5, weights=weights, method="inverted_cdf")
        self.scale_ = np.abs(X - self.centre_) @ weights / (weights.sum() - 1)
        return self

    def log_density(self, X):
        return -np.abs(X - self.centre_) / self.scale_ - np.log(2 * self.scale_)

    def sample(self, n_samples, rng):
        return rng.laplace(self.centre_, self.scale_, n_samples)

    def parameter_cost(self, X, weights):
        return f.stating_cost(-np.log(200), 2 * np.log(weights.sum() / self.scale_), 2)


@pytest.mark.parametrize("decimals", [0, 1])
def test_a_family_of_ones_own_does_not_collapse_on_ties(decimals):
    X = np.random.default_rng(0).laplace(np.repeat([0, 6], 150)).round(decimals)[:, None]
    two, three = (FamilyMixture(Laplace(), k).fit(X) for k in (2, 3))
    assert [part.scale_ for part in two.components_] == pytest.approx([1, 1], abs=0.25)
    assert min(part.scale_ for part in three.components_) > 0.4 * 0.1**decimals
    assert two.message_length(X) < three.message_length(X)


@pytest.mark.parametrize(
    ("slip", "message"),
    [({"log_density": lambda self, X: -X.sum()}, "one per row"), ({"n_parameters": lambda self: 1}, "@property")],
)
def test_slips_in_a_family_of_ones_own_are_named(slip, message):
    with pytest.raises((ValueError, TypeError), match=message):
        FamilyMixture(type("Slipped", (Exponential,), slip)()).fit(IRIS)


def test_a_sequence_family_of_ones_own_draws_sequences():
    class Runs(Exponential):
        numeric, discrete, supports = False, True, f.Family.supports

        def fit(self, X, weights):
            return super().fit([len(row) for row in X], weights)

        def log_density(self, X):
            return stats.poisson.logpmf([len(row) for row in X], self.mean_)

        def sample(self, n_samples, rng):
            return [["x"] * length for length in rng.poisson(self.mean_, n_samples)]

    model = FamilyMixture(Runs()).fit(pd.Series([["x"] * length for length in [2, 3, 4, 30, 33, 36] * 5]))
    rows, labels = model.sample(40, random_state=0)
    assert [len(row) > 14 for row in rows[:, 0]] == (labels == 1).tolist()


@pytest.mark.parametrize("states", [[False, True], [10**17 + 1, 10**17 + 2]])
def test_labels_come_back_as_they_were_given(states):
    cells = states * 5
    gapped = [*cells, None]
    nullable = pd.Series(gapped, dtype="boolean" if states[1] is True else "Int64")
    for X in (np.array(cells)[:, None], [[cell] for cell in gapped], pl.Series(gapped), nullable):
        model = FamilyMixture(f.Multistate(), 1).fit(X)
        assert repr(model.components_[0].states_.tolist()) == repr(states)
        assert set(model.sample(30, random_state=0)[0].ravel().tolist()) == set(states)


def test_bytes_are_sequences_of_letters():
    strings, _ = sequences()
    expected = FamilyMixture(f.MarkovChain()).fit(strings).score(strings)
    for X in ([text.encode() for text in strings], np.array(strings, dtype="S")):
        assert FamilyMixture(f.MarkovChain()).fit(X).score(X) == pytest.approx(expected)


def test_labels_must_recur():
    doses = np.repeat(np.arange(20) + 0.5, 30)[:, None]
    assert len(FamilyMixture(f.Multistate(), 1).fit(doses).components_[0].states_) == 20
    with pytest.raises(ValueError, match=r"column 'id'.*identifier"):
        FamilyMixture(f.Multistate()).fit(pd.DataFrame({"id": [f"p{row}" for row in range(300)]}))


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        FamilyMixture().fit(pl.LazyFrame({"x": IRIS[:, 0]}))


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_a_unit_that_a_covariance_cannot_hold_is_refused(unit):
    with pytest.raises(ValueError, match="Rescale"):
        FamilyMixture(f.MultivariateNormal()).fit(IRIS * unit)


def test_a_search_of_the_default_size_mostly_matches_many_starts_on_few_rows():
    X = load_wine().data
    thorough, *others = (
        FamilyMixture(None, 5, n_init=n, random_state=seed).fit(X) for seed, n in enumerate([144] + [48] * 8)
    )
    behind = len(X) * (thorough.history_[-1] - np.array([model.history_[-1] for model in others]))
    assert np.median(behind) < 0.1
    assert behind.max() < 5


@pytest.mark.parametrize("options", [{}, {"n_init": 2}, {"init": "random"}])
def test_the_recorded_seed_repeats_the_fit(options):
    first = FamilyMixture(None, 6, **options).fit(IRIS)
    again = FamilyMixture(None, 6, random_state=first.seed_, **options).fit(IRIS)
    assert np.array_equal(first.history_, again.history_)


def test_a_category_that_no_row_holds_is_ignored():
    counts = pd.Series([1, 5, "unknown", 2, 7], dtype="category")
    model = FamilyMixture(f.Poisson(), 1).fit(counts[counts != "unknown"])
    assert model.components_[0].rate_ == pytest.approx(15.5 / (4 + 4 / 15))


@pytest.mark.parametrize("types", [(np.float32, float), (float, np.float32)])
def test_a_code_is_one_label_in_either_precision(types):
    X = np.array([[0.1], [0.1], [0.1], [0.2]])
    model = FamilyMixture(f.Multistate(), 1).fit(X.astype(types[0]))
    assert np.exp(model.score_samples(X[2:].astype(types[1]))) == pytest.approx([0.7, 0.3])


def test_a_lone_unseen_word_scores_the_same_in_any_batch():
    model = FamilyMixture(f.MarkovChain(), 1).fit([["go", "stop"], ["go"], ["stop", "go", "go"], []])
    assert model.score_samples([["new"]])[0] == model.score_samples([["new"], ["go", "go"]])[0]
