"""Learn to merge things that touch into labeled trees.

Names load on first use, so that importing the package costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import registry as registry
    from .backend import get_backend as get_backend
    from .decoders import Beam as Beam
    from .decoders import Decoder as Decoder
    from .decoders import Greedy as Greedy
    from .decoders import Subtrees as Subtrees
    from .decoders.rounds import Rounds as Rounds
    from .errors import SetupError as SetupError
    from .errors import StructpredError as StructpredError
    from .errors import StructpredWarning as StructpredWarning
    from .errors import warn as warn
    from .losses import Loss as Loss
    from .losses import MergeLoss as MergeLoss
    from .losses import StructuredMargin as StructuredMargin
    from .losses import Term as Term
    from .modality.base import Modality as Modality
    from .modality.featurizer import Featurizer as Featurizer
    from .modality.items import Example as Example
    from .modality.items import Format as Format
    from .modality.items import Item as Item
    from .modality.items import Sources as Sources
    from .modality.pretrained import EncoderFeaturizer as EncoderFeaturizer
    from .modality.streaming import batches as batches
    from .modality.trees import TreeModality as TreeModality
    from .modality.trees import TreeSettings as TreeSettings
    from .model.estimator import Model as Model
    from .model.loading import load as load
    from .registry.hooks import hookimpl as hookimpl
    from .registry.settings import Changeable as Changeable
    from .registry.settings import Settings as Settings
    from .structures.correct import CorrectTrees as CorrectTrees
    from .structures.inputs import Chain as Chain
    from .structures.inputs import Graph as Graph
    from .structures.inputs import Input as Input
    from .structures.metrics import Metric as Metric
    from .structures.metrics import Purity as Purity
    from .structures.tree import Forest as Forest
    from .structures.tree import Tree as Tree
    from .threads import parallel_map as parallel_map
    from .training.job import Job as Job
    from .training.trainers import LBFGS as LBFGS
    from .training.trainers import Adam as Adam
    from .training.trainers import Trainer as Trainer

__version__ = "0.2.0"

_NAMES_BY_MODULE = {
    "backend": ["get_backend"],
    "structures.correct": ["CorrectTrees"],
    "decoders": ["Beam", "Decoder", "Greedy", "Rounds", "Subtrees"],
    "errors": ["SetupError", "StructpredError", "StructpredWarning", "warn"],
    "modality.streaming": ["batches"],
    "modality.pretrained": ["EncoderFeaturizer"],
    "modality.featurizer": ["Featurizer"],
    "registry.hooks": ["hookimpl"],
    "structures.inputs": ["Chain", "Graph", "Input"],
    "modality.items": ["Example", "Format", "Item", "Sources"],
    "training.job": ["Job"],
    "model.loading": ["load"],
    "losses": ["Loss", "MergeLoss", "StructuredMargin", "Term"],
    "structures.metrics": ["Metric", "Purity"],
    "modality.base": ["Modality"],
    "model.estimator": ["Model"],
    "registry": ["registry"],
    "registry.settings": ["Changeable", "Settings"],
    "threads": ["parallel_map"],
    "training.trainers": ["Adam", "LBFGS", "Trainer"],
    "structures.tree": ["Forest", "Tree"],
    "modality.trees": ["TreeModality", "TreeSettings"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'structpred' has no attribute {name!r}")
        module = importlib.import_module(f".{_MODULE_OF[name]}", __name__)
        globals()[name] = module if name == _MODULE_OF[name] else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
