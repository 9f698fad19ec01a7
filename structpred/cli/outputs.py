"""Writing predictions to a stream or to a folder."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

from structpred.errors import StructpredError, unknown
from structpred.files import atomic_output, check_writable
from structpred.modality.base import Modality
from structpred.modality.items import Format, Item

# Takes an item and its rendered prediction, or None where it failed.
Write: TypeAlias = Callable[[Item, str | bytes | None], None]


def as_bytes(content: str | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.encode(errors="backslashreplace")


def format_for(model: Modality[Any], name: str | None, output: Path | None) -> str:
    """The format that is named, or else the one that the output's suffix asks for."""
    if name is not None:
        if name not in model.formats:
            raise unknown("format", name, model.formats)
        return name
    suffix = output.suffix.lower() if output and not output.is_dir() else ""
    default = model.default_format
    if not (suffix and model.formats[default].suffix):  # a stream takes any file name
        return default
    fitting = (
        n for n in (default, *model.formats) if (model.formats[n].suffix or f".{n}") == suffix
    )
    return next(fitting, default)


def is_one_file(form: Format, output: Path | None) -> bool:
    """Whether a format with a file for each prediction is asked for just one, not for a folder."""
    return bool(form.suffix) and (
        output is None or (output.suffix.lower() == form.suffix and not output.is_dir())
    )


@contextmanager
def writing(form: Format, output: Path | None, inputs: Sequence[Path]) -> Iterator[Write]:
    if form.suffix and output and not is_one_file(form, output):
        yield _folder_writer(form.suffix, output, inputs)
        return
    if output:
        check_writable(output, inputs)
    if form.suffix:
        yield lambda item, content: None if content is None else write_whole(content, output)
        return
    with atomic_output(output) if output else nullcontext(sys.stdout.buffer) as stream:
        stream.write(as_bytes(form.header))
        before = b""

        def write(item: Item, content: str | bytes | None) -> None:
            nonlocal before
            if content is None:
                content = form.missing(item) if callable(form.missing) else form.missing
            if content is not None:
                stream.write(before + as_bytes(content) + b"\n")
                before = as_bytes(form.separator)

        yield write
        stream.write(as_bytes(form.footer))


def write_whole(content: str | bytes, output: Path | None) -> None:
    if output is None and isinstance(content, bytes) and sys.stdout.isatty():
        raise StructpredError("this result is not text: name a file for it with -o")
    ending = b"\n" if isinstance(content, str) and not content.endswith("\n") else b""
    with atomic_output(output) if output else nullcontext(sys.stdout.buffer) as stream:
        stream.write(as_bytes(content) + ending)


def _folder_writer(suffix: str, folder: Path, inputs: Iterable[Path]) -> Write:
    check_writable(folder / f".probe{suffix}")
    # Names are compared without case, as some file systems do.
    protected, written = {str(path.resolve()).casefold() for path in inputs}, set()
    numbers = count(1)

    def write(item: Item, content: str | bytes | None) -> None:
        number = next(numbers)
        if content is None:
            return
        stem = Path(item.stem).name if item.stem else f"{number:06}"
        for attempt in count(1):
            path = folder / f"{stem}{f'-{attempt}' if attempt > 1 else ''}{suffix}"
            key = str(path.resolve()).casefold()
            if key not in protected and key not in written:
                break
        if attempt > 1:
            print(f"{item.name}: {stem}{suffix} is taken, so this is {path}", file=sys.stderr)
        written.add(key)
        write_whole(content, path)

    return write
