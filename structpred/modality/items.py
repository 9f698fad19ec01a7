"""What passes between the commands and a modality."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO


class Example(NamedTuple):
    """An item with its right answer.

    Attributes:
        item: What `predict` takes. Examples of equal items stay together when data is split:
            texts, arrays, files of the same content, or objects with the same `fingerprint`.
        reference: What the metric compares a prediction with.
        name: For messages, such as "train.mrg:12".
        group: Examples of one group stay together too.
        split: Where the data set itself says.
    """

    item: Any
    reference: Any
    name: str = ""
    group: str | None = None
    split: Literal["train", "dev", "test"] | None = None


class Item(NamedTuple):
    """Something to predict for.

    Attributes:
        value: What `predict` takes, or a `StructpredError` for an item that could not be read.
        name: For messages, such as "notes.txt:3".
        stem: Names its output file. By default, its number does.
    """

    value: Any
    name: str
    stem: str | None = None


@dataclass(frozen=True)
class Sources:
    """The inputs that a command was given.

    Attributes:
        paths: Files and folders.
        texts: Each `--text`.
        stdin: Given where there are neither, or "-" is among the paths. Its `buffer` has bytes.
        tokenized: Whether each line is one item's tokens.
        lines: Whether each line is one item of raw text.
    """

    paths: Sequence[Path] = ()
    texts: Sequence[str] = ()
    stdin: TextIO | None = None
    tokenized: bool = False
    lines: bool = False


@dataclass(frozen=True)
class Format:
    """A way to write predictions.

    Attributes:
        render: From a prediction to its text or bytes.
        suffix: With one, such as ".png", each prediction is a file of its own. Otherwise all go
            to one stream, each ending in a newline.
        missing: Keeps the place in the stream of an item that failed: a text, a function of the
            `Item`, or None for nothing.
        header: Opens the stream.
        separator: Stands between two predictions.
        footer: Closes the stream.
    """

    render: Callable[[Any], str | bytes]
    suffix: str | None = None
    missing: str | Callable[[Item], str] | None = ""
    header: str = ""
    separator: str = ""
    footer: str = ""
