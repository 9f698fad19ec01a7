"""Cutting the training data into shards, and joining those again for a GPU."""

from collections.abc import Sequence

import numpy as np

from structpred.structures.batch import join_batches, split_by_cost
from structpred.structures.correct import CorrectTrees
from structpred.structures.inputs import Input
from structpred.structures.patches import patches_of
from structpred.structures.reference import pack_references, resolve

from .network import Shard
from .schema import Schema

_PASS_BYTES = 1 << 29  # of a search's working memory; training takes a few times that


def make_shards(
    schema: Schema, inputs: Sequence[Input], correct: Sequence[CorrectTrees], seed: int
) -> list[Shard]:
    """Shards of about equal size. They depend on the seed, and not on the machine."""
    # A decoder refuses an input that is too large for it.
    schema.settings.decoder.vectors_needed(
        np.array([len(item) for item in inputs]), np.array([len(item.edges) for item in inputs])
    )
    inputs, correct = zip(
        *(patch for example in zip(inputs, correct, strict=True) for patch in patches_of(*example)),
        strict=True,
    )
    leaves = np.array([len(item) for item in inputs])
    order = np.random.default_rng(seed).permutation(len(inputs))
    if schema.layout.is_chain:  # like lengths together, and the slowest shards first
        order = order[np.argsort(-leaves[order], kind="stable")]
    parts = split_by_cost(order, leaves, schema.settings.shard_leaves)
    scale = len(parts) / len(inputs)
    return [
        make_shard(schema, [inputs[i] for i in part], [correct[i] for i in part], scale)
        for part in parts
    ]


def make_shard(
    schema: Schema, inputs: Sequence[Input], correct: Sequence[CorrectTrees], scale: float = 1.0
) -> Shard:
    """One shard of all these examples, whose summed loss is multiplied by `scale`."""
    classes, tags = ({n: i for i, n in enumerate(names)} for names in (schema.classes, schema.tags))
    references = [resolve(*pair, classes, tags) for pair in zip(inputs, correct, strict=True)]
    return Shard(schema.batch(inputs), pack_references(references), scale)


def join_shards(schema: Schema, shards: Sequence[Shard]) -> list[Shard]:
    """Shards from `make_shards` as one, or as a few where one would take too much memory."""
    settings = schema.settings
    vectors = [
        settings.decoder.vectors_needed(np.diff(batch.leaf_offsets), np.diff(batch.edge_offsets))
        for batch in (shard.batch for shard in shards)
    ]
    costs = 4 * settings.width * np.array([counts.sum() for counts in vectors])
    return [
        Shard(
            join_batches([shards[i].batch for i in part]),
            pack_references([shards[i].reference for i in part]),
            shards[0].scale,
        )
        for part in split_by_cost(np.arange(len(shards)), costs, _PASS_BYTES)
    ]
