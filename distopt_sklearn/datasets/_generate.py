"""Draws from a known mixture."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar


def make_mixture(
    n_samples: int = 300,
    *,
    weights: ArrayLike | None = None,
    means: ArrayLike = (0.0, 4.0),
    stds: ArrayLike = 1.0,
    random_state: Any = None,
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return rows drawn from normal groups, in random order, and the group of each.

    Parameters
    ----------
    n_samples : int, default=300
    weights : array-like of shape (n_groups,), optional
        The relative size of each group; equal by default.
    means : array-like of shape (n_groups,) or (n_groups, n_features), default=(0, 4)
    stds : float or array-like of shape (n_groups,) or (n_groups, n_features), default=1
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> X, y = make_mixture(100, weights=[0.7, 0.3], means=[0, 5], stds=[1, 2], random_state=0)
    >>> X.shape, y.shape
    ((100, 1), (100,))
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    centres = np.atleast_1d(np.asarray(means, dtype=float))
    centres, spreads = centres.reshape(len(centres), -1), np.asarray(stds, dtype=float)
    shares = np.ones(len(centres)) if weights is None else np.asarray(weights, dtype=float)
    if shares.shape != (len(centres),) or spreads.shape not in ((), shares.shape, centres.shape):
        raise ValueError(f"weights and stds need one entry for each of the {len(centres)} means.")
    if not ((shares >= 0).all() and shares.any() and (spreads > 0).all() and np.isfinite(centres).all()):
        raise ValueError("means must be finite, stds positive, and weights not negative nor all zero.")
    spreads = np.broadcast_to(spreads[:, None] if spreads.ndim == 1 else spreads, centres.shape)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    rng = np.random.default_rng(random_state)
    groups = rng.choice(len(shares), n_samples, p=shares / shares.sum())
    return rng.normal(centres[groups], spreads[groups]), groups
