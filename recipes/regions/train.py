"""Rebuilds the bundled model `regions`.

    python recipes/regions/train.py DATA -o regions.safetensors

DATA holds stanford-background/, with train/ and test/ folders of images/ and labels/. Both are
trained on.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import structpred as sp
from structpred_vision.segmentation import Segmenter

# These labels outline fewer things than people see in a photo, so their own best cut is too low.
THRESHOLD = 0.5


def turned(examples: list[sp.Example]) -> Iterator[sp.Example]:
    """Each scene on its side or upside down, with its channels shuffled.

    From upright scenes alone, the network would learn where sky and ground are, and not to group.
    """
    random = np.random.default_rng(0)
    for example in examples:
        turns = int(random.integers(1, 4))
        pixels = np.asarray(Image.open(example.item.source).convert("RGB"))
        pixels, ids = pixels[..., random.permutation(3)], example.reference[0].read_ids()[0]
        yield sp.Example(np.rot90(pixels, turns).copy(), np.rot90(ids, turns).astype(np.int16))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    model = Segmenter.create(photos=True, dropout=0.2, input_dropout=0.2, precision="float16")
    stanford = [options.data / "stanford-background" / part for part in ("test", "train")]
    examples = model.read_examples(stanford)
    model.fit([*examples, *turned(examples)], job=sp.Job(progress=True))
    model.model.set_learned_threshold(THRESHOLD)
    model.save(options.output)


if __name__ == "__main__":
    main()
