"""Finds plugins, and what they offer by name."""

import functools
import pkgutil
from dataclasses import dataclass, field
from typing import Any

import pluggy

from structpred.errors import StructpredError, unknown

from . import builtin
from .hooks import Hooks

HOOKS = {
    "modality": "structpred_modalities",
    "featurizer": "structpred_featurizers",
    "decoder": "structpred_decoders",
    "loss": "structpred_losses",
    "trainer": "structpred_trainers",
    "model": "structpred_models",
    "command": "structpred_commands",
}
"""For each kind of part, the hook by which a plugin offers it."""


@dataclass
class Plugin:
    """An installed plugin.

    Attributes:
        name: Of its entry point.
        package: The distribution that installed it.
        offers: Its parts, by kind and then by name.
        error: Why it failed to load, if it did.
    """

    name: str
    package: str
    offers: dict[str, dict[str, Any]] = field(default_factory=dict)
    error: str | None = None


@functools.cache
def plugins() -> list[Plugin]:
    """Every installed plugin. One that fails to load offers nothing and has its `error`."""
    from importlib.metadata import entry_points

    found = [Plugin("core", "structpred", _offers(builtin))]
    for entry in sorted(entry_points(group="structpred"), key=lambda entry: entry.name):
        plugin = Plugin(entry.name, entry.dist.name if entry.dist else entry.module)
        try:
            plugin.offers = _offers(entry.load())
        except (Exception, SystemExit) as error:
            plugin.error = _describe(error)
        found.append(plugin)
    return found


def names(kind: str) -> list[str]:
    """The names of all installed parts of a `kind`, such as "decoder", in sorted order."""
    return sorted({name for plugin in plugins() for name in plugin.offers.get(kind, {})})


def provider(kind: str, name: str) -> Plugin:
    """The plugin that offers the part of this `kind` and `name`. None, or two, is an error."""
    claims = [plugin for plugin in plugins() if name in plugin.offers.get(kind, {})]
    if len(claims) > 1:
        rivals = " and ".join(f"{plugin.name} (package {plugin.package})" for plugin in claims)
        raise StructpredError(f"the plugins {rivals} both offer the {kind} {name!r}: remove one")
    if not claims:
        failures = [f" (plugin {p.name} failed to load: {p.error})" for p in plugins() if p.error]
        raise StructpredError(f"{unknown(kind, name, names(kind))}{''.join(failures)}")
    return claims[0]


def get(kind: str, name: str) -> Any:
    """The part of this `kind` and `name`, as in `get("featurizer", "words")`."""
    plugin = provider(kind, name)
    offer = plugin.offers[kind][name]
    try:
        return pkgutil.resolve_name(offer) if isinstance(offer, str) else offer
    except (Exception, SystemExit) as error:
        message = f"the {kind} {name!r} of plugin {plugin.name} failed to load: {_describe(error)}"
        raise StructpredError(message) from error


@functools.cache
def name_of(kind: str, cls: type) -> str:
    """The name of the class `cls` among the parts of a `kind`. It imports no other package."""
    package = cls.__module__.partition(".")[0]
    for plugin in plugins():
        for name, offer in plugin.offers.get(kind, {}).items():
            nearby = isinstance(offer, str) and offer.startswith((f"{package}.", f"{package}:"))
            if offer is cls or (nearby and offer.endswith(cls.__name__) and get(kind, name) is cls):
                return name
    raise StructpredError(f"the {kind} {cls.__name__} cannot be saved: no plugin registers it")


def _offers(module: object) -> dict[str, dict[str, Any]]:
    # A manager for each plugin, so that one plugin's failure is only its own.
    manager = pluggy.PluginManager("structpred")
    manager.add_hookspecs(Hooks)
    manager.register(module)
    manager.check_pending()
    results = {kind: getattr(manager.hook, hook)() for kind, hook in HOOKS.items()}
    return {kind: dict(found[0]) for kind, found in results.items() if found}


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]
