"""Reading the keyword arguments of smac's classes. Each is honoured, refused by name, or can change no result."""

from typing import Any

from emix_cli.base.errors import UsageError, unknown_name
from emix_cli.envs.battle.sensing.view import SMACV2_ONLY
from emix_cli.envs.starcraft.arguments import SmacArguments

# The simulator follows 4.10, which is the latest version for Linux.
SIMULATED_VERSIONS = None, "latest", "4.10", "4.10.0"
# `heuristic_rest` counts only with `heuristic_ai`, which is refused.
WITHOUT_EFFECT = {"window_size_x", "window_size_y", "debug", "heuristic_rest"}
ONLY = {"heuristic_ai": False}
# These count only with a cone of sight or with drawn health, which are refused.
WITHOUT_EFFECT_IN_V2 = {"num_fov_actions", "change_fov_with_move", "kill_unit_step_mul"}
ONLY_IN_V2 = {"obs_starcraft": True, "fully_observable": False}


def checked_arguments(given: dict[str, Any], is_v2: bool) -> SmacArguments:
    only, idle = ONLY | (ONLY_IN_V2 if is_v2 else {}), WITHOUT_EFFECT | (WITHOUT_EFFECT_IN_V2 if is_v2 else set())
    read = SmacArguments.model_fields.keys() - (set() if is_v2 else SMACV2_ONLY)
    for key, value in given.items():
        if key not in {*only, *idle, *read}:
            raise TypeError(f"StarCraft2Env got an {unknown_name('argument', key, {*only, *idle, *read})}")
        if key in only and value != only[key]:
            raise UsageError(f"the simulator can't honour {key}={value}, only {only[key]}")
    if (version := given.get("game_version")) not in SIMULATED_VERSIONS:
        raise UsageError(f"the simulator can't honour game_version={version}; it follows version 4.10.0")
    arguments = SmacArguments.checked({key: given[key] for key in given.keys() & read - {"game_version"}})
    arguments.refuse_what_only_the_game_honours("that needs StarCraft II and the real smac package")
    return arguments
