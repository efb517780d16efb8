"""How often the simulation tests reject a true model, and how often the bootstrap intervals hold the truth."""

from collections.abc import Iterator

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import brentq
from scipy.stats import norm

from distopt_sklearn import EMGMM, EvolutionaryGMM
from distopt_sklearn.inference import bootstrap, goodness_of_fit, likelihood_ratio_test

from .tables import table

ESTIMATORS = (EvolutionaryGMM, EMGMM)
WEIGHTS, MEANS, STDS = np.array([0.6, 0.4]), np.array([0.0, 4.5]), np.array([1.0, 1.4])
CUTOFF = brentq(lambda x: np.diff(WEIGHTS * norm.pdf(x, MEANS, STDS))[0], *MEANS)
TRUTH = {"weights": WEIGHTS[:1], "means": MEANS, "stds": STDS, "boundaries": [CUTOFF]}
RECORDINGS = {"continuous": lambda x: x, "rounded": lambda x: (2 * x).round() / 2, "floored": lambda x: x.clip(-0.8)}
RECORDINGS["rounded and floored"] = lambda x: RECORDINGS["rounded"](x).clip(-0.5)
ROWS = 200
# With 19 simulations, p <= 0.05 means that the data beat them all: an exact test does so 5% of the time.
TEST_RESAMPLES, INTERVAL_RESAMPLES = 19, 199


def columns(count, recording, n=ROWS, groups=2):
    """Yield each simulated column after its seed."""
    for seed in range(count):
        rng = np.random.default_rng([seed, n, list(RECORDINGS).index(recording)])
        y = rng.choice(2, n, p=WEIGHTS) if groups == 2 else np.zeros(n, int)
        yield seed, RECORDINGS[recording](rng.normal(MEANS[y], STDS[y]))[:, None]


def percent(shares):
    return [f"{100 * share:.1f}" for share in shares]


def chance(count):
    """Say how far chance alone moves a share of 5% or 95%."""
    return f"{count} data sets a row; chance alone moves a figure by up to {196 * np.sqrt(0.0475 / count):.1f}"


def level_row(recording, count):
    def pvalues(seed, X, one_group):
        one, two = (EvolutionaryGMM(k, random_state=seed) for k in (1, 2))
        options = {"n_resamples": TEST_RESAMPLES, "random_state": seed}
        tests = [likelihood_ratio_test(one, two, one_group, **options)]
        two.fit(X)
        return [test.pvalue for test in [goodness_of_fit(two, X, s, **options) for s in ("chi2", "ks", "ad")] + tests]

    pairs = zip(columns(count, recording), columns(count, recording, groups=1), strict=True)
    found = np.array([pvalues(seed, X, one_group) for (seed, X), (_, one_group) in pairs])
    return [recording, *percent(np.mean(found <= 0.05, axis=0))]


def coverage_row(estimator, recording, n, count):
    def covered(seed, X):
        model = estimator(2, random_state=seed).fit(X)
        result = bootstrap(model, X, n_resamples=INTERVAL_RESAMPLES, random_state=seed)
        intervals = ((getattr(result, name), truth) for name, truth in TRUTH.items())
        return [part.low[j] <= value <= part.high[j] for part, truth in intervals for j, value in enumerate(truth)]

    shares = np.mean([covered(*column) for column in columns(count, recording, n)], axis=0)
    return [estimator.__name__, recording, f"{n:,}", *percent(shares)]


def tables(quick: bool) -> Iterator[str]:
    count = 3 if quick else 500
    designs = [("continuous", 60), ("continuous", ROWS), ("rounded and floored", ROWS)]
    levels = [delayed(level_row)(recording, count) for recording in ("continuous", "rounded", "floored")]
    coverages = [delayed(coverage_row)(estimator, *design, count) for estimator in ESTIMATORS for design in designs]
    rows = Parallel(n_jobs=1 if quick else -1)(levels + coverages)  # nothing is timed here, so every core may work
    yield table(
        f"**Coverage of 95% bootstrap intervals**, in percent ({chance(count)}).",
        ["estimator", "values", "rows", "weight", "mean 1", "mean 2", "std 1", "std 2", "cut-off"],
        rows[len(levels) :],
    )
    yield table(
        f"**True models rejected at the 5% level** with `EvolutionaryGMM`, in percent ({chance(count)}).",
        ["values", "`chi2`", "`ks`", "`ad`", "likelihood ratio, 1 against 2"],
        rows[: len(levels)],
    )
