"""Checks on what users pass in: data, weights, parameters and seeds."""

import reprlib
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, validate_data

from ._kernels.arrays import Array

MAX_COMPONENTS = 1000
MAX_STARTS = 100_000


def as_table(X: Any) -> Any:
    """Return a pandas or polars Series as a one-column frame, and anything else as it is."""
    return X.to_frame() if hasattr(X, "to_frame") and len(X.shape) == 1 else X


def read_numbers(estimator: Any, X: Any, *, reset: bool) -> Array:
    """Return X as 2-D float64 with NaN for missing cells, and record or check the estimator's feature names."""
    X = as_table(X)
    if _is_float_table(X) and not hasattr(estimator, "feature_names_in_") and not reset:
        # scikit-learn's checks cost more than predicting a thousand rows.
        plain = X.shape[1] == estimator.n_features_in_
    else:
        plain = False
    values = X if plain else _to_floats(X, type(estimator).__name__)
    if not plain:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return _refuse_infinite(values)


def read_table(X: Any) -> Array:
    """Return the data of a plain function as 2-D float64; a 1-D array counts as one column."""
    X = as_table(X)
    if not issparse(X) and np.ndim(X) == 1:
        X = np.asanyarray(X).reshape(-1, 1)
    return _refuse_infinite(_to_floats(X, "this function"))


def _is_float_table(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0


def _to_floats(X: Any, reader: str) -> Array:
    if _is_float_table(X):
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    if (X.shape[:1] == (0,)) if hasattr(X, "shape") else (isinstance(X, list | tuple) and not X):
        raise ValueError(f"X is empty: it has 0 samples, and {reader} needs at least one. Check how it was filtered.")
    kinds = {_kind(dtype) for dtype in getattr(X, "dtypes", [getattr(X, "dtype", None)])}
    if kinds & {"M", "m"}:
        raise ValueError(
            f"X holds dates or durations, and {reader} needs numbers. Convert them to a unit, such as days."
        )
    try:
        if ("O" in kinds or isinstance(X, list)) and not issparse(X):
            X = with_nan(X)
            X = X.astype(object) if X.dtype.kind == "U" else X
        return check_array(X, dtype=np.float64, ensure_all_finite=False, estimator=reader, input_name="X")
    except ValueError as error:
        if "with a sequence" in str(error):
            raise ValueError(
                "The rows of X differ in length. Give each row every column, with NaN for a gap."
            ) from None
        if "could not convert" not in str(error):
            raise
        raise ValueError(
            f"X holds text, and {reader} needs numbers ({error}). Convert the column first, for example with "
            "pandas.to_numeric; write a value such as '<0.5' as its limit, and a missing one as NaN."
        ) from None


def _kind(dtype: Any) -> str:
    """Return NumPy's letter for the kind of a NumPy or pandas type, or "M" for a polars date or duration."""
    return "M" if hasattr(dtype, "is_temporal") and dtype.is_temporal() else getattr(dtype, "kind", "")


def with_nan(values: Any) -> Array:
    """Return an array in which pd.NA, which ``float`` refuses, is NaN."""
    cells = np.asarray(values)
    if cells.dtype == object:
        missing = np.frompyfunc(lambda cell: type(cell).__name__ == "NAType", 1, 1)(cells)
        return np.where(np.asarray(missing, dtype=bool), np.nan, cells)
    return cells


def as_numbers(name: str, value: Any) -> Array:
    """Return a copy of an argument as floats."""
    try:
        return with_nan(value).astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers; got {reprlib.repr(value)}.") from None


def _refuse_infinite(values: Array) -> Array:
    infinite = np.isinf(values)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        raise ValueError(
            f"X contains infinity (row {row}, column {column}). Replace it with NaN to leave it out, "
            "or with the detection limit if it stands for a value off the scale."
        )
    return values


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Return the frequencies of the rows, or None if each counts once."""
    if sample_weight is None:
        return None
    weights = as_numbers("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; give one weight per row, shape ({n_rows},).")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError(
            "sample_weight holds a negative, missing or infinite value. Weights count rows: use 0 or more."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give at least one row a positive weight.")
    return weights


def resolve_seed(random_state: Any) -> int:
    """Return the integer that stands for ``random_state`` in one fit."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    raise ValueError(f"random_state must be None, an integer >= 0, a RandomState or a Generator; got {random_state!r}.")


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float = np.inf,
    *,
    integer: bool = False,
    above: bool = False,
    also: Collection[Any] = (),
) -> None:
    """Require a finite number from ``low`` (or ``above`` it) to ``high``, or one of the words in ``also``."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    number: Any = value
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if is_number and low <= number <= high and number < np.inf and not (above and number == low):
        return
    wanted = f"{'an integer' if integer else 'a number'} {'above' if above else 'of at least'} {low:g}"
    wanted += f" and at most {high:g}" if high < np.inf else ""
    raise ValueError(f"{name} must be {' or '.join([*map(repr, also), wanted])}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of the given words or flags."""
    if not (value is None or isinstance(value, str | bool | np.bool_)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_n_jobs(n_jobs: Any) -> None:
    """Require a number of workers that joblib accepts."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer (-1 for all cores); got {n_jobs!r}.")
