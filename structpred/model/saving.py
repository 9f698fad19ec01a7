"""Saving models."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from structpred import __version__, registry
from structpred.registry.settings import TRAINING_KINDS
from structpred.storage import State, write_state


def save(path: str | Path, modality: str | None, settings: State, seed: int, state: State) -> None:
    """Writes a model file, which names the packages that it takes to predict."""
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
        is_part = key in registry.HOOKS and isinstance(value, Mapping) and "name" in value
        if is_part and key not in TRAINING_KINDS:
            yield key, value["name"]
