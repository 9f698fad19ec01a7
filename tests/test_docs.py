"""The docs' code runs, and their links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/how-it-works.md",
        "docs/embedding.md",
        "docs/pytorch.md",
        "docs/segmentation.md",
    ],
)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    if "torch" in page:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    assert python_blocks(page)
    exec("\n".join(python_blocks(page)), {})


def test_the_tutorial_quotes_the_example_as_it_is():
    files = (ROOT / "examples" / "structpred-molecules").glob("structpred_molecules/*.py")
    source = "".join(file.read_text("utf-8") for file in files)
    assert len(source.splitlines()) <= 120
    for block in python_blocks("docs/plugins.md"):
        assert block in source


@pytest.mark.parametrize("part", ["decoder", "loss", "trainer"])
def test_a_parts_tutorial_quotes_the_example_and_its_other_code_runs(part):
    files = (ROOT / "examples" / "structpred-algorithms").glob("structpred_algorithms/*.py")
    source = "".join(file.read_text("utf-8") for file in files)
    blocks = python_blocks(f"docs/tutorials/{part}.md")
    assert sum(block in source for block in blocks) >= 2
    for block in blocks:
        if block not in source:
            assert f"check_{part}(" in block
            exec(block, {"__name__": "tutorial"})


def test_the_reference_names_what_a_docstring_leaves_out():
    griffe = pytest.importorskip("griffe")
    faults = runpy.run_path(str(ROOT / "docs" / "build_api.py"))["faults"]
    code = 'class Part:\n "A part."\n def run(self, a, b): "Runs `a`."\n def stop(self): ...\n'
    with griffe.temporary_visited_module(code) as module:
        assert list(faults(module["Part"])) == [
            "module.Part.run does not describe b",
            "module.Part.stop has no docstring",
        ]


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
        for link in re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", prose):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
