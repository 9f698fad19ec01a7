"""Learn to merge things that touch into labeled trees.

Names load on first use, so that importing the package costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import registry as registry
    from .backend import get_backend as get_backend
    from .correct import CorrectTrees as CorrectTrees
    from .decoders import Beam as Beam
    from .decoders import Decoder as Decoder
    from .decoders import Greedy as Greedy
    from .errors import StructpredError as StructpredError
    from .featurizer import Featurizer as Featurizer
    from .hooks import hookimpl as hookimpl
    from .inputs import Chain as Chain
    from .inputs import Graph as Graph
    from .inputs import Input as Input
    from .items import Example as Example
    from .items import Format as Format
    from .items import Item as Item
    from .items import Sources as Sources
    from .job import Job as Job
    from .loading import load as load
    from .losses import Loss as Loss
    from .losses import MergeLoss as MergeLoss
    from .losses import StructuredMargin as StructuredMargin
    from .metrics import Metric as Metric
    from .metrics import Purity as Purity
    from .modality import Modality as Modality
    from .model import Model as Model
    from .rounds import Rounds as Rounds
    from .settings import Settings as Settings
    from .threads import parallel_map as parallel_map
    from .trainers import LBFGS as LBFGS
    from .trainers import Adam as Adam
    from .trainers import Trainer as Trainer
    from .tree import Forest as Forest
    from .tree import Tree as Tree
    from .tree_modality import TreeModality as TreeModality
    from .tree_modality import TreeSettings as TreeSettings

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "backend": ["get_backend"],
    "correct": ["CorrectTrees"],
    "decoders": ["Beam", "Decoder", "Greedy"],
    "errors": ["StructpredError"],
    "featurizer": ["Featurizer"],
    "hooks": ["hookimpl"],
    "inputs": ["Chain", "Graph", "Input"],
    "items": ["Example", "Format", "Item", "Sources"],
    "job": ["Job"],
    "loading": ["load"],
    "losses": ["Loss", "MergeLoss", "StructuredMargin"],
    "metrics": ["Metric", "Purity"],
    "modality": ["Modality"],
    "model": ["Model"],
    "registry": ["registry"],
    "rounds": ["Rounds"],
    "settings": ["Settings"],
    "threads": ["parallel_map"],
    "trainers": ["Adam", "LBFGS", "Trainer"],
    "tree": ["Forest", "Tree"],
    "tree_modality": ["TreeModality", "TreeSettings"],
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
