"""Finding input files, and writing outputs so that none is ever partial."""

import os
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import StructpredError

__all__ = ["atomic_output", "find_files"]


def find_files(paths: Iterable[str | Path], suffixes: Collection[str] = ()) -> list[Path]:
    """The files named, and those in the folders named, at any depth and in sorted order.

    Within folders, hidden files are skipped, as are those without one of the lower-case `suffixes`.
    """
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise StructpredError(f"{path} does not exist")
        if not path.is_dir():
            found.append(path)
            continue
        inside = sorted(f for f in _visible(path) if not suffixes or f.suffix.lower() in suffixes)
        if not inside:
            raise StructpredError(
                f"{path} holds no {' or '.join(sorted(suffixes)) or 'visible'} files"
            )
        found += inside
    return found


def _visible(folder: Path) -> Iterator[Path]:
    hidden, seen = (".", "__MACOSX"), set()
    for place, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(place))  # a link may lead back up
        folders[:] = [
            name
            for name in folders
            if not name.startswith(hidden) and os.path.realpath(Path(place, name)) not in seen
        ]
        yield from (Path(place, name) for name in names if not name.startswith(hidden))


@contextmanager
def atomic_output(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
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
