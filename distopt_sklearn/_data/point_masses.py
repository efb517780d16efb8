"""Find repeated values that are no measurements: codes such as -999, and the value that filled the gaps."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Array
from .grids import Rounding

LEAST_LEVELS = 6
CODE_GAP = 0.3  # of the bulk: the least that parts a code from the measurements
_EXAMINED = 8  # values at each end
_CUSTOMARY = re.compile(r"-9|-?(9+[789]|77+|88+)(\.9+)?")


class PointMass(NamedTuple):
    """A recorded value that is set aside from the groups, with its rows or their share."""

    value: float
    size: float
    is_code: bool


def bulk_span(values: Array) -> float:
    """Return the range of ascending distinct values, less a few at each end."""
    trim = max(min(_EXAMINED, len(values) // 5), len(values) // 50)
    return float(values[-trim - 1] - values[trim])


def is_customary(value: float) -> bool:
    """Whether a value is one that surveys and instruments write for "no result"."""
    return bool(_CUSTOMARY.fullmatch(f"{value:.7g}"))


def find_fill(values: Array, counts: Array, rounding: Rounding) -> float | None:
    """Return the one inner value, if any, that is tied far beyond what rounding explains, as an imputed mean is."""
    # Near an end it may be a pile or a code, behind a stray.
    least, margin = max(5.0, 0.02 * counts.sum()), min(_EXAMINED, len(values) // 4)
    if len(values) < LEAST_LEVELS or counts[margin:-margin].max() < least:
        return None
    if len(rounding.heaps):
        counts = np.where(rounding.on_heap(values)[1], 0.0, counts)
    inner = counts[margin:-margin]
    at = margin + int(inner.argmax())
    rows, span, step = counts[at], bulk_span(values), rounding.step
    near = slice(max(at - 4, 0), at + 5)
    neighbours = np.delete(values[near], min(at, 4))
    gaps = np.abs(neighbours - values[at])
    if rows < least:
        return None
    alone = len(rounding.heaps) and rows >= 0.8 * counts.sum()
    if alone or (step and _off_grid(gaps / step) > 0.02 + 4 * _off_grid(np.diff(neighbours) / step)):
        return float(values[at])
    if step and (50 * step > span or gaps.min() > 10 * step):  # a tight group can round to one value
        return None
    others = np.delete(inner, at - margin)
    beside = np.delete(counts[near], min(at, 4)).max()
    return float(values[at]) if rows >= 5 * max(beside, 1.0) and rows >= 4 * others.max() else None


def _off_grid(steps: Array) -> float:
    return float(np.median(np.abs(steps - np.rint(steps))))


def find_codes(values: Array, counts: Array, step: float, recorded: Callable[[float], float]) -> Array:
    """Return the ascending positions of the codes; ``recorded`` turns a value into the number that was written."""
    size = len(values)
    reach = min(_EXAMINED, (size - 3) // 2)
    if size < LEAST_LEVELS or max(counts[:reach].max(), counts[-reach:].max()) <= 1:
        return np.empty(0, dtype=np.intp)
    span, codes = bulk_span(values), []
    coarse = 30 * step > span  # a whole group can round to one value
    for places in (np.arange(reach + 1), size - 1 - np.arange(reach + 1)):
        gaps = np.abs(np.diff(values[places])) / span
        for rank in np.flatnonzero(np.maximum.accumulate(gaps[::-1])[::-1] > CODE_GAP):
            at, apart, room = places[rank], gaps[rank:].max(), gaps[max(rank - 1, 0) : rank + 1].min()
            if counts[at] <= 1:
                continue
            cluster, written = places[: rank + 1 + gaps[rank:].argmax()], recorded(values[at])
            # Codes may lie near each other or near a stray; the values of a distant group are not so heavily tied.
            heavy = counts[at] >= 3 * np.median(counts[:: 1 + size // 512]) and room * span > 2.5 * step
            heavy |= counts[at] >= 5 * counts[cluster[cluster != at]].max(initial=1.0) and not coarse
            share = counts[at] / counts.sum()
            if is_customary(written):
                is_code = (
                    heavy or room > CODE_GAP or (apart > 15 and all(is_customary(recorded(values[i])) for i in cluster))
                )
            elif coarse or abs(written) < 1e-9 * abs(
                recorded(values[size // 2])
            ):  # or many zeros, which may be a class
                is_code = (heavy or room > 1) and apart > (50 if share > 0.25 else 15 if coarse or share > 0.1 else 1)
            else:
                is_code = (heavy or room > 1) and apart > (5 if share > 0.1 else 1)
            if is_code:
                codes.append(at)
    return np.sort(np.array(codes, dtype=np.intp))
