"""Time and peak memory as the input grows tenfold."""

from collections.abc import Iterator
from functools import partial

from distopt_sklearn import EMGMM, EvolutionaryGMM, MixtureDiscretizer, SubgroupScreen
from distopt_sklearn.inference import subgroup_test

from . import inputs
from .measure import peak_bytes, timed
from .tables import duration, ratio, table


def growth_row(name, job, small, large):
    # Tracing slows allocation, so time and memory come from separate calls.
    calls = [partial(job, X) for X in (small, large)]
    seconds, peaks = [timed(call, 0.2).seconds for call in calls], [peak_bytes(call) for call in calls]
    memory = [f"{peak / 2**20:.0f} MiB" for peak in peaks]
    growth = [ratio(after / before) for before, after in (seconds, peaks)]
    return [name, *map(duration, seconds), growth[0], *memory, growth[1], ratio(peaks[1] / large.nbytes)]


def growth_table(title, jobs, small, large, axis):
    sizes = [f"{X.shape[axis]:,}" for X in (small, large)]
    times, peaks = ([*(f"{what}, {size}" for size in sizes), "growth"] for what in ("time", "peak"))
    rows = (growth_row(name, job, small, large) for name, job in jobs.items())
    return table(title, ["job", *times, *peaks, "peak / input"], rows)


def tables(quick: bool) -> Iterator[str]:
    rows, width = (2000, 10) if quick else (10**6, 2000)
    X = inputs.column(10 * rows)[0]
    model = EvolutionaryGMM(3, random_state=0).fit(X[:5000])
    jobs = {
        "`EvolutionaryGMM(3).fit`": EvolutionaryGMM(3, random_state=0).fit,
        "`EMGMM(3).fit`": EMGMM(3, random_state=0).fit,
        "`subgroup_test`": subgroup_test,
        "`predict`": model.predict,
        "`predict_proba`": model.predict_proba,
    }
    yield growth_table("**Rows** of one column.", jobs, X[:rows], X, 0)
    X = inputs.wide_table(554, 10 * width)[0]
    yield growth_table("**Columns** of 554 rows.", {"`SubgroupScreen`": SubgroupScreen().fit}, X[:, :width], X, 1)
    # A whole fit for each column costs far more than the screen's test, so this table is narrower.
    X = inputs.two_group_columns(200, width)[0]
    jobs = {"`MixtureDiscretizer(2)`": MixtureDiscretizer(2, random_state=0).fit}
    yield growth_table("**Columns** of 200 rows.", jobs, X[:, : width // 10], X, 1)
