"""Level and power of the subgroup test, and the screen's hits: ``python -m benchmarks.subgroups [TABLE ...]``."""

import sys
from collections.abc import Iterator

import numpy as np

from distopt_sklearn import EvolutionaryGMM, SubgroupScreen

from .inputs import ONE_GROUP_SHAPES
from .peers import scikit_learn
from .subgroup_shapes import CALIBRATED, GROUPED, HELD_OUT, SPIKE_ON_A_SLAB
from .tables import DOCS, replace_table, table

ONE_GROUP = CALIBRATED | {f"{name} (held out)": draw for name, draw in HELD_OUT.items()}
LEAST_FAVOURABLE = ("normal", "uniform", "uniform plus noise", "triangular", "log-normal(2)")


def pvalues(draw, n, count, rng):
    """Return the p-values of ``count`` data sets; the screen's are those of ``subgroup_test``."""
    batch = min(count, max(2_000_000 // n, 1), 10_000)
    fits = (SubgroupScreen().fit(draw(rng, (batch, n)).T) for _ in range(count // batch))
    return np.concatenate([fit.results_["pvalue"] for fit in fits])


def rejections(title, shapes, counts, rng):
    rows = (
        [name, *(f"{100 * np.mean(pvalues(draw, n, count, rng) <= 0.05):.1f}" for n, count in counts.items())]
        for name, draw in shapes.items()
    )
    return table(f"{title}; data sets by n: {counts}", ["shape", *(f"n = {n:,}" for n in counts)], rows)


def level(rng, quick):
    counts = {50: 10} if quick else {20: 2000, 50: 2000, 100: 2000, 300: 1000, 2000: 500, 20_000: 500}
    return rejections("One group: % with p <= 0.05", ONE_GROUP | SPIKE_ON_A_SLAB, counts, rng)


def million(rng, quick):
    n = 100 if quick else 10**6
    smallest = {name: pvalues(draw, n, 4, rng).min() for name, draw in ONE_GROUP.items()}
    name = min(smallest, key=smallest.get)
    return f"Smallest p over 4 columns of {n:,} rows of each one-group shape: {smallest[name]:.2g} ({name})"


def far_tail(rng, quick):
    levels, count = (1e-2, 1e-3, 1e-4, 1e-5), 10 if quick else 100_000
    found = ((name, n, pvalues(ONE_GROUP[name], n, count, rng)) for name in LEAST_FAVOURABLE for n in (30, 100))
    rows = ([name, str(n), *(str(np.sum(p <= cut)) for cut in levels)] for name, n, p in found)
    headings = ["shape", "n", *(f"p <= {cut:g} (allowed {cut * count:.0f})" for cut in levels)]
    return table(f"One group: small p-values among {count:,} data sets", headings, rows)


def power(rng, quick):
    counts = {50: 10} if quick else dict.fromkeys((20, 50, 100, 300, 2000), 500)
    return rejections("Several groups: % with p <= 0.05", GROUPED, counts, rng)


def bic_hits(X):
    return np.array([scikit_learn.fit_by_bic(x, 2).n_components == 2 for x in X.T[:, :, None]])


def screen(rng, quick):
    single, several = (18, 13) if quick else (1800, 200)

    def row(n, nulls, grouped):
        parts = [ONE_GROUP[name](rng, (single // len(nulls), n)) for name in nulls]
        X = np.vstack([*parts, *(GROUPED[name](rng, (several // len(grouped), n)) for name in grouped)]).T
        cells = [str(n), "six shapes" if len(nulls) > 1 else nulls[0], "all kinds" if len(grouped) > 1 else grouped[0]]
        for hits in (SubgroupScreen().fit(X).get_support(), bic_hits(X)):
            cells += [f"{hits[single:].mean():.0%}", f"{hits[:single].sum() / max(hits.sum(), 1):.0%}"]
        return cells

    designs = [(n, ONE_GROUP_SHAPES, list(GROUPED)) for n in (50, 100, 300)]
    designs += [(100, nulls, ["30% at 3.5 sd"]) for nulls in (ONE_GROUP_SHAPES, ["normal"], ["triangular"])]
    headings = ["n", "one-group columns", "grouped columns", "found", "false", "BIC found", "BIC false"]
    return table(
        f"Screen at fdr=0.05: {single:,} one-group and about {several} grouped columns",
        headings,
        (row(*d) for d in designs),
    )


def empty_screens(rng, quick):
    """With no grouped column, the false discovery rate is the chance of any hit."""
    sizes, repeats = ([(30, 5)], 1) if quick else ([(30, 300), (100, 300), (100, 10)], 8)
    hits = np.array(
        [
            [
                [SubgroupScreen().fit(draw(rng, (width, n)).T).get_support().sum() for _ in range(repeats)]
                for n, width in sizes
            ]
            for draw in ONE_GROUP.values()
        ]
    )
    rows = (
        [f"{n} x {width}", str(part.size), f"{np.mean(part > 0):.1%}", str(part.max())]
        for (n, width), part in zip(sizes, hits.transpose(1, 0, 2), strict=True)
    )
    return table("Screens of tables of one one-group shape", ["table", "tables", "with any hit", "most hits"], rows)


def cutoffs(rng, quick):
    count = 3 if quick else 100

    def row(name):
        X = GROUPED[name](rng, (count, 200)).T
        rough = SubgroupScreen().fit(X).results_["cutoff"]
        full = [EvolutionaryGMM(2, random_state=0).fit(x[:, None]).boundaries_[0] for x in X.T]
        return [name, *(f"{gap:.2f}" for gap in np.nanquantile(np.abs(rough - full), [0.5, 0.95]))]

    names = ("30% at 3.5 sd", "5% at 6 sd", "skewed groups 4 sd apart", "30% at 4 sd, 17% at a floor")
    title = f"Distance from EvolutionaryGMM's cut-off, in group standard deviations; {count} columns of 200 rows"
    return table(title, ["shape", "median", "95th percentile"], map(row, names))


TABLES = (level, million, far_tail, power, screen, empty_screens, cutoffs)


def tables(quick: bool, names=()) -> Iterator[str]:
    """Yield the named tables, or all of them."""
    for seed, make in enumerate(TABLES, start=1):
        if not names or make.__name__ in names:
            yield make(np.random.default_rng(seed), quick)


def write(texts):
    """Put the tables on the subgroup test's own page."""
    for text in texts:
        if "\n|" in text:
            replace_table(DOCS / "subgroup-test.md", text)


if __name__ == "__main__":
    for text in tables(False, sys.argv[1:]):
        print(text, end="\n\n", flush=True)
