"""Follow one column backwards through fitted pipeline steps."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._kernels.arrays import Array


def active_steps(pipeline: Pipeline) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def undo(steps: Sequence[Any], values: Array) -> Array:
    """Return the values that the steps turn into ``values``, in their one output column."""
    return undo_steps(steps, values, 0)[0]


def undo_steps(steps: Sequence[Any], values: Array, column: int) -> tuple[Array, int]:
    """Return the values before the steps, and the input column that held them."""
    for step in reversed(steps):
        step = step.estimator if isinstance(step, FrozenEstimator) else step
        if isinstance(step, Pipeline):
            values, column = undo_steps(active_steps(step), values, column)
        elif isinstance(step, ColumnTransformer):
            values, column = _undo_column_transformer(step, values, column)
        elif hasattr(step, "get_support"):  # a selector only picks columns
            column = int(step.get_support(indices=True)[column])
        else:
            values = _undo_step(step, values, column)
    return values, column


def _undo_column_transformer(step: ColumnTransformer, values: Array, column: int) -> tuple[Array, int]:
    name, span = next((name, span) for name, span in step.output_indices_.items() if span.start <= column < span.stop)
    part, picked = next((part, picked) for known, part, picked in step.transformers_ if known == name)
    values = values / (step.transformer_weights or {}).get(name, 1.0)
    values, column = undo_steps([] if part == "passthrough" else [part], values, column - span.start)
    names = list(getattr(step, "feature_names_in_", []))
    if isinstance(picked, slice):
        if isinstance(picked.start, str) or isinstance(picked.stop, str):
            return values, (0 if picked.start is None else names.index(picked.start)) + column
    elif isinstance((listed := np.atleast_1d(picked).tolist())[0], str):
        return values, names.index(listed[column])
    return values, int(np.atleast_1d(np.arange(step.n_features_in_)[picked])[column])


def _undo_step(step: Any, values: Array, column: int) -> Array:
    """Return what a step maps to ``values``, checked by mapping it forward again."""
    width = getattr(step, "n_features_in_", 1)
    outputs = np.repeat(values[:, None], width, axis=1)
    # A step such as an imputer has no usable inverse, but leaves observed values exactly as they are.
    for inverse in (getattr(step, "inverse_transform", None), np.copy):
        try:
            with warnings.catch_warnings(action="ignore"):
                inputs = np.array(inverse(outputs.copy()), dtype=float)  # type: ignore[misc]
                # Disturbing the other columns shows up a step that mixes them in.
                others = np.arange(width) != column
                inputs[:, others] += 1 + np.abs(inputs[:, others])
                again = np.asarray(step.transform(inputs.copy()), dtype=float)
        except (ValueError, TypeError, AttributeError, IndexError, KeyError):
            continue
        if inputs.shape != outputs.shape or again.shape[1:] < (width,):
            continue
        undone = inputs[:, column]
        slack = 0.0 if np.array_equal(undone, values) else 1e-5 * np.ptp(values) + 1e-6 * np.abs(values).max() + 1e-12
        if (np.abs(again[:, column] - values) <= slack + 1e-14 * np.abs(values)).all():
            return undone
    raise ValueError(
        f"Cannot invert the pipeline step {step!r}, so there is no answer in the original units. Give it an inverse "
        "(inverse_func for a FunctionTransformer), use log_scale=True, or ask the mixture alone."
    )
