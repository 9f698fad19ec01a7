"""From a modality's raw items to the network's inputs."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from structpred.backend import Device
from structpred.registry.settings import Component
from structpred.storage import State
from structpred.structures.inputs import Input

from .items import Example


class Featurizer(Component):
    """Its fields are its settings. What it learns goes in private attributes and its `state`."""

    kind: ClassVar[str] = "featurizer"

    @abstractmethod
    def transform(self, items: Sequence[Any], device: Device = "auto") -> Sequence[Input]:
        """One input for each item. Several threads may call it at once.

        Args:
            items: The modality's raw items, such as sentences or paths.
            device: Where the model runs. Features may be arrays of that device.
        """

    def fit_transform(
        self, examples: Sequence[Example], device: Device = "auto"
    ) -> Sequence[Input]:
        """Learns from the training `examples`, and gives their inputs for `device`."""
        return self.transform([example.item for example in examples], device)

    def initial_lookups(self) -> Any:
        """First values for the rows of the look-up table, once fitted. Zero rows stay random."""
        return None

    def state(self) -> State:
        """What it has learned, as JSON with NumPy arrays anywhere in it."""
        return {}

    def restore(self, state: State) -> None:
        """Takes back a `state`, which comes from an untrusted file."""
