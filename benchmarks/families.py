"""FamilyMixture beside StepMix on mixed tables, and the time of each family. Run: python -m benchmarks.families."""

import time

import numpy as np
from sklearn.metrics import adjusted_rand_score

from distopt_sklearn import FamilyMixture
from distopt_sklearn import families as f

from .peers import stepmix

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


def timed(function, *arguments):
    """Return a result and the processor seconds that it took."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def run():
    """Print both tables as Markdown."""
    print("| rows | classes | missing | FamilyMixture | StepMix | ratio | log-likelihood per row | StepMix's |")
    print("|---|---|---|---|---|---|---|---|")
    family = f.Product([f.Normal()] * MEASUREMENTS + [f.Multistate()] * CATEGORIES)
    for seed, (n, k, missing) in enumerate(TABLES):
        X, _ = mixed_table(n, k, missing, np.random.default_rng(seed))
        ours, our_time = timed(FamilyMixture(family, k, random_state=0).fit, X)
        peer, peer_time = timed(stepmix.fit, X, MEASUREMENTS, k, 0)
        print(
            f"| {n:,} | {k} | {missing:.0%} | {our_time:.3f} s | {peer_time:.3f} s | {peer_time / our_time:.1f}x "
            f"| {ours.score(X):.6f} | {peer.score(X):.6f} |"
        )
    print("\n| family, 3 classes | 1,000 rows | 100,000 rows | adjusted Rand index at 100,000 |\n|---|---|---|---|")
    (_, small), (y, large) = (family_data(n, np.random.default_rng(0)) for n in (1000, 100_000))
    for (family, few), (_, many) in zip(small, large, strict=True):
        model = FamilyMixture(family, 3, random_state=0)
        short, long = (timed(model.fit, X)[1] for X in (few, many))
        index = adjusted_rand_score(y, model.predict(many))
        print(f"| {type(family).__name__} | {short:.3f} s | {long:.3f} s | {index:.3f} |")


if __name__ == "__main__":
    run()
