"""The presets. The first is the default."""

from typing import Any

_FAST = {
    "featurizer": "image-regions",
    "width": 96,
    "edge_width": 64,
    "layers": 3,
    "hidden": 128,
    "dropout": 0.2,
    "input_dropout": 0.2,
    "clip": 5,
    "label_weight": 0.5,
    "weight_decay": 0.2,
    "effort": 0.7,
    # With the rate run down to 0, the last epoch beats the luckiest on a few held-out images.
    "holdout": 0,
}

PRESETS: dict[str, dict[str, Any]] = {
    "fast": _FAST,
    "paper": {
        "featurizer": {
            "name": "image-regions",
            "superpixels": "quickshift",
            "leaves": 80,
            "texture_scales": 1,
            "textons": 0,
            "boosting_rounds": 30,
        },
        "width": 100,
        "activation": "sigmoid",
        "layers": 0,
        "context": False,
        "clip": 3,
        "smoothing": 0,
        "scene_features": False,
        "loss": {"name": "margin", "kappa": 0.05},
        "trainer": {"name": "lbfgs", "epochs": 20},
        "pretraining": 60,
        "shard_leaves": 2000,
        "holdout": 0,
    },
    "pretrained": {
        **_FAST,
        "featurizer": {
            "name": "image-regions-pretrained",
            "texture_scales": 1,
            "textons": 0,
            "leaves": 320,
        },
        "layers": 2,
        "effort": 0.45,
    },
}
