"""Rebuilds the bundled model `regions`.

    python recipes/regions/train.py DATA -o regions.safetensors

DATA holds stanford-background/ and siftflow/, each with train/ and test/ folders of images/ and
labels/. All of both is trained on.
"""

import argparse
from pathlib import Path

import structpred as sp
from structpred_vision.data.masks import read_mask
from structpred_vision.segmentation import Segmenter

# Both data sets outline fewer things than people see in a photo, so their own best cut is too low.
THRESHOLD = 0.6


def siftflow(folder):
    """Each connected area of one class is one region, and class 0 is void."""
    for image in sorted(folder.glob("*/images/*.jpg")):
        classes = read_mask(image.parent.parent / "labels" / f"{image.stem}.png").array()
        yield sp.Example(image, classes - (classes == 0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    model = Segmenter.create(photos=True, dropout=0.2, input_dropout=0.2, precision="float16")
    stanford = [options.data / "stanford-background" / part for part in ("test", "train")]
    examples = [*model.read_examples(stanford), *siftflow(options.data / "siftflow")]
    model.fit(examples, job=sp.Job(progress=True))
    model.model.set_learned_threshold(THRESHOLD)
    model.save(options.output)


if __name__ == "__main__":
    main()
