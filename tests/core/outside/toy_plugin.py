"""A plugin as an outsider would write it. An item is a line of digits, whose runs are groups."""

import os
import signal
from itertools import chain
from pathlib import Path
from typing import ClassVar

import numpy as np

import structpred as sp
from structpred.files import find_files
from structpred.losses import Term


class Digits(sp.Featurizer):
    def transform(self, items, device="auto"):
        for item in items:
            if not item.isdecimal():
                raise sp.StructpredError(f"{item!r} is not digits")
        fuse = Path(os.environ.get("TOY_FUSE", "no fuse"))
        if "666" in items and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return [sp.Chain(np.eye(10)[list(map(int, item))]) for item in items]


def runs(tree):
    return "".join(map(str, tree.cut()))


class Runs(sp.TreeModality):
    presets: ClassVar = {"fast": {"featurizer": "digits", "width": 8, "hidden": 8, "epochs": 3}}
    formats: ClassVar = {
        "runs": sp.Format(runs),
        "list": sp.Format(
            lambda t: f'"{runs(t)}"', missing="null", header="[", separator=",", footer="]"
        ),
        "file": sp.Format(runs, suffix=".txt"),
    }
    batch_size = 4

    def read_items(self, sources):
        yield from (sp.Item(text, "--text") for text in sources.texts)
        files = ((p, p.read_text("utf-8-sig").splitlines()) for p in find_files(sources.paths))
        for path, lines in chain(files, [(Path("stdin"), sources.stdin or ())]):
            for number, line in enumerate(lines, 1):
                yield sp.Item(line.strip(), f"{path}:{number}", path.stem)

    def read_examples(self, paths):
        return [
            sp.Example(line, sp.CorrectTrees.from_groups(list(map(int, line))), name)
            for line, name, _ in self.read_items(sp.Sources(paths))
        ]

    def metric(self):
        return sp.Purity()


class Cautious(sp.Greedy):
    """Raises the cost of a wrong merge while searching for a violator."""

    caution: float = 2.0

    def decode(self, search, cost=0.0):
        return super().decode(search, cost * self.caution)


class SmallScores(sp.StructuredMargin):
    """The margin, and a penalty that is written as release 0.1 had it."""

    strength: float = 1.0

    def terms(self, decoder, search):
        found = decoder.decode(search)
        scores = found.pairs.hidden @ search.network.score
        weight = self.strength / 100
        penalty = Term(found, weight * float(scores @ scores), 2 * weight * scores)
        return [*super().terms(decoder, search), penalty]


def greet(name: str):
    """Say hello."""
    print(f"hello {name}")


@sp.hookimpl
def structpred_modalities():
    return {"runs": Runs}


@sp.hookimpl
def structpred_featurizers():
    return {"digits": Digits}


@sp.hookimpl
def structpred_decoders():
    return {"cautious": Cautious}


@sp.hookimpl
def structpred_losses():
    return {"small": "toy_plugin:SmallScores"}


@sp.hookimpl
def structpred_commands():
    return {"greet": greet}
