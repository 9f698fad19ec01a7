"""Where `structpred train` keeps its checkpoints, and which run they belong to."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from structpred.errors import StructpredError

from .job import Job


@contextmanager
def checkpointing(job: Job, output: Path, files: Sequence[Path], recipe: Any) -> Iterator[None]:
    """Gives the job a folder beside `output` for this data and recipe, until the run succeeds."""
    digest = hashlib.sha256(json.dumps(recipe).encode())
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    home = output.with_name(f"{output.name}.checkpoint")
    job.checkpoints = home / digest.hexdigest()[:16]
    if job.checkpoints.exists():
        if not job.resume:
            job.say("starting afresh; to go on with the interrupted run, stop now and add --resume")
    elif job.resume and home.exists():
        raise StructpredError(
            f"cannot resume: {home} is of a run with other data, settings or seed"
        )
    elif job.resume:
        job.say("there is no checkpoint to resume from, so training starts at the beginning")
    yield
    for stage in home.glob("*/*stage-*"):
        stage.unlink()
    for folder in (*home.glob("*/"), home):
        with suppress(OSError):
            folder.rmdir()
