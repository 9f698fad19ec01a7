"""Data folders: images/, labels/ and segments/, matched by name."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import structpred as sp
from structpred.files import find_files
from structpred_vision.data.matching import NamedFiles, child, name_key

from .scans import LABEL_SUFFIXES, SUFFIXES, Scan, open_labels

_LABEL_FOLDERS = "labels", "masks"
_LABEL_MARKS = "", ".layers", "_label", "_labels", "_mask", "_masks"
_NOT_OBJECTS = ".regions", ".surfaces"  # the class maps of Stanford's background data


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The images named or in the folders named. Of a data folder, those in images/."""
    paths = list(paths)
    found = find_files([_inner(path, "images") for path in paths], SUFFIXES)
    return [path for path in found if path in paths or not _key(path).endswith(".segments")]


def find_segments(image: Path) -> Path | None:
    """An image's own fragments: `NAME.segments.tif` beside it, or `../segments/NAME.tif`."""
    image = image.absolute()
    stem = image.with_suffix("")
    for suffix in LABEL_SUFFIXES:
        if os.path.exists(beside := f"{stem}.segments{suffix}"):  # noqa: PTH110  (it is quicker)
            return Path(beside)
    images = next((folder for folder in image.parents if folder.name.lower() == "images"), None)
    folder = images and child(images.parent, "segments")
    if not (images and folder and folder.is_dir() and any(folder.iterdir())):
        return None
    found = _listed(folder, folder.stat().st_mtime_ns).find(_key(image.relative_to(images)))
    if found is None:
        sp.warn(f"{folder} has no fragments for {image.name}, so it gets new ones")
    return found


def read_folder(folder: Path, dataset: str | None) -> list[sp.Example]:
    """An example for each image, whose reference is a list of label maps."""
    images, labels = child(folder, "images"), child(folder, *_LABEL_FOLDERS)
    if images is None or labels is None:
        raise sp.StructpredError(f"{folder} is not a folder with images/ and labels/ in it")
    named, truths = NamedFiles(images, SUFFIXES), _Labels(labels)

    def read(key: str) -> sp.Example:
        image = named.find(key)
        assert image is not None
        maps = [one for file in truths.of(key, image) for one in open_labels(file, dataset)]
        return sp.Example(Scan(image), maps, str(image))

    return sp.parallel_map(read, [key for key in named.names() if not key.endswith(".segments")])


def pair_labels(gold: Path, predicted: Path) -> Iterator[tuple[list[Path], Path]]:
    """The true label files of each image, with the predicted file of its name."""
    gold, predicted = (_inner(path, *_LABEL_FOLDERS) for path in (gold, predicted))
    if _is_file(gold) and _is_file(predicted):
        yield [gold], predicted
        return
    if _is_file(gold) or _is_file(predicted):
        raise sp.StructpredError("give two label files, or two folders of them")
    truths, guesses = _Labels(gold), _Labels(predicted)
    for key in truths.images(guesses):
        files = truths.of(key, gold)
        yield files, guesses.of(key, files[0])[0]


class _Labels:
    """A folder of label files. Several people's lie in a folder with their image's name."""

    def __init__(self, folder: Path) -> None:
        self._files = NamedFiles(folder, LABEL_SUFFIXES)
        self._people: dict[str, list[str]] = {}
        for key in self._files.names():
            self._people.setdefault(key.rpartition("/")[0], []).append(key)

    def of(self, key: str, owner: Path) -> list[Path]:
        one = self._files.find(key, _LABEL_MARKS)
        found = [one] if one else [self._files.find(name) for name in self._people.get(key, ())]
        if not found:
            raise sp.StructpredError(
                f"{owner} has no labels: expected a file named like {Path(key).name}.tif"
            )
        return list(filter(None, found))

    def images(self, others: "_Labels") -> list[str]:
        """The names of its images. A folder is one image's if `others` has a file of its name."""
        marks, known = "|".join(map(re.escape, _LABEL_MARKS[1:])), set(others._files.names())
        keys = [key for key in self._files.names() if not key.endswith(_NOT_OBJECTS)]
        names = {key if key in known else re.sub(f"({marks})$", "", key) for key in keys}
        return sorted(
            {top if (top := name.rpartition("/")[0]) in known else name for name in names}
        )


def _key(path: Path) -> str:
    return name_key(path, SUFFIXES + LABEL_SUFFIXES)


def _is_file(path: Path) -> bool:
    return not path.is_dir() or path.suffix.lower() == ".zarr"


def _inner(path: Path, *names: str) -> Path:
    return path if _is_file(path) else child(path, *names) or path


@lru_cache(8)
def _listed(folder: Path, changed_at: int) -> NamedFiles:
    return NamedFiles(folder, LABEL_SUFFIXES)
