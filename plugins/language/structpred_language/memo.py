"""Work that is done once for each word type."""

from collections.abc import Callable
from typing import Any, TypeVar

V = TypeVar("V")

_CAPACITY = 100_000


class Memo(dict[str, V]):
    """A bounded cache. Unlike `lru_cache`, it can be copied and sent to a worker with its owner."""

    def __init__(self, compute: Callable[[str], V]) -> None:
        self.compute = compute

    def __missing__(self, key: str) -> V:
        if len(self) >= _CAPACITY:
            self.clear()
        value = self[key] = self.compute(key)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self.compute,)
