"""Data folders: images/, labels/ and what may lie beside them, matched by name."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import structpred as sp
from structpred.files import find_files
from structpred_vision.images import IMAGE_SUFFIXES, Photo, opened, upright_size

from .legend import MAX_CLASS_ID, STANFORD, Legend, read_legend
from .masks import MASK_SUFFIXES, Mask, check_size, read_class_mask, read_mask
from .scene_table import read_scene_table

_CLASS_MARKS = (".regions", "", "_mask", "_label", "_l")
_SPLIT_NAME = re.compile("train|dev|val|test|held", re.IGNORECASE)
_LEGEND_FILES = ("classes.txt", "classes.csv", "classes.tsv")


@dataclass(frozen=True, eq=False)
class Annotation:
    """The right answer for an image."""

    classes: Mask
    legend: Legend
    instances: Mask | None = None
    scene_type: str | None = None

    @classmethod
    def of(cls, reference: object) -> "Annotation":
        """From Python, a plain array of class ids will do."""
        if isinstance(reference, Annotation):
            return reference
        ids = np.asarray(reference)
        if ids.ndim != 2 or ids.dtype.kind not in "biu" or not ids.size or ids.max() > MAX_CLASS_ID:
            raise sp.StructpredError(f"a mask is [height, width] of class ids up to {MAX_CLASS_ID}")
        return cls(Mask.of(ids).voided(()), Legend())


class NamedFiles:
    """The files of a folder by their path within it, whatever their case, accents' form or type."""

    def __init__(self, folder: Path | None, suffixes: Sequence[str]) -> None:
        self._files: dict[str, list[Path]] = {}
        if folder is not None:
            for path in find_files([folder], suffixes):
                self._files.setdefault(name_key(path.relative_to(folder), suffixes), []).append(
                    path
                )

    def names(self) -> list[str]:
        return sorted(self._files)

    def find(self, key: str, marks: Iterable[str] = ("",)) -> Path | None:
        """The file whose name is the key and the first of the marks that gives one."""
        found = next((self._files[key + mark] for mark in marks if key + mark in self._files), None)
        if found and len(found) > 1:
            raise sp.StructpredError(f"{found[0]} and {found[1]} go by one name: remove one")
        return found[0] if found else None

    def mask_for(self, key: str, owner: Path) -> Path:
        path = self.find(key, _CLASS_MARKS)
        if path is None:
            raise sp.StructpredError(
                f"{owner} has no mask: expected one named like {Path(key).name}.png"
            )
        return path


def name_key(path: Path | str, suffixes: Sequence[str] = ()) -> str:
    """What matches an image with its masks: its path without case, or these or the usual types."""
    name = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/")
    while name.endswith((*IMAGE_SUFFIXES, *MASK_SUFFIXES, *suffixes, ".ome")):  # photo.jpg.png
        name = name.rpartition(".")[0]
    return name


def child(folder: Path, *names: str) -> Path | None:
    """The first of these entries that a folder has, in any case."""
    entries = {entry.name.lower(): entry for entry in folder.iterdir()} if folder.is_dir() else {}
    return next((entries[name] for name in names if name in entries), None)


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The images named or in the folders named. Of a data folder, those in images/."""
    paths = list(paths)
    found = find_files([child(path, "images") or path for path in paths], IMAGE_SUFFIXES)
    return [path for path in found if path in paths or not _is_segment_map(path.stem.lower())]


def _is_segment_map(name: str) -> bool:
    return name.endswith(".segments")


def find_legend(folder: Path) -> Legend | None:
    """The class table in a data folder, or in the folder that holds train/ and test/."""
    table, folder = child(folder, *_LEGEND_FILES), folder.resolve()
    if table is None and _SPLIT_NAME.search(folder.name):
        table = child(folder.parent, *_LEGEND_FILES)
    return read_legend(table) if table else None


def read_folder(folder: Path, legend: Legend, instances: bool) -> list[sp.Example]:
    """Where the legend has no names, Stanford's file type brings Stanford's."""
    image_folder, label_folder = child(folder, "images"), child(folder, "labels", "masks")
    if image_folder is None or label_folder is None:
        raise sp.StructpredError(f"{folder} is not a folder with images/ and labels/ in it")
    images, labels = (
        NamedFiles(image_folder, IMAGE_SUFFIXES),
        NamedFiles(label_folder, MASK_SUFFIXES),
    )
    objects = NamedFiles(child(folder, "instances") if instances else None, MASK_SUFFIXES)
    keys = [key for key in images.names() if not _is_segment_map(key)]
    table = child(folder, "scenes.csv")
    scene_types = read_scene_table(table, keys, _table_key) if table else {}
    if not legend.names and all(labels.find(key, [".regions"]) for key in keys):
        legend = legend.model_copy(update={"names": dict(enumerate(STANFORD))})

    def read(key: str) -> sp.Example:
        image = images.find(key)
        assert image is not None
        mask_file, instance_mask = labels.mask_for(key, image), None
        with opened(image) as header:
            size = upright_size(header)
        mask = read_class_mask(mask_file, legend)
        check_size(mask_file, mask.size, image, size)
        if instances:
            instance_file = labels.find(key, [".layers"]) or objects.find(key)
            if instance_file is None:
                raise sp.StructpredError(f"{image} has no .layers.txt, nor a mask in instances/")
            instance_mask = read_mask(instance_file)
            check_size(instance_file, instance_mask.size, image, size)
        annotation = Annotation(mask, legend, instance_mask, scene_types.get(key))
        digest = hashlib.sha256(image.read_bytes()).hexdigest()  # copies must share a fold
        return sp.Example(Photo(image), annotation, str(image), digest)

    return sp.parallel_map(read, keys)


def check_numbering(examples: Sequence[sp.Example]) -> None:
    """Masks that count from 1, with names that count from 0, would give each class a wrong name."""
    for example in examples:
        names = example.reference.legend.names
        if len(names) not in (*names, 255) and len(names) in example.reference.classes.values:
            raise sp.StructpredError(
                f"the mask of {example.name} has class {len(names)}, which has no name: "
                "names count from 0, so add the missing one, or 'void' as the first"
            )


def pair_masks(gold: Path, predicted: Path) -> list[tuple[Path, Path]]:
    """Each true mask with the predicted one of its name. Both are files, or both folders."""
    if gold.is_file() and predicted.is_file():
        return [(gold, predicted)]
    if gold.is_file() or predicted.is_file():
        raise sp.StructpredError("give two mask files, or two folders of masks")
    truths = NamedFiles(child(gold, "labels", "masks") or gold, MASK_SUFFIXES)
    guesses = NamedFiles(child(predicted, "labels", "masks") or predicted, MASK_SUFFIXES)
    marks = "|".join(re.escape(mark) for mark in _CLASS_MARKS if mark)
    others = (".layers", ".surfaces")
    names = {re.sub(f"({marks})$", "", key) for key in truths.names() if not key.endswith(others)}
    files = {name: truths.mask_for(name, gold) for name in sorted(names - {"classes"})}
    return [(file, guesses.mask_for(name, file)) for name, file in files.items()]


def settle_255(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Among ids that count up, an unnamed 255 is void. In masks of 0 and 255 it is a class."""
    if not any(1 in annotation.classes.values for annotation in annotations) or any(
        255 in annotation.legend.names or 254 in annotation.classes.values
        for annotation in annotations
    ):
        return list(annotations)
    return [
        replace(each, classes=each.classes.voided((255,)), legend=each.legend.with_void([255]))
        for each in annotations
    ]


def _table_key(cell: str) -> str:
    return name_key(cell).rpartition("images/")[2].removeprefix("./")
