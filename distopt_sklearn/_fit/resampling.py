"""Bootstrap refits of one column as a batch. Rows are redrawn on a summary, so the cost does not grow with n."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array
from .._model.column import ColumnDensity
from .em import EM
from .genes import Layout
from .polish import Polish
from .search import Candidates, Flaw


def redraw_counts(counts: Array, size: int, rng: np.random.Generator) -> Array:
    """Return ``size`` bootstrap resamples of frequencies, each with the same total."""
    total = counts.sum()
    n_rows = max(round(float(total)), 1)
    return rng.multinomial(n_rows, counts / total, size) * (total / n_rows)


@dataclass(frozen=True, eq=False)
class Resampler:
    """Refits each resample from every optimum that is competitive on the data and finds the same groups."""

    solver: EM | Polish
    best: Array  # (p,)
    rivals: Candidates
    density: Callable[[Array], ColumnDensity]

    def _of_same_groups(self, found: Candidates) -> Candidates:
        """Rank last those with a median that lies nearer another of the fitted groups than its own."""
        layout = Layout(self.solver.k)
        fitted = np.sort(self.best[layout.medians])
        places = ((fitted[1:] + fitted[:-1]) / 2).searchsorted(np.sort(found.theta[..., layout.medians]))
        swapped = (places != np.arange(layout.k)).any(axis=-1)
        return found._replace(flaw=np.maximum(found.flaw, swapped * Flaw.OVER_CAP)).ranked()

    def __call__(self, numbers: range, rng: np.random.Generator) -> list[ColumnDensity]:
        size = len(numbers)
        rivals = self._of_same_groups(self.rivals)
        starts = (
            rivals.theta[0, rivals.flaw[0] == rivals.flaw[0, 0]]
            if rivals.flaw[0, 0] < Flaw.OVER_CAP
            else self.best[None]
        )
        solver = self.solver.with_counts(redraw_counts(self.solver.counts[0], size, rng))
        return [
            self.density(genes)
            for genes in self._of_same_groups(solver.solve(np.tile(starts, (size, 1, 1)))).theta[:, 0]
        ]
