"""Text files, with errors that name them."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from structpred import StructpredError


def read_lines(path: Path, limit: int = -1) -> Iterator[str]:
    """The lines of a file, with those past `limit` characters in pieces."""
    with path.open(encoding="utf-8-sig") as file:
        yield from stream_lines(file, str(path), limit)


def stream_lines(stream: TextIO, name: str, limit: int = -1) -> Iterator[str]:
    try:
        while line := stream.readline(limit):
            if "\0" in line:
                raise UnicodeError
            yield line
    except UnicodeError:
        raise StructpredError(f"{name} is not UTF-8 text: save it in that encoding") from None
