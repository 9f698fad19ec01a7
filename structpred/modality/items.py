"""What passes between the commands and a modality."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO


class Example(NamedTuple):
    """An item with its right answer."""

    item: Any
    reference: Any
    name: str = ""  # for messages, such as "train.mrg:12"
    group: str | None = None  # examples of one group stay together when data is split
    split: Literal["train", "dev", "test"] | None = None  # where the data set itself says


class Item(NamedTuple):
    """Something to predict for."""

    value: Any  # or a StructpredError, for an item that could not be read
    name: str  # for messages, such as "notes.txt:3"
    stem: str | None = None  # names its output file; by default, its number does


@dataclass(frozen=True)
class Sources:
    """The inputs that a command was given."""

    paths: Sequence[Path] = ()  # files and folders
    texts: Sequence[str] = ()  # from --text
    stdin: TextIO | None = None  # where there are neither, or "-" is given; `.buffer` has bytes
    tokenized: bool = False
    lines: bool = False


@dataclass(frozen=True)
class Format:
    """A way to write predictions.

    With a `suffix`, each prediction is a file of its own. Otherwise all go to one stream, each
    ending in a newline, and `missing` keeps the place of an item that failed.
    """

    render: Callable[[Any], str | bytes]
    suffix: str | None = None
    missing: str | None = ""  # None writes nothing
    header: str = ""
    separator: str = ""
    footer: str = ""
