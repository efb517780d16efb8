"""Data frames and Series of any library, through narwhals."""

import warnings
from functools import wraps
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.arrays import Array

Transformer = TypeVar("Transformer", bound=type)
_NAMES_SHOWN = 5


def as_table(X: Any) -> Any:
    """Return a Series as a one-column frame of its own library, and anything else as it is."""
    return X.to_frame() if hasattr(X, "to_frame") and len(X.shape) == 1 else X


def frame_of(X: Any) -> Any:
    """Return a frame or Series as a narwhals frame, and anything else as None."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    frame = nw.from_native(as_table(X), allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Call its collect() or compute() first.")
    frame = frame.to_frame() if isinstance(frame, nw.Series) else frame
    return frame if isinstance(frame, nw.DataFrame) else None


def take_rows(X: Any, rows: Array) -> Any:
    """Return some rows of X, in the form that X has."""
    if (frame := frame_of(X)) is not None:
        return frame[rows].to_native()
    return [X[row] for row in rows] if isinstance(X, list | tuple) else X[rows]


def shaped_like(X: Any, rows: Array) -> Any:
    """Return new (n, d) rows as a frame with the columns of X, if X is a frame of that width."""
    if (frame := frame_of(X)) is None or rows.shape[1:] != frame.shape[1:]:
        return rows
    cells = ([None if cell != cell else cell for cell in column] for column in rows.T.tolist())
    return nw.from_dict(dict(zip(frame.columns, cells, strict=True)), backend=frame.implementation).to_native()


def keeps_index(cls: Transformer) -> Transformer:
    """Make ``transform`` see a Series as a frame: under ``set_output``, scikit-learn 1.6 keeps only a frame's index."""
    transform = cls.transform  # type: ignore[attr-defined]
    cls.transform = wraps(transform)(lambda self, X: transform(self, as_table(X)))  # type: ignore[attr-defined]
    return cls


def check_names(estimator: Any, X: Any, *, reset: bool) -> None:
    """Record the column names of X, or require those of the fit. Before 1.9, scikit-learn misses polars' names."""
    frame, who = frame_of(X), type(estimator).__name__
    names = [] if frame is None else frame.columns
    named = {isinstance(name, str) for name in names}
    if len(named) > 1:
        raise TypeError("Some column names of X are text and others are not. Use X.columns = X.columns.astype(str).")
    if reset:
        vars(estimator).pop("feature_names_in_", None)
        if any(named):
            estimator.feature_names_in_ = np.array(names, dtype=object)
    elif not hasattr(estimator, "feature_names_in_"):
        if any(named):
            warnings.warn(f"X has feature names, but {who} was fitted without feature names", stacklevel=4)
    elif not any(named):
        warnings.warn(f"X does not have valid feature names, but {who} was fitted with feature names", stacklevel=4)
    elif names != (fitted := estimator.feature_names_in_.tolist()):
        # scikit-learn's estimator checks require this wording.
        problems = _listed("Feature names unseen at fit time", set(names) - set(fitted))
        problems += _listed("Feature names seen at fit time, yet now missing", set(fitted) - set(names))
        problems = problems or "Feature names must be in the same order as they were in fit.\n"
        raise ValueError(f"The feature names should match those that were passed during fit.\n{problems}")


def _listed(title: str, names: set[str]) -> str:
    shown = sorted(names)[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN)
    return f"{title}:\n" + "".join(f"- {name}\n" for name in shown) if names else ""


def check_width(estimator: Any, n_features: int, *, reset: bool) -> None:
    """Record the number of columns, or require that of the fit."""
    if reset:
        estimator.n_features_in_ = n_features
    elif n_features != estimator.n_features_in_:
        raise ValueError(
            f"X has {n_features} features, but {type(estimator).__name__} is expecting {estimator.n_features_in_} "
            "features as input."
        )
