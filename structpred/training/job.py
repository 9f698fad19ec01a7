"""How a training run is carried out, as opposed to what it learns."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Job:
    progress: bool = False  # bars and a line each epoch, on standard error
    checkpoints: Path | None = None  # a folder
    resume: bool = False  # whether to go on from what is in that folder
    client: Any = None  # a Dask client, whose workers then compute the gradients
    _stages: int = field(default=0, init=False, repr=False)

    def say(self, message: str) -> None:
        if self.progress:
            from tqdm import tqdm

            tqdm.write(message, file=sys.stderr)

    def bar(self, title: str, total: int | None, unit: str = "it") -> Any:
        """A tqdm bar, which shows only on a terminal."""
        from tqdm import tqdm

        hidden = None if self.progress else True
        return tqdm(desc=title, total=total, unit=unit, leave=False, disable=hidden, delay=0.5)

    def next_checkpoint(self) -> Path | None:
        """The file for the next of the networks that this job trains."""
        self._stages += 1
        return self.checkpoints and self.checkpoints / f"stage-{self._stages}.safetensors"
