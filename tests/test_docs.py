"""The docs' code runs, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/embedding.md", "docs/pytorch.md"])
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


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
