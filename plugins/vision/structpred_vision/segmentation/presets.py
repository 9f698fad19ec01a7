"""The presets. The first is the default."""

from typing import Any

_FAST = {
    "featurizer": "photo",  # training exchanges it for "voxels" if the images are not photos
    "width": 64,
    "edge_width": 64,
    "layers": 2,
    "hidden": 96,
    "dropout": 0.1,
    "input_dropout": 0.1,
    "clip": 5,
    "weight_decay": 0.2,
    "effort": 0.2,
    "holdout": 0,
}

PRESETS: dict[str, dict[str, Any]] = {
    "fast": _FAST,
    "pretrained": {**_FAST, "featurizer": "photo-pretrained", "photos": True},
}
