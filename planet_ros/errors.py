"""The error that users are meant to read."""

import difflib
from collections.abc import Iterable

BAD_INPUT = 2  # exit status after a PlanetError


class PlanetError(Exception):
    """A problem that the user can fix. Its text is one line: the cause, then the fix."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Name the choice closest to a misspelt word, or all of them if none is close."""
    names = sorted(choices)
    close = difflib.get_close_matches(word, names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}"


def one_line(error: BaseException) -> str:
    """Another library's error text, fit for the middle of a one-line message."""
    return " ".join(str(error).split()) or type(error).__name__


def printable(text: str) -> str:
    """Text from a file or another node, which must not drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
