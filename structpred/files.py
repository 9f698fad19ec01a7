"""Finding and reading input files, and writing outputs so that none is ever partial."""

import gzip
import hashlib
import os
import re
import secrets
import zlib
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from .errors import StructpredError, warn

__all__ = [
    "atomic_output",
    "find_files",
    "fingerprint",
    "read_lines",
    "read_text",
    "report_skipped",
    "stream_lines",
]

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|notice|changelog|citation)(\.(txt|rst|cff))?"
    r"|thumbs\.db|desktop\.ini|makefile|.*\.(md|py|pyc|sh|ipynb|md5|sha256)|.*~|~\$.*",
    re.IGNORECASE,
)
_MOST_NAMED = 20


def find_files(
    paths: Iterable[str | Path], suffixes: Collection[str] = (), *, beside: Collection[str] = ()
) -> list[Path]:
    """The files named, and those in the folders named, at any depth and in sorted order.

    Args:
        paths: Files and folders. A missing one, or a folder with nothing to take, is an error.
            A Zarr store, though it is a folder, counts as one file.
        suffixes: Those of the files to take from a folder, in lower case and with the dot. By
            default all are taken but the hidden ones. Other files go to `report_skipped`.
        beside: The suffixes of files that the caller expects there too, which are not reported.
    """
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise StructpredError(f"{path} does not exist")
        if not path.is_dir() or _is_store(path.name):
            found.append(path)
            continue
        visible = sorted(_visible(path))
        taken = [f for f in visible if not suffixes or f.name.lower().endswith(tuple(suffixes))]
        kinds = " or ".join(sorted(suffixes)) or "visible"
        if not taken:
            others = f", only {_listed(visible)}" if visible else ""
            raise StructpredError(f"{path} holds no {kinds} files{others}")
        if len(taken) < len(visible):
            expected = (*suffixes, *beside)
            others_left = (file for file in visible if not file.name.lower().endswith(expected))
            report_skipped(others_left, f"only {kinds} files are read")
        found += taken
    return found


def report_skipped(files: Iterable[Path], reason: str) -> None:
    """Warns that files were passed over, unless they are plainly not data, as a README is.

    Args:
        files: Those that were not read.
        reason: Why, as in "they hold no trees".
    """
    if data := [file for file in files if not _NOT_DATA.fullmatch(file.name)]:
        warn(f"skipped {_listed(data)}: {reason}")


def read_text(path: Path) -> str:
    """The whole text of the file at `path`, read as by `read_lines`."""
    return "".join(read_lines(path))


def read_lines(path: Path, limit: int = -1) -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped if it is named `.gz`, each ending in a line feed.

    Args:
        path: The file. A byte-order mark is dropped, and an error names the line that is not text.
        limit: A line of more characters comes in pieces. By default, lines come whole.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield from stream_lines(file, str(path), limit)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise StructpredError(f"{path} is a damaged gzip file: {error}") from None


def stream_lines(stream: TextIO, name: str, limit: int = -1) -> Iterator[str]:
    """The lines of an open stream, with the errors of `read_lines`.

    Args:
        stream: Such as `Sources.stdin`.
        name: What errors call it.
        limit: As for `read_lines`.
    """
    number = 1
    try:
        while (line := stream.readline(limit)) and "\0" not in line:
            yield line
            number += line.endswith("\n")
        if not line:
            return
    except UnicodeDecodeError as error:
        number += len((error.object[: error.start] + b".").splitlines()) - 1  # it decodes ahead
    raise StructpredError(f"{name}, line {number} is not UTF-8 text: save it in that encoding")


def fingerprint(value: Any) -> Hashable:
    """What equal items have in common, so that repeats in data can be found.

    Args:
        value: A file's or folder's `Path`, bytes, an array, a list, a hashable value, or an
            object with a `fingerprint` attribute. Any other object is equal only to itself.
    """
    if (own := getattr(value, "fingerprint", None)) is not None:
        return fingerprint(own)
    if isinstance(value, Path) and value.is_file():
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    if isinstance(value, bytes):
        return hashlib.sha256(value).digest()
    if isinstance(value, Path) and value.is_dir():
        return fingerprint(sorted(filter(Path.is_file, value.rglob("*"))))
    if hasattr(value, "tobytes"):
        return getattr(value, "shape", None), fingerprint(value.tobytes())
    if isinstance(value, list | tuple):
        return tuple(part if type(part) is str else fingerprint(part) for part in value)
    try:
        hash(value)
    except TypeError:
        return "object", id(value)
    return value  # type: ignore[no-any-return]


def _listed(files: list[Path]) -> str:
    # One of each kind first, so that thousands of sidecar files cannot hide a lost photo.
    first_of_kind = {file.suffix.lower(): file for file in reversed(files)}.values()
    named = sorted(list(dict.fromkeys([*first_of_kind, *files]))[:_MOST_NAMED])
    rest = len(files) - len(named)
    return ", ".join(map(str, named)) + (f" and {rest:,} more" if rest else "")


def _is_store(name: str) -> bool:
    return name.lower().endswith(".zarr")


def _visible(folder: Path) -> Iterator[Path]:
    hidden, seen = (".", "__MACOSX"), set()
    for place, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(place))  # a link may lead back up
        names += filter(_is_store, folders)
        folders[:] = [
            name
            for name in folders
            if not (name.startswith(hidden) or _is_store(name))
            and os.path.realpath(Path(place, name)) not in seen
        ]
        yield from (Path(place, name) for name in names if not name.startswith(hidden))


@contextmanager
def atomic_output(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete.

    Use it in a `with` statement. If the block fails, what was at `path` stays.
    """
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = _partial(target)
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Fails now, rather than after the work, if `path` cannot be written or is an input."""
    if path.is_dir():
        raise StructpredError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        return
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise StructpredError(f"the output {path} would overwrite an input")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        probe = _partial(path.resolve())
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        cause = (
            "a file is in the place of its folder"
            if isinstance(error, FileExistsError)
            else error.strerror
        )
        raise StructpredError(f"cannot write {path}: {cause}") from None


def _partial(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
