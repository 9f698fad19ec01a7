"""The exceptions and warnings that structpred raises on purpose."""

import difflib
import warnings
from collections.abc import Iterable


class StructpredError(ValueError):
    """Bad input or settings. The message is one line for the user that names the cause."""


class SetupError(StructpredError):
    """A fault of the installation or model, not of one item, which ends a whole run at once."""


class StructpredWarning(UserWarning):
    """Something that the user should know, though the work goes on, such as a skipped file."""


def warn(message: str) -> None:
    """Issues a `StructpredWarning`. The commands print each message once, on standard error."""
    warnings.warn(message, StructpredWarning, stacklevel=1)  # one place, so that repeats are hidden


def unknown(kind: str, name: str, known: Iterable[str]) -> StructpredError:
    """The error for a name that is not among the known ones, with the likeliest of them."""
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(choices)}"
    return StructpredError(f"there is no {kind} {name!r}; {hint}")
