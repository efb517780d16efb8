"""What EvolutionaryGMM minimises: a discrepancy plus shrinkage, under a cap on the overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from .arrays import Array
from .discrepancy import Discrepancy
from .expectation import Expectation
from .gaussian import standard_density
from .genes import BACKGROUND, N_EXTRAS, SKEW, decode
from .histograms import Histograms, take
from .overlap import overlaps, overlaps_with_gradient
from .polish import LocalModel

T = dict(ws=3.0, wc=4.0, ww=2.0, bp=0.25, bc=0.03, sp=8.0, tp=4.0, op=0.0)
_CAP_MARGIN = 1 - 1e-5  # the polish aims just inside the cap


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

    def expect(self, genes: Array, columns: Array) -> Expectation:
        return Expectation(self.histograms, genes, columns, background=self.background, shaped=self.shaped)

    def error(self, genes: Array, columns: Array, expectation: Expectation | None = None) -> Array:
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
            spread = 1 + T["wc"] * unlike * unlike
            total += strength * (T["ws"] * np.log(spread) - T["ww"] * np.log(k * weights)).sum(axis=1)
            if gradient is not None and diagonal is not None:
                stiffness = (2 * strength * T["ws"] * T["wc"]) / spread
                pull = stiffness * unlike
                gradient[:, 2 * k : 3 * k] += pull - pull.sum(axis=1, keepdims=True) / k
                diagonal[:, 2 * k : 3 * k] += stiffness * (1 - 1 / k)
                shares = (strength * T["ww"] * k) * weights
                gradient[:, :k] += shares - strength * T["ww"]
                diagonal[:, :k] += shares
        if self.background:
            # A gamma prior on the expected number of strays keeps the background thin, but never absent.
            strays = n * np.exp(genes[:, BACKGROUND])
            total += 2 * (T["bc"] * strays - T["bp"] * np.log(strays))
            if gradient is not None and diagonal is not None:
                gradient[:, BACKGROUND] += 2 * (T["bc"] * strays - T["bp"])
                diagonal[:, BACKGROUND] += 2 * (T["bc"] * strays + T["bp"] / 2)
        if self.shaped:
            prior = np.array([T["sp"], T["tp"]])
            total += genes[:, SKEW:] ** 2 @ prior
            if gradient is not None and diagonal is not None:
                gradient[:, SKEW:] += 2 * prior * genes[:, SKEW:]
                diagonal[:, SKEW:] += 2 * prior
        return total

    def local_model(self, genes: Array, columns: Array) -> LocalModel:
        """Return the error, the constraints and their derivatives, for the polish."""
        k, n = self.k, take(self.histograms.n, columns)
        expectation = self.expect(genes, columns)
        weights, means, stds = expectation.weights, expectation.means, expectation.stds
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
        if not self.capped:
            return LocalModel(
                value,
                gradient,
                hessian,
                metric,
                units,
                np.zeros((len(genes), 0)),
                gradient[:, :0, None] * gradient[:, None],
            )
        shares, slopes = overlaps_with_gradient(weights, means, stds)
        # Overlap is about 2 Phi(-distance / 2), so its probit is nearly linear in the genes.
        probit = ndtri(np.maximum(shares, 1e-12) / 2)
        normals = np.zeros((len(genes), k, 3 * k + N_EXTRAS))
        np.multiply(slopes, (0.5 / standard_density(probit))[..., None], out=normals[..., : 3 * k])
        normals[..., :k] -= normals[..., :k].sum(axis=2, keepdims=True) * weights[:, None]
        return LocalModel(value, gradient, hessian, metric, units, probit - self._cap_probit, normals)

    @cached_property
    def _cap_probit(self) -> float:
        return float(ndtri(self.tolerance * _CAP_MARGIN / 2))

    def overlap(self, genes: Array) -> Array:
        return overlaps(*decode(genes)).max(axis=1)

    def meet_cap(self, genes: Array, *, rounds: int = 24) -> Array:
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
        for _ in range(rounds):
            trial = np.sqrt(failing * meeting)
            meets = self.overlap(genes[over] + trial[:, None] * narrowing) <= self.tolerance
            failing, meeting = np.where(meets, failing, trial), np.where(meets, trial, meeting)
        genes[over] += meeting[:, None] * narrowing
        return genes
