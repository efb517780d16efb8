"""StepMix on a table of measurements and categories."""

import numpy as np
from stepmix import StepMix


def fit(X, n_measurements, n_components, seed):
    """Fit StepMix with its default search; X holds the measurements, then category codes from 0."""
    gaps = "_nan" if np.isnan(X).any() else ""
    measurement = {
        "measurements": {"model": f"continuous{gaps}", "n_columns": n_measurements},
        "categories": {"model": f"categorical{gaps}", "n_columns": X.shape[1] - n_measurements},
    }
    return StepMix(n_components=n_components, measurement=measurement, random_state=seed, progress_bar=0).fit(X)
