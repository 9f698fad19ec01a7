"""Matching files by name, whatever their case, the form of their accents or their type."""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from structpred import StructpredError
from structpred.files import find_files
from structpred_vision.images import IMAGE_SUFFIXES

from .masks import MASK_SUFFIXES


class NamedFiles:
    """The files of a folder, by the `name_key` of their path within it.

    Args:
        folder: Searched at any depth. With None, there are no files.
        suffixes: Those of the files to take. Others are reported as skipped.
        beside: The suffixes of files that belong there too, and are not reported.
    """

    def __init__(
        self, folder: Path | None, suffixes: Sequence[str], beside: Sequence[str] = ()
    ) -> None:
        self._files: dict[str, list[Path]] = {}
        if folder is not None:
            for path in find_files([folder], suffixes, beside=beside):
                key = name_key(path.relative_to(folder), suffixes)
                self._files.setdefault(key, []).append(path)

    def names(self) -> list[str]:
        """The keys, in sorted order."""
        return sorted(self._files)

    def find(self, key: str, marks: Iterable[str] = ("",)) -> Path | None:
        """The file whose name is `key` and the first of the `marks` that gives one."""
        found = next((self._files[key + mark] for mark in marks if key + mark in self._files), None)
        if found and len(found) > 1:
            raise StructpredError(f"{found[0]} and {found[1]} go by one name: remove one")
        return found[0] if found else None

    def __getitem__(self, key: str) -> Path:
        path = self.find(key)
        if path is None:
            raise KeyError(key)
        return path


def name_key(path: Path | str, suffixes: Sequence[str] = ()) -> str:
    """What an image shares with its masks: its path, without case, `suffixes` or the usual ones."""
    name = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/")
    while name.endswith((*IMAGE_SUFFIXES, *MASK_SUFFIXES, *suffixes, ".ome")):  # photo.jpg.png
        name = name.rpartition(".")[0]
    return name


def child(folder: Path, *names: str) -> Path | None:
    """The first of these lower-case `names` that `folder` has as an entry, in any case."""
    entries = {entry.name.lower(): entry for entry in folder.iterdir()} if folder.is_dir() else {}
    return next((entries[name] for name in names if name in entries), None)
