"""The outcome of a test that is calibrated by simulation."""

from dataclasses import dataclass

import numpy as np

from .._kernels.arrays import Array
from .._report import Report, Section, format_value


@dataclass(frozen=True, repr=False)
class SimulationTestResult(Report):
    """A statistic beside its values on data simulated from the null model.

    Attributes
    ----------
    test : str
    statistic : float
    pvalue : float
        Never below ``1 / (n_resamples + 1)``.
    null_distribution : ndarray of shape (n_resamples,)
        NaN where a simulated data set could not be fitted.
    """

    test: str
    statistic: float
    pvalue: float
    null_distribution: Array

    def _sections(self) -> list[Section]:
        count = np.count_nonzero(~np.isnan(self.null_distribution))
        least = " (the least that this many can show)" if self.pvalue * (count + 1) < 1.5 else ""
        return [
            self.test,
            f"Statistic {format_value(self.statistic)}; p = {self.pvalue:.3g} from {count:,} simulations{least}.",
        ]
