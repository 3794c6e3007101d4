"""Turning one of our environments into the installed smac's, for code that needs more than the fast class has."""

import importlib.util
from functools import cache
from typing import Any

from emix_cli.base.errors import UsageError

# `emix run` sets this to the file of the installed smac's class, where that can talk to the stand-in game.
installed_file: str | None = None


@cache
def _installed_class() -> type:
    spec = importlib.util.spec_from_file_location("smac.env.starcraft2.installed", installed_file)
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    kind: type = module.StarCraft2Env
    return kind


def hand_over(env: Any, ours: type, patches: dict[str, Any], reason: UsageError) -> type:
    """The installed class goes between the user's subclasses and `ours`. `patches` were made to `ours` itself."""
    positional, named = env._arguments
    if not installed_file or env._is_v2 or env._started or "opponent" in named:
        raise reason
    theirs = _installed_class()
    # Our properties would refuse the attributes that smac's class sets.
    plain = {name: None for name in dir(ours) if isinstance(getattr(ours, name), property)}
    bridge = type(ours.__name__, (theirs, ours), plain | patches | {"__setattr__": object.__setattr__})
    users = [] if type(env) is ours else [type(env)]
    for name in vars(env).pop("_own_attributes", ()):
        vars(env).pop(name, None)
    env.__class__ = type(type(env).__name__, (*users, bridge), {})
    theirs.__init__(env, *positional, **named)  # type: ignore[misc]
    return theirs
