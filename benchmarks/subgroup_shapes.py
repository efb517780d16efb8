"""The shapes on which the subgroup test is calibrated and measured. Each draws a (columns, rows) array."""

import numpy as np


def _replaced(x, share, values):
    """Overwrite a share of each column's rows, at least one."""
    count = max(1, round(share * x.shape[1]))
    x[:, :count] = np.broadcast_to(values, x.shape)[:, :count]
    return x


def _heaped(rng, size):
    x = rng.normal(120, 15, size)
    return np.where(rng.random(size) < 0.4, x.round(-1), x.round())


def _half_limit(rng, size):
    x = rng.lognormal(0, 1, size)
    return np.where(x < 0.5, 0.25, x)


def _typos(rng, size):
    x = rng.normal(100, 15, size)
    return _replaced(x, 0.02, 10 * x)


def _two(weight, distance, width=1.0):
    return lambda rng, size: np.where(
        rng.random(size) < weight, rng.normal(distance, width, size), rng.normal(size=size)
    )


def _two_digits(rng, size):
    x = rng.lognormal(2, 1, size)
    step = 10 ** np.floor(np.log10(x) - 1)
    return (x / step).round() * step


CALIBRATED = {
    "normal": lambda rng, size: rng.normal(size=size),
    "t(3)": lambda rng, size: rng.standard_t(3, size),
    "Cauchy": lambda rng, size: rng.standard_cauchy(size),
    "gamma(4)": lambda rng, size: rng.gamma(4, size=size),
    "gamma(0.5)": lambda rng, size: rng.gamma(0.5, size=size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "log-normal(0.5)": lambda rng, size: rng.lognormal(0, 0.5, size),
    "log-normal(1), mirrored": lambda rng, size: -rng.lognormal(0, 1, size),
    "log-normal(2)": lambda rng, size: rng.lognormal(0, 2, size),
    "uniform": lambda rng, size: rng.random(size),
    "uniform plus noise": lambda rng, size: rng.random(size) + rng.normal(0, 0.1, size),
    "beta(2, 2)": lambda rng, size: rng.beta(2, 2, size),
    "beta(1, 2)": lambda rng, size: rng.beta(1, 2, size),
    "triangular": lambda rng, size: rng.triangular(0, 0.2, 1, size),
    "whole percentages": lambda rng, size: (100 * rng.beta(5, 1.2, size)).round(),
    "normal, rounded to 2/3 sd": lambda rng, size: rng.normal(0, 1.5, size).round(),
    "negative binomial": lambda rng, size: rng.negative_binomial(2, 0.2, size),
    "normal, 16% at a floor": lambda rng, size: np.maximum(rng.normal(1, 1, size), 0),
    "normal, 31% at a floor": lambda rng, size: np.maximum(rng.normal(0.5, 1, size), 0),
    "normal, 50% at a floor": lambda rng, size: np.maximum(rng.normal(size=size), 0),
    "uniform, 20% at a floor": lambda rng, size: np.maximum(rng.random(size), 0.2),
    "log-normal, 8% at a ceiling": lambda rng, size: np.minimum(rng.lognormal(0, 1, size), 4),
    "log-normal, 31% at a ceiling": lambda rng, size: np.minimum(rng.lognormal(0, 0.8, size), 1.5),
    "normal, 3% strays": lambda rng, size: _replaced(rng.normal(size=size), 0.03, rng.uniform(4, 30, size)),
    "gamma(4), 8% coded -999": lambda rng, size: _replaced(rng.gamma(4, size=size), 0.08, -999),
}

HELD_OUT = {
    "Laplace": lambda rng, size: rng.laplace(size=size),
    "Weibull(1.6)": lambda rng, size: rng.weibull(1.6, size),
    "normal plus exponential": lambda rng, size: rng.normal(size=size) + rng.exponential(3, size),
    "logit-normal": lambda rng, size: 1 / (1 + np.exp(-rng.normal(0.3, 1.2, size))),
    "two widths, one centre": lambda rng, size: rng.normal(size=size) * np.where(rng.random(size) < 0.3, 5, 1),
    "Poisson(2)": lambda rng, size: rng.poisson(2, size),
    "log(1 + count)": lambda rng, size: np.log1p(rng.negative_binomial(2, 0.2, size)),
    "floor and ceiling": lambda rng, size: np.clip(rng.normal(size=size), -1, 1.2),
    "half the limit substituted": _half_limit,
    "40% rounded to tens": _heaped,
    "two significant digits": _two_digits,
    "whole inches in whole cm": lambda rng, size: (2.54 * rng.normal(67, 4, size).round()).round(),
    "15% imputed with the mean": lambda rng, size: _replaced(rng.lognormal(size=size), 0.15, 1.65),
    "2% typed ten times too large": _typos,
}

# The valley test is at its most liberal where a flat stretch has a real peak on one side.
SPIKE_ON_A_SLAB = {"spike on a slab": lambda rng, size: rng.random(size) * np.where(rng.random(size) < 0.25, 0.01, 1)}

GROUPED = {
    "halves 3 sd apart": _two(0.5, 3),
    "halves 4 sd apart": _two(0.5, 4),
    "30% at 3.5 sd": _two(0.3, 3.5),
    "5% at 6 sd": _two(0.05, 6),
    "8% at 30 sd": _two(0.08, 30),
    "40% at 7 sd, three times as wide": _two(0.4, 7, 3),
    "three groups 4 sd apart": lambda rng, size: rng.normal(size=size) + 4 * rng.integers(3, size=size),
    "six groups 5 sd apart": lambda rng, size: rng.normal(size=size) + 5 * rng.integers(6, size=size),
    "skewed groups 4 sd apart": lambda rng, size: rng.gamma(4, 0.5, size) + 4 * (rng.random(size) < 0.4),
    "log-normal groups 5 sd apart": lambda rng, size: np.exp(0.5 * _two(0.4, 5)(rng, size)),
    "30% at 4 sd, rounded to 1 sd": lambda rng, size: _two(0.3, 4)(rng, size).round(),
    "30% at 4 sd, 17% at a floor": lambda rng, size: np.maximum(_two(0.3, 4)(rng, size), -0.7),
    "30% zeros, the rest at 6 sd": lambda rng, size: rng.normal(6, 1, size) * (rng.random(size) < 0.7),
}
