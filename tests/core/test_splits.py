import json
from pathlib import Path

import numpy as np
import pytest

import structpred as sp
from structpred import registry
from structpred.training import hold_out
from structpred.training.splits import folds


def files_in(folder):
    def write(number, copy):
        path = folder / f"{number}-{copy}"
        path.write_text(str(number))
        return path

    return write


@pytest.mark.parametrize("kind", ["text", "tokens", "array", "file"])
def test_repeated_items_stay_on_one_side(tmp_path, kind):
    make = {
        "text": lambda number, copy: str(number),
        "tokens": lambda number, copy: ["a", str(number)],
        "array": lambda number, copy: np.full(3, number),
        "file": files_in(tmp_path),
    }[kind]
    examples = [sp.Example(make(n, copy), n) for copy in range(2) for n in range(120)]
    for training, test in [hold_out(examples, 0.25, 0), *folds(examples, 4, 0)]:
        assert len(test) == 60
        assert not {e.reference for e in training} & {e.reference for e in test}


def test_a_repeat_ties_two_groups_together():
    rows = [("a", "1"), ("b", "1"), ("b", "2"), ("c", "2"), ("d", "3")]
    examples = [sp.Example(item, None, group=group) for item, group in rows]
    assert sorted(len(test) for _, test in folds(examples, 2, 0)) == [1, 4]


def test_dev_examples_that_are_also_trained_on_are_reported(toy, run):
    Path("dev.txt").write_text(f"9988\n{Path('data.txt').read_text().split()[3]}")
    messages = run("train", "runs", "data.txt", "--dev", "dev.txt", "-o", "model").err
    assert messages.count("warning: 1 of the 2 dev examples are also in the training data") == 1
    assert "dev.txt:2" in messages


@pytest.fixture
def named_splits(model, monkeypatch):
    """Files called train, dev and test then hold examples of those splits."""
    runs = registry.get("modality", "runs")
    read = runs.read_examples

    def with_splits(self, paths):
        return [e._replace(split=e.name.partition(":")[0]) for e in read(self, paths)]

    monkeypatch.setattr(runs, "read_examples", with_splits)
    for name in ("train", "dev", "test"):
        Path(name).write_text(Path("data.txt").read_text())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate model train", "has train but no test"),
        ("train runs test -o m", "has test but no train"),
        ("train runs train --dev test -o m", "has test but no dev"),
    ],
)
def test_no_other_split_takes_the_place_of_a_missing_one(named_splits, run, arguments, message):
    result = run(*arguments.split())
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_a_split_can_be_named(named_splits, run):
    figures = [
        json.loads(run("evaluate", "model", *arguments, "--json").out)
        for arguments in (["test"], ["dev", "--split", "dev"])
    ]
    assert figures[0] == figures[1]
    assert run("train", "runs", "test", "--split", "test", "-o", "m").status == 0
