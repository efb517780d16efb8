"""Each stage of the search has a case that ends at a worse optimum without it."""

from dataclasses import replace

import numpy as np
import pytest

from distopt_sklearn import EMGMM, EvolutionaryGMM, FamilyMixture
from distopt_sklearn import families as f
from distopt_sklearn._fit import column_em, column_proposals, em, partitions, row_proposals, tables
from distopt_sklearn._fit.column_proposals import Relocations
from distopt_sklearn.mixture import em as estimator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def column(seed, k, n, noise="normal", strays=0):
    rng = np.random.default_rng(seed)
    stds = np.exp(rng.uniform(-1.2, 1, k))
    means = np.cumsum(rng.uniform(1, 4, k) * (stds + np.roll(stds, 1)))
    group = rng.choice(k, n, p=rng.dirichlet(np.full(k, 1.5)))
    x = means[group] + stds[group] * (rng.normal(size=n) if noise == "normal" else rng.standard_t(3, n))
    x[:strays] = x.mean() + x.std() * rng.normal(0, 6, strays)
    return x[:, None]


def table(seed, k, n, d, strays=0):
    rng = np.random.default_rng(seed)
    group = rng.choice(k, n, p=rng.dirichlet(np.full(k, 1.5)))
    X = (rng.normal(size=(k, d)) * 6 / np.sqrt(d))[group] + rng.normal(size=(n, d)) * rng.uniform(0.3, 1.5, (k, 1))[
        group
    ]
    X[:strays] = rng.normal(0, 300, (strays, d))
    return X


def rare_class(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(np.repeat([[0, 0, 0], [5, 5, 0], [1, 9, 12]], [30_000, 20_000, 6], axis=0))


def nothing_wanted(self, found, starts):
    return np.zeros(len(found.loss), dtype=bool)


def no_broad(*arguments, broad=False, **options):
    return Relocations(*arguments, **options)


def one_generation(self, size, _, breeding=EvolutionaryGMM._breeding):
    return replace(breeding(self, size, 1), n_generations=1)


# stage: (what removes it, the estimator, the data)
STAGES = {
    "column moves, EM": ((Relocations, "wanted", nothing_wanted), EMGMM(5), lambda: column(9, 5, 300)),
    "column moves, polish": (
        (Relocations, "wanted", nothing_wanted),
        EvolutionaryGMM(7, random_state=0),
        lambda: column(15, 7, 600),
    ),
    "broad component": ((column_em, "Relocations", no_broad), EMGMM(3), lambda: column(19, 3, 400, strays=20)),
    "generations": (
        (EvolutionaryGMM, "_breeding", one_generation),
        EvolutionaryGMM(5, polish=False, n_generations=50, random_state=0),
        lambda: column(7, 5, 300),
    ),
    "traits": (
        (column_proposals.TraitMoves, "wanted", nothing_wanted),
        EvolutionaryGMM(),
        lambda: np.exp(column(0, 2, 300)),
    ),
    "finalists": ((em, "_FINALISTS", 1), EMGMM(4), lambda: column(9, 4, 150, "heavy")),
    "twins": ((column_em, "without_twins", lambda layout, found: found), EMGMM(4), lambda: column(9, 4, 150, "heavy")),
    "splits": ((row_proposals, "_MOST_SPLITS", 0), EMGMM(14), lambda: table(4, 14, 1500, 6)),
    "replants": ((row_proposals, "_REPLANTS", 0), EMGMM(4), lambda: table(8, 4, 200, 6)),
    "softening": ((row_proposals, "_SOFTENINGS", 0), EMGMM(5), lambda: table(8, 5, 150, 4)),
    "patience": ((row_proposals, "_RUGGED_PATIENCE", 1), EMGMM(5), lambda: table(8, 5, 150, 4)),
    "few columns": ((partitions, "_EMPHASIS", np.zeros(5)), EMGMM(4), lambda: table(7, 4, 200, 6)),
    "swaps": (
        (row_proposals, "_MOST_SWAPS", 0),
        FamilyMixture([f.LogNormal(), f.Normal(), f.StudentT()]),
        lambda: np.abs(column(36, 3, 300, "heavy")),
    ),
    "rescue": ((tables, "rescue", None), FamilyMixture(n_components=3), lambda: rare_class(6)),
}


def outcome(model, X):
    result = model.fit(X)._result
    return result.collapsed, result.loss


@pytest.mark.parametrize("stage", STAGES)
def test_the_fit_is_worse_without_the_stage(stage, monkeypatch):
    removal, model, draw = STAGES[stage]
    collapsed, loss = outcome(model, draw())
    monkeypatch.setattr(*removal)
    assert (collapsed, loss + 2) < outcome(model, draw())


@pytest.mark.parametrize(("k", "X"), [(4, column(0, 4, 400)), (4, table(0, 4, 400, 3))], ids=["column", "table"])
def test_em_reaches_its_fit_from_other_starts_too(k, X, monkeypatch):
    """The default search draws from a fixed stream, so varying ``random_state`` would show nothing."""
    expected, starts, race = EMGMM(k).fit(X), [], em.EM.race
    monkeypatch.setattr(
        em.EM, "race", lambda self, theta, *rest: starts.append(theta.sum()) or race(self, theta, *rest)
    )
    for seed in range(1, 6):
        monkeypatch.setattr(
            estimator, "fixed_task", lambda count, seed=seed: (range(count), np.random.default_rng(seed))
        )
        model = EMGMM(k).fit(X)
        assert model.score(X) == pytest.approx(expected.score(X), abs=1e-6)
    assert len(set(starts)) >= 5
