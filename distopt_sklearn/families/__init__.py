"""Component models for :class:`~distopt_sklearn.FamilyMixture`, and the protocol for writing more."""

from ._cost import stating_cost
from .base import Family
from .gamma import Gamma
from .markov import MarkovChain
from .multistate import Multistate
from .multivariate import Factor, MultivariateNormal
from .normal import LogNormal, Normal
from .poisson import Poisson
from .product import Product
from .student import StudentT

__all__ = [
    "Factor",
    "Family",
    "Gamma",
    "LogNormal",
    "MarkovChain",
    "Multistate",
    "MultivariateNormal",
    "Normal",
    "Poisson",
    "Product",
    "StudentT",
    "stating_cost",
]
