"""What is believed of one column's groups before its rows are seen, as penalties on the scale of a deviance."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array, take
from .expected_counts import Mixtures
from .genes import BEND, ORIGIN, SKEWS

_WEIGHT_PULL = 5.5  # twice the rows that each group is given for nothing, while the weights are nearly even
_WEIGHT_REACH = 2.0  # the unevenness at which that has halved: one group of two holds 3% of the rows
_REPULSION = 8.0  # the price of two groups in one place, of which 1% is left at three widths apart
_WIDTH_PULL, _WIDTH_SHARPNESS = 5.0, 4.0  # a Student's t on the log widths, so that plainly unlike ones are left so
# The normal priors on the bend, between a square root and a logarithm, and on the log distance of an origin.
_BEND, _BEND_SPREAD, _ORIGIN_SPREAD = 0.7, 1.0, 2.0
# The spread of what the groups have in common, and of what each has alone.
_SKEW_SPREADS, _TAIL_SPREADS = (0.6, 0.25), (0.4, 0.15)
# The deviance that each trait must gain, besides half the log of the rows: its Occam factor and its rarity. A power of
# a positive quantity is the commonest thing in measurements, and an origin other than zero is not.
_PRICES = np.array([-1.5, 3.0, 2.0, 2.0])
_PRICE_PER_GROUP = np.array([0.0, 0.0, 0.5, 0.5])
_SCALE_AND_SHAPE_PRICE = 6.0  # together they can mimic a further group


@dataclass
class Penalty:
    """A sum of penalties on (b, p) genes. Its derivatives are kept only if they are given."""

    value: Array
    gradient: Array | None = None
    hessian: Array | None = None

    def add_diagonal(self, place: slice | int, slope: Array, curvature: Array | float) -> None:
        if self.gradient is not None and self.hessian is not None:
            self.gradient[:, place] += slope
            self.hessian.reshape(len(self.value), -1)[:, :: self.hessian.shape[1] + 1][:, place] += curvature

    def add_squares(self, residuals: Array, stiffness: Array, jacobian: Array) -> None:
        """Add the derivatives of a penalty whose slope in (b, m) residuals is stiffness times them."""
        assert self.gradient is not None and self.hessian is not None
        self.gradient += ((stiffness * residuals)[:, None] @ jacobian)[:, 0]
        self.hessian += (jacobian * stiffness[..., None]).mT @ jacobian


@dataclass(frozen=True)
class Priors:
    shrinkage: float
    background: bool
    tied: bool = False
    doubted: tuple[bool, ...] = (False,) * 4  # the traits that pay twice

    def add(self, mixtures: Mixtures, penalty: Penalty) -> None:
        n = take(mixtures.histograms.n, mixtures.columns)
        if mixtures.layout.k > 1 and (self.shrinkage or self.tied):
            self._like_widths(mixtures, penalty, n)
            self._even_weights(mixtures, penalty)
            self._apart(mixtures, penalty)
        if self.background:
            # This prior on the number of strays favours half a row, so the background is thin but never absent.
            strays = n * np.exp(mixtures.genes[:, mixtures.layout.background])
            penalty.value += 1.5 * np.log1p(strays) - 0.5 * np.log(strays)
            penalty.add_diagonal(mixtures.layout.background, 1.5 * strays / (1 + strays) - 0.5, 0.375)
        if mixtures.scale or not mixtures.curves.is_normal:
            _traits(mixtures, penalty, n, self.doubted)

    def _even_weights(self, mixtures: Mixtures, penalty: Penalty) -> None:
        relative = mixtures.layout.k * mixtures.weights
        spread = 1 - np.log(relative).sum(axis=1) / _WEIGHT_REACH
        penalty.value += self.shrinkage * _WEIGHT_PULL * _WEIGHT_REACH * np.log(spread)
        pull = self.shrinkage * _WEIGHT_PULL / spread[:, None]
        penalty.add_diagonal(mixtures.layout.weights, pull * (relative - 1), pull * relative)

    def _apart(self, mixtures: Mixtures, penalty: Penalty) -> None:
        """Charge each pair of groups for lying together, so that a spare component does not split a peak."""
        layout, k = mixtures.layout, mixtures.layout.k
        medians, variances = mixtures.genes[:, layout.medians], mixtures.curves.widths**2
        gaps, joint = medians[..., None] - medians[:, None], variances[..., None] + variances[:, None]
        rates = gaps / joint
        charges = (self.shrinkage * _REPULSION * (1 - np.eye(k))) * np.exp(-gaps * rates)
        penalty.value += charges.sum(axis=(1, 2)) / 2
        by_median, by_width = -2 * rates, 2 * rates * rates * variances[..., None]
        for place, slopes in (layout.medians, by_median), (layout.widths, by_width):
            penalty.add_diagonal(place, np.vecdot(charges, slopes), np.vecdot(charges, slopes * slopes))

    def _like_widths(self, mixtures: Mixtures, penalty: Penalty, n: Array) -> None:
        """Draw the groups' widths on the scale together, ever less as they plainly differ."""
        layout, curves, k = mixtures.layout, mixtures.scale or mixtures.curves, mixtures.layout.k
        logs = mixtures.genes[:, layout.widths]
        if curves.power is not None and curves.origin is not None:
            bend, heights = 1 - curves.power, np.abs(curves.medians - curves.origin)
            logs = logs - bend * np.log(heights)
        unlike = logs - logs.sum(axis=1, keepdims=True) / k
        pull, spread = self.shrinkage * _WIDTH_PULL + self.tied * 10 * n, 1 + _WIDTH_SHARPNESS * unlike * unlike
        penalty.value += pull * np.log(spread).sum(axis=1)
        if penalty.gradient is None:
            return
        jacobian, centring = np.zeros((len(logs), k, mixtures.genes.shape[1])), np.eye(k) - 1 / k
        jacobian[..., layout.widths] = centring
        if curves.power is not None:
            jacobian[..., layout.medians] = centring * (-bend * mixtures.side / heights)[:, None]
            jacobian[..., layout.power] = (mixtures.side * -np.log(heights)) @ centring
            jacobian[..., layout.origin] = (-bend * np.abs(mixtures.gap) / heights) @ centring
        penalty.add_squares(unlike, (2 * _WIDTH_SHARPNESS * pull)[:, None] / spread, jacobian)


def _traits(mixtures: Mixtures, penalty: Penalty, n: Array, doubted: tuple[bool, ...]) -> None:
    layout, genes, k = mixtures.layout, mixtures.genes, mixtures.layout.k
    present, side = layout.traits(genes), 1.0 if mixtures.scale is None else mixtures.side[:, 0]
    penalty.value += np.vecdot(
        present * np.add(1, doubted), _PRICES + _PRICE_PER_GROUP * (k - 1) + 0.5 * np.log(n + 20)[:, None]
    )
    penalty.value += _SCALE_AND_SHAPE_PRICE * present[:, BEND] * present[:, SKEWS:].any(axis=1)
    for place, trait, centre, spread in (
        (layout.power, BEND, _BEND * side, _BEND_SPREAD),
        (layout.origin, ORIGIN, 0, _ORIGIN_SPREAD),
    ):
        offsets = present[:, trait] * (genes[:, place] - centre) / spread
        penalty.value += offsets * offsets
        penalty.add_diagonal(place, 2 * offsets / spread, 2 / spread**2)
    if mixtures.curves.skews is None:
        return
    # The groups share much of their shape, so that few rows can show it, and depart from it as far as theirs demand.
    for part, (common, own) in (layout.skews, _SKEW_SPREADS), (layout.tails, _TAIL_SPREADS):
        mean = genes[:, part].sum(axis=1, keepdims=True) / k
        unlike, variance = (genes[:, part] - mean) / own, common**2 + own**2 / k
        spread = 1 + unlike * unlike / 4
        penalty.value += mean[:, 0] ** 2 / variance + 4 * np.log(spread).sum(axis=1)
        if penalty.gradient is not None and penalty.hessian is not None:
            centring, pull = (np.eye(k) - 1 / k) / own, 2 / spread
            penalty.gradient[:, part] += (pull * unlike) @ centring + mean * (2 / variance / k)
            penalty.hessian[:, part, part] += (centring * pull[:, None]) @ centring + 2 / variance / k**2
