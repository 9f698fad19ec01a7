"""Step 6: `english` is the `fast` preset, trained on the teachers' parses and the treebanks."""

import random
from contextlib import chdir
from pathlib import Path
from typing import Any

import structpred as sp
from structpred_language.modality import Language

from .common import dev_examples, everyday_trees, examples, finish, folders, treebank_trees
from .trees import Node, parse
from .variation import excerpts, vary

FIRST: dict[str, Any] = {
    "epochs": 8,
    "learning_rate": 0.005,
    "weight_decay": 0.02,  # more would wear away the vectors of rare words
    "dropout": 0.1,
    "input_dropout": 0.1,
    "lookup_dropout": 0.08,
    "shard_leaves": 700,
    "shards_per_step": 4,
    "min_count": 3,
    "min_affix_types": 5,
    "vector_words": 100_000,
    "precision": "float16",
}
# By its sixth epoch the student fits the parses too closely, so it goes on with more dropout.
SECOND: dict[str, Any] = {
    "epochs": 3,
    "learning_rate": 0.0025,
    "weight_decay": 0.05,
    "dropout": 0.25,
    "input_dropout": 0.2,
    "lookup_dropout": 0.15,
}
EXCERPTS = 12_000


def student_trees(data: Path, work: Path, seed: int) -> list[Node]:
    """Each sentence once, varied by chance, and more of the short ones that running text lacks."""
    rng = random.Random(seed)
    trees = treebank_trees(data, 2000, rng)
    for path in sorted(work.glob("text/*.mrg")):
        trees += map(parse, path.read_text(encoding="utf-8").split("\n")[:-1])
    distinct = {str(cut): cut for tree in trees[::2] for cut in excerpts(tree, rng)}
    cuts = list(distinct.values())
    two_words = [cut for cut in cuts if len(cut.leaves()) == 3]
    short = rng.sample(cuts, EXCERPTS) + rng.sample(two_words, min(len(two_words), EXCERPTS // 6))
    everyday = everyday_trees()
    return [
        *(vary(tree, rng, 0.85) for tree in trees),
        *(vary(tree, rng, 2.5) for tree in [*short, *everyday, *everyday]),
        *everyday,
        *everyday,
    ]


def main() -> None:
    data, work = folders(__doc__)
    halfway, trained = work / "student-halfway.safetensors", work / "student.safetensors"

    def train(model: Language, seed: int, path: Path) -> None:
        job = sp.Job(progress=True, checkpoints=path.with_suffix(".checkpoints"), resume=True)
        model.fit(examples(student_trees(data, work, seed)), dev_examples(data), job).save(path)

    if not halfway.exists():
        with chdir(work):  # the model keeps the vectors' path as it is given
            train(Language.create("fast", FIRST, vectors="vectors.vec"), 0, halfway)
    if not trained.exists():
        train(sp.load(halfway, **SECOND), 1, trained)
    finish(trained, data, work / "english.safetensors", {"breadth": 1.5}, caution=0.7)


if __name__ == "__main__":
    main()
