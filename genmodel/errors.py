"""The one error and the one warning that users are meant to see, and how their text appears in a message."""

from collections.abc import Collection
from typing import Any


class GenmodelError(ValueError):
    """Input that cannot be used. The message names the cause, and the way out where there is one."""


class GenmodelWarning(UserWarning):
    """The result stands, but something in the input deserves a look."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: Any) -> str:
    """A user's text for a message: on one line, with no control characters, and short."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Collection[Any], most: int = 6) -> str:
    shown = [quoted(text) for text, _ in zip(texts, range(most))]
    return ", ".join(shown) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def printable(text: object) -> str:
    """Text from a file on one line, with nothing in it that a terminal would obey."""
    return "".join(char if char.isprintable() else " " if char.isspace() else ascii(char)[1:-1] for char in str(text))
