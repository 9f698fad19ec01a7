"""Saving models."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from structpred import __version__, registry
from structpred.storage import State, write_state


def save(path: str | Path, modality: str | None, settings: State, seed: int, state: State) -> None:
    needed = [("modality", modality)] if modality else []
    header = {
        "version": __version__,
        "modality": modality,
        "plugins": [
            (kind, name, registry.provider(kind, name).package)
            for kind, name in [*needed, *_components(settings)]
        ],
    }
    write_state(Path(path), {**header, "settings": settings, "seed": seed, "state": state})


def _components(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if key in registry.HOOKS and isinstance(value, Mapping) and "name" in value:
            yield key, value["name"]
