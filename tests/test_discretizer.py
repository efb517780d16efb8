"""Cutting each column of a table."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from distopt_sklearn import EvolutionaryGMM, MixtureDiscretizer, MixtureSelector, SubgroupScreen

rng = np.random.default_rng(0)
NOISE, GROUP = rng.normal(size=(300, 5)), rng.integers(3, size=300)
TABLE = pd.DataFrame(
    {
        "one": np.exp(NOISE[:, 0] / 2),
        "two": NOISE[:, 1] + 6 * (GROUP == 0),
        "three": (NOISE[:, 2] + 7 * GROUP).round(),
        "floored": np.maximum(NOISE[:, 3] + 5 * (GROUP == 1), -0.5),
        "holes": np.where(np.arange(300) % 3, 1e-6 * (NOISE[:, 4] + 6 * (GROUP == 2)), np.nan),
    }
)


@pytest.mark.parametrize("k", [2, 3, "auto"])
def test_each_column_is_cut_as_it_would_be_alone(k):
    cut = MixtureDiscretizer(k, random_state=0).fit(TABLE)
    groups = cut.transform(TABLE)
    for position, name in enumerate(TABLE):
        alone = (MixtureSelector(random_state=0) if k == "auto" else EvolutionaryGMM(k, random_state=0)).fit(
            TABLE[name]
        )
        assert_allclose(cut.boundaries_[position], alone.boundaries_, atol=1e-3 * TABLE[name].std())
        assert_array_equal(np.nan_to_num(groups[:, position], nan=-1), alone.predict(TABLE[name]))


def test_the_encodings_agree_and_are_named():
    cut = MixtureDiscretizer("auto", random_state=0).set_output(transform="pandas").fit(TABLE)
    assert cut.n_components_.tolist() == [1, 2, 3, 2, 2]
    ordinal, onehot, proba = (cut.set_params(encode=how).transform(TABLE) for how in ("ordinal", "onehot", "proba"))
    assert list(onehot)[:4] == list(proba)[:4] == ["one_0", "two_0", "two_1", "three_0"]
    assert_array_equal(ordinal["three"], GROUP)
    assert_array_equal(onehot.filter(like="three"), np.eye(3)[GROUP])
    assert_array_equal(proba.round(), onehot)
    assert onehot["holes_1"].isna().equals(TABLE["holes"].isna())


def test_a_hopeless_column_is_marked_and_the_rest_go_on():
    table = TABLE[["two"]].assign(constant=1, empty=pd.array([pd.NA] * 300, dtype="Float64"))
    with pytest.warns(UserWarning, match="2 column"):
        cut = MixtureDiscretizer(encode="proba").fit(table)
    assert [("constant" in reason, "empty" in reason) for reason in cut.reasons_] == [(0, 0), (1, 0), (0, 1)]
    assert [model is None for model in cut.estimators_] == [False, True, True]
    assert_array_equal(cut.transform(table)[0, 2:], [1, np.nan])


@pytest.mark.parametrize("encode", ["onehot", "proba"])
def test_the_log_scale_survives_a_bad_column_and_a_new_zero(encode):
    table = pd.DataFrame({"titre": np.exp(TABLE["two"]), "signed": TABLE["two"]})
    with pytest.warns(UserWarning, match="'signed'"):
        cut = MixtureDiscretizer(encode=encode, log_scale=True).fit(table)
    new = pd.DataFrame({"titre": [0, 900], "signed": [-1, 1]})
    assert_allclose(cut.transform(new), [[1, 0, 1], [0, 1, 1]], atol=1e-3)


@pytest.mark.parametrize("Estimator", [MixtureDiscretizer, SubgroupScreen])
def test_a_refused_refit_leaves_the_old_fit_whole(Estimator):
    fitted = Estimator().fit(TABLE)
    before = fitted.transform(TABLE)
    with pytest.raises(ValueError, match="infinity"):
        fitted.fit(pd.DataFrame({"other": [1.0, np.inf]}))
    assert_array_equal(fitted.transform(TABLE), before)


def test_a_narrow_table_is_not_widened_whole():
    table = pd.DataFrame(
        (np.random.default_rng(0).binomial(30, [[0.2], [0.7]] * 125_000, (250_000, 48))).astype("float32")
    )
    tracemalloc.start()
    cut = MixtureDiscretizer(random_state=0).fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * table.size
    assert_allclose(cut.boundaries_[0], MixtureDiscretizer(random_state=0).fit(table[[0]] * 1.0).boundaries_[0])
