"""All that a model learns from its data, other than the weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from structpred.errors import StructpredError
from structpred.storage import State
from structpred.structures.batch import Batch, Layout, Scaling, pack
from structpred.structures.correct import Label
from structpred.structures.inputs import MAX_LEAVES, Input

from .network import TreeNetwork
from .settings import ModelSettings, Resolved


@dataclass(frozen=True)
class Schema:
    """What the training data settles: the network's shape, the features' scale, and the classes."""

    settings: Resolved
    layout: Layout
    scaling: Scaling
    ids: int
    classes: list[Label]
    tags: list[Label]
    grouped: bool

    @cached_property
    def network(self) -> TreeNetwork:
        return TreeNetwork(self.settings, self.layout, self.ids, len(self.classes), len(self.tags))

    def batch(self, inputs: Sequence[Input]) -> Batch:
        """The inputs, packed and scaled as the network takes them."""
        return self.scaling.apply(pack(inputs, self.scaling.units), self.settings.clip)

    def updated(self, **settings: Any) -> Self:
        """A copy with other values for some settings."""
        return replace(self, settings=self.settings.updated(settings))

    def predicting_as(self, settings: ModelSettings) -> Self:
        """A copy that takes from `settings` those that act in prediction."""
        acting = {
            name: value
            for name in ("decoder", "threshold", "quantize")
            if (value := getattr(settings, name)) is not None
        }
        made = self.settings.updated(acting)
        made.check(self.layout)
        return replace(self, settings=made)

    def state(self) -> State:
        return {
            "layout": self.layout._asdict(),
            "scaling": self.scaling._asdict(),
            "ids": self.ids,
            "classes": self.classes,
            "tags": self.tags,
            "grouped": self.grouped,
            "calibrated": self.settings.calibrated,
            "threshold": self.settings.threshold,
        }

    @classmethod
    def restore(cls, settings: ModelSettings, state: State) -> Self:
        """From a `state` that may be damaged."""
        layout, scaling = Layout(**state["layout"]), Scaling(**state["scaling"])
        layout = layout._replace(  # JSON has lists for tuples
            feature_names=tuple(layout.feature_names or ()) or None,
            edge_feature_names=tuple(layout.edge_feature_names or ()) or None,
        )
        shapes = [(2, layout.features), (2, layout.edge_features), (2,)]
        if (
            [array.shape for array in scaling] != shapes
            or not all(np.isfinite(array).all() for array in scaling)
            or not all(
                isinstance(n, int) and 0 <= n <= MAX_LEAVES for n in (*layout[:4], state["ids"])
            )
            or not all(isinstance(name, str | int) for name in state["classes"] + state["tags"])
        ):
            raise StructpredError("its description of the inputs is damaged")
        learned = {name: state[name] for name in state.keys() & {"calibrated", "threshold"}}
        made = settings.resolved(layout, state["grouped"], learned=learned)
        return cls(
            made, layout, scaling, *(state[k] for k in ("ids", "classes", "tags", "grouped"))
        )
