"""Our time beside a peer's on the same job, with the quality of each result."""

import os
import platform
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version

import numpy as np
from sklearn.metrics import adjusted_rand_score

from distopt_sklearn import EMGMM, EvolutionaryGMM, MixtureDiscretizer, SubgroupScreen
from distopt_sklearn.datasets import load_old_faithful
from distopt_sklearn.inference import bootstrap

from . import costs, inputs
from .measure import timed
from .peers import mclust, pomegranate, scikit_learn
from .peers.scikit_learn import CONVERGED
from .tables import duration, ratio, table

HEADINGS = ["job", "peer", "our time", "peer's time", "ratio", "our quality", "peer's quality"]
PEER_SETTINGS = {"defaults": {}, "10 starts": {"n_init": 10}, "converged": CONVERGED}
R_PACKAGE_SECONDS = 20  # DistributionOptimization 1.2.6, defaults and seed 1, on Old Faithful's eruptions


def row(job, peer, our_seconds, peer_seconds, *qualities):
    return [job, peer, duration(our_seconds), duration(peer_seconds), ratio(peer_seconds / our_seconds), *qualities]


def likelihood(model, X):
    return f"{model.score(X):.5f}"


def fit_name(estimator, X, k):
    return f"`{estimator.__name__}({k})`, {len(X):,} " + ("rows" if X.shape[1] == 1 else f"x {X.shape[1]}")


class Race:
    """The jobs, at full size or tiny."""

    def __init__(self, quick):
        self.quick, self.time = quick, partial(timed, budget=0.0 if quick else 0.6)

    def size(self, n, tiny=600):
        return min(n, tiny) if self.quick else n

    def column(self, n):
        return inputs.column(self.size(n))[0]

    def run(self, job, peer, ours, theirs, quality, peer_quality=None):
        ours, theirs = self.time(ours), self.time(theirs)
        qualities = quality(ours.result), (peer_quality or quality)(theirs.result)
        return row(job, peer, ours.seconds, theirs.seconds, *qualities)

    def fit(self, estimator, X, k, setting, **start):
        return self.run(
            fit_name(estimator, X, k) + (", from the true centres" if start else ""),
            setting,
            lambda: estimator(k, random_state=0, **start).fit(X),
            lambda: scikit_learn.fit(X, k, **PEER_SETTINGS[setting], **start),
            partial(likelihood, X=X),
        )

    def fits(self):
        for n, setting in (300, "10 starts"), (10**4, "10 starts"), (300, "defaults"), (10**6, "defaults"):
            yield self.fit(EvolutionaryGMM, self.column(n), 3, setting)
        for n in 1000, 10**6:
            yield self.fit(EMGMM, self.column(n), 3, "converged")
        for n, d, k in (10**5, 2, 4), (10**5, 8, 5), (20_000, 32, 4):
            X, _, centres = inputs.clusters(self.size(n), d, k)
            yield self.fit(EMGMM, X, k, "converged", means_init=centres, n_init=1)
        for n, d, k in (500, 4, 3), (20_000, 2, 4), (10_000, 10, 5):
            for estimator in EMGMM, EvolutionaryGMM:
                yield self.fit(estimator, inputs.clusters(self.size(n, 200), d, k, 5)[0], k, "10 starts")

    def methods(self):
        X, y = inputs.column(self.size(10**6))
        models = EvolutionaryGMM(3, random_state=0).fit(X[:5000]), scikit_learn.fit(X[:5000], 3, **CONVERGED)
        qualities = {
            "predict": lambda labels: f"ARI {adjusted_rand_score(y, labels):.3f}",
            "predict_proba": lambda shares: f"ARI {adjusted_rand_score(y, shares.argmax(axis=1)):.3f}",
            "score_samples": lambda scores: f"{scores.mean():.5f}",
        }
        for name, quality in qualities.items():
            calls = (partial(getattr(model, name), X) for model in models)
            yield self.run(f"`{name}`, {len(X):,} rows", "the same method", *calls, quality)

    def resampling(self):
        X, count = self.column(300), self.size(200, 10)
        model = EvolutionaryGMM(3, random_state=0).fit(X)
        return self.run(
            f"`bootstrap`, {count} resamples of 300 rows",
            "loop, converged",
            lambda: bootstrap(model, X, n_resamples=count, random_state=0).means[1:],
            lambda: scikit_learn.bootstrap_means(X, 3, count),
            lambda ends: f"means' intervals {np.mean(ends[1] - ends[0]):.1f} wide",
        )

    def discretizer(self):
        X, truth = inputs.two_group_columns(200, self.size(300, 5))

        def quality(labels):
            return f"ARI {np.mean(list(map(adjusted_rand_score, truth.T, labels))):.3f}"

        return self.run(
            f"`MixtureDiscretizer(2)`, 200 x {X.shape[1]}",
            "loop, 10 starts",
            lambda: MixtureDiscretizer(n_components=2, random_state=0).fit(X),
            lambda: scikit_learn.fit_columns(X, 2, n_init=10),
            lambda fitted: quality(fitted.transform(X).T),
            lambda models: quality(model.predict(x[:, None]) for model, x in zip(models, X.T, strict=True)),
        )

    def screen(self):
        X, grouped = inputs.wide_table(100, self.size(5000, 50))
        return self.run(
            f"`SubgroupScreen`, 100 x {X.shape[1]:,}",
            "loop, defaults",
            lambda: SubgroupScreen().fit(X).get_support(),
            lambda: scikit_learn.fit_columns(X, 2),
            lambda hits: f"{hits[grouped].mean():.0%} found, {hits[~grouped].sum() / max(hits.sum(), 1):.0%} false",
            lambda _: "fits only; no verdict",
        )

    def against_mclust(self):
        columns = [self.column(n) for n in (300, 1000)]
        peers = mclust.fit_all([(X, 3, 3) for X in columns], model="V", repeats=self.size(20, 2))
        for estimator in EMGMM, EvolutionaryGMM:
            for X, peer in zip(columns, peers, strict=True):
                model, seconds = self.time(partial(estimator(3, random_state=0).fit, X))
                qualities = likelihood(model, X), f"{peer.score:.5f}"
                yield row(fit_name(estimator, X, 3), "mclust", seconds, peer.seconds, *qualities)

    def against_pomegranate(self):
        for X in self.column(1000), self.column(10**5), inputs.clusters(self.size(20_000), 8, 3, 5)[0]:
            calls = partial(EMGMM(3, random_state=0).fit, X), partial(pomegranate.Mixture, X, 3)
            yield self.run(fit_name(EMGMM, X, 3), "pomegranate", *calls, partial(likelihood, X=X))

    def against_others(self):
        for name, peer, rows in (
            ("mclust", mclust, self.against_mclust),
            ("pomegranate", pomegranate, self.against_pomegranate),
        ):
            yield from rows() if peer.AVAILABLE else [["not run", f"{name} is not installed"]]
        X = load_old_faithful().data[:, :1]
        for name, model in ("", EvolutionaryGMM(2)), (".as_published", EvolutionaryGMM.as_published(2)):
            model, seconds = self.time(partial(model.set_params(random_state=0).fit, X))
            job, peer = f"`EvolutionaryGMM{name}(2)`, Old Faithful", "DistributionOptimization (separate run)"
            yield row(job, peer, seconds, R_PACKAGE_SECONDS, likelihood(model, X), "not compared")


def setting():
    packages = ["numpy", "scipy", "scikit-learn", *["pomegranate", "torch"] * pomegranate.AVAILABLE]
    versions = [f"{name} {version(name)}" for name in packages]
    if mclust.AVAILABLE:
        versions.append(f"mclust {mclust.version()}")
    machine = f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}"
    return f"Measured on {machine}, with Python {platform.python_version()}, {', '.join(versions)}."


def tables(quick: bool) -> Iterator[str]:
    race = Race(quick)
    yield setting()
    yield table("**Fitting, beside scikit-learn's `GaussianMixture`.**", HEADINGS, race.fits())
    jobs = [*race.methods(), race.resampling(), race.discretizer(), race.screen()]
    yield table("**Predicting, resampling and wide tables, beside `GaussianMixture`.**", HEADINGS, jobs)
    yield table("**Fitting, beside other programs.**", HEADINGS, race.against_others())
    yield from costs.tables(quick)
