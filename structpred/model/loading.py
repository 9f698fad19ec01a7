"""Opening models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from structpred import registry
from structpred.backend import Device
from structpred.errors import StructpredError
from structpred.registry.settings import TRAINING_KINDS, Settings
from structpred.storage import State, read_state

from .estimator import Model
from .settings import ModelSettings


def load(
    model: str | Path,
    device: Device = "auto",
    *changes: Mapping[str, Any],
    seed: int | None = None,
    **settings: Any,
) -> Any:
    """Opens a model file, or a bundled model by its name.

    Args:
        model: A path, or a name such as "english".
        device: Where it will run: "auto", "cpu" or "cuda".
        changes: Mappings of settings to change, applied in turn.
        seed: For further training. By default, the saved one.
        settings: More changes. A setting that training has fixed, such as `width`, is refused.

    Returns:
        The `Modality` that was saved, or a plain `Model`.
    """
    return restore(model, read_state(find_model(model)), device, [*changes, settings], seed)


def restore(
    name: str | Path,
    state: State,
    device: Device,
    changes: Sequence[Mapping[str, Any]] = (),
    seed: int | None = None,
) -> Any:
    """The model that a file's state holds. `name` is for messages."""
    try:
        for kind, part, package in state["plugins"]:
            if part not in registry.names(kind):
                raise StructpredError(
                    f"it needs the {kind} {part!r}: install the package {package!r}, "
                    "or see `structpred plugins` if that is installed"
                )
        seed = int(state["seed"]) if seed is None else seed
        _add_calibrated(state)
        if state["modality"] is None:
            settings = _changed(ModelSettings(), state["settings"], changes)
            loaded = Model(device=device, seed=seed, **dict(settings))
        else:
            modality = registry.get("modality", state["modality"])
            settings = _changed(modality.Settings(), state["settings"], changes)
            loaded = modality(settings, device=device, seed=seed)
        loaded.restore(state["state"])
    except StructpredError as error:
        raise StructpredError(f"cannot open {name}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise StructpredError(f"{name} is damaged: {type(error).__name__}: {error}") from error
    return loaded


def _add_calibrated(state: State) -> None:
    """Format 1 left it to the saved loss whether scores are probabilities."""
    learned = state["state"] if state["modality"] is None else state["state"].get("model")
    if isinstance(learned, dict) and "layout" in learned and "calibrated" not in learned:
        loss = registry.get("loss", state["settings"]["loss"]["name"])
        learned["calibrated"] = loss.gives_probabilities


def _changed(defaults: Settings, saved: State, changes: Sequence[Mapping[str, Any]]) -> Settings:
    absent = [
        kind
        for kind in TRAINING_KINDS
        if isinstance(saved.get(kind), Mapping) and saved[kind]["name"] not in registry.names(kind)
    ]
    trained = defaults.updated({key: value for key, value in saved.items() if key not in absent})
    settings = trained.as_defaults().updated(*changes)
    if fixed := settings.fixed_differences(trained):
        raise StructpredError(
            f"{' and '.join(fixed)} cannot change after training: "
            "leave it as it is, or train a new model"
        )
    return settings


def find_model(model: str | Path) -> Path:
    """The file of this name, or else that of the bundled model."""
    if Path(model).is_file():
        return Path(model)
    bundled = registry.names("model")
    if str(model) in bundled:
        return Path(registry.get("model", str(model)))
    raise StructpredError(f"{model} is neither a file nor a bundled model ({', '.join(bundled)})")
