"""How long work is carried out, as opposed to what it computes."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from structpred.threads import parallel_map, thread_count

from .cluster import submitting_to

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Job:
    """Where long work runs, what it prints, and where training keeps checkpoints.

    Attributes:
        progress: Whether to show bars and a line for each epoch, on standard error.
        checkpoints: A folder for them.
        resume: Whether to go on from what is in that folder.
        client: A Dask client, whose workers then do the work.
    """

    progress: bool = False
    checkpoints: Path | None = None
    resume: bool = False
    client: Any = None
    _stages: int = field(default=0, init=False, repr=False)

    def map(
        self,
        work: Callable[[Any, T], R],
        shared: Any,
        parts: Sequence[T],
        title: str,
        unit: str = "part",
    ) -> Iterator[R]:
        """Yields `work(shared, part)` for each part in order, from all cores or Dask's workers.

        Args:
            work: A function that can be pickled, and spends its time outside the GIL.
            shared: Sent to each worker once.
            parts: Only a few are worked on ahead of the reader, so memory stays bounded.
            title: Of the progress bar.
            unit: What the bar calls a part.
        """
        with self.bar(title, len(parts), unit) as bar, ExitStack() as stack:
            ahead = thread_count()
            if self.client is not None:
                submit, ahead = stack.enter_context(submitting_to(self.client, work, shared))
            for start in range(0, len(parts), 2 * ahead):
                some = parts[start : start + 2 * ahead]
                if self.client is None:
                    yield from parallel_map(partial(work, shared), some)
                else:
                    yield from self.client.gather(list(map(submit, some)))
                bar.update(len(some))

    def say(self, message: str) -> None:
        """Prints `message` on standard error, if progress is shown."""
        if self.progress:
            from tqdm import tqdm

            tqdm.write(message, file=sys.stderr)

    def bar(self, title: str, total: int | None, unit: str = "it") -> Any:
        """A tqdm bar with a `title`, for `total` of some `unit`. It shows only on a terminal."""
        from tqdm import tqdm

        hidden = None if self.progress else True
        return tqdm(desc=title, total=total, unit=unit, leave=False, disable=hidden, delay=0.5)

    def next_checkpoint(self) -> Path | None:
        """The file for the next of the networks that this job trains."""
        self._stages += 1
        return self.checkpoints and self.checkpoints / f"stage-{self._stages}.safetensors"
