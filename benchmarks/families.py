"""FamilyMixture beside StepMix on mixed tables, and the time of each family."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

from distopt_sklearn import FamilyMixture
from distopt_sklearn import families as f

from .measure import timed
from .peers import stepmix
from .tables import duration, ratio, table

MEASUREMENTS, CATEGORIES, STATES = 5, 5, 4
TABLES = [(100_000, 4, 0.0), (100_000, 4, 0.1), (100_000, 2, 0.0), (1000, 4, 0.0)]  # rows, classes, share missing


def mixed_table(n, k, missing, rng):
    """Return overlapping classes of normal and categorical columns, and the class of each row."""
    y = rng.choice(k, n, p=rng.dirichlet([10] * k))
    means, stds = rng.normal(0, 1.2, (k, MEASUREMENTS)), rng.uniform(0.7, 1.4, (k, MEASUREMENTS))
    thresholds = rng.dirichlet([1.5] * STATES, (k, CATEGORIES)).cumsum(axis=2)[:, :, :-1]
    X = np.c_[rng.normal(means[y], stds[y]), (rng.random((n, CATEGORIES, 1)) > thresholds[y]).sum(axis=2)]
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def family_data(n, rng):
    """Return each family with data of three classes that suit it: 5 columns, or sequences of 30 letters."""
    y = rng.integers(3, size=n)
    centres = rng.permuted(np.tile([[1.0], [3.0], [5.0]], 5), axis=0)[y]
    correlated = centres + rng.normal(size=(n, 1)) * rng.normal(size=(3, 5))[y] + rng.normal(size=(n, 5))
    letters = (rng.random((n, 30)) < np.array([0.1, 0.5, 0.9])[y, None]).cumsum(axis=1) % 4
    return y, [
        (f.Normal(), rng.normal(centres)),
        (f.LogNormal(), rng.lognormal(centres)),
        (f.Gamma(), rng.gamma(6, centres)),
        (f.StudentT(), centres + rng.standard_t(4, (n, 5))),
        (f.Poisson(), rng.poisson(3 * centres)),
        (f.Multistate(), rng.binomial(5, centres / 6)),
        (f.MultivariateNormal(), correlated),
        (f.Factor(1), correlated),
        (f.MarkovChain(), ["".join(row) for row in np.array(list("ACGT"))[letters].tolist()]),
    ]


def stepmix_rows(designs):
    family = f.Product([f.Normal()] * MEASUREMENTS + [f.Multistate()] * CATEGORIES)
    for seed, (n, k, missing) in enumerate(designs):
        X, _ = mixed_table(n, k, missing, np.random.default_rng(seed))
        ours, our_time = timed(partial(FamilyMixture(family, k, random_state=0).fit, X), 0.2)
        peer, peer_time = timed(partial(stepmix.fit, X, MEASUREMENTS, k, 0), 0.2)
        times = duration(our_time), duration(peer_time), ratio(peer_time / our_time)
        yield [f"{n:,}", k, f"{missing:.0%}", *times, f"{ours.score(X):.6f}", f"{peer.score(X):.6f}"]


def family_rows(sizes):
    (_, small), (y, large) = (family_data(n, np.random.default_rng(0)) for n in sizes)
    for (family, few), (_, many) in zip(small, large, strict=True):
        model = FamilyMixture(family, 3, random_state=0)
        times = [duration(timed(partial(model.fit, X)).seconds) for X in (few, many)]
        yield [f"`{type(family).__name__}`", *times, f"{adjusted_rand_score(y, model.predict(many)):.3f}"]


def tables(quick: bool) -> Iterator[str]:
    yield table(
        f"**Beside StepMix**, on {MEASUREMENTS} normal and {CATEGORIES} categorical columns.",
        ["rows", "classes", "missing", "our time", "StepMix's time", "ratio", "our quality", "StepMix's quality"],
        stepmix_rows([(300, 2, 0.1)] if quick else TABLES),
    )
    sizes = (100, 300) if quick else (1000, 100_000)
    headings = ["family", *(f"{n:,} rows" for n in sizes), f"ARI at {sizes[1]:,}"]
    yield table("**Each family**, with three classes.", headings, family_rows(sizes))
