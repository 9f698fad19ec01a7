"""What a plugin can offer.

A plugin is a module named in the entry-point group `structpred`. Each hook returns a dict by
name. A value may be the string "module:attribute", which is imported only when it is used.
"""

from collections.abc import Mapping
from pathlib import Path

import pluggy

hookspec = pluggy.HookspecMarker("structpred")
hookimpl = pluggy.HookimplMarker("structpred")
"""Marks a function of a plugin's module as one of its hooks."""


class Hooks:
    @hookspec
    def structpred_modalities(self) -> Mapping[str, object] | None:
        """Subclasses of `Modality`."""

    @hookspec
    def structpred_featurizers(self) -> Mapping[str, object] | None:
        """Subclasses of `Featurizer`."""

    @hookspec
    def structpred_decoders(self) -> Mapping[str, object] | None:
        """Subclasses of `Decoder`."""

    @hookspec
    def structpred_losses(self) -> Mapping[str, object] | None:
        """Subclasses of `Loss`."""

    @hookspec
    def structpred_trainers(self) -> Mapping[str, object] | None:
        """Subclasses of `Trainer`."""

    @hookspec
    def structpred_models(self) -> Mapping[str, Path] | None:
        """Bundled model files."""

    @hookspec
    def structpred_commands(self) -> Mapping[str, object] | None:
        """Functions that typer turns into commands of `structpred`."""
