"""The file format of models and checkpoints.

A state is JSON with arrays anywhere in it. The arrays become the tensors of a safetensors file,
and the rest goes in its metadata with a format version and a checksum.
"""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy

from .backend import is_on_gpu, to_numpy
from .errors import StructpredError
from .files import atomic_output

__all__ = ["State"]

State: TypeAlias = dict[str, Any]
"""What a model or a part of it has learned: JSON values, with arrays anywhere among them."""

# Format 2 adds entries to format 1. Each part's `restore` fills in those that a state lacks.
FORMAT_VERSION = 2
_KEY = "structpred"


def write_state(path: Path, state: Mapping[str, Any]) -> None:
    tensors: dict[str, Any] = {}
    places: dict[str, list[str | int]] = {}

    def without_arrays(value: Any, place: list[str | int]) -> Any:
        if isinstance(value, Mapping):
            return {key: without_arrays(item, [*place, str(key)]) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [without_arrays(item, [*place, index]) for index, item in enumerate(value)]
        if isinstance(value, np.ndarray) or is_on_gpu(value):
            name = "/".join(map(str, place))
            tensors[name], places[name] = np.asarray(to_numpy(value), order="C"), place
            return None
        return value.item() if isinstance(value, np.generic) else value

    body = json.dumps([without_arrays(state, []), places], separators=(",", ":"))
    # One entry, since the order of several would differ from one save to the next.
    entry = f"{FORMAT_VERSION} {_checksum(body, tensors)} {body}"
    with atomic_output(path) as file:
        file.write(safetensors.numpy.save(tensors, {_KEY: entry}))


def read_state(path: Path) -> State:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            entry = (file.metadata() or {}).get(_KEY)
            if entry is None:
                raise StructpredError(f"{path} is not a structpred model")
            version, _, rest = entry.partition(" ")
            if int(version) > FORMAT_VERSION:
                raise StructpredError(
                    f"{path} has format version {version}, but this structpred reads "
                    f"{FORMAT_VERSION} at most: upgrade structpred"
                )
            tensors = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
        checksum, _, body = rest.partition(" ")
        if checksum != _checksum(body, tensors):
            raise StructpredError(f"{path} is damaged: it has changed since it was saved")
        state, places = json.loads(body)
        for name, (*way, last) in places.items():
            holder = state
            for step in way:
                holder = holder[step]
            holder[last] = tensors[name]
        return dict(state)
    except StructpredError:
        raise
    except (
        safetensors.SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise StructpredError(f"{path} is damaged, cut short or not a model: {error}") from None


def _checksum(body: str, tensors: Mapping[str, Any]) -> str:
    checksum = zlib.crc32(body.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name}{tensor.dtype}{tensor.shape}".encode(), checksum)
        checksum = zlib.crc32(tensor.ravel().view(np.uint8).data, checksum)
    return f"{checksum:08x}"
