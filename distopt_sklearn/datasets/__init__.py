"""One real data set, and a generator."""

from ._generate import make_mixture
from ._old_faithful import load_old_faithful

__all__ = ["load_old_faithful", "make_mixture"]
