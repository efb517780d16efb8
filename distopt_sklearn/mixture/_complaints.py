"""What the user is told when a Gaussian model cannot give a cut-off."""

import warnings

from .._core.borders import occupied
from .._core.column import ColumnDensity


class EmptyGroupWarning(UserWarning):
    """A component never outweighs its neighbours, so ordered assignment gives it no rows."""


def warn_of_empty_groups(density: ColumnDensity, stacklevel: int = 4) -> None:
    """Tell the user of components to which ordered assignment gives no rows."""
    empty = sorted(set(range(len(density.weights))) - set(occupied(density.working_borders).tolist()))
    if empty:
        message = (
            f"Component(s) {empty} never take over from their neighbours, so their groups are empty and have no "
            "cut-off of their own. Use fewer components, or EvolutionaryGMM with a tighter overlap_tolerance."
        )
        warnings.warn(message, EmptyGroupWarning, stacklevel=stacklevel)


def not_one_column(asked: str, n_features: int) -> ValueError:
    return ValueError(
        f"{asked} needs a model of one column, but this one has {n_features}. Pick a column with "
        "ColumnTransformer, or cut each column with MixtureDiscretizer."
    )
