"""Level and power of the subgroup test, and the screen's hits: ``python -m benchmarks.subgroups [TABLE ...]``."""

import sys

import numpy as np
from sklearn.mixture import GaussianMixture

from distopt_sklearn import EvolutionaryGMM, SubgroupScreen

from .subgroup_shapes import CALIBRATED, GROUPED, HELD_OUT, SPIKE_ON_A_SLAB

ONE_GROUP = CALIBRATED | {f"{name} (held out)": draw for name, draw in HELD_OUT.items()}
LEAST_FAVOURABLE = ("normal", "uniform", "uniform plus noise", "triangular", "log-normal(2)")
MIXED_TABLE = ("normal", "t(3)", "gamma(4)", "log-normal(0.5)", "beta(2, 2)", "normal, 16% at a floor")


def pvalues(draw, n, count, rng):
    """Return the p-values of ``count`` data sets; the screen's are those of ``subgroup_test``."""
    batch = min(count, max(2_000_000 // n, 1), 10_000)
    fits = (SubgroupScreen().fit(draw(rng, (batch, n)).T) for _ in range(count // batch))
    return np.concatenate([fit.results_["pvalue"] for fit in fits])


def print_table(title, headings, rows):
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_rejections(title, shapes, counts, rng):
    rows = (
        [name, *(f"{100 * np.mean(pvalues(draw, n, count, rng) <= 0.05):.1f}" for n, count in counts.items())]
        for name, draw in shapes.items()
    )
    print_table(f"{title}; data sets by n: {counts}", ["shape", *(f"n = {n:,}" for n in counts)], rows)


def level(rng):
    counts = {20: 2000, 50: 2000, 100: 2000, 300: 1000, 2000: 500, 20_000: 500}
    print_rejections("One group: % with p <= 0.05", ONE_GROUP | SPIKE_ON_A_SLAB, counts, rng)


def million(rng):
    smallest = {name: pvalues(draw, 10**6, 4, rng).min() for name, draw in ONE_GROUP.items()}
    name = min(smallest, key=smallest.get)
    print(f"\nSmallest p over 4 columns of a million rows of each one-group shape: {smallest[name]:.2g} ({name})")


def far_tail(rng):
    levels, count = (1e-2, 1e-3, 1e-4, 1e-5), 100_000
    found = ((name, n, pvalues(ONE_GROUP[name], n, count, rng)) for name in LEAST_FAVOURABLE for n in (30, 100))
    rows = ([name, str(n), *(str(np.sum(p <= cut)) for cut in levels)] for name, n, p in found)
    headings = ["shape", "n", *(f"p <= {cut:g} (allowed {cut * count:.0f})" for cut in levels)]
    print_table(f"One group: small p-values among {count:,} data sets", headings, rows)


def power(rng):
    print_rejections("Several groups: % with p <= 0.05", GROUPED, dict.fromkeys((20, 50, 100, 300, 2000), 500), rng)


def bic_hits(X):
    def bic(x, k):
        return GaussianMixture(k, random_state=0).fit(x).bic(x)

    return np.array([bic(x, 2) < bic(x, 1) for x in X.T[:, :, None]])


def screen(rng):
    def row(n, nulls, grouped):
        parts = [ONE_GROUP[name](rng, (1800 // len(nulls), n)) for name in nulls]
        X = np.vstack([*parts, *(GROUPED[name](rng, (200 // len(grouped), n)) for name in grouped)]).T
        cells = [str(n), "six shapes" if len(nulls) > 1 else nulls[0], "all kinds" if len(grouped) > 1 else grouped[0]]
        for hits in (SubgroupScreen().fit(X).get_support(), bic_hits(X)):
            cells += [f"{hits[1800:].mean():.0%}", f"{hits[:1800].sum() / max(hits.sum(), 1):.0%}"]
        return cells

    designs = [(n, MIXED_TABLE, list(GROUPED)) for n in (50, 100, 300)]
    designs += [(100, nulls, ["30% at 3.5 sd"]) for nulls in (MIXED_TABLE, ["normal"], ["triangular"])]
    headings = ["n", "one-group columns", "grouped columns", "found", "false", "BIC found", "BIC false"]
    print_table(
        "Screen at fdr=0.05: 1,800 one-group and about 200 grouped columns", headings, (row(*d) for d in designs)
    )


def empty_screens(rng):
    """With no grouped column, the false discovery rate is the chance of any hit."""
    sizes = [(30, 300), (100, 300), (100, 10)]
    hits = np.array(
        [
            [
                [SubgroupScreen().fit(draw(rng, (width, n)).T).get_support().sum() for _ in range(8)]
                for n, width in sizes
            ]
            for draw in ONE_GROUP.values()
        ]
    )
    rows = (
        [f"{n} x {width}", str(part.size), f"{np.mean(part > 0):.1%}", str(part.max())]
        for (n, width), part in zip(sizes, hits.transpose(1, 0, 2), strict=True)
    )
    print_table("Screens of tables of one one-group shape", ["table", "tables", "with any hit", "most hits"], rows)


def cutoffs(rng):
    def row(name):
        X = GROUPED[name](rng, (100, 200)).T
        quick = SubgroupScreen().fit(X).results_["cutoff"]
        full = [EvolutionaryGMM(2, random_state=0).fit(x[:, None]).boundaries_[0] for x in X.T]
        return [name, *(f"{gap:.2f}" for gap in np.nanquantile(np.abs(quick - full), [0.5, 0.95]))]

    names = ("30% at 3.5 sd", "5% at 6 sd", "skewed groups 4 sd apart", "30% at 4 sd, 17% at a floor")
    title = "Distance from EvolutionaryGMM's cut-off, in group standard deviations; 100 columns of 200 rows"
    print_table(title, ["shape", "median", "95th percentile"], map(row, names))


TABLES = (level, million, far_tail, power, screen, empty_screens, cutoffs)


def run(names=()):
    """Print the named tables, or all of them."""
    for seed, table in enumerate(TABLES, start=1):
        if not names or table.__name__ in names:
            table(np.random.default_rng(seed))


if __name__ == "__main__":
    run(sys.argv[1:])
