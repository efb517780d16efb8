"""summary()."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from distopt_sklearn import EMGMM, EvolutionaryGMM
from distopt_sklearn.datasets import make_mixture

X = make_mixture(400, means=[5, 10], random_state=0)[0]


@pytest.mark.parametrize("Mixture", [EvolutionaryGMM, EMGMM])
def test_the_figures_of_a_hand_worked_case(Mixture):
    summary = Mixture.from_parameters([1, 1], [10, 16], [2, 2]).summary()
    assert pd.DataFrame(summary.cutoffs).iloc[0].tolist() == ["0 and 1", pytest.approx(13), pytest.approx(3)]
    assert summary.overlap == pytest.approx(2 * norm.cdf(-1.5))
    assert summary.misclassification == pytest.approx(norm.cdf(-1.5), abs=0.004)


def test_what_was_found_is_told():
    spoilt = np.append(np.maximum(X, 4.5).round(1), [-999] * 100 + [7.333] * 50)
    summary = EvolutionaryGMM(random_state=0).fit(pd.Series(spoilt, name="level")).summary()
    for phrase in ("2 groups of level, from 550 rows", "step of about 0.1", "lower 4.5", "code: -999", "value: 7.333"):
        assert phrase in repr(summary)
    assert summary.groups["expected rows"].sum() == pytest.approx(400)


def test_the_log_scale_shows_medians_in_original_units():
    summary = EMGMM(log_scale=True, random_state=0).fit(2 ** X.round()).summary()
    assert_allclose(summary.groups["median"], [32, 1024], rtol=0.1)
    assert "2-fold dilution" in repr(summary)


def test_sizes_count_the_rows_that_truncation_left():
    kept = X[X[:, 0] > 4.5]
    sizes = EMGMM(truncation=(4.5, None), random_state=0).fit(kept).summary().groups["expected rows"]
    assert_allclose(sizes, [(kept < 7.5).sum(), (kept > 7.5).sum()], atol=3)


def test_close_groups_far_from_zero_get_enough_digits():
    assert "1000000.150" in repr(EMGMM.from_parameters([1, 1], [1e6, 1e6 + 0.3], [0.1, 0.1]).summary())


def test_an_empty_group_is_named():
    assert "Group 1 is empty" in repr(EMGMM.from_parameters([0.9, 0.1], [0, 0.1], [1, 0.5]).summary())


@pytest.mark.parametrize("n_columns", [1, 2])
def test_a_column_name_stays_text_in_html(n_columns):
    table = pd.DataFrame({"<b>IgG</b> & co": X[:, 0], "other": X[::-1, 0]}).iloc[:, :n_columns]
    page = ElementTree.fromstring(EMGMM(random_state=0).fit(table).summary()._repr_html_())
    assert "<b>IgG</b> & co" in "".join(page.itertext())
    assert len(page.find("table/tbody")) == 2


def test_strays_are_counted_only_where_there_are_some():
    assert "Stray values: few or none" in repr(EvolutionaryGMM(random_state=0).fit(X).summary())
    spoilt = np.r_[X[:, 0], np.random.default_rng(0).uniform(-90, 90, 20)][:, None]
    count = re.search(r"Stray values: about (\d+) rows", repr(EvolutionaryGMM(random_state=0).fit(spoilt).summary()))
    assert 12 <= int(count[1]) <= 40


def test_misclassification_follows_a_cut_off_that_a_pile_has_moved():
    model = EvolutionaryGMM.from_parameters([1, 1], [0, 4], [1, 1], censoring=(2.6, None))
    assert_allclose(model.summary().groups["misclassified"], [norm.sf(2.6), norm.cdf(-1.4)])
