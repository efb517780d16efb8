"""A skew and a tail weight that all groups share, as a warp of each group's standard units toward a normal."""

import numpy as np

from .._kernels.arrays import Array

# The skew is Jones & Pewsey's sinh-arcsinh of a normal u: y = u sqrt(1 + s^2) + s sqrt(1 + u^2).
_MEAN_PER_SKEW = 1.3545308064813153  # E sqrt(1 + u^2)
_VARIANCE_PER_SKEW = 3 - _MEAN_PER_SKEW**2
_TAIL_POWER = 0.35
_TAIL_PIVOT = 2.0  # the squared distance that the tails leave in place, so that the std still describes the bulk


class Warp:
    """Maps (b, k, m) standard units ``z`` to ``normal``. A skew alone leaves a group's mean and std as they are."""

    def __init__(self, z: Array, skew: Array, tails: Array) -> None:
        self._skew, self._tails = skew[:, None, None], tails[:, None, None]
        self._cosh, self._spread = np.sqrt(1 + self._skew**2), np.sqrt(1 + _VARIANCE_PER_SKEW * self._skew**2)
        self._squares = z * z
        self._stretch = 1 + self._tails * self._squares
        self._squeeze = np.exp(_TAIL_POWER * np.log((1 + _TAIL_PIVOT * self._tails) / self._stretch))
        self._light = z * self._squeeze
        self._y = self._light * self._spread + _MEAN_PER_SKEW * self._skew
        self._root = np.sqrt(1 + self._y * self._y)
        self.normal = self._cosh * self._y - self._skew * self._root

    def slopes(self) -> tuple[Array, Array, Array]:
        """Return the derivatives of ``normal`` in z, in the skew and in the tail weight."""
        in_y = self._cosh - self._skew * self._y / self._root
        y_in_skew = self._light * (_VARIANCE_PER_SKEW * self._skew / self._spread) + _MEAN_PER_SKEW
        in_skew = self._y * (self._skew / self._cosh) - self._root + in_y * y_in_skew
        in_light, far = in_y * self._spread, self._squares / self._stretch
        in_z = in_light * self._squeeze * (1 - (2 * _TAIL_POWER * self._tails) * far)
        in_tails = in_light * self._light * (_TAIL_PIVOT / (1 + _TAIL_PIVOT * self._tails) - far) * _TAIL_POWER
        return in_z, in_skew, in_tails
