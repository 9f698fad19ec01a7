"""Fields of a dataclass that are worked out only if someone reads them."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Deferred(Generic[T]):
    """A field that takes a value, or a function of no arguments that its first read calls.

    Its default is None. Two threads may both call the function, so it must have no side effect.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        value: Any = None if instance is None else instance.__dict__[self._name]
        if callable(value):
            value = instance.__dict__[self._name] = value()
        return value  # type: ignore[no-any-return]

    def __set__(self, instance: Any, value: T | Callable[[], T]) -> None:
        instance.__dict__[self._name] = value


class HasDeferred:
    """A pickle or copy holds the values of `Deferred` fields, and not what they come from."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in list(self.__dict__)}
