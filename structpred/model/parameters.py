"""scikit-learn's parameter protocol, over settings that have parts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from structpred.backend import Device
from structpred.registry.settings import Settings

from .settings import ModelSettings

_OWN = ("device", "seed", "warm_start")


class Parameters:
    """Makes each setting a parameter and an attribute, those of parts included."""

    settings: ModelSettings

    def __init__(
        self, *, device: Device = "auto", seed: int = 0, warm_start: bool = False, **settings: Any
    ) -> None:
        self.device, self.seed, self.warm_start = device, seed, warm_start
        self.settings = ModelSettings()
        # As they were spelled: `clone` expects back the very objects that it passed.
        self._given: dict[str, Any] = {}
        self.set_params(**settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name.

        Args:
            deep: Whether to add those of the parts, such as `trainer__epochs`.
        """
        own = {name: getattr(self, name) for name in _OWN}
        return own | dict(self.settings) | (self._nested() if deep else {}) | self._given

    def set_params(self, **params: Any) -> Self:
        """Changes parameters.

        `threshold`, `decoder` and `quantize` act at once, and the other settings at the next `fit`.

        Args:
            params: `device`, `seed`, `warm_start` or any setting. A part's setting is named as
                `trainer__epochs`, or as `epochs` where only one part has it.
        """
        own = {name: params.pop(name) for name in _OWN if name in params}
        kept = {k: v for k, v in self._given.items() if not self._is_overridden(k, params)}
        given = kept | params
        self.settings = ModelSettings().updated({k.replace("__", "."): v for k, v in given.items()})
        self._given = given
        vars(self).update(own)
        return self

    def _nested(self) -> dict[str, Any]:
        parts = [(name, part) for name, part in self.settings if isinstance(part, Settings)]
        return {f"{name}__{key}": value for name, part in parts for key, value in part}

    def _full_name(self, name: str) -> str:
        if name in ModelSettings.model_fields:
            return name
        matches = [full for full in self._nested() if full.partition("__")[2] == name]
        return matches[0] if len(matches) == 1 else name.replace(".", "__")

    def _is_overridden(self, earlier: str, params: Mapping[str, Any]) -> bool:
        """Whether `params` set the same thing, in any spelling or inside a new part."""
        full = self._full_name(earlier)
        if full in map(self._full_name, params):
            return True
        owner, _, key = full.partition("__")
        if not key or owner not in params:
            return False
        part = getattr(ModelSettings().updated({owner: params[owner]}), owner)
        return part is None or key in part.model_fields_set or key not in dict(part)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if "settings" in vars(self):
                values, full = dict(self.settings) | self._nested(), self._full_name(name)
                if full in values:
                    return values[full]
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

        def __setattr__(self, name: str, value: Any) -> None:
            is_ready = "settings" in vars(self) and name not in vars(self)
            if is_ready and self._full_name(name) in dict(self.settings) | self._nested():
                self.set_params(**{name: value})
            else:
                super().__setattr__(name, value)

    def __repr__(self) -> str:
        defaults = Parameters().get_params(deep=False)
        changed = {k: v for k, v in self.get_params(deep=False).items() if v != defaults.get(k)}
        listed = ", ".join(f"{name}={value!r}" for name, value in changed.items())
        return f"{type(self).__name__}({listed})"
