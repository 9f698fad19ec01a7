"""Where `structpred train` keeps its checkpoints, and which run they belong to."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias

from structpred import __version__
from structpred.errors import StructpredError
from structpred.files import fingerprint

from .job import Job

# Go on if there is a checkpoint of this run; insist on that; or discard it.
Start: TypeAlias = Literal["auto", "resume", "fresh"]


@contextmanager
def checkpointing(
    job: Job, output: Path, files: Sequence[Path], recipe: Any, start: Start = "auto"
) -> Iterator[None]:
    """Gives the job a folder beside `output` for this data and recipe, until the run succeeds."""
    contents = [fingerprint(file) for file in (*files, *_files_named_in(recipe))]
    run = hashlib.sha256(json.dumps([__version__, recipe, repr(contents)]).encode()).hexdigest()
    home = output.with_name(f"{output.name}.checkpoint")
    job.checkpoints, job.resume = home / run[:16], True
    if start == "fresh":
        _remove(job.checkpoints)
    elif job.checkpoints.exists():
        job.say("going on with the interrupted run; --fresh would start it again")
    elif start == "resume" and home.exists():
        raise StructpredError(
            f"cannot resume: {home} is of a run with other data, settings or seed"
        )
    elif start == "resume":
        job.say("there is no checkpoint to resume from, so training starts at the beginning")
    yield
    _remove(job.checkpoints)


def _files_named_in(value: Any) -> Iterator[Path]:
    """A setting may name a file, such as word vectors, whose content then belongs to the run."""
    if isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _files_named_in(part)
    elif isinstance(value, str):
        with suppress(OSError, RuntimeError):  # not every text can be a path
            yield from filter(Path.is_file, [Path(value).expanduser()])


def _remove(folder: Path) -> None:
    for stage in folder.glob("*stage-*"):
        stage.unlink()
    with suppress(OSError):  # other runs' checkpoints, and the user's own files, stay
        folder.rmdir()
        folder.parent.rmdir()
