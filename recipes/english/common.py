"""What the steps share: their command line, and the trees to learn from."""

import argparse
import random
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import structpred as sp
from structpred_language.modality import Language
from structpred_language.text.tokenizer import Tokenizer

from .mending import mend
from .trees import Node, read, write

# A user who fine-tunes a model inherits its settings, and has far fewer trees than we had.
_FOR_SMALL_DATA: dict[str, Any] = {
    "dropout": 0.3,
    "input_dropout": 0.3,
    "lookup_dropout": 0.15,
    "shard_leaves": 400,
}


def folders(description: str | None) -> tuple[Path, Path]:
    """The two folders that each step takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds gum, craft, mctb-dev and english-text")
    parser.add_argument("work", type=Path, help="for what the steps make")
    arguments = parser.parse_args()
    return arguments.data.resolve(), arguments.work.resolve()


def examples(trees: Iterable[Node]) -> list[sp.Example]:
    """Trees in the form that `fit` takes."""
    with TemporaryDirectory() as folder:
        write(trees, Path(folder, "trees.mrg"))
        return Language.create().read_examples([Path(folder, "trees.mrg")])


def treebank_trees(data: Path, craft: int, rng: random.Random) -> list[Node]:
    """GUM's open genres and a sample of so many of CRAFT's trees, mended."""
    biomedical = [
        tree
        for tree in read(data / "craft" / "train.mrg")
        if tree.labels() == ["S"] and len(tree.leaves()) <= 40
    ]
    chosen = [*read(data / "gum" / "train-open.mrg"), *rng.sample(biomedical, craft)]
    return [mend(tree) for tree in chosen]


def everyday_trees() -> list[Node]:
    """Model-written and model-labelled sentences of the kinds that the treebanks lack."""
    return read(Path(__file__).with_name("everyday.mrg"))


def dev_examples(data: Path) -> list[sp.Example]:
    """The trees that choose the epoch."""
    return Language.create().read_examples([data / "mctb-dev"])


def finish(
    trained: Path, data: Path, path: Path, search: Mapping[str, Any], caution: float
) -> None:
    """Saves a trained model as it is bundled: ready for raw text, confidences and fine-tuning.

    Args:
        trained: The model's file.
        data: The folder of the treebanks.
        path: The file to write.
        search: The decoder's settings.
        caution: Multiplies the phrases' log-odds. They are fitted on GUM's dev trees, which are
            more like the training trees than other text is. It was chosen on MCTB's dev trees.
    """
    model = sp.load(trained, quantize=True, **search, **_FOR_SMALL_DATA)
    # The varied trees split some hyphens and join others, so the habits come from the treebanks.
    treebanks = [*[data / "gum" / "train-open.mrg"] * 3, data / "craft" / "train.mrg"]
    sentences = [
        example.item.words for file in treebanks for example in model.read_examples([file])
    ]
    model.tokenizer = Tokenizer.learn(sentences)
    state = model.calibrate(examples(map(mend, read(data / "gum" / "dev.mrg")))).state()
    state["calibration"]["phrase"] = [caution * x for x in state["calibration"]["phrase"]]
    model.restore(state)
    model.save(path)
