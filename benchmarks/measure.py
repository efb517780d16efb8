"""Time and memory of a call."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

MOST_REPEATS = 25


class Timed(NamedTuple):
    result: Any
    seconds: float


def timed(call: Callable[[], Any], budget: float = 0.0, clock: Callable[[], float] = time.process_time) -> Timed:
    """Repeat a call until ``budget`` seconds are spent, and return its last result and its median time."""
    times: list[float] = []
    while not times or (sum(times) < budget and len(times) < MOST_REPEATS):
        start = clock()
        result = call()
        times.append(clock() - start)
    return Timed(result, statistics.median(times))


def peak_bytes(call: Callable[[], Any]) -> int:
    """Return the most memory that a call holds at once, beyond what existed before it."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
