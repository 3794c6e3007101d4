"""Which code a file may import. A config, a study or a run may have come from a stranger."""

import json
from typing import Any, NamedTuple

from emix_cli.base.errors import UsageError, command
from emix_cli.envs.battle.opponents.names import is_class
from emix_cli.plugins.imports import is_supported_env


def asking_for_trust(
    source: str, key: str, name: str, env_args: Any = None, flag: str | None = None, can_be_named: bool = True
) -> UsageError:
    """`key` is a setting that names code. The arguments are shown, since they decide what a harmless function does."""
    arguments = f", called with {json.dumps(env_args, default=str, skipkeys=True)}" if env_args else ""
    remedy = command(flag or f"--{key}", name).removeprefix("emix ") + " or " if can_be_named else ""
    what = {"algo": "method", "agent": "agent", "env": "environment", "opponent": "opponent"}[key]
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
    if not (isinstance(name, str) and ":" in name) or (key == "opponent" and not is_class(name)):
        return
    # The arguments of highway-env can name classes to import.
    if key != "env" or not is_supported_env(name) or (env_args and name.startswith("highway_env:")):
        raise asking_for_trust(f"{source}: its", key, name, env_args, can_be_named=can_be_named)
