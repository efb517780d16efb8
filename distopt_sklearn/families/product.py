"""The product family: independent columns, each with a family of its own."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._data.cells import read_any, read_weighted
from .._data.table import Table, objects
from .._kernels.arrays import Array
from .base import Family


class Product(Family):
    """Columns that are independent within a component, each with its own family.

    Parameters
    ----------
    families : list or dict of Family
        One family for each column, in order or by column name. A search reaches their parameters as
        ``0__accuracy`` or ``age__accuracy``.

    Attributes
    ----------
    families_ : list of Family
        The fitted families in column order. ``product[0]`` and ``product["age"]`` give one of them, and a fitted
        attribute that all of them have, such as ``mean_``, gives an array over the columns.

    Examples
    --------
    >>> from distopt_sklearn.families import Multistate, Normal
    >>> model = Product([Normal(), Multistate()]).fit([[1.0, "a"], [2.0, "a"], [6.0, None]])
    >>> round(model[0].mean_, 3), model[1].states_.tolist()
    (3.0, ['a'])
    """

    multivariate = True
    numeric = False

    def __init__(self, families: Sequence[Family] | Mapping[Any, Family]) -> None:
        self.families = families

    def __getitem__(self, column: Any) -> Any:
        if isinstance(column, str) or (isinstance(self.families, Mapping) and column in self._names):
            return dict(zip(self._names, self.families_, strict=True))[column]
        return self.families_[column]

    def __getattr__(self, name: str) -> Any:
        parts = vars(self).get("families_", ())
        if name.endswith("_") and not name.startswith("_") and parts and all(hasattr(part, name) for part in parts):
            values = [getattr(part, name) for part in parts]
            return np.array(values) if len(set(map(np.shape, values))) == 1 else values
        raise AttributeError(f"'Product' has no attribute {name!r}; product[column] gives one column's family.")

    def _keyed(self) -> dict[Any, Any]:
        if isinstance(self.families, Mapping):
            return dict(self.families)
        return dict(enumerate(self.families)) if isinstance(self.families, Sequence) else {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with those of each column's family if ``deep``."""
        parameters = super().get_params(deep=False)
        for key, family in self._keyed().items() if deep else ():
            if isinstance(family, Family):
                parameters.setdefault(str(key), family)
                parameters.update({f"{key}__{name}": value for name, value in family.get_params().items()})
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters; a column's position or name replaces its family."""
        self.families = parameters.pop("families", self.families)
        if any(str(key) in parameters for key in self._keyed()):
            keyed = {key: parameters.pop(str(key), family) for key, family in self._keyed().items()}
            self.families = keyed if isinstance(self.families, Mapping) else list(keyed.values())
        return super().set_params(**parameters)

    @property
    def n_parameters(self) -> float:
        """The number of free parameters."""
        return sum(family.n_parameters for family in self.families_)

    def fit(self, X: Any, weights: Any = None) -> Self:
        """Fit this family alone to rows X with frequencies ``weights`` (n,), and return self."""
        table, weights = read_weighted(X, weights)
        self._prepare(table, weights)
        for family, column in self._parts(table):
            view = family._suited_view(column)
            family.fit(view.cells, weights[view.rows])
        return self

    def log_density(self, X: Any) -> Array:
        """Return the log density of each row's observed cells."""
        table = read_any(X)
        total = np.zeros(len(table))
        for family, column in self._parts(table):
            total += family._view(column).log_density(family)
        return total

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return new rows: floats, or objects if a column is not numeric."""
        columns = [family._drawn(n_samples, rng) for family in self.families_]
        if all(column.dtype.kind in "fiub" for column in columns):
            return np.column_stack(columns).astype(float)
        return np.column_stack([objects(column.ravel().tolist()) for column in columns])

    def parameter_cost(self, X: Any, weights: Any) -> float:
        """Return the nats that state the parameters of all columns."""
        views = [(family, family._view(column)) for family, column in self._parts(read_any(X))]
        return sum(family.parameter_cost(view.cells, np.asarray(weights)[view.rows]) for family, view in views)

    def _parts(self, table: Table) -> list[tuple[Family, Table]]:
        return list(zip(self.families_, table.columns(), strict=True))

    def _with_parts(self, parts: list[Family]) -> "Product":
        fitted = copy(self)
        fitted.families_ = parts
        return fitted

    def _prepare(self, table: Table, weights: Array) -> None:
        keyed, names = self._keyed(), list(table.names)
        if not keyed or not all(isinstance(part, Family) and not isinstance(part, Product) for part in keyed.values()):
            raise ValueError(
                f"Product needs one family per column, such as [Normal(), Poisson()]; got {self.families}."
            )
        if not isinstance(self.families, Mapping):
            if len(keyed) != table.width:
                raise ValueError(f"Product has {len(keyed)} families, but X has {table.width} columns. Give one each.")
        elif set(keyed) != set(names):
            raise ValueError(
                f"Product needs a family for each column and no others: {[c for c in names if c not in keyed]} have "
                f"no family, and {[key for key in keyed if key not in names]} are not columns of X."
            )
        order = names if isinstance(self.families, Mapping) else list(keyed)
        self.families_: list[Family] = [clone(keyed[key]) for key in order]
        self._names = names
        for family, column in self._parts(table):
            family._prepare(column, weights)
