"""Errors that reach the user as one line, and the advice that goes in them."""

import os
import shlex
import subprocess
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from emix_cli.base.redaction import redacted

MOST_NAMES_LISTED = 30
_LISTERS = {"key": "settings", "map": "maps"}


class EmixError(Exception):
    """Something went wrong, and the message says what."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class UsageError(EmixError, ValueError):
    """The user's input is at fault."""


class DamagedFile(UsageError):
    """Something that emix stored is no longer as it was written."""


def first_line(cause: object) -> str:
    return str(cause).strip().partition("\n")[0]


def named_cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {first_line(error)}"


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """None unless one is close."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    # One wrong letter must pass, however short the name.
    cutoff = min(0.8, max(1 - 1 / max(len(name), 1), 0.6) - 0.01)
    return next((by_lower_case[match] for match in get_close_matches(name.lower(), by_lower_case, 1, cutoff)), None)


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    """An error that offers the nearest known name, or else all of them, if they are few."""
    names = list({candidate.lower(): candidate for candidate in known}.values())
    if nearest := nearest_name(name, names):
        return UsageError(f"unknown {what} {name!r}; did you mean {nearest!r}?")
    if len(names) > MOST_NAMES_LISTED:
        return UsageError(
            f"unknown {what} {name!r}" + (f"; 'emix {_LISTERS.get(what)}' lists them" if what in _LISTERS else "")
        )
    return UsageError(f"unknown {what} {name!r}; choose from {', '.join(names)}")


def known_name(what: str, name: str, known: Iterable[str]) -> str:
    """The known spelling of `name`, whatever its letter case."""
    candidates = list(known)
    for candidate in candidates:
        if candidate.lower() == name.lower():
            return candidate
    raise unknown_name(what, name, candidates)


def printable(text: str) -> str:
    """Control characters, as in a stranger's file, become visible escapes, and secrets are struck out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in redacted(text))


def command(*words: object) -> str:
    """A command line that is safe to paste."""
    texts = (f".{os.sep}{word}" if isinstance(word, Path) and str(word)[0] == "-" else str(word) for word in words)
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["emix", *texts])
