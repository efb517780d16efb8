"""What the user is told when a Gaussian model cannot give a cut-off."""

import warnings
from collections.abc import Iterator

from .._model.borders import occupied
from .._model.column import ColumnDensity


class EmptyGroupWarning(UserWarning):
    """A component never outweighs its neighbours, so ordered assignment gives it no rows."""


def empty_groups(density: ColumnDensity) -> Iterator[Warning]:
    """Yield a warning if ordered assignment gives some component no rows."""
    empty = sorted(set(range(len(density.weights))) - set(occupied(density.working_borders).tolist()))
    if empty:
        yield EmptyGroupWarning(
            f"Component(s) {empty} never take over from their neighbours, so their groups are empty and have no "
            "cut-off of their own. Use fewer components, or EvolutionaryGMM with a tighter overlap_tolerance."
        )


def warn_of_empty_groups(density: ColumnDensity, stacklevel: int = 3) -> None:
    for doubt in empty_groups(density):
        warnings.warn(doubt, stacklevel=stacklevel)


def not_one_column(asked: str, n_features: int) -> ValueError:
    return ValueError(
        f"{asked} needs a model of one column, but this one has {n_features}. Pick a column with "
        "ColumnTransformer, or cut each column with MixtureDiscretizer."
    )
