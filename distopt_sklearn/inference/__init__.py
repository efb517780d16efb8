"""Tests and intervals."""

from .subgroups import SubgroupTestResult, subgroup_test

__all__ = ["SubgroupTestResult", "subgroup_test"]
