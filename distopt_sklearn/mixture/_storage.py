"""A fitted Gaussian model as plain data, and back."""

import hashlib
import json
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._data.grids import Rounding
from .._data.point_masses import PointMass
from .._data.recording import Recording
from .._kernels.arrays import Array
from .._model.background import Background
from .._model.column import ColumnDensity
from .._model.density import Density, Fit
from .._model.table import TableDensity
from ._arguments import read_components

FORMAT_VERSION = 1
_PAIRS = ("censoring", "truncation", "reach", "exact_limits")
_HEAPS = ("heaps", "heap_widths", "heap_shifts")


def density_of(model: Any, weights: Array, means: Array, stds: Array) -> Density:
    """Return the density of known (k, d) components, read as the model's parameters say."""
    kind = getattr(model, "covariance_type", "full")
    if (kind == "tied" and np.ptp(stds, axis=0).any()) or (kind == "spherical" and np.ptp(stds, axis=1).any()):
        raise ValueError(f"These stds differ where covariance_type={kind!r} makes them equal. Use 'full'.")
    if means.shape[1] > 1:
        full = stds[..., None] ** 2 * np.eye(means.shape[1])
        covariances = {"full": full, "tied": full[0], "diag": stds**2, "spherical": stds[:, 0] ** 2}[kind]
        return TableDensity(weights, means, covariances, kind)
    recording = model._recording_options().read(np.empty(0), np.empty(0))
    start, end = ndtr((recording.window()[:, None] - means[:, 0]) / stds[:, 0])
    if weights @ (end - start) < 1e-9:
        raise ValueError(f"The components have no mass inside truncation={model.truncation}. Check the units.")
    return ColumnDensity(weights, means[:, 0], stds[:, 0], recording, ordered=model._ordered, tied=kind == "tied")


def to_dict(model: Any) -> dict[str, Any]:
    parameters = model.get_params()
    if not isinstance(parameters["random_state"], int | np.integer | None):
        parameters["random_state"] = model.seed_
    density = model._density
    content = _plain(
        {
            "format_version": FORMAT_VERSION,
            "estimator": type(model).__name__,
            "parameters": parameters,
            "feature_names": getattr(model, "feature_names_in_", None),
            "density": _column_content(density) if isinstance(density, ColumnDensity) else _table_content(density),
            "fit": {
                "converged": model.converged_,
                "history": model.history_,
                "seed": model.seed_,
                "n_rows": model._n_rows,
                "chi_square": getattr(model, "chi_square_", np.nan),
            },
        }
    )
    return {**content, "checksum": _checksum(content)}


def from_dict(cls: Any, content: Any) -> Any:
    if not isinstance(content, dict) or "format_version" not in content:
        raise ValueError("This is not a stored model: it has no format_version. Pass the dict that to_dict returned.")
    if content["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"The model has format version {content['format_version']!r}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade distopt_sklearn."
        )
    try:
        model = _restore(cls, content)
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"The stored model is damaged: {cause}. Restore it from a copy, or fit it again.") from error
    if content["estimator"] != cls.__name__:
        raise ValueError(f"This model was stored by {content['estimator']}. Use {content['estimator']}.from_dict.")
    return model


def _restore(cls: Any, content: dict[str, Any]) -> Any:
    stored, fit, names = content["density"], content["fit"], content["feature_names"]
    density = _table_density(stored) if "covariances" in stored else _column_density(stored)
    if content["checksum"] != _checksum({key: value for key, value in content.items() if key != "checksum"}):
        raise ValueError("its content does not match its checksum")
    if content["estimator"] != cls.__name__:
        return None
    model = cls(**{name: _parameter(name, value) for name, value in content["parameters"].items()})
    model.n_features_in_ = len(stored["means"][0]) if "covariances" in stored else 1
    if names is not None:
        model.feature_names_in_ = np.array(names, dtype=object)
    history = np.array(fit["history"], dtype=float)
    restored = Fit(density, fit["converged"], history, n_rows=float(fit["n_rows"]), chi_square=float(fit["chi_square"]))
    return model._adopt(restored, fit["seed"])


def _column_content(density: ColumnDensity) -> dict[str, Any]:
    recording, background = density.recording, density.background
    return {
        **{name: getattr(density, name) for name in ("weights", "means", "stds", "ordered", "tied")},
        **{name: getattr(recording, name) for name in (*_PAIRS, "log_scale", "rounded_logs", "fill")},
        **{name: getattr(recording.rounding, name) for name in ("step", *_HEAPS)},
        "background": background and [background.centre, background.width],
        "background_share": density.background_share,
        "atoms": density.point_masses,
    }


def _column_density(stored: dict[str, Any]) -> ColumnDensity:
    weights, means, stds = (np.array(stored[name], dtype=float) for name in ("weights", "means", "stds"))
    read_components(weights, means, stds)
    rounding = Rounding(stored["step"], *(np.array(stored[name], dtype=float) for name in _HEAPS))
    pairs = {name: tuple(stored[name]) for name in _PAIRS}
    recording = Recording(
        rounding, log_scale=stored["log_scale"], rounded_logs=stored["rounded_logs"], fill=stored["fill"], **pairs
    )
    background = stored["background"] and Background(*stored["background"])
    share, point_masses = stored["background_share"], tuple(PointMass(*point) for point in stored["atoms"])
    return ColumnDensity(
        weights, means, stds, recording, background, share, stored["ordered"], stored["tied"], point_masses
    )


def _table_content(density: Any) -> dict[str, Any]:
    return {
        name: getattr(density, name) for name in ("weights", "means", "covariances", "covariance_type", "resolution")
    }


def _table_density(stored: dict[str, Any]) -> TableDensity:
    weights, means, covariances, steps = (
        np.array(stored[name], dtype=float) for name in ("weights", "means", "covariances", "resolution")
    )
    return TableDensity(weights, means, covariances, stored["covariance_type"], steps)


def _plain(value: Any) -> Any:
    """Return strict JSON data: lists for arrays, and text for the numbers that JSON lacks."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "__array__"):
        return _plain(np.asarray(value).tolist())
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not np.isfinite(value) else value


def _parameter(name: str, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    items = [float(item) if isinstance(item, str) else item for item in value]
    return tuple(items) if name in _PAIRS else items


def _checksum(content: dict[str, Any]) -> str:
    # Read back with every number a float, so that a tool that rewrites 1.0 as 1 does no damage.
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]
