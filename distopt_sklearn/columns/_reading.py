"""Take in a large table without copying it, and leave no trace of a fit that is refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._kernels.arrays import Array
from .._validation import as_table, read_numbers


def read_compactly(estimator: Any, X: Any, *, reset: bool) -> Array:
    """Return X as ``read_numbers`` does, but keep a narrow type such as float32; each task widens its own columns."""
    X = as_table(X)
    dtypes = {X.dtype} if type(X) is np.ndarray else set(getattr(X, "dtypes", ()))
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "iuf" and dtype != np.float64:
        values = np.asarray(X)
        if values.ndim == 2 and values.size and not np.isinf(values).any():
            validate_data(estimator, X, reset=reset, skip_check_array=True)
            return values
    return read_numbers(estimator, X, reset=reset)


@contextmanager
def unchanged_on_error(estimator: Any) -> Iterator[None]:
    """Keep a refused or interrupted refit from leaving the old results under the new table's column names."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise
