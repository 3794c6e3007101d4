"""What the setting `opponent` can name. Nothing here compiles or imports anything of the user's."""

import os
from pathlib import Path

from emix_cli.base.errors import UsageError, known_name
from emix_cli.base.pretrained import is_pretrained
from emix_cli.plugins.imports import is_import_name

DEFAULT, MIXED, SELF = "default", "mixed", "self"
SCRIPTS = "nearest", "focus", "kite", "spread"
MEMBERS = DEFAULT, *SCRIPTS
JOINER = "+"


def is_class(name: str | None) -> bool:
    return name is not None and is_import_name(name) and ".py:" not in name and not is_pretrained(name)


def is_checkpoint(name: str | None) -> bool:
    return name is not None and (name.endswith(".pt") or "/" in name or os.sep in name or is_pretrained(name))


def is_a_path(name: str, folder: Path = Path()) -> bool:
    """Of a checkpoint, or of a run that lies in `folder` or in the working one. A built-in name never is."""
    is_free = bool(name) and name.lower() not in (*MEMBERS, MIXED, SELF)
    # Unlike Path's, this test takes a name that is too long for a folder.
    return is_checkpoint(name) or (is_free and any(os.path.isdir(at / name) for at in (Path(), folder)))  # noqa: PTH112


def is_a_policy(name: str | None) -> bool:
    return name == SELF or is_checkpoint(name)


def opponent_name(opponent: object) -> str | None:
    """One spelling for each opponent. The map's own enemy is None."""
    if opponent is None:
        return None
    name = f"{opponent.__module__}:{opponent.__qualname__}" if isinstance(opponent, type) else str(opponent)
    if is_class(name) or is_checkpoint(name):
        return name
    if ":" in name or name.endswith(".py"):
        raise UsageError(f"write an opponent as MODULE:CLASS, as in mine:MyOpponent for ./mine.py, not {name!r}")
    if is_a_path(name):
        return f".{os.sep}{name}"
    parts = {known_name("opponent", part.strip(), (*MEMBERS, MIXED, SELF)) for part in name.split(JOINER)}
    if SELF in parts:
        if len(parts) > 1:
            raise UsageError(f"a pool holds only {', '.join(MEMBERS)}, and not {SELF}")
        return SELF
    if MIXED in parts or len(parts) == len(MEMBERS):
        return MIXED
    return None if parts == {DEFAULT} else JOINER.join(member for member in MEMBERS if member in parts)


def members_of(name: str | None) -> tuple[str, ...]:
    """Those of a pool, or else the one opponent."""
    if name is None or is_checkpoint(name):
        return (name or DEFAULT,)
    return MEMBERS if name == MIXED else tuple(name.split(JOINER))


def opponent_title(name: str) -> str:
    """For pictures, which get published, and so don't spell out a home folder."""
    return "/".join(Path(name).parts[-2:]) if is_checkpoint(name) else "itself" if name == SELF else name
