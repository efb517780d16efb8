"""Estimators that treat each column of a table on its own."""

from .screen import SubgroupScreen

__all__ = ["SubgroupScreen"]
