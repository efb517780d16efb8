"""Remove the peaks that recording makes: codes such as -999, imputed values and preferred digits."""

import numpy as np

from ..._data.point_masses import CODE_GAP
from ..._data.sample import codes_of, collapse
from ..._kernels.arrays import Array
from .tally import AROUND, Measured, Tally

_LARGEST = 1e150  # keeps a code such as the largest float from overflowing
_COARSENINGS = 3
_LEAST_HEAPS = 4
_LEAST_RIPPLES = 4  # two real groups make three turns


def without_artefacts(tally: Tally) -> Tally:
    """Return the tally with codes dropped, preferred digits rounded away and lone spikes levelled."""
    tally = _with_one_spelling(tally)
    suspects = np.concatenate([_remote_ties(tally), _spikes(tally)])
    if not len(suspects):
        return tally
    columns = [tally.column(index) for index in range(len(tally.n))]
    for index in np.unique(tally.column_of(suspects)):
        columns[index] = _cleaned(*columns[index])
    return Tally.of_columns(columns)


def rippled(measured: Measured) -> Array:
    """Return which columns rise and fall from one value to the next, as after rounding twice (inches to cm)."""
    tally = measured.tally
    common = np.flatnonzero(tally.counts >= 10)
    column = tally.column_of(common)
    inner = (common > measured.first[column]) & (common < measured.last[column])
    near = common[inner] + AROUND[1:4]
    widths = np.add(*measured.reach(near.ravel())).reshape(near.shape)
    before, middle, after = np.sqrt(tally.counts[near] / widths * widths[1])
    turns = np.maximum(middle - np.maximum(before, after), np.minimum(before, after) - middle) > 1
    return np.bincount(column[inner][turns], minlength=len(tally.n)) >= _LEAST_RIPPLES


def _with_one_spelling(tally: Tally) -> Tally:
    """Merge values that differ by floating-point error alone, as 0.3 and 0.1 + 0.2 do."""
    values, first, last = tally.values, tally.bounds[:-1], tally.bounds[1:] - 1
    if (np.abs(values[[first, last]]) > _LARGEST).any():
        values = np.clip(values, -_LARGEST, _LARGEST)
    trim = (last - first) // 10
    span = values[last - trim] - values[first + trim]
    gaps = np.diff(values)
    gaps[last[:-1]] = np.inf
    blur = span * np.minimum(1e-5, 1e-3 / tally.n_distinct)
    close = np.flatnonzero(gaps <= blur.max(initial=0.0))
    close = close[gaps[close] <= blur[tally.column_of(close)]]
    # Blur shows all over a column, whereas one run of close values is a narrow group.
    runs = np.bincount(tally.column_of(close[np.diff(close, prepend=-2) > 1]), minlength=len(span))
    blurred = runs >= np.maximum(3, tally.n_distinct / 50)
    column = tally.column_of(close)
    close = close[blurred[column] | (gaps[close] <= 1e-30 * span[column])]
    if not len(close):
        return Tally(values, tally.counts, tally.bounds)
    kept = np.delete(np.arange(len(values)), close + 1)
    return Tally(values[kept], np.add.reduceat(tally.counts, kept), kept.searchsorted(tally.bounds))


def _cleaned(values: Array, counts: Array) -> tuple[Array, Array]:
    codes = codes_of(values, counts)
    values, counts = np.delete(values, codes), np.delete(counts, codes)
    for coarsenings in range(_COARSENINGS + 1):
        spikes = _spikes(Tally.of_columns([(values, counts)]))
        if coarsenings == _COARSENINGS or len(spikes) < _LEAST_HEAPS or counts[spikes].sum() < 0.1 * counts.sum():
            break
        gaps = np.sort(np.diff(values[spikes]))
        period, anchor = gaps[len(gaps) // 3], values[spikes[counts[spikes].argmax()]]
        # A value halfway between two heaps goes half to each.
        steps = np.rint((values - anchor) / period + [[-1e-3], [1e-3]])
        values, counts = collapse(anchor + period * steps.ravel(), np.tile(counts / 2, 2))
    counts[spikes] = np.maximum(counts[spikes - 1], counts[spikes + 1])
    return values, counts


def _remote_ties(tally: Tally) -> Array:
    """Return the positions of repeated values in columns with a gap wide enough for ``codes_of`` to look at."""
    tied = np.flatnonzero(tally.counts >= 2)
    column, first, last = tally.column_of(tied), tally.bounds[:-1], tally.bounds[1:] - 1
    gaps = np.append(np.diff(tally.values), 0.0)
    gaps[last] = 0.0
    trim = (last - first) // 4
    middle = tally.values[last - trim] - tally.values[first + trim]
    return tied[(np.maximum.reduceat(gaps, first) > CODE_GAP * middle)[column]] if len(tied) else tied


def _spikes(tally: Tally) -> Array:
    """Return the positions of repeated values that tower over close neighbours."""
    tied = np.flatnonzero(tally.counts >= 2)
    column = tally.column_of(tied)
    first, last = tally.bounds[column], tally.bounds[column + 1] - 1
    size = last - first
    trim = np.maximum(size // 10, np.clip((size - 1) // 2, 0, 2))
    span = tally.values[last - trim] - tally.values[first + trim]
    near = np.clip(tied + AROUND, first, last)
    counts = tally.counts[near]
    below, above = np.diff(tally.values[near[1:4]], axis=0)

    beside, further = (counts[1] + counts[3]) / 2, (counts[0] + counts[4]) / 2
    towers = np.sqrt(counts[2]) - np.sqrt(np.maximum(counts[1], counts[3])) > 1.4
    # A real peak goes on falling on both sides; a spike stands on level ground.
    abrupt = (further > 0.4 * beside) & (counts[2] - beside > 1.5 * (beside - further))
    return tied[towers & abrupt & (below + above < span / 5)]
