"""Estimators that treat each column of a table on its own."""

from .discretizer import MixtureDiscretizer
from .screen import SubgroupScreen

__all__ = ["MixtureDiscretizer", "SubgroupScreen"]
