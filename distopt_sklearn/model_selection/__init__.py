"""Choose the number of groups and the overlap tolerance."""

from .refit import tightest_within_one_se

__all__ = ["tightest_within_one_se"]
