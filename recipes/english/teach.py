"""Step 2: train the teachers, heads on the frozen encoder that differ in seed and data."""

import random
from pathlib import Path

import structpred as sp
from structpred_language.modality import Language

from .common import dev_examples, everyday_trees, examples, folders, treebank_trees
from .features import ENCODER, FeatureStore
from .trees import Node
from .variation import excerpts, vary

TEACHERS = 3


def teaching_trees(data: Path, seed: int) -> list[Node]:
    """The treebanks' trees and the everyday ones, as they are and varied."""
    rng = random.Random(seed)
    treebank, everyday = treebank_trees(data, 1000, rng), everyday_trees()
    short = rng.sample([cut for tree in treebank for cut in excerpts(tree, rng)], 600)
    varied = [copy for tree in treebank if str(copy := vary(tree, rng, 0.7)) != str(tree)]
    varied += [vary(tree, rng, 3) for tree in [*short, *everyday]]
    return [*treebank, *everyday, *everyday, *varied]


def main() -> None:
    data, work = folders(__doc__)
    store = FeatureStore(data, work)
    for seed in range(TEACHERS):
        path = work / f"teacher-{seed}.safetensors"
        if not path.exists():
            settings = {**ENCODER, "epochs": 6, "shards_per_step": 1, "shard_leaves": 600}
            teacher = store.serve(Language.create("pretrained", settings, seed=seed))
            trees = examples(teaching_trees(data, seed))
            teacher.fit(trees, dev_examples(data), sp.Job(progress=True)).save(path)


if __name__ == "__main__":
    main()
