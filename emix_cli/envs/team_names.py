"""What the settings `teammates` and `attack` can name. Nothing here compiles or imports anything of the user's."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emix_cli.base.errors import UsageError, known_name
from emix_cli.envs.battle.opponents.names import JOINER, SCRIPTS, is_checkpoint, is_class

NONE, IDLE, RANDOM, WORST = "none", "idle", "random", "worst"
TEAMMATES, ATTACKS = (IDLE, RANDOM, *SCRIPTS), (RANDOM, WORST)
MOST_TEAMMATES = 64
# The settings that say who plays besides the policy. Each may name a class of the user's.
OTHERS = "opponent", "teammates", "attack"
# The number that goes with each setting, and its default.
AMOUNTS = {"teammates": ("seats", 1), "attack": ("attack_budget", 8)}


def _text(name: object) -> str:
    return f"{name.__module__}:{name.__qualname__}" if isinstance(name, type) else str(name).strip()


def is_none(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() == NONE


def pool_members(value: Any, folder: Path = Path()) -> list[str]:
    """As they were written. A plus sign that is part of a path from `folder` divides nothing."""
    if isinstance(value, list | tuple):
        return list(map(_text, value))
    parts, members = [] if value is None or is_none(value) else _text(value).split(JOINER), list[str]()
    while parts:
        longest_first = range(min(len(parts), MOST_TEAMMATES), 1, -1)
        count = next((n for n in longest_first if os.path.lexists(folder / JOINER.join(parts[:n]))), 1)
        members, parts = [*members, JOINER.join(parts[:count]).strip()], parts[count:]
    return members


def is_a_teammates_path(name: str, folder: Path = Path()) -> bool:
    """Of a checkpoint, or of a run that lies in `folder`. A built-in name never is."""
    # Unlike Path's, this test takes a name that is too long for a folder.
    return is_checkpoint(name) or (bool(name) and name.lower() not in TEAMMATES and os.path.isdir(folder / name))  # noqa: PTH112


def _refuse_misspelt_class(name: str, what: str) -> None:
    if ":" in name or name.endswith(".py"):
        raise UsageError(f"write {what} as MODULE:CLASS, as in mine:Mine for ./mine.py, not {name!r}")


def _teammate_name(name: str) -> str:
    if is_class(name) or is_checkpoint(name):
        return name
    _refuse_misspelt_class(name, "a teammate")
    return f".{os.sep}{name}" if is_a_teammates_path(name) else known_name("teammate", name, TEAMMATES)


def teammate_names(value: Any) -> list[str]:
    """One spelling for each member of a pool."""
    if len(members := pool_members(value)) > MOST_TEAMMATES:
        raise UsageError(f"a pool has at most {MOST_TEAMMATES} teammates, not {len(members):,}")
    return list(dict.fromkeys(map(_teammate_name, members)))


def attack_name(value: object) -> str | None:
    if value is None or is_none(value):
        return None
    if is_class(name := _text(value)):
        return name
    _refuse_misspelt_class(name, "an attacker")
    return known_name("attack", name, ATTACKS)


def teammates_title(names: list[str]) -> str:
    """For tables and pictures, which get published, and so don't spell out a home folder."""
    paths = (
        Path(name).parent if Path(name).name == "ckpt.pt" and Path(name).parent.name else Path(name) for name in names
    )
    return JOINER.join("/".join(path.parts[-2:]) for path in paths)


def classes_among(settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The classes that `OTHERS` name, each with its key. The settings need not have been checked."""
    named = [("opponent", settings.get("opponent")), ("attack", settings.get("attack"))]
    named += [("teammates", name) for name in pool_members(settings.get("teammates"))]
    return [(key, _text(name)) for key, name in named if is_class(_text(name))]


def described(key: str, name: Any) -> str:
    """For messages about one of `OTHERS`."""
    return f"the pool of teammates {JOINER.join(name)}" if key == "teammates" else f"the {key} {name}"
