"""Which code a file may import. A config, a study or a run may have come from a stranger."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from emix_cli.base.errors import UsageError, command
from emix_cli.envs.team_names import OTHERS, classes_among
from emix_cli.plugins.imports import is_supported_env


def asking_for_trust(
    source: str, key: str, name: str, env_args: Any = None, flag: str | None = None, can_be_named: bool = True
) -> UsageError:
    """`key` is a setting that names code. The arguments are shown, since they decide what a harmless function does."""
    arguments = f", called with {json.dumps(env_args, default=str, skipkeys=True)}" if env_args else ""
    remedy = command(flag or f"--{key}", name).removeprefix("emix ") + " or " if can_be_named else ""
    what = {"algo": "method", "env": "environment", "teammates": "teammate", "attack": "attacker"}.get(key, key)
    return UsageError(f"{source} {what} imports code: {name}{arguments}; if you trust it, add {remedy}--trust")


class Trust(NamedTuple):
    """The modules that the user has named, or with `everything` whichever a file names."""

    named: tuple[str, ...] = ()
    everything: bool = False

    def covers(self, name: object) -> bool:
        return self.everything or name in self.named


def refuse_untrusted_code(
    source: object, key: str, name: object, env_args: Any = None, can_be_named: bool = True
) -> None:
    """For a name that only a config or a study gives."""
    for _, named in classes_among({key: name}):
        raise asking_for_trust(f"{source}: its", key, named, can_be_named=can_be_named and key != "teammates")
    if key in OTHERS or not (isinstance(name, str) and ":" in name):
        return
    # The arguments of highway-env can name classes to import.
    if key != "env" or not is_supported_env(name) or (env_args and name.startswith("highway_env:")):
        raise asking_for_trust(f"{source}: its", key, name, env_args, can_be_named=can_be_named)


def refuse_untrusted_others(settings: Mapping[str, Any], trust: Trust, whose: str = "this run's") -> None:
    """For the classes that a stored run names as its opponent, its teammates or its attacker."""
    for key, name in classes_among(settings):
        if not trust.covers(name):
            # Naming only one member of a pool would replace the pool.
            raise asking_for_trust(whose, key, name, can_be_named=key != "teammates" or len(settings[key]) == 1)
