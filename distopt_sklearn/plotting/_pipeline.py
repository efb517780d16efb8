"""Follow columns through a pipeline, and find the selector or screen inside one."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._data.frames import frame_of
from .._kernels.arrays import Array
from ..mixture._undo import active_steps, undo_steps
from ..mixture.wrapped import Wrapped


def find_step(model: Any, kind: type) -> tuple[Any, tuple[Any, ...]]:
    """Return the fitted ``kind`` of estimator in a model, and the steps before it."""
    found = _search(model, kind)
    if found is None:
        raise TypeError(f"Expected a fitted {kind.__name__}, or a Pipeline or search that holds one; got {model!r}.")
    check_is_fitted(found[0])
    return found


def _search(model: Any, kind: type) -> tuple[Any, tuple[Any, ...]] | None:
    if isinstance(model, kind):
        return model, ()
    if isinstance(model, FrozenEstimator):
        return _search(model.estimator, kind)
    if isinstance(model, Pipeline):
        steps = active_steps(model)
        for position, step in enumerate(steps):
            if found := _search(step, kind):
                return found[0], (*steps[:position], *found[1])
    inner = getattr(model, "best_estimator_", getattr(model, "mixture_", None))
    return None if inner is None else _search(inner, kind)


def in_original_units(wrapped: Wrapped, X: Any, values: Array, column: int = 0) -> tuple[Array, int, str | None]:
    """Return finite values of one column as they were before the steps, and the position and name it had in X."""
    values, source = undo_steps(wrapped.steps, values, column)
    first = wrapped.steps[0] if wrapped.steps else wrapped.mixture
    names = getattr(first, "feature_names_in_", getattr(frame_of(X), "columns", ()))
    name = names[source] if source < len(names) else None
    return values, source, name if isinstance(name, str) and name else None
