"""The one search: race the starts, then move components of the best mixture for as long as that gains.

It runs on a batch of problems, and each fares as it would alone. A solver and its proposals say what a theta means.
"""

from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from .._kernels.arrays import Array

SAME_OPTIMUM = 0.05  # the deviance between two runs that found one optimum
_MOST_TURNS = 2  # of each kind of move
_MOST_MOVES = 24  # that are raced in one round
_RIVAL_MARGIN, _MOST_RIVALS = 8.0, 6  # a resample seldom overturns a larger lead in deviance


class Flaw(IntEnum):
    """What ranks a candidate below all with a lesser flaw, whatever their losses."""

    NONE = 0
    COLLAPSED = 1
    OVER_CAP = 2
    EMPTY = 3  # a place that holds no candidate


class Candidates(NamedTuple):
    """Mixtures on (problems, candidates) axes."""

    theta: Array
    loss: Array  # on the scale of a deviance
    flaw: Array
    converged: Array

    @classmethod
    def unrun(cls, theta: Array) -> "Candidates":
        shape = theta.shape[:2]
        return cls(theta.copy(), np.full(shape, np.inf), np.full(shape, Flaw.EMPTY), np.zeros(shape, dtype=bool))

    def order(self) -> Array:
        """Return each problem's candidates from best to worst."""
        # Rounding error must not decide between equals, or the units of a column would steer the search.
        loss = np.minimum(self.loss, 1e200)
        return np.lexsort(((loss - loss.min(axis=1, keepdims=True)).round(6), self.flaw))

    def picked(self, places: Array) -> "Candidates":
        return Candidates(*(part[np.arange(len(places))[:, None], places] for part in self))

    def ranked(self) -> "Candidates":
        return self.picked(self.order())

    def first(self, count: int) -> "Candidates":
        return Candidates(*(part[:, :count] for part in self))

    def joined(self, other: "Candidates", problems: Array) -> "Candidates":
        """Return these ranked with more candidates for some of the problems."""
        more = Candidates.unrun(self.theta[:, :1].repeat(other.loss.shape[1], axis=1))
        for padded, part in zip(more, other, strict=True):
            padded[problems] = part
        return Candidates(*(np.concatenate(parts, axis=1) for parts in zip(self, more, strict=True))).ranked()

    def agreement(self, margin: float) -> Array:
        """Return the share of each problem's ranked candidates that came within ``margin`` of its best."""
        return ((self.flaw == self.flaw[:, :1]) & (self.loss <= self.loss[:, :1] + margin)).mean(axis=1)

    def leading(self, count: int, margin: Array | float) -> Array:
        """Return which ranked candidates stand for the best few optima, within ``margin`` of the best."""
        loss = np.minimum(self.loss, 1e200)
        kept = (self.flaw == self.flaw[:, :1]) & (loss <= loss[:, :1] + np.reshape(margin, (-1, 1)))
        kept[:, 1:] &= loss[:, 1:] - loss[:, :-1] > SAME_OPTIMUM
        return kept & (kept.cumsum(axis=1) <= count)

    def leaders(self, count: int, margin: Array | float) -> "Candidates":
        """Return the ``leading`` candidates, with empty places where a problem has fewer than another."""
        kept = self.leading(count, margin)
        marked = self._replace(loss=np.where(kept, self.loss, np.inf), flaw=np.where(kept, self.flaw, Flaw.EMPTY))
        return marked.picked((~kept).argsort(axis=1, kind="stable")[:, : kept.sum(axis=1).max()])


class Solver(Protocol):
    """Takes starts to nearby optima."""

    @property
    def k(self) -> int: ...

    def least_gain(self, problems: Array) -> Array:
        """Return the gain in deviance that stands above the noise of this solver's convergence."""

    def promise(self, theta: Array, problems: Array) -> Array:
        """Return a cheap guess at the loss that each of (b, p) starts leads to."""

    def race(self, starts: Array, problems: Array, to_beat: Array | float | None) -> Candidates:
        """Return ranked candidates from (problems, starts, p) theta.

        A run is given up once it can beat neither its problem's leader nor ``to_beat``; None runs them all out.
        """


class Proposals(Protocol):
    """Suggests how to escape a local optimum."""

    @property
    def patience(self) -> int:
        """The rounds without a gain that end the search."""

    def wanted(self, found: Candidates, starts: Candidates) -> Array:
        """Return which problems may have a better optimum than was found, given where their starts ended."""

    def moves(self, theta: Array, problems: Array) -> Array:
        """Return (problems, moves, p) starts near each problem's best theta."""


def search(solver: Solver, starts: Array, *proposals: Proposals) -> Candidates:
    """Return the ranked optima that (problems, starts, p) theta lead to.

    Each kind of move is tried until it fails, and again whenever another kind has gained since.
    """
    found = first = solver.race(starts, np.arange(len(starts)), np.inf)
    untried = np.ones((len(proposals), len(starts)), dtype=bool)
    for turn in range(_MOST_TURNS * len(proposals)):
        if untried[kind := turn % len(proposals)].any():
            wanted = untried[kind] & proposals[kind].wanted(found, first)
            found, gained = _improved(solver, found, proposals[kind], wanted)
            untried |= gained
            untried[kind] = False
    return found


def _improved(solver: Solver, found: Candidates, proposals: Proposals, wanted: Array) -> tuple[Candidates, Array]:
    """Return the candidates after rounds of one kind of move, and which problems gained."""
    # A flawed leader is a last resort, and worth more tries at escaping.
    patience, ever = wanted * (proposals.patience + 2 * (found.flaw[:, 0] > Flaw.NONE)), np.zeros_like(wanted)
    for _ in range(2 * solver.k * proposals.patience + 2):
        if not len(going := np.flatnonzero(patience > 0)):
            break
        loss, flaw = found.loss[going, 0] - solver.least_gain(going), found.flaw[going, 0]
        moves = _most_promising(solver, proposals.moves(found.theta[going, 0], going), going)
        moved = solver.race(moves, going, np.where(flaw == Flaw.NONE, loss, np.inf))
        gained = (moved.flaw[:, 0] < flaw) | ((moved.flaw[:, 0] == flaw) & (moved.loss[:, 0] < loss))
        found = found.joined(moved, going)
        patience[going], ever[going] = np.where(gained, proposals.patience, patience[going] - 1), ever[going] | gained
    return found, ever


def rivals(solver: Solver, best: Candidates, *proposals: Proposals) -> Candidates:
    """Return the ranked optima around one problem's best that a resample might prefer."""
    only, starts = np.zeros(1, dtype=np.intp), best.theta[:, :1]
    moves = [_most_promising(solver, kind.moves(starts[:, 0], only), only) for kind in proposals]
    return solver.race(np.concatenate([starts, *moves], axis=1), only, None).leaders(_MOST_RIVALS, _RIVAL_MARGIN)


def _most_promising(solver: Solver, moves: Array, problems: Array) -> Array:
    if moves.shape[1] <= _MOST_MOVES:
        return moves
    promise = solver.promise(moves.reshape(-1, moves.shape[2]), problems.repeat(moves.shape[1]))
    return np.take_along_axis(moves, promise.reshape(len(moves), -1).argsort(axis=1)[:, :_MOST_MOVES, None], axis=1)
