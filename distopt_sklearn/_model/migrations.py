"""Open what earlier releases stored."""

from typing import Any

import numpy as np

from .._data.grids import Rounding
from .._data.point_masses import PointMass
from .._data.recording import Recording
from .background import Background
from .column import ColumnDensity
from .curves import Curves
from .density import Fit
from .table import TableDensity

_PAIRS = ("censoring", "truncation", "reach", "exact_limits")


def from_version_1(content: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the parameters and the state of an ``EMGMM`` or ``EvolutionaryGMM``."""
    stored, fit = content["density"], content["fit"]

    def arrays(*names: str) -> list[Any]:
        return [np.array(stored[name], dtype=float) for name in names]

    density: Any
    if "covariances" in stored:
        weights, means, covariances, steps = arrays("weights", "means", "covariances", "resolution")
        density = TableDensity(weights, means, covariances, stored["covariance_type"], steps)
    else:
        recording = Recording(
            Rounding(stored["step"], *arrays("heaps", "heap_widths", "heap_shifts")),
            **{name: _parameter(name, stored[name]) for name in (*_PAIRS, "log_scale", "rounded_logs", "fill")},
        )
        weights, means, stds = arrays("weights", "means", "stds")
        density = ColumnDensity(
            weights,
            Curves(means, stds),
            recording,
            stored["background"] and Background(*stored["background"]),
            point_masses=tuple(PointMass(*point) for point in stored["atoms"]),
            **{name: stored[name] for name in ("background_share", "ordered", "tied")},
        )
    history, n_rows, chi_square = np.array(fit["history"], dtype=float), float(fit["n_rows"]), float(fit["chi_square"])
    state = {
        "_result": Fit(density, fit["converged"], history, n_rows=n_rows, chi_square=chi_square),
        "seed_": fit["seed"],
        "n_features_in_": means.shape[1] if means.ndim == 2 else 1,
    }
    if content["feature_names"] is not None:
        state["feature_names_in_"] = np.array(content["feature_names"], dtype=object)
    parameters = {name: _parameter(name, value) for name, value in content["parameters"].items()}
    return parameters | {"shape": "normal"}, state


def _parameter(name: str, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    items = [float(item) if isinstance(item, str) else item for item in value]
    return tuple(items) if name in _PAIRS else items
