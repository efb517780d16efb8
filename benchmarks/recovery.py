"""How near each fitter comes to the true groups, from every seed, and how often it counts them rightly."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

from distopt_sklearn import EMGMM, EvolutionaryGMM, MixtureSelector

from .peers import mclust, scikit_learn
from .problems import FAMILIES, Problem, generated, labelled
from .tables import table

OURS, PUBLISHED = "`EvolutionaryGMM`", "`as_published`"
STRAY_FAMILIES = ("2% strays", "2% coded -999")
ABLATIONS = (
    {"shape": "normal"},
    {"shrinkage": 0},
    {"background": False},
    {"resolution": None},
    {"censoring": None},
    {"binning": "uniform"},
    {"overlap_tolerance": 1},
    {"assignment": "posterior"},
    {"objective": "likelihood"},
)


def our_labels(make, problems, seed=0, **options):
    return [make(p.k, random_state=seed, **options).fit_predict(p.X) for p in problems]


def scikit_learn_labels(problems, seed=0, **options):
    return [scikit_learn.fit(p.X, p.k, seed, **options).predict(p.X) for p in problems]


def mclust_labels(problems):
    return [fit.labels for fit in mclust.fit_all([(p.X, p.k, p.k) for p in problems])]


SEEDED = {
    OURS: partial(our_labels, EvolutionaryGMM),
    "`EMGMM`": partial(our_labels, EMGMM),
    "`GaussianMixture`": scikit_learn_labels,
    "`GaussianMixture`, 10 starts": partial(scikit_learn_labels, n_init=10),
}
FITTERS = SEEDED | ({"mclust": mclust_labels} if mclust.AVAILABLE else {})


def scores(measure, problems, fitters):
    """Return each fitter's score on each problem."""
    return {name: np.array(list(map(measure, problems, label(problems)))) for name, label in fitters.items()}


def ranked(values, best, style):
    """Format a row, with its best value in bold."""
    top = format(best(values), style)
    return [f"**{text}**" if text == top else text for text in (format(value, style) for value in values)]


def by_name(title, problems, found, best=min, style=".3f"):
    """Tabulate the mean score over the problems of each name, and over all."""
    names = np.array([p.name for p in problems])
    groups = {name: names == name for name in dict.fromkeys(names)} | {"mean": np.full(len(names), True)}
    if STRAY_FAMILIES[0] in groups:
        groups["mean without strays and codes"] = ~np.isin(names, STRAY_FAMILIES)
    rows = ([name, *ranked([s[kept].mean() for s in found.values()], best, style)] for name, kept in groups.items())
    return table(title, ["data", *found], rows)


def ablation_rows(problems, full, columns):
    names = np.array([p.name for p in problems])
    for options in ({}, *ABLATIONS):
        label = partial(our_labels, EvolutionaryGMM, **options)
        real = np.mean(list(map(Problem.agreement, columns, label(columns))))
        if not options:
            yield ["defaults", f"{full.mean():.3f}", "", "", f"{real:.3f}"]
            continue
        change = np.array(list(map(Problem.regret, problems, label(problems)))) - full
        worst = max(FAMILIES, key=lambda name: change[names == name].mean())
        [(parameter, value)] = options.items()
        yield [
            f"`{parameter}={value!r}`".replace("'", '"'),
            f"{(full + change).mean():.3f}",
            f"{change.mean():+.4f} ± {change.std() / np.sqrt(len(change)):.4f}",
            f"{worst}, {change[names == worst].mean():+.3f}",
            f"{real:.3f}",
        ]


def seed_rows(sets, n_seeds):
    def cells(label, problems):
        runs = zip(*(label(problems, seed) for seed in range(n_seeds)), strict=True)
        least = np.array([min(adjusted_rand_score(first, other) for other in others) for first, *others in runs])
        return [f"{np.sum(least >= 0.99)} of {len(least)}", f"{least.min():.2f}"]

    for name, label in SEEDED.items():
        yield [name, *(cell for problems in sets for cell in cells(label, problems))]


def right_counts(problems, most):
    chosen = {
        "`MixtureSelector`": [MixtureSelector(None, most, random_state=0).fit(p.X).n_components_ for p in problems],
        "`GaussianMixture`, BIC": [scikit_learn.fit_by_bic(p.X, most).n_components for p in problems],
    }
    if mclust.AVAILABLE:
        chosen["mclust, BIC"] = [fit.n_components for fit in mclust.fit_all([(p.X, 1, most) for p in problems])]
    return {name: np.equal(counts, [p.k for p in problems]) for name, counts in chosen.items()}


def tables(quick: bool) -> Iterator[str]:
    count, few, counted, n_seeds, most = (1, 1, 1, 2, 2) if quick else (24, 3, 12, 5, 8)
    problems, subset, (columns, wide) = generated(count), generated(few), labelled()
    if quick:
        columns, wide = columns[:1], wide[:1]
    budget = {"n_generations": 5} if quick else {}
    published = {PUBLISHED: partial(our_labels, EvolutionaryGMM.as_published, **budget)}

    regrets = scores(Problem.regret, problems, FITTERS)
    yield by_name(f"**Regret**, lower is better; {count} columns of each family.", problems, regrets)
    paired = {name: FITTERS[name] for name in (OURS, "`GaussianMixture`")} | published
    title = f"**Regret of the published method**, on the first {few} columns of each family."
    yield by_name(title, subset, scores(Problem.regret, subset, paired))
    title = "**Labelled real columns**: ARI, higher is better."
    yield by_name(title, columns, scores(Problem.agreement, columns, FITTERS | published), max, ".2f")
    yield by_name("**Labelled real tables**: ARI.", wide, scores(Problem.agreement, wide, FITTERS), max, ".2f")
    yield table(
        "**What each default is worth**: one parameter changed at a time, on the same columns.",
        ["`EvolutionaryGMM`", "regret", "change ± standard error", "family hurt most", "ARI, real columns"],
        ablation_rows(problems, regrets[OURS], columns),
    )
    kinds = {"generated": subset, "real columns": columns, "real tables": wide}
    yield table(
        f"**Agreement between {n_seeds} seeds**: data sets on which all match the first at an ARI of 0.99 or more.",
        ["fitter", *(heading for kind in kinds for heading in (kind, "least ARI"))],
        seed_rows(kinds.values(), n_seeds),
    )
    unknown = generated(counted, groups=(1, 2, 3, 4))
    title = f"**The right number of groups**, chosen from 1 to {most}; {counted} columns of each family, with 1 to 4."
    yield by_name(title, unknown, right_counts(unknown, most), max, ".0%")
