"""Errors that reach the user as one line, and the advice that goes in them."""

import os
import shlex
import subprocess
from collections.abc import Iterable
from difflib import get_close_matches


class EmixError(Exception):
    """Something went wrong, and the message says what."""


class UsageError(EmixError, ValueError):
    """The user's input is at fault."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    """An error that offers the nearest known name, or else all of them."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return UsageError(f"unknown {what} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?")
    return UsageError(f"unknown {what} {name!r}; choose from {', '.join(by_lower_case.values())}")


def known_name(what: str, name: str, known: Iterable[str]) -> str:
    """The known spelling of `name`, whatever its letter case."""
    candidates = list(known)
    for candidate in candidates:
        if candidate.lower() == name.lower():
            return candidate
    raise unknown_name(what, name, candidates)


def printable(text: str) -> str:
    """Control characters, as in a stranger's file, become visible escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def command(*words: object) -> str:
    """A command line that is safe to paste."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["emix", *map(str, words)])
