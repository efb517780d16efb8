"""What Distribution Optimization minimises: a discrepancy plus the priors, under a cap on the overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from .._kernels.arrays import Array, take
from .._kernels.normal import standard_density
from .._model.discrepancy import Discrepancy
from .._model.overlap import overlaps
from .expected_counts import ExpectedCounts, Mixtures
from .gauss_newton import LocalModel
from .genes import Layout
from .histograms import Histograms
from .priors import Penalty, Priors

_NEAR_CAP = 0.12
CAP_SLACK = 2e-4  # the polish aims this far inside the cap, in probits, so that a near miss still meets it


@dataclass(frozen=True)
class Objective:
    """The error of (b, p) genes, each against the histogram that ``columns`` (b,) names."""

    layout: Layout
    histograms: Histograms
    discrepancy: Discrepancy
    priors: Priors
    tolerance: float
    straight: bool = False  # as for ``Mixtures``

    @property
    def capped(self) -> bool:
        return self.tolerance < 1 and self.layout.k > 1

    @cached_property
    def _bounds(self) -> Array:
        return self.histograms.gene_bounds(self.layout)

    def bounds(self, n_genes: int) -> tuple[Array, Array]:
        return self._bounds[0, :, :n_genes], self._bounds[1, :, :n_genes]

    def clip(self, genes: Array, columns: Array) -> Array:
        """Return the nearest genes within the bounds."""
        low, high = self.bounds(genes.shape[1])
        return np.minimum(np.maximum(genes, take(low, columns)), take(high, columns))

    def mixtures(self, genes: Array, columns: Array) -> Mixtures:
        return Mixtures(self.layout, self.histograms, genes, columns, self.straight)

    def expect(self, genes: Array, columns: Array) -> ExpectedCounts:
        return ExpectedCounts(self.mixtures(genes, columns), self.priors.background)

    def error(self, genes: Array, columns: Array, expected: ExpectedCounts | None = None) -> Array:
        """Return the discrepancy plus the penalties, whatever the overlap."""
        expected = expected or self.expect(genes, columns)
        error = Penalty(self.discrepancy.value(take(self.histograms.counts, columns), expected.counts, columns))
        self.priors.add(expected.mixtures, error)
        return error.value

    def local_model(self, genes: Array, columns: Array) -> LocalModel:
        """Return the error, the constraints and their derivatives, for the polish."""
        layout, expected = self.layout, self.expect(genes, columns)
        k, mixtures = layout.k, expected.mixtures
        misfit, gradient, factors = self.discrepancy.derivatives(
            take(self.histograms.counts, columns), expected.counts, expected.jacobian(), columns
        )
        hessian = factors @ factors.mT
        hessian *= 2
        hessian[:, :k, :k] += 1.0  # adding a constant to every log weight changes nothing else
        error = Penalty(misfit, gradient, hessian)
        self.priors.add(mixtures, error)
        past, normals = self._constraints(expected)

        units, metric = np.ones(genes.shape), np.ones(genes.shape)
        units[:, layout.medians] = mixtures.curves.widths
        # Damping by the information that known memberships would give makes a cautious step an EM step.
        rows = mixtures.weights * take(self.histograms.n, columns)[:, None]
        metric[:, : 3 * k].reshape(-1, 3, k)[:] += rows[:, None]
        metric /= units * units
        if genes.shape[1] > layout.lengths[0]:
            free = ~(~layout.traits(genes) @ layout.trait_genes[:, : genes.shape[1]])
            gradient *= free
            hessian *= free[:, None] & free[..., None]
            normals *= free[:, None]
        return LocalModel(error.value, gradient, hessian, metric, units, past, normals)

    def _constraints(self, expected: ExpectedCounts) -> tuple[Array, Array]:
        """Return how far each component is past the cap, and the gradients of that."""
        b, p = expected.mixtures.genes.shape
        shape = b, self.layout.k * self.capped
        past, normals = np.full(shape, -1.0), np.zeros((*shape, p))
        if not self.capped:
            return past, normals
        # The exact overlap is dear, and matters only near the cap or where a truncation hides it from the bins.
        near = np.flatnonzero((expected.binned_overlap() > self.tolerance - _NEAR_CAP) | expected.truncated)
        if len(near):
            shares, slopes = expected.mixtures[near].overlaps_with_gradient()
            # Overlap is about 2 Phi(-distance / 2), so its probit is nearly linear in the genes.
            probit = ndtri(np.maximum(shares, 1e-13) / 2)
            slopes *= (0.5 / standard_density(probit))[..., None]
            past[near], normals[near] = probit - self._cap_probit, slopes
        return past, normals

    @cached_property
    def _cap_probit(self) -> float:
        return float(ndtri(self.tolerance / 2)) - 1.01 * CAP_SLACK

    def overlap(self, genes: Array, columns: Array) -> Array:
        """Return the overlap that each mixture would report: the exact one if it is normal."""
        result, shaped = np.empty(len(genes)), self.layout.traits(genes).any(axis=1)
        for runs in (shaped, ~shaped):
            if runs.any():
                mixtures = self.mixtures(genes[runs], columns[runs])
                result[runs] = overlaps(mixtures.weights, mixtures.curves).max(axis=1)
        return result

    def meet_cap(self, genes: Array, columns: Array) -> Array:
        """Return the genes with the components of any candidate past the cap narrowed just enough to meet it."""
        over = np.flatnonzero(self.overlap(genes, columns) > self.tolerance) if self.capped else np.empty(0, np.intp)
        if not len(over):
            return genes
        layout, genes = self.layout, genes.copy()
        # Components with one mean overlap however narrow they are.
        narrowest = np.exp(genes[over, layout.widths]).min(axis=1, keepdims=True)
        genes[over, layout.medians] += narrowest * 1e-6 * np.arange(layout.k)
        narrowing = np.zeros(genes.shape[1])
        narrowing[layout.widths] = -1.0
        failing, meeting = np.full(len(over), 1e-5), np.full(len(over), 24.0)
        for _ in range(12):
            trial = np.sqrt(failing * meeting)
            meets = self.overlap(genes[over] + trial[:, None] * narrowing, columns[over]) <= self.tolerance
            failing, meeting = np.where(meets, failing, trial), np.where(meets, trial, meeting)
        genes[over] += meeting[:, None] * narrowing
        return genes
