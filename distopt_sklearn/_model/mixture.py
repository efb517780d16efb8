"""The likelihood of a mixture on observations, and its EM step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.observations import Observations
from .._kernels.arrays import Array, blocks, normalise, take
from ..families._components import Components
from .background import MAX_SHARE, Background

BACKGROUND = -1  # its place in theta
_FIRST_SHARE = 0.01  # of the rows, for the background of a start
_LEAST_STRAYS = 0.1  # the rows that the background keeps, so that it can still explain a new stray


@dataclass(frozen=True, eq=False)
class MixtureModel:
    """Theta is the k log weights, the components' parameters, and the log odds of the background.

    Theta comes as (b, p) for a batch of runs, with ``problems`` (b,) to say whose observations each run is on.
    """

    components: Components
    background: Background | None = None  # of (problems, d, 1) arrays

    @property
    def k(self) -> int:
        return self.components.k

    @property
    def observations(self) -> Observations:
        return self.components.observations

    def on(self, observations: Observations) -> "MixtureModel":
        """Return the same model on a summary of its observations."""
        return (
            self
            if observations is self.observations
            else MixtureModel(self.components.on(observations), self.background)
        )

    def own(self, theta: Array) -> Array:
        """Return the components' part of theta."""
        return theta[..., self.k : BACKGROUND]

    def log_weights(self, theta: Array) -> Array:
        """Return the log share of each component among the rows that are not strays."""
        return theta[..., : self.k] - np.logaddexp.reduce(theta[..., : self.k], axis=-1, keepdims=True)

    def background_share(self, theta: Array) -> Array:
        odds = np.exp(theta[..., BACKGROUND]) * (self.background is not None)
        return np.minimum(odds / (1 + odds), MAX_SHARE)

    def assemble(self, sizes: Array, own: Array, stray_share: Array | float = _FIRST_SHARE) -> Array:
        """Return the theta of components with (b, k) rows each."""
        theta = np.empty((len(own), self.k + own.shape[1] + 1))
        sizes = sizes + (self.components.weight_prior + 1e-100)
        theta[:, : self.k], theta[:, self.k : BACKGROUND] = np.log(sizes / sizes.sum(axis=1, keepdims=True)), own
        theta[:, BACKGROUND] = 0.0 if self.background is None else np.log(stray_share / (1 - stray_share))
        return theta

    @cached_property
    def _stray_log_density(self) -> Array:
        """The (problems, n + m) log likelihood of each observation under the background."""
        background, observations = self.background, self.observations
        assert background is not None
        masses = [background.log_mass(observations.lower[:, None], observations.upper[:, None])[:, 0]]
        return np.concatenate(
            [background.log_joint_density(observations.values), *masses[: observations.lower.size]], 1
        )

    def step(self, theta: Array, problems: Array, rough: bool = False) -> tuple[Array, Array]:
        """Return the objective per row of each run, or -inf if its theta is not finite, and its next theta."""
        sound = np.isfinite(theta.sum(axis=1))
        if len(theta) <= self.components.batch_size and sound.all():
            return self._step(theta, problems, rough)
        objective, following, runs = np.full(len(theta), -np.inf), np.full(theta.shape, np.nan), np.flatnonzero(sound)
        for block in blocks(len(runs), self.components.batch_size):
            at = runs[block]
            objective[at], following[at] = self._step(theta[at], problems[at], rough)
        return objective, following

    def _step(self, theta: Array, problems: Array, rough: bool) -> tuple[Array, Array]:
        assignment = _Assignment(self, theta, problems)
        refit = self.components.sweep(self.own(theta), assignment.log_weights, problems, assignment, rough)
        objective, total = assignment.log_likelihood + refit.log_prior, take(self.observations.total, problems)
        if self.components.weight_prior:
            objective += self.components.weight_prior * assignment.log_weights.sum(axis=1)
        if self.background is None:
            return objective / total, self.assemble(refit.sizes, refit.theta)
        stray_share = 1 - refit.sizes.sum(axis=1) / (total + assignment.unseen)
        stray_share = np.clip(stray_share, _LEAST_STRAYS / np.maximum(total, 10), MAX_SHARE)
        return objective / total, self.assemble(refit.sizes, refit.theta, stray_share)

    def sources(self, theta: Array) -> tuple[Array, Array | None]:
        """Return the (b, k, n) log weighted densities of a table's rows, and the (b, n) ones of the background."""
        assignment = _Assignment(self, theta, np.zeros(len(theta), dtype=np.intp))
        return self.components.log_joint(self.own(theta), assignment.log_weights), assignment.strays(slice(None))

    def start(self, memberships: Array) -> Array:
        """Return the theta fitted to (b, k, n) memberships of a table's rows."""
        return self.assemble(memberships @ self.observations.counts[0], self.components.start(memberships))

    def carried(self, theta: Array, summary: "MixtureModel") -> Array:
        """Return the (b, p) theta that stands here for one fitted to a summary."""
        own = self.components.carried(summary.own(theta), summary.components)
        return np.concatenate([theta[:, : self.k], own, theta[:, BACKGROUND:]], axis=1)


class _Assignment:
    """The E-step of a batch of runs, which keeps their log-likelihoods as the blocks go by."""

    def __init__(self, model: MixtureModel, theta: Array, problems: Array) -> None:
        self.model, self.problems = model, problems
        self.log_weights, self.log_share = model.log_weights(theta), None
        if model.background is not None:
            share = model.background_share(theta)[:, None]
            self.log_weights, self.log_share = self.log_weights + np.log1p(-share), np.log(share)
        self.log_likelihood = -take(model.observations.log_widths, problems)
        self.unseen: Array | float = 0.0

    def strays(self, block: slice) -> Array | None:
        if self.log_share is None:
            return None
        return take(self.model._stray_log_density[:, block], self.problems) + self.log_share

    def __call__(self, block: slice, joint: Array) -> Array:
        observations = self.model.observations
        counts = take(observations.counts[:, block], self.problems)
        if not (observations.truncated and block.start == observations.n_rows):
            self.log_likelihood = self.log_likelihood + np.vecdot(normalise(joint, counts, self.strays(block)), counts)
            return joint
        # The rows that the window hid are missing data.
        log_masses, total = normalise(joint, None, self.strays(block)), take(observations.total, self.problems)
        self.log_likelihood = self.log_likelihood + np.vecdot(log_masses, counts) - total * log_masses[:, -1]
        counts = counts + np.zeros(log_masses.shape)
        counts[:, -3:-1] = total[:, None] * np.exp(log_masses[:, -3:-1] - log_masses[:, -1:])
        self.unseen = counts[:, -3:-1].sum(axis=1)
        return joint * counts[:, None]
