"""Builds the API reference in docs/api from the docstrings, with griffe.

python docs/build_api.py            writes the pages
python docs/build_api.py --check    fails if a page is out of date or a name is undocumented
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe
import griffe2md

import structpred

DOCS = Path(__file__).parent
STYLE = griffe2md.default_config | {
    "heading_level": 2,
    "inherited_members": False,
    "line_length": 100,
    "members_order": "source",
    "show_if_no_docstring": False,
    "show_object_full_path": False,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "show_signature_annotations": True,
    "summary": False,
}


def public_modules() -> list[str]:
    table = re.findall(
        r"^\| `(structpred\.\w+)` \|", (DOCS / "plugins.md").read_text("utf-8"), re.M
    )
    return ["structpred", *table]


def public_names() -> dict[str, tuple[Any, list[Any]]]:
    """For each page, its module and the objects in that module's `__all__`."""
    package = griffe.load(
        "structpred",
        search_paths=[DOCS.parent],
        docstring_parser="google",
        docstring_options={
            "returns_multiple_items": False,
            "returns_named_value": False,
            "warnings": False,
        },
    )
    pages = {}
    for path in public_modules():
        module = package.modules_collection[path]
        names = sorted(
            (module.exports or ()) if module.parent else structpred.__all__, key=str.lower
        )
        pages[module.name] = module, [module[name] for name in names if not module[name].is_module]
    return pages


def faults(item: Any) -> Iterator[str]:
    """What the docstrings of a public object, and of its public methods, leave out."""
    item = item.final_target if item.is_alias else item
    if not item.docstring:
        if not _is_documented_above(item):
            yield f"{item.path} has no docstring"
    elif item.is_function or (item.is_class and _has_written_constructor(item)):
        function = item["__init__"] if item.is_class else item
        text = " ".join(each.docstring.value for each in (item, function) if each.docstring)
        names = {parameter.name for parameter in function.parameters}
        missing = names - {"self", "cls"} - set(re.findall(r"\w+", text))
        if missing and not _is_documented_above(item):
            yield f"{item.path} does not describe {', '.join(sorted(missing))}"
    if item.is_class:
        for name, member in item.members.items():
            if not name.startswith("_") and (member.is_function or "property" in member.labels):
                yield from faults(member)


def _has_written_constructor(item: Any) -> bool:
    return "__init__" in item.members and bool(item["__init__"].lineno)  # a dataclass's has no line


def _is_documented_above(item: Any) -> bool:
    bases = item.parent.mro() if item.parent.is_class else []
    return any(item.name in base.members and base[item.name].docstring for base in bases)


def render(pages: dict[str, tuple[Any, list[Any]]]) -> dict[str, str]:
    """Each file's text. A name with two paths is described on the page of the longer."""
    homes = {item.canonical_path: page for page, (_, items) in pages.items() for item in items}
    files = {}
    for page, (module, items) in pages.items():
        parts = [
            f"<!-- Built from the docstrings by docs/build_api.py. -->\n# `{module.path}`",
            module.docstring.value,
            ", ".join(
                f"[`{i.name}`]({homes[i.canonical_path]}.md#{i.name.lower()})" for i in items
            ),
            *(_section(item) for item in items if homes[item.canonical_path] == page),
        ]
        files[f"{page}.md"] = "\n\n".join(parts) + "\n"
    return files


def _section(item: Any) -> str:
    text = griffe2md.render_object_docs(item, STYLE, format_md=True)
    # Its links lead to private paths, and its types say less than the docstrings' shapes.
    text = re.sub(r"\[([^][]+)\]\(#[^)]*\)", r"\1", text)
    return re.sub(
        r" \(<code>.*?</code>\)(?= \N{EN DASH})|(?<=^- )<code>.*?</code> \N{EN DASH} ",
        "",
        text,
        flags=re.M,
    ).strip()


def main(check: bool) -> int:
    pages, folder = public_names(), DOCS / "api"
    files = render(pages)
    problems = {fault for _, items in pages.values() for item in items for fault in faults(item)}
    problems |= {f"{module.path} has no __all__" for module, items in pages.values() if not items}
    written = {file.name: file.read_text("utf-8") for file in folder.glob("*.md")}
    if check and written != files:
        problems.add("docs/api is out of date: run python docs/build_api.py")
    if not check:
        folder.mkdir(exist_ok=True)
        for name in written.keys() - files.keys():
            (folder / name).unlink()
        for name, text in files.items():
            (folder / name).write_text(text, "utf-8")
    print(*sorted(problems), sep="\n", end="\n" * bool(problems))
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main("--check" in sys.argv[1:]))
