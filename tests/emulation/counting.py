"""Counts what the emulated device is asked to do.

    with counted() as counts:
        model.predict(inputs)
    print(counts)            # launches, syncs, and bytes up and down
    print(counts.report())   # the same by line of source

An array operation that writes anything counts as one launch, though CuPy makes several for a
sort or a scan. A sync is a point at which the host waits for the device.
"""

import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

_active = []
_PLUMBING = ("emulation", "numpy", "backend.py", "structpred_kernels")


@dataclass
class Counts:
    launches: int = 0
    syncs: int = 0
    bytes_up: int = 0
    bytes_down: int = 0
    # By file, line and operation.
    launches_at: Counter = field(default_factory=Counter, repr=False)
    syncs_at: Counter = field(default_factory=Counter, repr=False)

    def report(self):
        lines = [repr(self)]
        for title, places in (("syncs", self.syncs_at), ("launches", self.launches_at)):
            for file in sorted({place[0] for place in places}):
                here = sorted((place[1:], n) for place, n in places.items() if place[0] == file)
                parts = ", ".join(f"{line} {name}" + f" x{n}" * (n > 1) for (line, name), n in here)
                lines.append(f"{sum(n for _, n in here)} {title} in {file}: {parts}")
        return "\n".join(lines)


@contextmanager
def counted():
    counts = Counts()
    _active.append(counts)
    try:
        yield counts
    finally:
        _active.pop()


def launch(name, size=1):
    for counts in _active if size else ():
        counts.launches += 1
        counts.launches_at[*_caller(), name] += 1


def sync(name):
    for counts in _active:
        counts.syncs += 1
        counts.syncs_at[*_caller(), name] += 1


def upload(size):
    """CuPy stages an upload in pinned memory, and does not wait for it."""
    for counts in _active:
        counts.bytes_up += size


def download(size):
    if size:
        sync("download")
    for counts in _active:
        counts.bytes_down += size


def _caller():
    frame = sys._getframe()
    while frame.f_back and set(Path(frame.f_code.co_filename).parts) & set(_PLUMBING):
        frame = frame.f_back
    return Path(frame.f_code.co_filename).name, frame.f_lineno
