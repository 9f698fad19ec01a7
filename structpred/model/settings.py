"""The settings of a `Model`."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from structpred.decoders import Beam, Decoder, Greedy
from structpred.errors import StructpredError
from structpred.losses import Loss, MergeLoss, StructuredMargin
from structpred.registry.settings import Changeable, Settings
from structpred.structures.batch import Layout
from structpred.training.trainers import Adam, Trainer

Width = Annotated[int, Field(ge=1, le=8192)]
EvenWidth = Annotated[int, Field(ge=2, le=8192, multiple_of=2)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]

_FEW_FEATURES = 16  # graphs with no more than this gain nothing from a wider network
_AMPLE_LEAVES = 20_000  # with less data, dropout rises until there is 40 times less


class ModelSettings(Settings):
    """None leaves the choice to the training data. docs/settings.md explains each."""

    decoder: Changeable[Decoder | None] = None
    loss: Changeable[Loss | None] = None
    trainer: Changeable[Trainer] = Field(default_factory=Adam)
    threshold: Changeable[Share | None] = None

    width: Width | None = None
    activation: Literal["tanh", "sigmoid"] = "tanh"
    context: bool = True
    edge_width: EvenWidth = 32
    geometry: bool | None = None
    carry: Share | None = None

    embedding: Width = 100
    mixing: Literal["recurrent", "residual"] | None = None
    layers: Annotated[int, Field(ge=0, le=64)] = 2
    hidden: EvenWidth | None = None
    clip: Annotated[float, Field(gt=0)] = 8.0

    dropout: Changeable[Rate | None] = None
    input_dropout: Changeable[Rate | None] = None
    lookup_dropout: Changeable[Rate] = 0.15
    label_weight: Changeable[Annotated[float, Field(ge=0)]] = 1.0
    shard_leaves: Changeable[Annotated[int, Field(ge=1)]] = 400
    holdout: Changeable[Rate] = 0.1
    precision: Changeable[Literal["float32", "float16"]] = "float32"
    quantize: Changeable[bool] = False

    def resolved(
        self,
        layout: Layout,
        grouped: bool,
        leaves: float = math.inf,
        learned: Mapping[str, Any] | None = None,
    ) -> "Resolved":
        """These settings with every choice made, and checked.

        Args:
            layout: Of the inputs.
            grouped: Whether the correct trees come from groups.
            leaves: How many there are to train on.
            learned: Choices that an earlier training made, which replace the defaults.
        """
        is_chain, widest = layout.is_chain, max(layout.features, layout.edge_features)
        graph_width = 32 if widest <= _FEW_FEATURES and not layout.lookups else 64
        scarcity = min(math.log(max(_AMPLE_LEAVES / leaves, 1), 40), 1)
        charted = is_chain and not grouped and not (self.loss and self.loss.needs_all_pairs)
        decoder = self.decoder or (Beam() if charted else Greedy())
        loss = self.loss or (MergeLoss() if decoder.pools_regions else StructuredMargin())
        defaults: dict[str, Any] = {
            "threshold": 0.5,
            "calibrated": loss.gives_probabilities,
            "width": 128 if is_chain else graph_width,
            "hidden": 256 if is_chain else graph_width,
            "mixing": "recurrent" if is_chain else "residual",
            "decoder": decoder,
            "loss": loss,
            "geometry": decoder.pools_regions and self.context,
            "carry": 0.8 if decoder.pools_regions and self.context else 0.0,
            "dropout": round(max(0.1 + 0.4 * scarcity, 0.3 * is_chain), 2),
            "input_dropout": round(0.3 * (1 if is_chain and not grouped else scarcity), 2),
        }
        given = {
            name: value
            for name in ModelSettings.model_fields
            if (value := getattr(self, name)) is not None
        }
        made = Resolved(**defaults | dict(learned or {}) | given)
        made.check(layout)
        return made


class Resolved(ModelSettings):
    """Settings in which every choice is made."""

    decoder: Decoder
    loss: Loss
    calibrated: bool  # whether scores are probabilities: a fact of the weights, not of `loss`
    threshold: Share
    width: int
    geometry: bool
    carry: float
    mixing: Literal["recurrent", "residual"]
    hidden: int
    dropout: float
    input_dropout: float

    def check(self, layout: Layout) -> None:
        """Refuses settings that do not suit each other, or inputs of this `layout`."""
        decoder, is_chain = self.decoder, layout.is_chain
        name = type(decoder).__name__
        if decoder.needs_chain and not is_chain:
            raise StructpredError(
                f"the decoder {name} searches spans, so it needs chains, not graphs"
            )
        if self.mixing == "recurrent" and not is_chain:
            raise StructpredError("recurrent mixing reads leaves in order, so it needs chains")
        if (self.geometry or self.carry) and not decoder.pools_regions:
            raise StructpredError(
                f"the decoder {name} keeps no regions for geometry or carry, which this network "
                "has: use the decoder greedy, or train without them"
            )
        if self.loss.needs_all_pairs and not decoder.pools_regions:
            raise StructpredError(
                f"{type(self.loss).__name__} trains single decisions, but the decoder {name} "
                "compares whole trees: use the decoder greedy or the loss margin"
            )
