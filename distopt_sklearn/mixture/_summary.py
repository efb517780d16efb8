"""The readable account of a fitted Gaussian model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._data.recording import closed
from .._kernels.arrays import Array
from .._model.borders import occupied
from .._model.column import ColumnDensity
from .._report import Report, Section, format_on_scale, format_value

_DRAWS = 20_000
_COLUMNS_SHOWN = 6
_BINDING = 0.98  # of the cap
_NOTABLE_SKEW, _NOTABLE_TAILS = 0.1, 0.15  # less is not seen in a histogram
_NEAR_POWER = 0.15  # a power this near a familiar one is called by its name
_POWERS = {0.0: "the logarithm", 0.5: "the square root", 2.0: "the square"}


@dataclass(frozen=True, repr=False)
class Summary(Report):
    """The groups of a fitted model. ``groups`` and ``cutoffs`` are ready for ``pandas.DataFrame``.

    Attributes
    ----------
    groups : dict of arrays
        Each group's weight, expected rows, mean and sd (means alone for several columns), and the share of its rows
        that would be put in another group. The expected rows follow from the weight; ``predict`` assigns other
        numbers where groups overlap.
    cutoffs : dict of arrays
        Each cut-off, with Cohen's d between the neighbours that it separates. Empty for several columns.
    overlap : float
    misclassification : float
        The share of all rows expected in the wrong group, if the model is right.
    findings : list of str
        What was found or assumed about the scale, the shapes, rounding, limits and stray values.
    """

    title: str
    groups: dict[str, Array]
    cutoffs: dict[str, Array]
    overlap: float
    misclassification: float
    findings: list[str]

    def _sections(self) -> list[Section]:
        groups: dict[str, Any] = dict(self.groups)
        cutoffs: dict[str, Any] = dict(self.cutoffs)
        for name in ("weight", "misclassified"):
            groups[name] = [f"{share:.1%}" for share in groups[name]]
        sizes = groups["expected rows"]
        groups["expected rows"] = [f"{size:,.0f}" for size in sizes]
        if np.isnan(sizes).all():
            del groups["expected rows"]
        if "sd" in groups:
            for name in {"median", "mean"} & groups.keys():
                groups[name] = format_on_scale(groups[name], groups["sd"].min())
            cutoffs["cut-off"] = format_on_scale(cutoffs["cut-off"], groups["sd"].min())
            groups["sd"] = format_on_scale(groups["sd"], groups["sd"].min())
        if cutoffs:
            cutoffs["Cohen's d"] = [f"{effect:.2f}" for effect in cutoffs["Cohen's d"]]
        totals = f"Overlap {self.overlap:.3f}; expected misclassification {self.misclassification:.1%}."
        return [self.title, groups, *([cutoffs] if len(cutoffs.get("cut-off", ())) else []), totals, *self.findings]


def summarise(model: Any) -> Summary:
    density, k = model._density, len(model.weights_)
    names = [str(name) for name in getattr(model, "feature_names_in_", [])]
    # Every fit allows for a fraction of a stray row, which is no reason for the sizes to fall short.
    rows = model._n_rows - np.floor(np.nan_to_num(model._n_rows) * _share_in_no_group(density) + 1e-6)
    groups = {"group": np.arange(k), "weight": model.weights_, "expected rows": rows * model.weights_}
    if isinstance(density, ColumnDensity):
        groups |= {"expected rows": rows * density.seen_weights} | _column_groups(density)
        cutoffs, findings = _cutoffs(density), _shape_findings(density) + _findings(density, model._n_rows)
        subject = f" of {names[0]}" if names else ""
    else:
        labels = names or [f"x{column}" for column in range(model.n_features_in_)]
        groups |= {
            f"mean {label}": means for label, means in zip(labels[:_COLUMNS_SHOWN], model.means_.T, strict=False)
        }
        groups["misclassified"] = _simulated_errors(density)
        cutoffs, subject = {}, f" in {len(labels)} columns"
        rounded = np.count_nonzero(model.resolution_)
        findings = [f"Rounding: {f'in {rounded} of the {len(labels)} columns' if rounded else 'none'}."]
        if len(labels) > _COLUMNS_SHOWN:
            findings.append(f"The first {_COLUMNS_SHOWN} columns are shown; means_ has them all.")
    if k > 1 and (cap := getattr(model, "overlap_tolerance", 1)) < 1 and model.overlap_ > _BINDING * cap:
        findings.append(f"The cap on overlap binds at {cap:g}: this much separation is assumed, and not found.")
    if not model.converged_:
        findings.append("The fit did not converge.")
    title = f"{type(model).__name__}: {k} group{'s' * (k > 1)}{subject}"
    title += f", from {model._n_rows:,.0f} rows" if np.isfinite(model._n_rows) else ""
    return Summary(title, groups, cutoffs, model.overlap_, float(model.weights_ @ groups["misclassified"]), findings)


def _share_in_no_group(density: Any) -> float:
    if not isinstance(density, ColumnDensity):
        return 0.0
    return 1 - (1 - density.point_share) * (1 - density.background_share)


def _column_groups(density: ColumnDensity) -> dict[str, Array]:
    means, stds = density.means, density.stds
    # A pile goes to one group as a whole, so a cut-off inside it acts as if it lay beyond every row.
    (low, high), borders = closed(density.recording.censoring), density.borders
    acting = np.select([borders < low, borders >= high], [-np.inf, np.inf], density.recording.to_working(borders))
    bounds = np.concatenate([[-np.inf], acting, [np.inf]])
    scores = density.scores(bounds)
    wrong = np.minimum(ndtr(scores.diagonal()) + ndtr(-scores.diagonal(1)), 1.0)
    if density.recording.log_scale:
        centres = {"median": np.exp(density.curves.medians), "log mean": means, "log sd": stds}
    else:
        centres = ({} if density.curves.is_normal else {"median": density.curves.medians}) | {"mean": means, "sd": stds}
    return centres | {"misclassified": wrong if density.ordered else _simulated_errors(density)}


def _simulated_errors(density: Any) -> Array:
    """Return the share of each component's draws that the plain posterior puts elsewhere."""
    rows, components = density.draw(_DRAWS, np.random.default_rng(0))
    k = len(density.weights)
    wrong = np.bincount(components, density.labels(rows) != components, k)
    return wrong / np.maximum(np.bincount(components, minlength=k), 1)


def _cutoffs(density: ColumnDensity) -> dict[str, Array]:
    groups = occupied(density.working_borders)
    below, above = groups[:-1], groups[1:]
    weights, squares = density.weights, density.weights * density.stds**2
    pooled = np.sqrt((squares[below] + squares[above]) / (weights[below] + weights[above]))
    return {
        "between": np.array([f"{low} and {high}" for low, high in zip(below, above, strict=True)]),
        "cut-off": density.borders[below],
        "Cohen's d": (density.means[above] - density.means[below]) / pooled,
    }


def _shape_findings(density: ColumnDensity) -> list[str]:
    curves, scale = density.curves, "the logarithm, as asked" if density.recording.log_scale else "as measured"
    if curves.power is not None and curves.origin is not None:
        power, origin = curves.power.item(), curves.origin.item()
        name = next((name for usual, name in _POWERS.items() if abs(power - usual) < _NEAR_POWER), None)
        scale = (
            "the logarithm"
            if power < 0.005
            else f"about {name} (power {power:.2f})"
            if name
            else f"the power {power:.2f}"
        )
        side = "above" if origin < curves.medians[0] else "below"
        scale += (
            f" of the distance {side} {format_on_scale([origin], curves.widths.min())[0]}"
            if origin
            else " of the values"
        )
    shapes = []
    if curves.skews is not None and curves.tails is not None:
        for group, (skew, tails) in enumerate(zip(curves.skews, curves.tails, strict=True)):
            traits = [f"skewed to the {'right' if skew > 0 else 'left'}"] * bool(abs(skew) > _NOTABLE_SKEW)
            traits += ["heavy-tailed" if tails > 0 else "flat"] * bool(abs(tails) > _NOTABLE_TAILS)
            shapes.append(f"group {group} is {' and '.join(traits) or 'nearly normal'}")
    return [f"Scale: {scale}.", f"Shape on that scale: {'; '.join(shapes) or 'normal'}."]


def _findings(density: ColumnDensity, n_rows: float) -> list[str]:
    recording, rounding = density.recording, density.recording.rounding
    if recording.rounded_logs:
        findings = [f"Rounding: a {format_value(np.exp(rounding.step))}-fold dilution series."]
    elif rounding.typical:
        extent = "some values are on" if len(rounding.heaps) else "values are on"
        findings = [f"Rounding: {extent} a step of about {format_value(rounding.typical)}."]
    else:
        findings = ["Rounding: none."]
    findings.append(f"Detection limits: {_limits(recording.censoring) or 'none'}.")
    if recording.truncation != (None, None):
        findings.append(
            f"Truncation: {_limits(recording.truncation)}. Weights count the rows lost; expected rows do not."
        )
    for value, share, is_code in density.point_masses:
        findings.append(f"Set aside as {'a code' if is_code else 'a filled-in value'}: {value:.6g} ({share:.1%}).")
    findings.append(f"Stray values: {_strays(density, n_rows)}.")
    empty = np.setdiff1d(np.arange(len(density.weights)), occupied(density.working_borders))
    return findings + [f"Group {group} is empty: it never takes over from its neighbours." for group in empty]


def _strays(density: ColumnDensity, n_rows: float) -> str:
    if density.background is None:
        return "not modelled"
    share = (1 - density.point_share) * density.background_share
    count = np.floor(n_rows * share + 1e-6)
    if count < 2:
        return "few or none; is_outlier(X) flags any"
    return f"about {count:,.0f} rows ({count / n_rows:.2%}); is_outlier(X) flags the clear ones"


def _limits(pair: tuple[float | None, float | None]) -> str:
    sides = zip(("lower", "upper"), pair, strict=True)
    return ", ".join(f"{side} {limit:.6g}" for side, limit in sides if limit is not None)
