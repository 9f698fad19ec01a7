"""The language presets."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "featurizer": "words",
        "decoder": "beam",
        "loss": "margin",
    },
    "paper": {
        "featurizer": {"name": "words", "min_count": 2, "prefixes": 0, "suffixes": 3},
        "decoder": {"name": "beam", "k": 2},
        "loss": {"name": "margin", "kappa": 0.05},
        "trainer": {"name": "lbfgs", "l2": 0.001},
        "width": 100,
        "layers": 0,
        "binarize": True,
    },
    "pretrained": {
        "featurizer": {"name": "words-pretrained", "min_count": 3, "prefixes": 0, "suffixes": 2},
        "decoder": "beam",
        "loss": "margin",
        "effort": 0.4,
    },
}
