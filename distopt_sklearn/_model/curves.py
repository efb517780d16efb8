"""The curves of groups on one column: normal on a shared scale, each with its own skew and tail weight.

A value x passes through three maps to become a standard normal u.

1. The scale, Box and Cox's power of the distance from an origin. It is curved between two knees, one just short of
   the origin and one at the far end of the data, and runs on straight past them. So every group has a finite density
   on the whole line, and moments that no extrapolated curvature inflates.
2. The group's own units z, from its median and its width there.
3. Jones and Pewsey's sinh-arcsinh, ``u = sinh((asinh(z / delta) - skew) delta)``, moved to keep that median and width.

Bending the scale or skewing a group thus leaves the group where it is, which keeps the fit well conditioned.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .._kernels.arrays import Array
from .._kernels.normal import LOG_ROOT_TWO_PI, log_normal, standard_density

LOG_POWER = 1e-6  # stands for the logarithm, at which the formulas would divide by zero
_Z_LIMIT = 1e4  # no group has mass beyond it, whatever its tails
_OWN = "medians", "widths", "skews", "tails"  # the parts that each group has for itself
# Moments are taken over these normal scores. Beyond lie 6e-7 of a group, on which heavy tails may diverge.
_NODES = np.linspace(-5, 5, 101)
NODE_WEIGHTS = np.exp(-0.5 * _NODES**2) / np.exp(-0.5 * _NODES**2).sum()


class Curves(NamedTuple):
    """k groups, after any leading axes. Values come as (..., 1, n) for all groups alike, or (..., k, n)."""

    medians: Array  # (..., k)
    widths: Array  # (..., k), 1 / (sqrt(2 pi) density) at the median: the std of a normal group
    power: Array | None = None  # (..., 1); None is a straight scale
    origin: Array | None = None  # (..., 1), to one side of every median
    knees: Array | None = None  # (..., 2), their distances from the origin
    skews: Array | None = None  # (..., k); None makes groups normal on the scale
    tails: Array | None = None  # (..., k), -log delta: above 0 heavy, below 0 flat

    @property
    def is_normal(self) -> bool:
        return self.power is None and self.skews is None

    def groups(self, which: Array) -> "Curves":
        own = {name: getattr(self, name) for name in _OWN}
        return self._replace(**{name: part[..., which] for name, part in own.items() if part is not None})

    def reordered(self, order: Array) -> "Curves":
        """Return each mixture of a batch with its groups in its own (..., k) order."""
        own = {name: part for name in _OWN if (part := getattr(self, name)) is not None}
        return self._replace(**{name: np.take_along_axis(part, order, axis=-1) for name, part in own.items()})

    def of_run(self, run: int | None) -> "Curves":
        """Return one mixture of a batch; None makes a batch of this one."""
        return Curves._make(None if part is None else part[run] for part in self)

    def in_units(self, centre: float, scale: float) -> "Curves":
        """Return the curves of ``centre + scale * x``."""
        moved = self._replace(medians=centre + scale * self.medians, widths=scale * self.widths)
        if self.origin is None or self.knees is None:
            return moved
        return moved._replace(origin=centre + scale * self.origin, knees=scale * self.knees)

    def cdf(self, x: Array) -> Array:
        return ndtr(Scores(self, x).u)

    def log_density(self, x: Array, log_weights: Array | float = 0.0) -> Array:
        """Return the (..., k, n) log densities, plus (..., k, 1) log weights."""
        if self.is_normal:
            return log_normal(x, self.medians[..., None], self.widths[..., None], log_weights)
        scores = Scores(self, x, limit=1e100)
        return np.log(scores.slope() + 1e-300) - 0.5 * scores.u**2 + (log_weights - LOG_ROOT_TWO_PI)

    def quantiles(self, u: Array) -> Array:
        """Return the (..., k, n) values that have normal scores u."""
        medians, z = self.medians[..., None], u
        if self.skews is not None and self.tails is not None:
            stretch, skews = np.exp(self.tails)[..., None], self.skews[..., None]
            z = (np.sinh(stretch * np.arcsinh(u) + skews) - np.sinh(skews)) / (stretch * np.cosh(skews))
        if self.power is None or self.origin is None or self.knees is None:
            return medians + self.widths[..., None] * z
        power, heights = self.power[..., None], medians - self.origin[..., None]
        bent, knees = z * (self.widths[..., None] / heights), self.knees[..., None, :] / np.abs(heights)
        limits = np.expm1(power * np.log(knees)) / power
        curved = np.clip(bent, limits[..., :1], limits[..., 1:])
        ratios = np.exp(np.log1p(np.maximum(power * curved, 1e-15 - 1)) / power)
        return self.origin[..., None] + heights * (ratios + (bent - curved) * ratios ** (1 - power))

    def nodes(self) -> Array:
        """Return the (..., k, n) values whose sums under ``NODE_WEIGHTS`` are expectations."""
        return self.quantiles(_NODES)

    def moments(self) -> tuple[Array, Array]:
        """Return the means and standard deviations."""
        return (self.medians, self.widths) if self.is_normal else node_moments(self.nodes())


def node_moments(values: Array) -> tuple[Array, Array]:
    """Return the mean and standard deviation of some function of the groups, from its values at their nodes."""
    means = values @ NODE_WEIGHTS
    return means, np.sqrt(np.square(values - means[..., None]) @ NODE_WEIGHTS)


class Scores:
    """The normal scores ``u`` of values, and how they change with the values and with the curves."""

    def __init__(self, curves: Curves, x: Array, limit: float = _Z_LIMIT) -> None:
        self.curves, self._widths = curves, curves.widths[..., None]
        if curves.power is None or curves.origin is None or curves.knees is None:
            z = x - curves.medians[..., None]
            z /= self._widths
        else:
            self._power, near, far = curves.power[..., None], curves.knees[..., None, :1], curves.knees[..., None, 1:]
            offsets = np.minimum(np.maximum(x - curves.origin[..., None], -1e100 * far), 1e100 * far)
            self._heights = (curves.medians - curves.origin)[..., None]
            offsets = offsets * np.sign(self._heights.sum(axis=-2, keepdims=True))
            self._distances = np.minimum(np.maximum(offsets, near), far)
            self._logs = np.log(self._distances) - np.log(np.abs(self._heights))
            grown = np.expm1(self._power * self._logs)
            self._powers = grown + 1
            self._beyond = self._powers * (offsets / self._distances - 1)
            self._bent = grown / self._power + self._beyond
            z = self._bent * (self._heights / self._widths)
        self.z = self.u = np.minimum(np.maximum(z, -limit, out=z), limit, out=z)
        if curves.skews is not None and curves.tails is not None:
            skews, self._stretch = curves.skews[..., None], np.exp(curves.tails)[..., None]
            self._sinh, self._cosh = np.sinh(skews), np.cosh(skews)
            self._shifted = z * (self._stretch * self._cosh) + self._sinh
            self._angles = np.clip((np.arcsinh(self._shifted) - skews) / self._stretch, -200.0, 200.0)
            self.u = np.sinh(self._angles)

    def _in_z(self) -> Array | float:
        if self.curves.skews is None:
            return 1.0
        return self._cosh * np.sqrt((1 + self.u * self.u) / (1 + self._shifted * self._shifted))

    def _z_in_x(self) -> Array:
        if self.curves.power is None:
            return 1 / self._widths
        return self._powers / self._distances * (np.abs(self._heights) / self._widths)

    def slope(self) -> Array:
        """Return du / dx."""
        return self._in_z() * self._z_in_x()

    def cdf_slopes(self) -> dict[str, Array]:
        """Return the (..., k, n) derivatives of each group's CDF, by the name of each part of the curves.

        Those in ``widths`` are by its log. Past the knees, where no rows lie, those in the scale are rough.
        """
        curves, density = self.curves, standard_density(self.u) * (np.abs(self.u) < 30)
        rate = density * self._in_z()
        slopes = {"widths": -rate * self.z}
        if curves.power is None:
            slopes["medians"] = rate / -self._widths
        else:
            slopes["medians"] = rate * (self._bent - self._powers - self._power * self._beyond) / self._widths
            slopes["origin"] = -rate * self._z_in_x() - slopes["medians"]
            slopes["power"] = (
                rate * (self._powers * self._logs - self._bent) * (self._heights / self._widths / self._power)
            )
        if curves.skews is not None:
            turn = density * np.sqrt(1 + self.u * self.u)
            slopes["tails"] = -slopes["widths"] - turn * self._angles
            slopes["skews"] = (rate - turn) / self._stretch - slopes["widths"] * (self._sinh / self._cosh)
        return slopes
