"""The settings of a vision model."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

import structpred as sp

from .data.class_table import parse_legend, read_legend
from .data.folders import find_legend
from .data.legend import Legend


class VisionSettings(sp.TreeSettings):
    """The settings of the `vision` modality, beside the core's.

    Attributes:
        classes: The data's class names, or the path of its class table.
        void: The ids of pixels that have no class.
        instances: Whether to learn to separate objects, from instance masks.
        smoothing: How far a node's class probabilities follow its parent's.
        scene_features: Whether scene types are told from the superpixels' features too.
        pretraining: Epochs on the loss `triples` before the main loss.
    """

    classes: sp.Changeable[str | list[str] | None] = None
    void: sp.Changeable[int | list[int] | None] = None
    instances: sp.Changeable[bool] = False
    smoothing: sp.Changeable[Annotated[float, Field(ge=0, le=1)]] = 1.0
    scene_features: bool = True
    pretraining: sp.Changeable[Annotated[int, Field(ge=0)]] = 0

    def legend_of(self, folder: Path | None, published: Legend, trained: Legend) -> Legend:
        """What a data set's ids mean: by these settings, or else by the first of the arguments.

        Args:
            folder: The data set's, which may hold a class table.
            published: What its layout says.
            trained: The model's own.
        """
        classes, void = self.classes, self.void
        if isinstance(classes, str) and classes.lower().endswith((".txt", ".csv", ".tsv")):
            legend = read_legend(Path(classes).expanduser())
        elif classes is not None:
            names = classes.split(",") if isinstance(classes, str) else classes
            legend = parse_legend(names, "the setting classes")
        else:
            table = find_legend(folder) if folder else None
            legend = table or (published if published.names else trained)
        if void is not None:
            return legend.model_copy(update={"void": ()}).with_void(np.ravel(void).tolist())
        remembered = [k for k in trained.void if legend.name(k) == trained.name(k)]
        return legend.with_void([*remembered, *(set(published.void) - legend.classes)])
