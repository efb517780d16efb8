"""Figures in scikit-learn's Display style. They need matplotlib, from the extra ``plot``."""

from .convergence import ConvergenceDisplay
from .criterion import CriterionDisplay
from .mixture import MixtureDisplay
from .posterior import PosteriorDisplay
from .qq import QQDisplay
from .screen import ScreenDisplay
from .tolerance import ToleranceDisplay

__all__ = [
    "ConvergenceDisplay",
    "CriterionDisplay",
    "MixtureDisplay",
    "PosteriorDisplay",
    "QQDisplay",
    "ScreenDisplay",
    "ToleranceDisplay",
]
