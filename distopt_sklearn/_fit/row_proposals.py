"""Starts and moves for a table of any families, made by handing rows from one component to another."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations, islice, permutations

import numpy as np

from .._kernels.arrays import Array, normalise
from .._model.mixture import MixtureModel
from .partitions import partition
from .search import Candidates

_REACH = 6.0  # standard units beyond which a row pulls ever less on a start
_BATCH_CELLS = 2**22  # of the memberships that are held at once
_MOST_SPLITS = 12
_MOST_SWAPS = 10
_REPLANTS = 4
_SOFTENINGS = 6
_CONSENSUS, _ALIKE = 0.5, 0.4  # the share of starts within this deviance of the best, at which moves are futile
_RUGGED, _RUGGED_PATIENCE = 15, 4  # rows per parameter
_STRANGE = 8.0  # nats below the worst row that an ordinary tail would hold


class RowProposals:
    """Proposals for one problem."""

    def __init__(self, model: MixtureModel, rng: np.random.Generator) -> None:
        self.model, self.rng, self.counts = model, rng, model.observations.counts[0]

    @cached_property
    def patience(self) -> int:
        """With few rows for the parameters there are many optima, and a round of random moves tries few of them."""
        return _RUGGED_PATIENCE if self.counts.sum() < _RUGGED * self.model.components.n_parameters else 1

    @cached_property
    def features(self) -> Array:
        # Far rows are drawn in but keep their order, so that neither strays nor a distant group decide every start.
        return _REACH * np.arcsinh(self.model.components.features() / _REACH)

    def starts(self, count: int, method: str = "auto") -> Array:
        """Return (count, p) theta; ``method`` is "auto" or one of scikit-learn's ``init_params``."""
        if self.model.k == 1:
            return self.model.start(np.ones((1, 1, len(self.counts))))
        size = max(_BATCH_CELLS // (max(self.model.k, len(self.features)) * len(self.counts)), 1)
        chunks = (range(first, min(first + size, count)) for first in range(0, count, size))
        parts = (partition(self.features, self.counts, self.model.k, chunk, method, self.rng) for chunk in chunks)
        return np.concatenate([self.model.start(self._robust(memberships)) for memberships in parts])

    def _robust(self, memberships: Array) -> Array:
        """Return memberships in which a part's remote rows count for less, so that a stray does not stretch it."""
        remoteness = np.minimum(np.square(np.sinh(self.features / _REACH)).mean(axis=0), 1e30)
        weighted = (memberships + 1e-70) / (1 + remoteness) ** 2
        return weighted * ((memberships @ self.counts + 1e-9) / (weighted @ self.counts))[..., None]

    def wanted(self, found: Candidates, starts: Candidates) -> Array:
        return ((starts.agreement(_ALIKE) < _CONSENSUS) | (found.flaw[:, 0] > 0)) & (self.model.k > 1)

    def moves(self, theta: Array, problems: Array) -> Array:
        return self._fitted(_Moves(self, theta[0]).every())[None]

    def absorbing(self, theta: Array, host: "RowProposals") -> Array:
        """Return starts for a ``host`` without a background, in which each component in turn takes the strays."""
        memberships = _Moves(self, theta).memberships
        strays = np.maximum(1 - memberships.sum(axis=0), 0.0)
        k, takers = self.model.k, np.eye(self.model.k)
        starts = host._fitted(memberships + np.outer(taker, strays) for taker in takers)
        # A start leans on the pooled spread, which the strays inflate, so the other normals keep their own.
        first_spread = k * len(self.model.components.features())
        spreads, own = host.model.own(starts)[:, first_spread:], self.model.own(theta[None])[:, first_spread:]
        np.copyto(spreads, own, where=takers.repeat(own.shape[1] // k, axis=1) == 0)
        return starts

    def mutants(self, theta: Array) -> Array:
        """Return one random move of each of (b, p) theta."""
        return self._fitted(_Moves(self, own).any() for own in theta)

    def _fitted(self, memberships: Iterable[Array]) -> Array:
        memberships, size = iter(memberships), max(_BATCH_CELLS // (self.model.k * len(self.counts)), 1)
        chunks = iter(lambda: list(islice(memberships, size)), [])
        return np.concatenate([self.model.start(np.array(chunk) + 1e-60) for chunk in chunks])


def rescue(model: MixtureModel, theta: Array, sample_size: int) -> Array:
    """Return starts that give a component to rows that fit far worse than a tail would: a class too rare to sample."""
    proposals = RowProposals(model, np.random.default_rng(0))
    moves = _Moves(proposals, theta)
    place = min(3 * len(moves.log_density) // sample_size, len(moves.log_density) - 1)
    strangers = moves.log_density < np.partition(moves.log_density, place)[place] - np.log(place) - _STRANGE
    if model.k == 1 or not strangers.any():
        return theta[None][:0]
    return proposals._fitted(moves.given(freed, strangers) for freed in moves.spare[:2])


class _Moves:
    """The (k, n) memberships that one move makes of a fitted mixture's."""

    def __init__(self, proposals: RowProposals, theta: Array) -> None:
        self.proposals, self.rng, self.counts = proposals, proposals.rng, proposals.counts
        with np.errstate(all="ignore"):
            (self.joint,), strays = proposals.model.sources(theta[None])
        self.joint = np.fmax(self.joint, -1e200)
        self.k, self.strays, self.memberships = (
            len(self.joint),
            None if strays is None else strays[0],
            self.joint.copy(),
        )
        self.log_density = normalise(self.memberships, None, self.strays)

    def every(self) -> Iterator[Array]:
        pairs = list(permutations(self.spare, 2))
        if len(pairs) > _MOST_SPLITS:
            # Favour moving the components that would be missed least into those that look most like two.
            gains = [self._halves(own)[1] for own in self.memberships]
            missed, whole = np.argsort(self.spare), np.argsort(np.argsort(gains)[::-1])
            keys = np.array([(1 + missed[freed]) * (1 + whole[split]) for freed, split in pairs])
            pairs = [pairs[at] for at in np.argsort(keys * self.rng.gamma(3, size=len(keys)))[:_MOST_SPLITS]]
        yield from (self.split(*pair) for pair in pairs)
        yield from (self.replanted(self.spare[turn % 2]) for turn in range(_REPLANTS))
        yield from (self.softened() for _ in range(_SOFTENINGS))
        kinds = self.proposals.model.components.kinds
        unlike = [pair for pair in combinations(range(self.k), 2) if kinds[pair[0]] != kinds[pair[1]]]
        yield from (self.swapped(*unlike[at]) for at in self.rng.permutation(len(unlike))[:_MOST_SWAPS])

    def any(self) -> Array:
        (freed, split), sort = self.rng.permutation(self.k)[:2], self.rng.integers(4)
        return self.softened() if sort == 0 else self.replanted(freed) if sort == 1 else self.split(freed, split)

    @cached_property
    def spare(self) -> Array:
        """The components from least to most missed."""
        left = np.maximum(1 - self.memberships, 1e-12)
        return np.argsort((-np.log(left) @ self.counts).round(6), kind="stable")

    def _without(self, freed: int) -> Array:
        rest = self.joint.copy()
        rest[freed] = -np.inf
        normalise(rest, None, self.strays)
        return rest

    def split(self, freed: int, split: int) -> Array:
        """Leave one component's rows to the others, and give it half of another's."""
        rest = self._without(freed)
        far_side = self._halves(rest[split])[0]
        rest[freed], rest[split] = rest[split] * far_side, rest[split] * ~far_side
        return rest

    def given(self, freed: int, rows: Array) -> Array:
        return np.where(rows, np.arange(self.k)[:, None] == freed, self._without(freed))

    def replanted(self, freed: int) -> Array:
        """Start a component afresh on the neighbours of a row, favouring rows that the mixture fits badly."""
        features, n = self.proposals.features, len(self.counts)
        drawn = self.rng.integers(n, size=self.rng.choice([1, max(n // 8, 1)]))
        offsets = features - features[:, drawn[self.log_density[drawn].round(6).argmin()], None]
        distances = np.einsum("fn,fn->n", offsets, offsets)
        size = int(min(6 * max(n / self.k / 6, 1.0) ** self.rng.random(), n - 1))
        return self.given(freed, distances <= np.partition(distances, size)[size] * (1 + 1e-9))

    def softened(self) -> Array:
        """Share some rows out evenly: a component with many parameters holds on to the very rows it was fitted to."""
        loosened = self.rng.random(len(self.counts)) < self.rng.uniform(0.1, 0.6)
        return np.where(loosened, self.memberships.mean(axis=0), self.memberships)

    def swapped(self, first: int, second: int) -> Array:
        memberships = self.memberships.copy()
        memberships[[first, second]] = memberships[[second, first]]
        return memberships

    def _halves(self, memberships: Array) -> tuple[Array, float]:
        """Return which rows lie beyond a component's centre along a long axis, and how bimodal it is there."""
        features, rows = self.proposals.features, memberships * self.counts + 1e-60
        centred = features - (features @ rows / rows.sum())[:, None]
        along = self.rng.normal(size=len(features)) @ centred
        for _ in range(self.rng.choice([0, 4, 4])):
            axis = centred @ (along * rows)
            along = axis / (np.linalg.norm(axis) + 1e-300) @ centred
        # The share of the variance that lies between the two sides is 2 / pi for a normal, and more for two groups.
        between = (np.abs(along) @ rows) ** 2 / (along**2 @ rows * rows.sum() + 1e-300)
        return along > 1e-9, (between - 2 / np.pi) * np.sqrt(rows.sum())
