"""Imports run one way, and plugins use only what any outsider may."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PLUGINS = sorted((ROOT / "plugins").glob("*/structpred_*"))


def imported_by(folder):
    code = "\n".join(file.read_text("utf-8") for file in folder.rglob("*.py"))
    return set(re.findall(r"^\s*(?:from|import) (structpred[\w.]*)", code, re.MULTILINE))


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda path: path.name)
def test_a_plugin_imports_only_documented_modules(plugin):
    page = (ROOT / "docs" / "plugins.md").read_text("utf-8")
    public = {"structpred", *re.findall(r"^\| `(structpred\.\w+)` \|", page, re.MULTILINE)}
    assert {name for name in imported_by(plugin) if not name.startswith(plugin.name)} <= public


def test_the_core_and_the_kernels_import_nothing_above_them():
    packages = {name.partition(".")[0] for name in imported_by(ROOT / "structpred")}
    assert packages - {"structpred"} == {"structpred_kernels"}
    assert not imported_by(ROOT / "kernels")
