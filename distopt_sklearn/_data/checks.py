"""Refuse a column that cannot be fitted, and say why."""

import numpy as np

from .._kernels.arrays import Array
from .recording import OPEN, Recording, RecordingOptions, loosened

LARGEST_VALUE = 1e150  # its square still fits a float


def require_distinct(n_distinct: int, counts: Array, n_components: int, what: str = "distinct values") -> None:
    if n_distinct == 0:
        raise ValueError("The column is empty: every value is missing or has zero weight. Pass observed values.")
    if n_distinct == 1 and counts[0] <= 1:
        raise ValueError("The column holds 1 sample, and a spread needs at least 2 distinct values. Pass more rows.")
    if n_distinct == 1:
        raise ValueError(f"The column is constant, so it has no groups to find. It needs at least 2 {what}.")
    if n_distinct < n_components:
        raise ValueError(
            f"n_components={n_components} is more than the column's {n_distinct} {what}. "
            f"Use n_components <= {n_distinct}, or more data."
        )


def require_in_range(values: Array, how: RecordingOptions | Recording) -> None:
    """Require ascending distinct values to suit the scale, the truncation and the resolution."""
    if values[0] <= 0 and not how.takes_zeros:
        raise not_positive(values[0])
    size = max(-values[0], values[-1])
    if not 1e-140 < size <= LARGEST_VALUE:
        raise ValueError(
            f"The column's values reach {size:g}, and their variance does not fit a float. Change the unit, or replace "
            "a value that is no measurement with NaN."
        )
    if how.truncation and how.truncation != OPEN:
        start, end = loosened(how.truncation)
        if values[0] < start or values[-1] > end:
            raise ValueError(
                f"The column runs from {values[0]:g} to {values[-1]:g}, outside truncation={how.truncation}. "
                "Drop those rows, or widen the limits."
            )
    if isinstance(how, RecordingOptions) and isinstance(how.resolution, float) and how.resolution > 2 * np.ptp(values):
        raise ValueError(
            f"resolution={how.resolution:g} is wider than the whole column, which runs from {values[0]:g} to "
            f"{values[-1]:g}. Give the rounding step in the units that the mixture sees, or use 'auto'."
        )


def require_measured(n_measured: int, limits: object) -> None:
    if n_measured <= 0:
        raise ValueError(
            f"Every value lies at or past the limits of censoring={limits}, so nothing was measured. Give the limits "
            "in the units that the mixture sees, or use censoring=None."
        )


def not_positive(value: float) -> ValueError:
    return ValueError(
        f"log_scale=True needs positive values, but the column holds {value:g}. If values at or below zero were not "
        "detected, give the limit as censoring=(limit, None); else replace them with NaN, or use log_scale=False."
    )
