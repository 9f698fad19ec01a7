"""Opening models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from structpred import registry
from structpred.backend import Device
from structpred.errors import StructpredError
from structpred.storage import read_state


def load(
    model: str | Path,
    device: Device = "auto",
    *changes: Mapping[str, Any],
    seed: int | None = None,
    **settings: Any,
) -> Any:
    """Opens a model file, or a bundled model by its name. Its saved settings can be changed.

    The result is the `Modality` that was saved, or a plain `Model`.
    """
    path = find_model(model)
    state = read_state(path)
    try:
        for kind, name, package in state["plugins"]:
            if name not in registry.names(kind):
                raise StructpredError(
                    f"it needs the {kind} {name!r}: install the package {package!r}, "
                    "or see `structpred plugins` if that is installed"
                )
        seed = int(state["seed"]) if seed is None else seed
        layers = state["settings"], *changes, settings
        if state["modality"] is None:
            from .estimator import Model

            loaded = Model(device=device, seed=seed, **dict(Model().settings.updated(*layers)))
        else:
            modality = registry.get("modality", state["modality"])
            loaded = modality(modality.Settings().updated(*layers), device=device, seed=seed)
        loaded.restore(state["state"])
    except StructpredError as error:
        raise StructpredError(f"cannot open {model}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise StructpredError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    return loaded


def find_model(model: str | Path) -> Path:
    if Path(model).is_file():
        return Path(model)
    bundled = registry.names("model")
    if str(model) in bundled:
        return Path(registry.get("model", str(model)))
    raise StructpredError(f"{model} is neither a file nor a bundled model ({', '.join(bundled)})")
