"""Array aliases, and the blocks that keep a pass over many rows inside the cache."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK_ROWS = 16384


def blocks(n_rows: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    """Yield the slices that cover ``n_rows`` rows, ``size`` at a time."""
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))
