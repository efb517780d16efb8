"""scikit-learn's GaussianMixture, and the loops that a user writes around it."""

import numpy as np
from sklearn.mixture import GaussianMixture

# Its default tolerance stops EM well short of the maximum.
CONVERGED = {"tol": 1e-7, "max_iter": 2000}


def fit(X, k, seed=0, **options):
    return GaussianMixture(k, random_state=seed, **options).fit(X)


def fit_by_bic(X, most):
    """Return the fit of least BIC among 1 to ``most`` components."""
    return min((fit(X, k) for k in range(1, most + 1)), key=lambda model: model.bic(X))


def fit_columns(X, k, **options):
    return [fit(x[:, None], k, **options) for x in X.T]


def bootstrap_means(X, k, n_resamples):
    """Return the low and high ends of 95% intervals for the means of one column's groups."""
    rng = np.random.default_rng(0)
    means = [np.sort(fit(rng.choice(X, len(X)), k, **CONVERGED).means_[:, 0]) for _ in range(n_resamples)]
    return np.quantile(means, [0.025, 0.975], axis=0)
