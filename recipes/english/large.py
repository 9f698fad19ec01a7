"""Step 5: `english-large` is the first teacher, trained further on what the three agree on."""

from pathlib import Path
from typing import Any

import structpred as sp

from .common import examples, finish, folders
from .features import FeatureStore
from .teach import teaching_trees

PARTS = 12
ON_PARSES: dict[str, Any] = {
    "epochs": 1,
    "learning_rate": 0.001,
    "dropout": 0.15,
    "input_dropout": 0.15,
    "shards_per_step": 2,
    "precision": "float16",
}
ON_TREEBANKS: dict[str, Any] = {
    "epochs": 1,
    "learning_rate": 0.0007,
    "dropout": 0.3,
    "input_dropout": 0.3,
    "shards_per_step": 3,
}
# Beside the encoder, a wider search costs next to nothing.
SEARCH: dict[str, Any] = {"k": 3, "breadth": 5}


def train(data: Path, work: Path, path: Path) -> None:
    """An epoch on the voted parses, and a last one on the treebanks."""
    store, job = FeatureStore(data, work), sp.Job(progress=True)
    model = store.serve(sp.load(work / "teacher-0.safetensors", **ON_PARSES))
    parsed = model.read_examples(sorted(work.glob("text/*.mrg"))[:PARTS])
    halfway = work / "large-halfway.safetensors"
    model.fit([*parsed, *examples(teaching_trees(data, 1))], [], job).save(halfway)
    model = store.serve(sp.load(halfway, **ON_TREEBANKS))
    trees = [*teaching_trees(data, 1), *teaching_trees(data, 2)]
    model.fit(examples(trees), [], job).save(path)


def main() -> None:
    data, work = folders(__doc__)
    trained = work / "large.safetensors"
    if not trained.exists():
        train(data, work, trained)
    finish(trained, data, work / "english-large.safetensors", SEARCH, caution=0.6)


if __name__ == "__main__":
    main()
