"""What every kind of caption file comes down to: images, each with captions and maybe a split."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import structpred as sp

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif")
SPLIT_HEADINGS = ("split", "set", "subset", "partition")

Split: TypeAlias = Literal["train", "dev", "test"]

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_HELD_OUT = {None: 0, "train": 0, "dev": 1, "test": 2}
_CAPTION_HEADING = re.compile(
    r"(caption|comment|description|sentence|text|raw|reference)s?(?:[_.#]*\d+)?"
)


@dataclass
class Entry:
    """An image that a file lists.

    Attributes:
        id: What results call it.
        file_name: Relative to the folder of images.
        captions: As written.
        split: Where the file says.
    """

    id: int | str
    file_name: str
    captions: list[str] = field(default_factory=list)
    split: Split | None = None


def split_named(name: object, place: str) -> Split | None:
    """The split that a file calls `name`, or None for none. `place` begins any error."""
    if name not in (None, "") and str(name).lower() not in _SPLITS:
        raise sp.StructpredError(f"{place}: the split {name!r} is not train, val or test")
    return _SPLITS.get(str(name).lower())


def is_caption_heading(name: str) -> bool:
    """Whether `name`, as `structpred.tables.heading` gives it, is like `caption` or `text_2`."""
    return _CAPTION_HEADING.fullmatch(name) is not None


def caption_columns(headings: Sequence[str], place: str) -> list[int]:
    """Which `headings` are of captions: one, or a numbered series. `place` begins any error."""
    found = {k: m[1] for k, name in enumerate(headings) if (m := _CAPTION_HEADING.fullmatch(name))}
    if len(set(found.values())) > 1:
        names = " and ".join(repr(headings[column]) for column in found)
        raise sp.StructpredError(
            f"{place}: several columns could be the caption: {names}. "
            "Head those that are caption, caption2 and so on, and the others otherwise"
        )
    return list(found)


def grouped(rows: Sequence[tuple[str, Entry]]) -> list[Entry]:
    """One entry for each image and split, from `rows` that each come with their place in a file.

    Where some rows name a split, a row that does not takes that of its image's other rows.
    """
    splits: dict[str, set[Split]] = {}
    for _, row in rows:
        if row.split:
            splits.setdefault(str(row.id), set()).add(row.split)
    entries: dict[tuple[str, Split | None], Entry] = {}
    for place, row in rows:
        split, others = row.split, splits.get(str(row.id), ())
        if splits and not split:
            if len(others) != 1:
                raise sp.StructpredError(f"{place}: other rows name their split, and this does not")
            [split] = others
        entry = entries.setdefault((str(row.id), split), Entry(row.id, row.file_name, [], split))
        entry.captions += row.captions
    return list(entries.values())


def leak_free(images: Sequence[Hashable], splits: Sequence[Split | None]) -> list[bool]:
    """Which entries to keep: an image that is in several splits stays in the most held-out one.

    Args:
        images: What identifies each entry's image.
        splits: Each entry's.
    """
    ranks, highest = [_HELD_OUT[split] for split in splits], dict[Hashable, int]()
    for image, rank in zip(images, ranks, strict=True):
        highest[image] = max(highest.get(image, 0), rank)
    kept = [rank == highest[image] for image, rank in zip(images, ranks, strict=True)]
    if not all(kept):
        sp.warn(
            f"{kept.count(False):,} image(s), such as {images[kept.index(False)]}, are in several "
            "splits: only their test rows, or else their dev rows, are used"
        )
    return kept
