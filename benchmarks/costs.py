"""The time of everything else that users call, small and large."""

import io
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

from distopt_sklearn import EMGMM, EvolutionaryGMM, MixtureDiscretizer, MixtureSelector, SubgroupScreen, plotting
from distopt_sklearn import inference as inf

from . import inputs
from .measure import timed
from .peers import scikit_learn
from .tables import duration, ratio, table

CRITERIA = ("auto", "aic", "aicc", "bic", "icl", "mml", "cv", "lrt")
TEST_RESAMPLES = 39


def evolutionary(k=3, **options):
    return EvolutionaryGMM(k, random_state=0, **options)


def fit_calls(n):
    """Yield the name and the call of each way to fit three groups."""
    X, rng = inputs.column(n)[0], np.random.default_rng(0)
    for objective in "deviance", "chi2", "pde", "likelihood":
        yield f'`objective="{objective}"`', partial(evolutionary(objective=objective).fit, X)
    yield "`log_scale=True`", partial(evolutionary(log_scale=True).fit, np.exp(X / 10))
    variants = {
        "weights": (X, None, rng.integers(1, 5, n)),
        "rounded": (X.round(),),
        "a tenth censored": (X.clip(np.quantile(X, 0.1)),),
        "a tenth missing": (np.where(rng.random(X.shape) < 0.1, np.nan, X),),
        "a DataFrame": (pd.DataFrame(X, columns=["marker"]),),
    }
    for name, arguments in variants.items():
        for model in evolutionary(), EMGMM(3, random_state=0):
            yield f"`{type(model).__name__}`, {name}", partial(model.fit, *arguments)
    whole = inputs.clusters(n, 4, 3, 5)[0]
    holed = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)
    for name, data in ("", whole), (" in a DataFrame", pd.DataFrame(whole)), (", a tenth of cells missing", holed):
        yield f"`EMGMM`, 4 columns{name}", partial(EMGMM(3, random_state=0).fit, data)


def inference_calls(n):
    X = inputs.column(n)[0]
    model, options = evolutionary().fit(X), {"n_resamples": TEST_RESAMPLES, "random_state": 0}
    yield "`subgroup_test`", partial(inf.subgroup_test, X)
    for statistic in "chi2", "ks", "ad":
        yield f'`goodness_of_fit`, "{statistic}"', partial(inf.goodness_of_fit, model, X, statistic, **options)
    yield (
        "`likelihood_ratio_test`, 2 against 3",
        partial(inf.likelihood_ratio_test, evolutionary(2), model, X, **options),
    )
    yield "`bootstrap`", partial(inf.bootstrap, model, X, **options)
    yield "`seed_stability`", partial(inf.seed_stability, model, X, TEST_RESAMPLES)


def plot_calls(n):
    def draw(display, model, X):
        figure = Figure()
        display.from_estimator(model, X, ax=figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    X, pair = inputs.column(n)[0], inputs.clusters(n, 2, 3, 5)[0]
    model = evolutionary().fit(X)
    for display in plotting.MixtureDisplay, plotting.QQDisplay, plotting.PosteriorDisplay:
        yield f"`{display.__name__}`", partial(draw, display, model, X)
    model = EMGMM(3, random_state=0).fit(pair[:5000])
    yield "`MixtureDisplay`, 2 columns", partial(draw, plotting.MixtureDisplay, model, pair)


def by_size(title, calls, sizes, clock):
    columns = [{name: duration(clock(call).seconds) for name, call in calls(n)} for n in sizes]
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    return table(title, ["job", *(f"{n:,} rows" for n in sizes)], rows)


def components_row(n, k, clock):
    X, y = inputs.ladder(n, k)
    fits = [clock(partial(model.fit, X)) for model in (evolutionary(k), EMGMM(k, random_state=0))]
    fits.append(clock(partial(scikit_learn.fit, X, k, n_init=10)))
    return [k, *(f"{duration(seconds)} ({adjusted_rand_score(y, model.predict(X)):.3f})" for model, seconds in fits)]


def selector_rows(sizes, most, clock):
    def cells(choose):
        choices = (clock(partial(choose, inputs.column(n)[0])) for n in sizes)
        return [f"{duration(seconds)} ({len(model.weights_)})" for model, seconds in choices]

    for criterion in CRITERIA:
        yield [f'"{criterion}"', *cells(MixtureSelector(None, most, criterion, random_state=0).fit)]
    yield ["`GaussianMixture` loop, BIC", *cells(partial(scikit_learn.fit_by_bic, most=most))]


def import_seconds(module):
    code = f"import time; start = time.process_time(); import {module}; print(time.process_time() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def overhead_rows(repeats, clock):
    X = inputs.column(1000)[0]
    models = evolutionary().fit(X), scikit_learn.fit(X, 3)
    for name in "predict", "predict_proba":
        yield [f"`{name}`, one row", *(duration(clock(partial(getattr(m, name), X[:1])).seconds) for m in models)]
    times = [[import_seconds(module) for module in ("distopt_sklearn", "sklearn.mixture")] for _ in range(repeats)]
    yield ["import, in a new process", *map(duration, np.median(times, axis=0))]


def worker_rows(quick):
    shrink = 50 if quick else 1
    small, long = inputs.column(300)[0], inputs.clusters(50_000 // shrink, 8, 5, 5)[0]
    wide, columns = inputs.wide_table(554, 20_000 // shrink)[0], inputs.two_group_columns(200, 8000 // shrink)[0]
    model, count = evolutionary().fit(small), 4000 // shrink
    jobs = {
        "`EvolutionaryGMM(3)`, 300 rows": lambda **n: evolutionary(**n).fit(small),
        "`MixtureSelector`, 300 rows": lambda **n: MixtureSelector(random_state=0, **n).fit(small),
        "`SubgroupScreen`, 554 x 50": lambda **n: SubgroupScreen(**n).fit(wide[:, :50]),
        f"`EMGMM(5, n_init=64)`, {len(long):,} x 8": lambda **n: EMGMM(5, n_init=64, random_state=0, **n).fit(long),
        f"`bootstrap`, {10 * count:,} resamples": partial(inf.bootstrap, model, small, n_resamples=10 * count),
        f"`goodness_of_fit`, {count:,} resamples": partial(inf.goodness_of_fit, model, small, n_resamples=count),
        f"`SubgroupScreen`, 554 x {wide.shape[1]:,}": lambda **n: SubgroupScreen(**n).fit(wide),
        f"`MixtureDiscretizer(2)`, 200 x {columns.shape[1]:,}": lambda **n: MixtureDiscretizer(2, **n).fit(columns),
    }
    for name, job in jobs.items():
        one, two = (timed(partial(job, n_jobs=n), 0 if quick else 0.3, time.perf_counter).seconds for n in (1, 2))
        yield [name, duration(one), duration(two), ratio(one / two)]


def tables(quick: bool) -> Iterator[str]:
    clock = partial(timed, budget=0.0 if quick else 0.1)
    sizes, rows = ((200,), 400) if quick else ((300, 100_000), 3000)
    yield by_size("**Fitting three groups**, with `EvolutionaryGMM` unless named.", fit_calls, sizes, clock)
    yield table(
        f"**The number of groups**, on {rows:,} rows. In brackets: the ARI.",
        ["k", "`EvolutionaryGMM`", "`EMGMM`", "`GaussianMixture`, 10 starts"],
        (components_row(rows, k, clock) for k in ((1, 4) if quick else range(1, 16))),
    )
    most = 2 if quick else 8
    yield table(
        f"**`MixtureSelector`** over 1 to {most} groups. In brackets: the number chosen; the truth is 3.",
        ["criterion", *(f"{n:,} rows" for n in sizes)],
        selector_rows(sizes, most, clock),
    )
    yield by_size(f"**Tests and intervals**, with {TEST_RESAMPLES} resamples or seeds.", inference_calls, sizes, clock)
    yield by_size("**Plots**, drawn and saved as PNG.", plot_calls, sizes if quick else (300, 10**6), clock)
    yield table("**Fixed costs.**", ["job", "ours", "scikit-learn"], overhead_rows(1 if quick else 3, clock))
    yield table(
        "**Two workers**, by the wall clock. The first job that needs processes pays for starting them.",
        ["job", "`n_jobs=1`", "`n_jobs=2`", "gain"],
        worker_rows(quick),
    )
