"""The EM loop: a batch of runs, accelerated by SQUAREM (Varadhan & Roland's squared extrapolation)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import Array

Step = Callable[[Array, Array], tuple[Array, Array]]
"""``step(states, runs) -> (objective at states, next states)``.

``states`` is (b, p) and ``runs`` (b,) says which runs of the batch they belong to. The objective is per row of data,
and higher is better. An extrapolated state may be invalid: the step then returns NaN or -inf for it.
"""

_FIRST_STRIDE = 4.0
_STRIDE_GROWTH = 4.0


class EMRuns(NamedTuple):
    """Where each run of a batch ended."""

    states: Array  # (b, p)
    objective: Array  # (b,), -inf for a run that broke down
    converged: Array  # (b,)
    histories: list[Array]  # each run's objective after each of its iterations


def run_em(step: Step, starts: Array, *, tol: Array | float, max_iter: int, accelerate: bool = True) -> EMRuns:
    """Iterate ``step`` from each start until the gain still to come is below ``tol``.

    A small step says little when EM crawls, so the last gain is multiplied by the estimated number of steps over
    which it decays. An iteration is one plain step and, with ``accelerate``, a jump that is kept only if it gains.
    """
    states = np.array(starts, dtype=float)
    runs = np.arange(len(states))
    converged = np.zeros(len(runs), dtype=bool)
    n_iter = np.full(len(runs), max_iter)
    tols, trace = np.broadcast_to(tol, len(runs)), []
    with np.errstate(all="ignore"):
        current = states.copy()
        value, following = step(current, runs)
        objective = np.array(value, dtype=float)
        longest = np.full(len(runs), _FIRST_STRIDE)
        slowness, jump_gain = np.ones(len(runs)), np.zeros(len(runs))
        for iteration in range(1, max_iter + 1):
            next_value, after = step(following, runs)
            first = following - current
            bend = after - following - first
            stride = np.fmax(np.sqrt(np.vecdot(first, first) / (np.vecdot(bend, bend) + 1e-300)), 1.0)
            # A jump damps the slow direction for a while, so the slowest recent rate is the one to trust.
            slowness = np.maximum(np.minimum(stride, 1e4), 0.7 * slowness)
            going = np.abs(next_value - value) * slowness + jump_gain >= tols[runs]
            current, value, previous, following = following, next_value, current, after
            if not going.all():
                ended = runs[~going]
                states[ended], objective[ended], n_iter[ended] = current[~going], value[~going], iteration
                converged[ended] = np.isfinite(value[~going])
                runs, current, value, previous, following, first, bend, stride, longest, slowness, jump_gain = (
                    part[going]
                    for part in (
                        *(runs, current, value, previous, following, first, bend),
                        *(stride, longest, slowness, jump_gain),
                    )
                )
            if accelerate and len(runs):
                stride = np.minimum(stride, longest)
                reach = stride[:, None]
                landed = step(previous + reach * (2 * first + reach * bend), runs)[1]
                jump_value, beyond = step(landed, runs)
                gained = jump_value >= value
                jump_gain = np.where(gained, jump_value - value, 0.0)
                value = np.where(gained, jump_value, value)
                current = np.where(gained[:, None], landed, current)
                following = np.where(gained[:, None], beyond, following)
                longest = np.where(
                    gained, np.maximum(longest, stride * _STRIDE_GROWTH), np.maximum(stride / _STRIDE_GROWTH, 2.0)
                )
            objective[runs] = value
            trace.append(objective.copy())
            if not len(runs):
                break
    states[runs] = current
    objective[np.isnan(objective)] = -np.inf
    traces = np.reshape(trace, (len(trace), len(states))).T
    return EMRuns(states, objective, converged, [own[:length] for own, length in zip(traces, n_iter, strict=True)])
