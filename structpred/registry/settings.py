"""Settings: pydantic models, filled from a preset, a TOML file or `key=value` pairs."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeAlias, TypeVar, get_args

import pydantic

from structpred.errors import StructpredError, unknown

from . import discovery

TRAINING_KINDS = ("loss", "trainer")  # the parts that a model can predict without

T = TypeVar("T")
_CHANGEABLE = "changeable after training"
Changeable: TypeAlias = Annotated[T, _CHANGEABLE]
"""Marks a setting that a trained model can take another value for: `Changeable[float]`.

Any other setting is fixed by training, since the weights may depend on it. A part that is not
marked cannot be swapped, but those of its own settings that are marked can change.
"""


class Settings(pydantic.BaseModel):
    """A pydantic model that is immutable, and strict about unknown keys.

    A subclass declares each setting as a field with a default. A trained model refuses another
    value for it, unless the field is marked `Changeable`.
    """

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )

    def updated(self, *layers: Mapping[str, Any]) -> Self:
        """A copy with each layer of changes applied in turn.

        Args:
            layers: A key is a field, a dotted path such as "trainer.epochs", or a nested field's
                name alone where that is unambiguous. A part is chosen by its name, as in
                `{"decoder": "beam"}`.
        """
        result = self
        for layer in layers:
            result = result._changed(layer)
        return result

    def as_defaults(self) -> Self:
        """A copy whose `model_fields_set` is empty, so that it will tell what a user changes."""
        parts = {name: part.as_defaults() for name, part in self if isinstance(part, Settings)}
        copy = self.model_copy(update=parts)
        copy.model_fields_set.clear()
        return copy

    def fixed_differences(self, trained: "Settings") -> list[str]:
        """The dotted names of the settings that are not `Changeable` and differ from `trained`."""
        names = []
        for name, field in type(self).model_fields.items():
            new, old = getattr(self, name), getattr(trained, name)
            if _CHANGEABLE in field.metadata:
                continue
            if isinstance(new, Settings) and type(new) is type(old):
                names += [f"{name}.{inner}" for inner in new.fixed_differences(old)]
            elif new != old:
                names.append(name)
        return names

    def to_state(self) -> dict[str, Any]:
        """JSON values, from which `updated` rebuilds these settings."""
        parts = {name: part.to_state() for name, part in self if isinstance(part, Settings)}
        state = self.model_dump(mode="json", exclude=set(parts), fallback=self._unsaveable)
        return {name: (state | parts)[name] for name, _ in self if name in state or name in parts}

    def _unsaveable(self, value: Any) -> Any:
        raise StructpredError(f"the setting {value!r} cannot be saved: it is no JSON value")

    def _changed(self, changes: Mapping[str, Any]) -> Self:
        values, fields = dict(self), type(self).model_fields
        for key, value in changes.items():
            if key in fields:
                values[key] = self._part_changed(key, values[key], value)
        nested: dict[str, dict[str, Any]] = {}
        for key, value in changes.items():
            if key not in fields:
                part, rest = self._locate(key, values)
                nested.setdefault(part, {})[rest] = value
        for part, inner in nested.items():
            values[part] = self._part_changed(part, values[part], inner)
        try:
            made = self.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            if not first["loc"]:
                raise StructpredError(first["msg"].removeprefix("Value error, ")) from None
            problem = f"setting {first['loc'][0]} cannot be {first['input']!r}: {first['msg']}"
            raise StructpredError(problem) from None
        made.model_fields_set.intersection_update({*self.model_fields_set, *changes, *nested})
        return made

    @classmethod
    def _component_kind(cls, name: str) -> str | None:
        annotation = cls.model_fields[name].annotation
        for option in (annotation, *get_args(annotation)):
            if isinstance(option, type) and issubclass(option, Component):
                return option.kind
        return None

    def _part_changed(self, name: str, current: Any, change: Any) -> Any:
        kind = self._component_kind(name)
        if kind and isinstance(change, str):
            change = {"name": change}
        if not isinstance(change, Mapping) or not (kind or isinstance(current, Settings)):
            return change
        if kind and "name" in change:
            chosen = discovery.get(kind, str(change["name"]))
            current = current if type(current) is chosen else chosen()
            change = {key: value for key, value in change.items() if key != "name"}
        if current is None:
            choices = " or ".join(f"{name}={choice}" for choice in discovery.names(str(kind)))
            raise StructpredError(f"to change the {name}'s settings, also choose it: {choices}")
        return current.updated(change)

    def _locate(self, key: str, values: Mapping[str, Any]) -> tuple[str, str]:
        part, _, rest = key.partition(".")
        if part in values and (isinstance(values[part], Settings) or self._component_kind(part)):
            return part, rest
        inner = {n: type(v).model_fields for n, v in values.items() if isinstance(v, Settings)}
        owners = [name for name, fields in inner.items() if key in fields]
        if len(owners) > 1:
            raise StructpredError(
                f"{key} is ambiguous: say {' or '.join(f'{o}.{key}' for o in owners)}"
            )
        if not owners:
            paths = [f"{n}.{f}" if "." in key else f for n, fields in inner.items() for f in fields]
            raise unknown("setting", key, {*values, *paths})
        return owners[0], key


class Component(Settings):
    """Settings with behavior, which a plugin registers under a name."""

    kind: ClassVar[str]

    def to_state(self) -> dict[str, Any]:
        try:
            name = discovery.name_of(self.kind, type(self))
        except StructpredError:
            if self.kind not in TRAINING_KINDS:
                raise
            name = f"{type(self).__module__}.{type(self).__qualname__}"  # only for the record
        return {"name": name, **super().to_state()}

    def _unsaveable(self, value: Any) -> Any:
        if self.kind in TRAINING_KINDS:
            return getattr(value, "__qualname__", type(value).__qualname__)
        return super()._unsaveable(value)


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise StructpredError(f"{path} is not TOML in UTF-8: {error}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Reads `key=value` pairs. A value is TOML, `none`, or else text."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise StructpredError(f"a setting is written key=value, not {assignment!r}")
        try:
            changes[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key] = None if text.lower() == "none" else text
    return changes
