"""What EvolutionaryGMM minimises: a discrepancy plus shrinkage, under a cap on the overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from .._kernels.arrays import Array, take
from .._kernels.normal import standard_density
from .._model.discrepancy import Discrepancy
from .._model.overlap import overlaps, overlaps_with_gradient
from .expected_counts import ExpectedCounts
from .gauss_newton import LocalModel
from .genes import BACKGROUND, N_EXTRAS, SKEW, decode
from .histograms import Histograms

_WIDTH_PULL, _WIDTH_SHARPNESS, _WEIGHT_PULL = 3.0, 4.0, 2.0
_SHAPE_PULL = np.array([8.0, 4.0])  # on the skew and on the tail weight
_NEAR_CAP = 0.12
CAP_SLACK = 2e-4  # the polish aims this far inside the cap, in probits, so that a near miss still meets it


@dataclass(frozen=True)
class Objective:
    """The error of (b, p) genes, each against the histogram that ``columns`` (b,) names."""

    histograms: Histograms
    discrepancy: Discrepancy
    k: int
    tolerance: float
    shrinkage: float
    background: bool
    shaped: bool = False

    @property
    def capped(self) -> bool:
        return self.tolerance < 1 and self.k > 1

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return self.histograms.gene_bounds(self.k)

    def clip(self, genes: Array, columns: Array) -> Array:
        """Return the nearest genes within the bounds."""
        return np.minimum(np.maximum(genes, take(self.bounds[0], columns)), take(self.bounds[1], columns))

    def expect(self, genes: Array, columns: Array) -> ExpectedCounts:
        return ExpectedCounts(self.histograms, genes, columns, background=self.background, shaped=self.shaped)

    def error(self, genes: Array, columns: Array, expectation: ExpectedCounts | None = None) -> Array:
        """Return the discrepancy plus the penalties, whatever the overlap."""
        expectation = expectation or self.expect(genes, columns)
        misfit = self.discrepancy.value(take(self.histograms.counts, columns), expectation.counts, columns)
        return misfit + self._penalty(genes, expectation.weights, take(self.histograms.n, columns))

    def _penalty(
        self, genes: Array, weights: Array, n: Array, gradient: Array | None = None, diagonal: Array | None = None
    ) -> Array:
        """Return the penalties, and add their slopes and curvatures to ``gradient`` and ``diagonal`` if given."""
        k, strength = self.k, self.shrinkage
        total = np.zeros(len(genes))
        if strength and k > 1:
            log_stds = genes[:, 2 * k : 3 * k]
            unlike = log_stds - log_stds.sum(axis=1, keepdims=True) / k
            spread = 1 + _WIDTH_SHARPNESS * unlike * unlike
            total += strength * (_WIDTH_PULL * np.log(spread) - _WEIGHT_PULL * np.log(k * weights)).sum(axis=1)
            if gradient is not None and diagonal is not None:
                stiffness = (2 * strength * _WIDTH_PULL * _WIDTH_SHARPNESS) / spread
                pull = stiffness * unlike
                gradient[:, 2 * k : 3 * k] += pull - pull.sum(axis=1, keepdims=True) / k
                diagonal[:, 2 * k : 3 * k] += stiffness * (1 - 1 / k)
                shares = (strength * _WEIGHT_PULL * k) * weights
                gradient[:, :k] += shares - strength * _WEIGHT_PULL
                diagonal[:, :k] += shares
        if self.background:
            # This prior on the number of strays favours half a row, so the background is thin but never absent.
            strays = n * np.exp(genes[:, BACKGROUND])
            total += 1.5 * np.log1p(strays) - 0.5 * np.log(strays)
            if gradient is not None and diagonal is not None:
                gradient[:, BACKGROUND] += 1.5 * strays / (1 + strays) - 0.5
                diagonal[:, BACKGROUND] += 0.375
        if self.shaped:
            total += genes[:, SKEW:BACKGROUND] ** 2 @ _SHAPE_PULL
            if gradient is not None and diagonal is not None:
                gradient[:, SKEW:BACKGROUND] += 2 * _SHAPE_PULL * genes[:, SKEW:BACKGROUND]
                diagonal[:, SKEW:BACKGROUND] += 2 * _SHAPE_PULL
        return total

    def local_model(self, genes: Array, columns: Array) -> LocalModel:
        """Return the error, the constraints and their derivatives, for the polish."""
        k, n = self.k, take(self.histograms.n, columns)
        expectation = self.expect(genes, columns)
        weights, stds = expectation.weights, expectation.stds
        misfit, gradient, factors = self.discrepancy.derivatives(
            take(self.histograms.counts, columns), expectation.counts, expectation.jacobian(), columns
        )
        hessian = factors @ factors.mT
        hessian *= 2
        hessian[:, :k, :k] += 1.0  # adding a constant to every log weight changes nothing else
        diagonal = hessian.reshape(len(genes), -1)[:, :: 3 * k + N_EXTRAS + 1]
        value = misfit + self._penalty(genes, weights, n, gradient, diagonal)
        units, metric = np.ones(genes.shape), np.ones(genes.shape)
        units[:, k : 2 * k] = stds
        # Damping by the information that known memberships would give makes a cautious step an EM step.
        metric[:, : 3 * k].reshape(-1, 3, k)[:] += (weights * n[:, None])[:, None]
        metric /= units * units
        return LocalModel(value, gradient, hessian, metric, units, *self._constraints(expectation))

    def _constraints(self, expectation: ExpectedCounts) -> tuple[Array, Array]:
        """Return how far each component is past the cap, and the gradients of that."""
        b, k = expectation.weights.shape
        shape = b, k * self.capped
        past, normals = np.full(shape, -1.0), np.zeros((*shape, 3 * k + N_EXTRAS))
        if not self.capped:
            return past, normals
        # The exact overlap is dear, and matters only near the cap.
        near = np.flatnonzero(expectation.binned_overlap() > self.tolerance - _NEAR_CAP)
        if len(near):
            weights = expectation.weights[near]
            shares, slopes = overlaps_with_gradient(weights, expectation.means[near], expectation.stds[near])
            # Overlap is about 2 Phi(-distance / 2), so its probit is nearly linear in the genes.
            probit = ndtri(np.maximum(shares, 1e-13) / 2)
            slopes *= (0.5 / standard_density(probit))[..., None]
            past[near], normals[near, :, : 3 * k] = probit - self._cap_probit, slopes
        return past, normals

    @cached_property
    def _cap_probit(self) -> float:
        return float(ndtri(self.tolerance / 2)) - 1.01 * CAP_SLACK

    def overlap(self, genes: Array) -> Array:
        return overlaps(*decode(genes)).max(axis=1)

    def meet_cap(self, genes: Array) -> Array:
        """Return the genes with the components of any candidate past the cap narrowed just enough to meet it."""
        over = np.flatnonzero(self.overlap(genes) > self.tolerance) if self.capped else np.empty(0, np.intp)
        if not len(over):
            return genes
        k, genes = self.k, genes.copy()
        # Components with one mean overlap however narrow they are.
        genes[over, k : 2 * k] += np.exp(genes[over, 2 * k : 3 * k]).min(axis=1, keepdims=True) * 1e-6 * np.arange(k)
        narrowing = np.zeros(3 * k + N_EXTRAS)
        narrowing[2 * k : 3 * k] = -1.0
        failing, meeting = np.full(len(over), 1e-5), np.full(len(over), 24.0)
        for _ in range(12):
            trial = np.sqrt(failing * meeting)
            meets = self.overlap(genes[over] + trial[:, None] * narrowing) <= self.tolerance
            failing, meeting = np.where(meets, failing, trial), np.where(meets, trial, meeting)
        genes[over] += meeting[:, None] * narrowing
        return genes
