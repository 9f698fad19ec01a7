import random

import pytest

from structpred.cli import run
from structpred_language.modality import Language

SMALL = {"width": 24, "hidden": 32, "embedding": 16, "layers": 1, "shard_leaves": 80}


def toy_tree(rng):
    """A sentence of a small grammar, with a unary chain and a flat phrase."""

    def noun_phrase():
        if rng.random() < 0.25:
            return f"(NP (PRP {rng.choice(['she', 'it'])}))"
        adjective = f" (JJ {rng.choice(['red', 'old'])})" * (rng.random() < 0.4)
        noun = rng.choice(["house", "window", "cat", "door"])
        return f"(NP (DT {rng.choice(['the', 'a'])}){adjective} (NN {noun}))"

    if rng.random() < 0.15:
        return f"(TOP (S (VP (VB open) {noun_phrase()})))"
    verb = rng.choice(["has", "sees", "likes"])
    return f"(TOP (S {noun_phrase()} (VP (VBZ {verb}) {noun_phrase()}) (. .)))"


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    rng = random.Random(0)
    path = tmp_path_factory.mktemp("treebank") / "toy.mrg"
    path.write_text("".join(f"{toy_tree(rng)}\n" for _ in range(120)))
    return path


@pytest.fixture(scope="session")
def small_parser():
    """Builds an untrained parser that learns the toy grammar in a moment."""

    def create(preset="fast", **settings):
        return Language.create(preset, SMALL, settings, device="cpu")

    return create


@pytest.fixture(scope="session")
def parser(treebank, small_parser):
    model = small_parser(epochs=40, learning_rate=0.02)
    return model.fit(model.read_examples([treebank]))


@pytest.fixture(scope="session")
def model_file(parser, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "toy.safetensors"
    parser.save(path)
    return path


@pytest.fixture
def command(capfd):
    """Runs a command line, and gives its status, output and messages."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return call
