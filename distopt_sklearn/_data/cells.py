"""Read X: arrays, data frames and lists, of numbers, labels or sequences."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from .._kernels.arrays import Array
from .._validation import read_weights
from .frames import check_names, check_width, frame_of
from .table import Table, objects

_MISSING_TYPES = ("NoneType", "NAType", "NaTType")
_SEQUENCE_TYPES = (list, tuple, np.ndarray)

Column = tuple[Array, Array | None]


def read_cells(X: Any, *, sequences: bool = False) -> Table:
    """Return X as a table. With ``sequences``, a list of lists is one column of sequences, of any lengths."""
    frame = frame_of(X)
    if frame is not None and 0 not in frame.shape:
        return _assemble([_read_series(series) for series in frame.iter_columns()], frame.columns)
    cells = _as_matrix(X if frame is None else np.empty(frame.shape), sequences)
    names = list(range(cells.shape[1]))
    if _fits_floats(cells):
        return _checked(Table(np.array(cells.T, dtype=float, order="C"), [None] * len(names), names))
    return _assemble([_read_array(column) for column in cells.T], names)


def read_numbers(estimator: Any, X: Any, *, reset: bool, compact: bool = False) -> Array:
    """Return X as (n, d) floats with NaN for missing cells, and record or check the estimator's columns.

    With ``compact``, a table of one narrow type, such as float32, keeps it and is not copied.
    """
    check_names(estimator, X, reset=reset)
    values = _numbers(X, type(estimator).__name__)
    check_width(estimator, values.shape[1], reset=reset)
    return values if compact else values.astype(float, copy=False)


def read_table(X: Any) -> Array:
    """Return the data of a plain function as (n, d) floats; a 1-D array counts as one column."""
    if frame_of(X) is None and not issparse(X) and np.ndim(X) == 1:
        X = np.asanyarray(X).reshape(-1, 1)
    return _numbers(X, "This function").astype(float, copy=False)


def _numbers(X: Any, reader: str) -> Array:
    frame = frame_of(X)
    plain = frame.to_numpy() if frame is not None and all(kind.is_numeric() for kind in frame.schema.dtypes()) else X
    is_matrix = type(plain) is np.ndarray and plain.dtype.kind in "fiu" and plain.ndim == 2 and plain.size
    return plain if is_matrix and not np.isinf(plain).any() else read_cells(X).numbers(reader).T


def read_any(X: Any, *, sequences: bool = False) -> Table:
    """Return the argument of a family's method as a table; a flat array is one column."""
    if isinstance(X, Table):
        return X
    flat = isinstance(X, _SEQUENCE_TYPES) and len(X) and np.ndim(X[0]) == 0
    return read_cells(objects(X)[:, None] if flat else X, sequences=sequences)


def read_frequencies(weights: Any, n_rows: int) -> Array:
    """Return the checked weight of each row, 1 by default."""
    checked = read_weights(weights, n_rows)
    return np.ones(n_rows) if checked is None else checked


def read_weighted(X: Any, weights: Any, *, sequences: bool = False) -> tuple[Table, Array]:
    """Return the rows of positive weight among the arguments of a family's ``fit``, and their weights."""
    table = read_any(X, sequences=sequences)
    frequencies = read_frequencies(weights, len(table))
    return table[np.flatnonzero(frequencies)], frequencies[frequencies > 0]


def _as_matrix(X: Any, sequences: bool) -> Array:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "fiub" else object), np.nan)
    if isinstance(X, list | tuple) and len(X):
        # [["abc"], ["de"]] is a column of strings, as elsewhere in scikit-learn.
        wrapped = all(isinstance(row, _SEQUENCE_TYPES) and len(row) == 1 for row in X)
        X = objects(X)[:, None] if sequences and not wrapped else np.array(X, dtype=object)
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "OUST":
        if sequences or any(isinstance(cell, str | bytes) for cell in X):
            X = X[:, None]
        elif any(isinstance(cell, _SEQUENCE_TYPES) for cell in X):
            raise ValueError(
                "The rows of X differ in length. Pad a table with NaN. For sequences use MarkovChain, or give a "
                "family of your own a Series of them."
            )
    if not issparse(X):
        X = np.asarray(X)
        if X.shape[:1] == (0,):
            raise ValueError("X is empty: it has 0 samples, and at least one is needed. Check how it was filtered.")
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def _assemble(columns: list[Column], names: list[Any]) -> Table:
    values, levels = zip(*columns, strict=True)
    return _checked(Table(np.array(values), levels, names))


def _checked(table: Table) -> Table:
    infinite = np.isinf(table.values)
    if infinite.any():
        column, row = np.argwhere(infinite)[0]
        raise ValueError(
            f"X contains infinity ({table.title(column)}, row {row}). Replace it with NaN to leave it out, or with the "
            "detection limit if it stands for a value off the scale."
        )
    return table


def _read_series(series: nw.Series) -> Column:
    cells = series.to_numpy()
    # Integers with gaps arrive as floats.
    if cells.dtype.kind == "f" and series.dtype.is_integer() and not _is_exact(cells):
        cells = objects(series.to_list())
    return _read_array(cells)


def _read_array(cells: Array) -> Column:
    if cells.dtype.kind == "b":
        return cells.astype(float), objects([False, True])
    if _fits_floats(cells):
        return cells.astype(float, copy=False), None
    if cells.dtype.kind in "Mm":
        return factorise(np.where(np.isnat(cells), None, objects(list(map(str, cells)))).tolist())  # type: ignore[call-overload]
    items = cells.tolist()
    kinds = set(map(type, items))
    missing = {kind for kind in kinds if kind.__name__ in _MISSING_TYPES}
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds - missing):
        numbers = np.array([np.nan if type(item) in missing else item for item in items], dtype=float)
        # NaN is a float, so only the observed cells tell what the column holds.
        first = items[np.isnan(numbers).argmin()] if items else None
        if isinstance(first, bool | np.bool_) and np.isin(numbers[~np.isnan(numbers)], [0, 1]).all():
            return numbers, objects([False, True])
        if not isinstance(first, Integral) or _is_exact(numbers):
            return numbers, None
    if any(issubclass(kind, (*_SEQUENCE_TYPES, bytes)) for kind in kinds):
        items = [_frozen(item) for item in items]
    return factorise(items)


def _fits_floats(cells: Array) -> bool:
    return cells.dtype.kind == "f" or (cells.dtype.kind in "iu" and _is_exact(cells))


def _is_exact(whole_numbers: Array) -> bool:
    """Say whether floats keep these integers apart; longer codes are kept as labels."""
    return not ((whole_numbers >= 2**53) | (whole_numbers <= -(2**53))).any()


def _frozen(item: Any) -> Any:
    if isinstance(item, bytes):
        return item.decode("latin-1")
    if isinstance(item, np.ndarray):
        item = item.tolist()
    return tuple(item) if isinstance(item, list) else item


def factorise(items: Sequence[Any]) -> tuple[Array, Array]:
    """Return the position of each item among the sorted distinct ones, or NaN if it is missing, and those."""
    try:
        positions: dict[Any, float] = dict.fromkeys(items, np.nan)
    except TypeError as error:
        raise TypeError(f"Each cell of the X argument must be a string, a number or a list of them; {error}.") from None
    levels = in_order([item for item in positions if type(item).__name__ not in _MISSING_TYPES and item == item])
    positions.update((level, position) for position, level in enumerate(levels))
    return np.fromiter(map(positions.__getitem__, items), dtype=float, count=len(items)), objects(levels)


def in_order(labels: list[Any]) -> list[Any]:
    """Sort labels, even of types that do not compare."""
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=repr)
