"""Find the subgroups in a measurement and say where to cut between them."""

from . import datasets, families, inference, metrics, model_selection, plotting
from .classifier import BayesBorderClassifier
from .columns import MixtureDiscretizer, SubgroupScreen
from .mixture.base import BaseMixture
from .mixture.em import EMGMM
from .mixture.evolutionary import EvolutionaryGMM
from .mixture.family import FamilyMixture
from .mixture.gaussian import EmptyGroupWarning
from .mixture.wrapped import cutoffs
from .model_selection import MixtureSelector

__all__ = [
    "EMGMM",
    "BaseMixture",
    "BayesBorderClassifier",
    "EmptyGroupWarning",
    "EvolutionaryGMM",
    "FamilyMixture",
    "MixtureDiscretizer",
    "MixtureSelector",
    "SubgroupScreen",
    "cutoffs",
    "datasets",
    "families",
    "inference",
    "metrics",
    "model_selection",
    "plotting",
]
