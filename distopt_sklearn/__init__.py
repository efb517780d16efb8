"""Find the subgroups in a measurement and say where to cut between them."""

from .mixture.family import FamilyMixture

__all__ = ["FamilyMixture"]
