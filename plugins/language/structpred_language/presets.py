"""The language presets."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "featurizer": "words",
        "decoder": {"name": "beam", "breadth": 1},
        "quantize": True,
        "loss": {"name": "margin", "kappa": 1.5},
        "label_weight": 1.5,
        "learning_rate": 0.005,
    },
    "paper": {
        "featurizer": {"name": "words", "min_count": 2, "prefixes": 0, "suffixes": 3},
        "decoder": "beam",
        "loss": {"name": "correct-tree-margin", "kappa": 0.05},
        "trainer": {"name": "lbfgs", "l2": 0.001, "epochs": 30},
        "pretraining_epochs": 10,
        "width": 100,
        "layers": 0,
        "binarize": True,
    },
    "pretrained": {
        "featurizer": {"name": "words-pretrained", "min_count": 3, "prefixes": 0, "suffixes": 2},
        "decoder": {"name": "beam", "breadth": 1},
        "quantize": True,
        "loss": {"name": "margin", "kappa": 1.5},
        "label_weight": 1.5,
        "learning_rate": 0.002,
        "effort": 0.35,
    },
}
