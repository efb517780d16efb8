"""Columns and tables whose true groups are known: generated families, and public labelled data."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats
from sklearn import datasets
from sklearn.feature_selection import f_classif
from sklearn.metrics import adjusted_rand_score

from .peers import mclust

SIZES = (100, 300, 1000)
STRAY = -1


@dataclass(frozen=True)
class Problem:
    name: str
    X: np.ndarray
    y: np.ndarray
    k: int
    ideal: np.ndarray | None = None  # the labels that the generating parameters give

    def agreement(self, labels):
        """Return the adjusted Rand index with the truth, strays left out."""
        kept = self.y != STRAY
        return adjusted_rand_score(self.y[kept], labels[kept])

    def regret(self, labels):
        return self.agreement(self.ideal) - self.agreement(labels)


def _generate(rng, n, k, shape=None, widths=1.4, rare=False, record=None, sign=1):
    """Return values, labels and ideal labels; neighbours lie 3 to 5 of their mean standard deviation apart."""
    shape = shape or stats.norm()
    stds = widths ** rng.uniform(-1, 1, k)
    means = np.cumsum(np.r_[0, (stds[1:] + stds[:-1]) / 2 * rng.uniform(3, 5, k - 1)])
    weights = rng.dirichlet([6] * k)
    if rare:
        weights[rng.choice([0, -1])] = rng.uniform(0.03, 0.07)
        weights /= weights.sum()
    y, scales = rng.choice(k, n, p=weights), stds / shape.std()
    x = means[y] + scales[y] * (shape.rvs(n, random_state=rng) - shape.mean())

    def standard(values):
        return (values - means[:, None]) / scales[:, None] + shape.mean()

    # Each recorded value stands for the interval from low to high.
    x, low, high = record(x, y, rng) if record else (x, x, x)
    mass = shape.cdf(standard(high)) - shape.cdf(standard(low))
    likelihood = np.where(low < high, mass, shape.pdf(standard(low)) / scales[:, None])
    return sign * x, y, (weights[:, None] * likelihood).argmax(axis=0)


def _rounded(x, y, rng):
    step = rng.uniform(0.5, 1.2)
    x = (x / step).round() * step
    return x, x - step / 2, x + step / 2


def _heaped(x, y, rng):
    coarse = rng.random(len(x)) < 0.4
    x, half = np.where(coarse, x.round(), x.round(1)), np.where(coarse, 0.5, 0.05)
    return x, x - half, x + half


def _floored(x, y, rng):
    limit = np.quantile(x[y == y.min()], rng.uniform(0.2, 0.6))
    x = x.clip(limit)
    return x, np.where(x == limit, -np.inf, x), x


def _strayed(x, y, rng, code=None):
    """Replace 2% of the values, and mark them in y."""
    count = max(len(x) // 50, 1)
    x[:count] = x.mean() + x.std() * rng.choice([-1, 1], count) * rng.uniform(4, 25, count) if code is None else code
    y[:count] = STRAY
    return x, x, x


def _exponentiated(x, y, rng):
    return np.exp(rng.uniform(0.15, 0.4) * x), x, x


FAMILIES = {
    "clean": _generate,
    "unequal widths": partial(_generate, widths=3),
    "a rare group": partial(_generate, rare=True),
    "rounded": partial(_generate, record=_rounded),
    "partly rounded": partial(_generate, record=_heaped),
    "floored": partial(_generate, record=_floored),
    "heavy-tailed": partial(_generate, shape=stats.t(4)),
    "flat": partial(_generate, shape=stats.beta(1.5, 1.5)),
    "skewed right": partial(_generate, shape=stats.gamma(4)),
    "skewed left": partial(_generate, shape=stats.skewnorm(6), sign=-1),
    "log-normal": partial(_generate, record=_exponentiated),
    "2% strays": partial(_generate, record=_strayed),
    "2% coded -999": partial(_generate, record=partial(_strayed, code=-999)),
}


def generated(count, groups=(2, 3, 4, 2)):
    """Return ``count`` columns of each family, which cycle through the sizes and the numbers of groups."""
    problems = []
    for number, (name, family) in enumerate(FAMILIES.items()):
        for seed in range(count):
            n, k = SIZES[seed % len(SIZES)], groups[seed % len(groups)]
            x, y, ideal = family(np.random.default_rng([number, seed, k]), n, k)
            problems.append(Problem(name, x[:, None], y, k, ideal))
    return problems


def labelled():
    """Return public tables, and from each the three columns that tell its classes apart best by the F statistic."""
    loaders = {"iris": datasets.load_iris, "wine": datasets.load_wine, "breast cancer": datasets.load_breast_cancer}
    sources = {name: load(return_X_y=True, as_frame=True) for name, load in loaders.items()}
    if mclust.AVAILABLE:
        sources |= {name: mclust.load(name) for name in ("banknote", "diabetes", "thyroid")}
    columns, tables = [], []
    for name, (frame, labels) in sources.items():
        X, y = frame.to_numpy(float), np.unique(labels, return_inverse=True)[1]
        k = int(y.max()) + 1
        # On all 30 columns, mclust's search through its models takes minutes.
        kept = X[:, frame.columns.str.startswith("mean")] if name == "breast cancer" else X
        tables.append(Problem(f"{name}, {len(X)} x {kept.shape[1]}", kept, y, k))
        best = np.argsort(-f_classif(X, y)[0])[:3]
        columns += [Problem(f"{name}: {frame.columns[j]}", X[:, [j]], y, k) for j in best]
    return columns, tables
