"""From caption files and folders to examples and items."""

import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import structpred as sp
from structpred.files import find_files, fingerprint
from structpred_caption.words import MAX_CAPTION_WORDS, Words, tokenize

from .caption_files import CAPTION_SUFFIXES, read_entries
from .entries import IMAGE_SUFFIXES, Entry, leak_free

_COCO_STEM = re.compile(r"(?:COCO_[a-z]+\d+_)?(\d{12})")


class Picture(NamedTuple):
    """An image, with the names that outputs give it.

    Attributes:
        source: A path, a PIL image or an array.
        id: What COCO's results format calls it.
        one_of_many: Whether plain text output must name it.
    """

    source: Any
    id: int | str | None = None
    one_of_many: bool = False

    @classmethod
    def of(cls, item: Any) -> "Picture":
        """`item` if it is a picture, or else the picture that has it as its source."""
        if isinstance(item, Picture):
            return item
        if not isinstance(item, str | Path):
            return cls(item)
        coco = _COCO_STEM.fullmatch(Path(item).stem)
        return cls(Path(item), int(coco[1]) if coco else str(item))

    @property
    def name(self) -> str:
        """Its path, for messages."""
        return str(self.source) if isinstance(self.source, Path) else "image"

    @property
    def fingerprint(self) -> Hashable:
        """What copies of an image share, so that they stay on one side of a split."""
        return fingerprint(self.source)


class ImageFolder:
    """Where a `caption_file`'s images are: as `chosen`, in `images` beside it, or beside it."""

    def __init__(self, caption_file: Path, chosen: Path | None) -> None:
        beside = (path for path in caption_file.parent.iterdir() if path.name.lower() == "images")
        self.path = chosen.expanduser() if chosen else next(beside, caption_file.parent)
        self._home = self.path if chosen else caption_file.parent
        if not self.path.is_dir():
            raise sp.StructpredError(f"the folder of images {self.path} does not exist")

    def find(self, file_name: str) -> Path:
        """The file, or the only one whose name differs just in case or in how accents are coded."""
        relative = Path(file_name.replace("\\", "/"))
        for path in (self.path / relative, self._home / relative, self.path / relative.name):
            if path.is_file():
                return path
        similar = self._by_folded_name.get(_folded(relative.name), [])
        return similar[0] if len(similar) == 1 else self.path / relative

    @cached_property
    def _by_folded_name(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in self.path.iterdir():
            files.setdefault(_folded(path.name), []).append(path)
        return files


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _parts(file_name: str) -> list[str]:
    return _folded(file_name).replace("\\", "/").split("/")


def _ends_with(parts: list[str], end: list[str]) -> bool:
    return parts[-len(end) :] == end


def words_of(caption: str, place: object) -> Words:
    """The tokens of a `caption` that is not too long. `place` begins any error."""
    words = tokenize(caption)
    if len(words) > MAX_CAPTION_WORDS:
        raise sp.StructpredError(
            f"{place}: a caption has {len(words):,} words; the limit is {MAX_CAPTION_WORDS}"
        )
    return words


def references_of(captions: str | Sequence[str], place: object) -> list[Words]:
    """Those of an image's captions that hold any words."""
    texts = [captions] if isinstance(captions, str) else captions
    if not (references := [words for text in texts if (words := words_of(text, place))]):
        raise sp.StructpredError(f"{place}: the image has no caption with words in it")
    return references


def captioned_entries(path: Path) -> list[Entry]:
    """The entries of the caption file at `path` that have a caption with words in it."""
    entries = [entry for entry in read_entries(path) if any(map(tokenize, entry.captions))]
    if not entries:
        raise sp.StructpredError(f"{path} holds no captions")
    return entries


def read_examples(paths: Sequence[Path], images: Path | None) -> list[sp.Example]:
    """The examples in caption files, each a `Picture` with its list of captions.

    Args:
        paths: Caption files, or folders that hold one each.
        images: The folder of images, if it is not beside the files.
    """
    examples: list[sp.Example] = []
    for path in paths:
        if path.is_dir():
            path = _only_caption_file(path)
        folder = ImageFolder(path, images)
        entries = captioned_entries(path)
        files = [folder.find(entry.file_name) for entry in entries]
        if missing := [file for file in files if not file.is_file()]:
            raise sp.StructpredError(
                f"{path}: {len(missing):,} of its {len(files):,} images are missing, such as "
                f"{missing[0]}; if they are elsewhere, give --set images=FOLDER"
            )
        merged: dict[Hashable, sp.Example] = {}  # a table may spell one file's name in two ways
        for entry, file in zip(entries, files, strict=True):
            key = file if entry.id == entry.file_name else entry.id, entry.split
            example = sp.Example(Picture(file, entry.id), [], str(file), str(file), entry.split)
            merged.setdefault(key, example).reference.extend(entry.captions)
        examples += merged.values()
    # Two files, or two spellings of a name, may put one image in two splits.
    kept = leak_free([e.name for e in examples], [e.split for e in examples])
    return list(compress(examples, kept))


def _only_caption_file(folder: Path) -> Path:
    """Taking several might mix training and test data."""
    files = find_files([folder], CAPTION_SUFFIXES, beside=IMAGE_SUFFIXES)
    if len(files) > 1:
        raise sp.StructpredError(f"name the caption file in {folder} to use, such as {files[0]}")
    return files[0]


def is_caption_file(path: Path) -> bool:
    """Whether `path` is named as a caption file is."""
    return path.suffix.lower() in CAPTION_SUFFIXES and not path.is_dir()


def read_items(paths: Sequence[Path], images: Path | None) -> Iterator[sp.Item]:
    """The images that are named, that folders hold and that caption files list."""
    many = len(paths) > 1 or paths[0].is_dir() or is_caption_file(paths[0])
    for path in paths:
        if is_caption_file(path):
            folder = ImageFolder(path, images)
            pictures = (Picture(folder.find(e.file_name), e.id) for e in read_entries(path))
        else:
            pictures = (Picture.of(file) for file in find_files([path], IMAGE_SUFFIXES))
        for picture in pictures:
            yield sp.Item(picture._replace(one_of_many=many), picture.name, picture.source.stem)


def read_results(
    gold: Path, predicted: Path, subset: bool
) -> tuple[list[Words], list[list[Words]]]:
    """Each gold image's predicted caption and references. Of data with splits, the test split.

    Args:
        gold: A caption file.
        predicted: A caption file with one caption for each image.
        subset: Whether to take just the images that have a prediction.
    """
    entries = captioned_entries(gold)
    by_id, by_name = {str(entry.id): entry for entry in entries}, dict[str, list[Entry]]()
    for each in entries:
        by_name.setdefault(_parts(each.file_name)[-1], []).append(each)
    captions: dict[int | str, str] = {}
    for result in read_entries(predicted):
        parts = _parts(result.file_name)
        found = [by_id[key]] if (key := str(result.id)) in by_id else by_name.get(parts[-1], [])
        if len(found) > 1:
            found = [e for e in found if _ends_with(parts, _parts(e.file_name))] or found
        if len(found) != 1:
            names = " or ".join(entry.file_name for entry in found[:2])
            problem = f"could be {names}" if found else "has no captions"
            raise sp.StructpredError(f"{predicted}: the image {result.id} {problem} in {gold}")
        [entry] = found
        if len(result.captions) != 1 or entry.id in captions:
            raise sp.StructpredError(
                f"{predicted}: the image {result.id} needs exactly one caption"
            )
        captions[entry.id] = result.captions[0]
    if subset:
        entries = [entry for entry in entries if entry.id in captions]
    else:
        entries = [entry for entry in entries if entry.split == "test"] or entries
    if missing := [entry.id for entry in entries if entry.id not in captions]:
        raise sp.StructpredError(
            f"{predicted} lacks {len(missing):,} of the {len(entries):,} images, such as "
            f"{missing[0]}; to score the rest, give --set subset=true"
        )
    return (
        [words_of(captions[entry.id], f"{predicted}: image {entry.id}") for entry in entries],
        [references_of(entry.captions, f"{gold}: image {entry.id}") for entry in entries],
    )
