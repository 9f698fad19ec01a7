"""Imports run one way, and plugins use only what any outsider may."""

import ast
import graphlib
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = ROOT / "structpred"
PLUGINS = sorted((ROOT / "plugins").glob("*/structpred_*"))

GROUND = {"backend", "storage", "files", "tables", "threads", "encoders", "errors"}
FLOORS = [  # from the bottom up
    GROUND,
    {"registry"},
    {"structures"},
    {"layers"},
    {"training"},
    {"derivation"},
    {"decoders"},
    {"losses"},
    {"model"},
    {"modality"},
    {"testing", "torch"},
    {"cli"},
    {"__main__"},
]


def imports_by_module(package):
    """What each module imports of structpred, inside functions and for type checking too."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in package.rglob("*.py")
    }
    found = {}
    for name, file in files.items():
        imported = found[name.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                source = resolve_name(relative, name.rpartition(".")[0])
                for inner in (f"{source}.{alias.name}" for alias in node.names):
                    is_module = inner in files or f"{inner}.__init__" in files
                    imported.add(inner if is_module else source)
    return {name: {m for m in found[name] if m.startswith("structpred")} for name in found}


def imported_by(package):
    return set().union(*imports_by_module(package).values())


def test_each_floor_imports_only_those_below():
    floor = {name: height for height, names in enumerate(FLOORS) for name in names}
    imports = imports_by_module(CORE)
    del imports["structpred"]  # it names everything, and loads it on first use
    upward = [
        (module, imported)
        for module in imports
        for imported in imports[module]
        if imported.startswith("structpred.")
        and floor[imported.split(".")[1]] > floor[module.split(".")[1]]
    ]
    assert not upward


@pytest.mark.parametrize("package", [CORE, *PLUGINS], ids=lambda path: path.name)
def test_no_imports_run_in_a_circle(package):
    imports = imports_by_module(package)
    imports.pop("structpred", None)
    assert set(graphlib.TopologicalSorter(imports).static_order()) >= set(imports)


def test_the_core_has_few_loose_modules():
    assert len(list(CORE.glob("*.py"))) <= 14


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda path: path.name)
def test_a_plugin_imports_only_documented_modules(plugin):
    page = (ROOT / "docs" / "plugins.md").read_text("utf-8")
    public = {"structpred", *re.findall(r"^\| `(structpred\.\w+)` \|", page, re.MULTILINE)}
    assert {name for name in imported_by(plugin) if not name.startswith(plugin.name)} <= public


def test_the_core_and_the_kernels_import_nothing_above_them():
    def packages(folder):
        return {name.partition(".")[0] for name in imported_by(folder)}

    assert packages(CORE) == {"structpred", "structpred_kernels"}
    assert packages(ROOT / "kernels" / "structpred_kernels") == {"structpred_kernels"}
