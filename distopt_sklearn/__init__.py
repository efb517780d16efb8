"""Find the subgroups in a measurement and say where to cut between them."""

from .columns.screen import SubgroupScreen
from .mixture.family import FamilyMixture

__all__ = ["FamilyMixture", "SubgroupScreen"]
