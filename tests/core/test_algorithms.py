"""The example package's decoder, loss and trainer, used as an outsider's are."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import structpred as sp
from structpred.derivation import HELD
from structpred.testing import check_decoder, check_loss, check_trainer
from structpred.testing.cases import Case

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "examples" / "structpred-algorithms" / "structpred_algorithms"


@pytest.fixture
def parts(install):
    install("structpred-algorithms", "structpred_algorithms", PACKAGE.parent)
    return import_module("structpred_algorithms")


def part(kind, name, **settings):
    return sp.registry.get(kind, name)(**settings)


def test_each_part_conforms(parts, device):
    check_decoder(part("decoder", "graph-beam", k=3), device)
    check_loss(part("loss", "perceptron"), device)
    check_trainer(part("trainer", "sgd"), device)


@pytest.mark.parametrize("chain", [False, True])
@pytest.mark.parametrize("cost", [0.0, 0.4, HELD])
def test_a_beam_of_one_gives_the_trees_of_greedy(parts, chain, cost):
    for seed in range(4):
        case = Case.random(
            [14, 1, 6], {"decoder": "greedy"}, "cpu", seed, chain=chain, awkward=seed > 1
        )
        beam, greedy = (
            decoder.decode(case.search(), cost)
            for decoder in (part("decoder", "graph-beam", k=1), sp.Greedy())
        )
        assert case.merges(beam) == case.merges(greedy)


@pytest.mark.parametrize("chain", [False, True])
@pytest.mark.parametrize("loss", ["merge", "margin", "triples", "perceptron"])
def test_a_beam_of_one_trains_as_greedy_does(parts, chain, loss):
    beam, greedy = (
        Case.random([12, 1, 6], {"decoder": decoder, "loss": loss}, "cpu", 0, chain=chain)
        for decoder in (part("decoder", "graph-beam", k=1), "greedy")
    )
    for found, wanted in zip(*(c.gradient(c.weights) for c in (beam, greedy)), strict=True):
        assert_allclose(found, wanted, rtol=1e-3, atol=2e-3)


def test_a_wider_beam_finds_higher_scores(parts):
    search = Case.random([10] * 8, {}, "cpu", 0).search(training=False)
    wide, narrow = (part("decoder", "graph-beam", k=k).decode(search).tree_scores for k in (8, 1))
    assert wide.sum() > narrow.sum() + 0.1


def test_the_commands_choose_all_three(parts, toy, run):
    chosen = ["decoder=graph-beam", "k=2", "loss=perceptron", "trainer=sgd", "epochs=2"]
    options = [word for setting in chosen for word in ("--set", setting)]
    trained = run("train", "runs", "data.txt", "-o", "model", *options)
    assert trained.status == 0, trained.err
    info = run("info", "model").out
    assert all(name in info for name in ("graph-beam", "perceptron", "sgd"))
    assert len(run("predict", "model", "data.txt").out.splitlines()) == 40


@pytest.mark.parametrize(("name", "most"), [("graph_beam", 80), ("perceptron", 30), ("sgd", 25)])
def test_each_part_is_short_and_uses_documented_names(name, most):
    source = (PACKAGE / f"{name}.py").read_text("utf-8")
    assert len(source.splitlines()) <= most
    assert not re.search(r"\._[a-z]", source)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("structpred"):
            assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__)
