"""The moves of the search, which swap, split, merge and soften the components of one mixture in place."""

import numpy as np

from .._kernels.arrays import Array
from .t_batch import Mixtures
from .t_model import Model


def breed(
    model: Model, parents: Array, mates: Array, crossed: Array, mutated: Array, rng: np.random.Generator
) -> Array:
    """Return the children of (b, p) states; the masks say which take components from their mate, and which mutate."""
    children, donors = model.decode(parents.copy()), model.decode(mates)
    for index in np.flatnonzero(crossed | mutated).tolist():
        child = _Individual(children, index, rng)
        if crossed[index]:
            child.swap(_Individual(donors, index, rng))
        if mutated[index]:
            child.mutate(model)
        child.weights /= child.weights.sum()
    return model.encode(children)


class _Individual:
    def __init__(self, mixtures: Mixtures, index: int, rng: np.random.Generator) -> None:
        self.weights, self.means = mixtures.weights[index], mixtures.means[index]
        self.covariances, self.rng = mixtures.covariances[index], rng
        self.k, self.d = self.means.shape
        self.independent = self.covariances.ndim == 2

    def swap(self, donor: "_Individual") -> None:
        """Take some of the donor's components, each in place of the most similar one."""
        for taken in self.rng.permutation(self.k)[: self.rng.integers(1, self.k // 2 + 1)]:
            place = np.argmin(self._distances(donor, taken))
            self.weights[place], self.means[place] = donor.weights[taken], donor.means[taken]
            self.covariances[place] = donor.covariances[taken]

    def mutate(self, model: Model) -> None:
        move = self.rng.random()
        if move < 0.3:
            self._soften()
            return
        freed = self._pick(1 / np.sqrt(self.weights + 1e-9))
        if move < 0.7:
            self._merge(freed)
        if move < 0.8:
            self._split(freed)
        else:
            self._replant(freed, model)

    def _soften(self) -> None:
        """Blur the covariances, which otherwise hold on to the very rows that they were fitted to."""
        share = self.rng.uniform(0.1, 0.9)
        target = np.tensordot(self.weights, self.covariances, 1) if self.rng.random() < 0.5 else self.covariances
        if not self.independent and self.rng.random() < 0.5:
            target = target * np.eye(self.d)
        self.covariances[:] = (1 - share) * self.covariances + share * target
        for component in range(self.k):
            self.means[component] += 0.7 * share * self._direction(component)

    def _merge(self, freed: int) -> None:
        """Pour a component into a neighbour, keeping their joint moments."""
        closeness = 1 / (self._distances(self, freed) + 1e-9) ** 2
        closeness[freed] = 0.0
        kept = self._pick(closeness)
        total = self.weights[kept] + self.weights[freed]
        share, gap = self.weights[freed] / total, self.means[freed] - self.means[kept]
        self.covariances[kept] *= 1 - share
        self.covariances[kept] += share * (self.covariances[freed] + (1 - share) * self._square(gap))
        self.means[kept] += share * gap
        self.weights[kept] = total

    def _split(self, freed: int) -> None:
        """Cut another component in two, side by side or as core and halo."""
        chance = self.weights.copy()
        chance[freed] = 0.0
        cut = self._pick(chance)
        share = self.rng.uniform(0.15, 0.5)
        self.weights[[freed, cut]] = self.weights[cut] * np.array([share, 1 - share])
        if self.rng.random() < 0.15:
            self.means[freed], self.covariances[freed] = self.means[cut], 2 * self.covariances[cut]
            self.covariances[cut] *= 0.5
            return
        gap, odds = 0.85 * self._direction(cut), np.sqrt((1 - share) / share)
        self.means[freed] = self.means[cut] + gap * odds
        self.means[cut] -= gap / odds
        self.covariances[[freed, cut]] = self.covariances[cut] - self._square(gap)

    def _replant(self, freed: int, model: Model) -> None:
        """Start a component afresh on the neighbours of a row, favouring rows that the others fit badly."""
        table = model.table
        variances = self._variances()
        others = np.flatnonzero(np.arange(self.k) != freed)
        rows = self.rng.integers(table.n_rows, size=self.rng.choice([1, 30]))
        misfit = (table.filled.T[rows, None] - self.means[others]) ** 2 / variances[others]
        misfit = misfit.sum(axis=2)
        row = np.argmax(misfit.min(axis=1))
        host = others[np.argmin(misfit[row])]
        distances = (1 / variances[host]) @ (table.filled - table.filled[:, rows[row], None]) ** 2
        fewest = model.fewest_rows + 2
        size = int(min(fewest * max(table.n_rows / self.k / fewest, 1.0) ** self.rng.random(), table.n_rows)) - 1
        near = np.flatnonzero(distances <= np.partition(distances, size)[size] * (1 + 1e-9))
        values, shares = table.filled[:, near], table.shares[near]
        self.weights[freed], self.means[freed] = shares.sum(), values @ shares / shares.sum()
        values = (values - self.means[freed, :, None]) * np.sqrt(shares / shares.sum())
        spread = np.vecdot(values, values) if self.independent else values @ values.T
        self.covariances[freed] = spread + self.covariances[host] / len(near)

    def _direction(self, component: int) -> Array:
        """Return a step of one standard deviation: along one column, towards the long axis, or anywhere."""
        covariance, kind = self.covariances[component], self.rng.integers(3)
        pull = self.rng.standard_normal(self.d)
        if kind == 0:
            pull *= np.arange(self.d) == self.rng.integers(self.d)
        apply = np.multiply if self.independent else np.matmul
        for _ in range(4 * (kind == 1)):
            pull = apply(covariance, pull)
            pull /= np.abs(pull).max()
        if kind == 2 and not self.independent:
            return np.linalg.cholesky(covariance * (1 + 1e-9 * np.eye(self.d))) @ pull / np.linalg.norm(pull)
        step = apply(covariance, pull)
        return step / np.sqrt(step @ pull)

    def _distances(self, other: "_Individual", component: int) -> Array:
        """Return how far each component lies from one of another mixture, column by column (Bhattacharyya)."""
        own, theirs = self._variances(), other._variances()[component]
        gaps = (self.means - other.means[component]) ** 2 / (own + theirs)
        return (gaps + np.log((own + theirs) ** 2 / (4 * own * theirs))).sum(axis=1)

    def _variances(self) -> Array:
        return self.covariances if self.independent else self.covariances.diagonal(0, 1, 2)

    def _square(self, vector: Array) -> Array:
        return vector * vector if self.independent else np.outer(vector, vector)

    def _pick(self, chance: Array) -> int:
        running = np.cumsum(chance)
        return int(np.searchsorted(running[:-1], self.rng.random() * running[-1], side="right"))
