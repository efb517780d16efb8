"""Fitted estimators as strict JSON data, and back. Only the classes named here are ever built from it."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .. import families
from .._data.grids import Rounding
from .._data.point_masses import PointMass
from .._data.recording import Recording
from .._data.table import objects
from ..families._scale import Scale
from ..families.base import Family, Origin
from .background import Background
from .column import ColumnDensity
from .curves import Curves
from .density import Fit
from .family import FamilyDensity
from .migrations import from_version_1
from .table import TableDensity

FORMAT_VERSION = 2
# The fields of these classes, and the attributes of the families, are the format: to change one needs a migration.
_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        Fit,
        Curves,
        ColumnDensity,
        TableDensity,
        FamilyDensity,
        Recording,
        Rounding,
        PointMass,
        Background,
        Scale,
    )
}
_FAMILIES = {name: getattr(families, name) for name in families.__all__ if name[0].isupper()}


class Storable(BaseEstimator):
    """Base class of the estimators that can be stored as plain data: all but the screen."""

    _classes: ClassVar[dict[str, Any]] = {}
    _stored: ClassVar[tuple[str, ...]]  # the fitted attributes that ``_restore`` needs

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Storable._classes.setdefault(cls.__name__, cls)

    def _restore(self) -> None:
        """Derive the other fitted attributes from the stored ones."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fitted model as plain data that ``json`` writes and ``from_dict`` restores exactly."""
        check_is_fitted(self, msg="This %(name)s is not fitted yet. Call 'fit' with your data first.")
        content = {"format_version": FORMAT_VERSION, **_encode(self)}
        return {**content, "checksum": _checksum(content)}

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        """Return the model that ``to_dict`` described. A mixture's class also opens the mixture in a selector."""
        if not isinstance(content, dict) or "format_version" not in content:
            raise ValueError(
                "This is not a stored model: it has no format_version. Pass the dict that to_dict returned."
            )
        if content["format_version"] not in (1, FORMAT_VERSION):
            raise ValueError(
                f"The model has format version {content['format_version']!r}, and this release reads up to version "
                f"{FORMAT_VERSION}. Upgrade distopt_sklearn."
            )
        try:
            if content["checksum"] != _checksum({key: value for key, value in content.items() if key != "checksum"}):
                raise ValueError("its content does not match its checksum")
            name = content["estimator"]
            found = cls if name == cls.__name__ else cls._classes[name]
            model = _built(found, *(from_version_1(content) if content["format_version"] == 1 else _parts(content)))
        except (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise ValueError(
                f"The stored model is damaged: {cause}. Restore it from a copy, or fit it again."
            ) from error
        model = model if type(model) is cls else vars(model).get("best_estimator_")
        if type(model) is not cls:
            raise ValueError(f"This model was stored by {name}. Use {name}.from_dict.")
        return model


def _encode(value: Any) -> Any:
    """Return strict JSON data, in which a dict's first key says what it stands for."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float):
        return value if np.isfinite(value) else {"float": str(value)}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | range):
        return [_encode(item) for item in value]
    if _RECORDS.get(name := type(value).__name__) is type(value):
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return {"record": name, "fields": {field: _encode(getattr(value, field)) for field in names}}
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value))}
    if isinstance(value, dict):
        return {"pairs": _encode([list(pair) for pair in value.items()])}
    if isinstance(value, FrozenEstimator):
        return {"frozen": _encode(value.estimator)}
    if isinstance(value, Storable) or _FAMILIES.get(name) is type(value):
        parameters = value.get_params(deep=False)
        if isinstance(parameters.get("random_state"), np.random.Generator | np.random.RandomState):
            parameters["random_state"] = getattr(value, "seed_", None)
        kept = (*value._stored, "n_features_in_", "feature_names_in_") if isinstance(value, Storable) else vars(value)
        state = {key: vars(value)[key] for key in kept if key in vars(value) and key not in (*parameters, "_origin")}
        parameters, state = ({key: _encode(item) for key, item in part.items()} for part in (parameters, state))
        return {"estimator": name, "parameters": parameters, "state": state}
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biufUO":
        return {"array": _encode(array.tolist()), "type": "str" if array.dtype.kind == "U" else array.dtype.name}
    raise TypeError(
        f"to_dict stores this package's own estimators and families, with numbers or text as labels; {value!r:.60} is "
        "none of these. Use pickle for this model."
    )


def _decode(value: Any) -> Any:
    match value:
        case list():
            return [_decode(item) for item in value]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_decode(items))
        case {"pairs": pairs}:
            return dict(_decode(pairs))
        case {"array": items, "type": kind}:
            return objects(_decode(items)) if kind == "object" else np.array(_decode(items), dtype=kind)
        case {"record": name, "fields": stored}:
            return _RECORDS[name](**{key: _decode(item) for key, item in stored.items()})
        case {"frozen": model}:
            return FrozenEstimator(_decode(model))
        case {"estimator": name}:
            return _built((Storable._classes | _FAMILIES)[name], *_parts(value))
    return value


def _parts(content: dict[str, Any]) -> list[dict[str, Any]]:
    return [{key: _decode(item) for key, item in content[part].items()} for part in ("parameters", "state")]


def _built(cls: Any, parameters: dict[str, Any], state: dict[str, Any]) -> Any:
    model = cls(**parameters)
    vars(model).update(state)
    if isinstance(model, Family):
        model._origin = Origin()
    elif state:
        model._restore()
    return model


def _checksum(content: dict[str, Any]) -> str:
    # Read back with every number a float, so that a tool that rewrites 1.0 as 1 does no damage.
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]
