"""Remove the peaks that recording makes: codes such as -999, imputed values and preferred digits."""

import numpy as np

from ..arrays import Array
from ..sample import collapse
from .tally import Tally

_COARSENINGS = 3
_LEAST_HEAPS = 4
_AROUND = np.arange(-2, 3)[:, None]


def without_artefacts(tally: Tally) -> Tally:
    """Return the tally with codes dropped, preferred digits rounded away and lone spikes levelled."""
    suspects = np.concatenate(_codes_and_spikes(tally))
    if not len(suspects):
        return tally
    columns = [tally.column(index) for index in range(len(tally.n))]
    for index in np.unique(tally.bounds.searchsorted(suspects, side="right") - 1):
        columns[index] = _cleaned(*columns[index])
    return Tally.of_columns(columns)


def _cleaned(values: Array, counts: Array) -> tuple[Array, Array]:
    for coarsenings in range(_COARSENINGS + 1):
        codes, spikes = _codes_and_spikes(Tally.of_columns([(values, counts)]))
        counts = counts.copy()
        counts[codes] = 0
        if coarsenings == _COARSENINGS or len(spikes) < _LEAST_HEAPS or counts[spikes].sum() < 0.1 * counts.sum():
            break
        gaps = np.sort(np.diff(values[spikes]))
        period, anchor = gaps[len(gaps) // 3], values[spikes[counts[spikes].argmax()]]
        # A value halfway between two heaps goes half to each.
        steps = np.rint((values - anchor) / period + [[-1e-3], [1e-3]])
        values, counts = collapse(anchor + period * steps.ravel(), np.tile(counts / 2, 2))
    counts[spikes] = np.maximum(counts[spikes - 1], counts[spikes + 1])
    return values[counts > 0], counts[counts > 0]


def _codes_and_spikes(tally: Tally) -> tuple[Array, Array]:
    """Return the positions of repeated values far from all others, and of those that tower over close neighbours."""
    tied = np.flatnonzero(tally.counts >= 2)
    column = tally.bounds.searchsorted(tied, side="right") - 1
    first, last = tally.bounds[column], tally.bounds[column + 1] - 1
    size = last - first
    trim = np.maximum(size // 10, np.clip((size - 1) // 2, 0, 2))
    span = tally.values[last - trim] - tally.values[first + trim]
    near = np.clip(tied + _AROUND, first, last)
    counts = tally.counts[near]
    below, above = np.diff(tally.values[near[1:4]], axis=0)
    room = np.minimum(np.where(tied == first, np.inf, below), np.where(tied == last, np.inf, above))
    alone = (size > 1) & (room > span * np.maximum(0.25, 3 / np.maximum(size - 2 * trim, 1)))
    is_code = alone & ((counts[2] <= 0.1 * tally.n[column]) | (room > 15 * span))

    beside, further = (counts[1] + counts[3]) / 2, (counts[0] + counts[4]) / 2
    towers = np.sqrt(counts[2]) - np.sqrt(np.maximum(counts[1], counts[3])) > 1.4
    # A real peak goes on falling on both sides; a spike stands on level ground.
    abrupt = (further > 0.4 * beside) & (counts[2] - beside > 1.5 * (beside - further))
    return tied[is_code], tied[towers & abrupt & (below + above < span / 5)]
