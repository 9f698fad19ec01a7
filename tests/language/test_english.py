import re
from pathlib import Path

import structpred as sp

HOUSE = "(TOP (S (NP (DT The) (NN house)) (VP (VBZ has) (NP (DT a) (NN window))) (. .)))"


def test_the_first_command(command):
    assert command("predict", "english", "--text", "The house has a window.")[:2] == (
        0,
        f"{HOUSE}\n",
    )


def test_the_bundled_model_is_small_and_has_no_document_labels():
    assert Path(sp.registry.get("model", "english")).stat().st_size <= 8_000_000
    labels = set(sp.load("english").describe()["labels"])
    assert {"NP", "SBARQ"} <= labels and not labels & {"TITLE", "HEADING", "CAPTION"}


def test_the_manuals_python_example(capsys):
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert capsys.readouterr().out.startswith(HOUSE)
    assert [parse.words[0] for parse in names["parses"]] == ["Mr.", "It"]
