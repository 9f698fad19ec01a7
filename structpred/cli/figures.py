"""Printing figures and facts, for people or as JSON."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def show(values: Mapping[str, Any], as_json: bool) -> None:
    """A figure that is not a number is printed as "undefined", or as null."""
    if as_json:
        print(json.dumps(_plain(values)))
        return
    rows = list(_rows(values))
    width = max((len(name) for name, _ in rows), default=0)
    for name, text in rows:
        print(f"{name:{width}}  {text}")


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _rows(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _rows(value, f"{prefix}{name}.")
        elif isinstance(value, list | tuple):
            yield prefix + name, ", ".join(map(str, value))
        elif isinstance(value, float) and not prefix:
            yield name, "undefined" if math.isnan(value) else f"{value:.4f}"
        else:
            yield prefix + name, str(value)
