import re
from pathlib import Path

import pytest

import structpred as sp

HOUSE = "(TOP (S (NP (DT The) (NN house)) (VP (VBZ has) (NP (DT a) (NN window))) (. .)))"


def test_the_first_command(command):
    assert command("predict", "english", "--text", "The house has a window.")[:2] == (
        0,
        f"{HOUSE}\n",
    )


@pytest.mark.parametrize("name", ["english", "english-large"])
def test_a_bundled_model_is_small_and_has_no_document_labels(name):
    assert Path(sp.registry.get("model", name)).stat().st_size <= 16_000_000
    labels = set(sp.load(name).describe()["labels"])
    assert {"NP", "SBARQ"} <= labels and not labels & {"TITLE", "HEADING", "CAPTION"}


def test_the_large_model_names_its_encoder():
    facts = sp.load("english-large").describe()
    assert facts["encoder"] == "FacebookAI/roberta-base" and len(facts["revision"]) == 40


@pytest.fixture(scope="module")
def english():
    return sp.load("english", "cpu")


@pytest.mark.parametrize(
    ("sentence", "outline"),
    [
        ("Close the door.", "S VP"),
        ("Cancel my order.", "S VP"),
        ("Stir the soup and add salt.", "S VP"),
        ("reset my pin", "S VP"),
        ("Dogs bark.", "S NP VP"),
        ("Who wrote this book?", "SBARQ WHNP SQ"),
        ("did you see the game last night", "SQ NP VP"),
        ("Teachers Demand Higher Wages", "S NP VP"),
        ("we should hang out sometime", "S NP VP"),
        ("The History of Modern Art", "NP NP PP"),
    ],
)
def test_text_is_read_as_it_comes(english, sentence, outline):
    (parse,) = english.predict([sentence])
    top = [node[2] for depth, node, is_tag in parse.bracketing().walk() if depth < 3 and not is_tag]
    assert top == outline.split()


def test_a_hyphenated_word_may_be_whole_or_split(english):
    whole, split = english.predict([["A", "well-known", "poet", "died"], "A well-known poet died"])
    assert split.words == ["A", "well", "-", "known", "poet", "died"]
    assert whole.bracketing().phrases == [(0, 4, "S"), (0, 3, "NP"), (3, 4, "VP")]
    assert {(0, 6, "S"), (0, 5, "NP"), (5, 6, "VP")} <= set(split.bracketing().phrases)


def test_the_manuals_python_example(capsys):
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert capsys.readouterr().out.startswith(HOUSE)
    assert [parse.words[0] for parse in names["parses"]] == ["Mr.", "It"]


def test_a_parse_prints_as_its_bracketing_does():
    parses = sp.load("english").predict(["Run!", "", "To err (often) is human, I'm told.", "a\\ b"])
    assert any(" " in label for parse in parses for label in parse.labels)
    assert [str(parse) for parse in parses] == [str(parse.bracketing()) for parse in parses]
