"""Tests and intervals."""

from ._test_result import SimulationTestResult
from .goodness import goodness_of_fit
from .intervals import BootstrapResult, Interval, bootstrap
from .likelihood_ratio import likelihood_ratio_test
from .stability import SeedStabilityResult, seed_stability
from .subgroups import SubgroupTestResult, subgroup_test

__all__ = [
    "BootstrapResult",
    "Interval",
    "SeedStabilityResult",
    "SimulationTestResult",
    "SubgroupTestResult",
    "bootstrap",
    "goodness_of_fit",
    "likelihood_ratio_test",
    "seed_stability",
    "subgroup_test",
]
