"""Choose the number of groups and the overlap tolerance."""

from .refit import tightest_within_one_se
from .selector import MixtureSelector

__all__ = ["MixtureSelector", "tightest_within_one_se"]
