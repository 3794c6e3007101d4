"""Defaults that follow from other settings. They are worked out afresh whenever a spec is resolved or extended.

The functions read values that have not been validated yet, and derive nothing from a faulty one.
"""

from typing import Any, NamedTuple

from emix_cli.base.validation import read_count
from emix_cli.envs.team_names import is_none
from emix_cli.networks.agent_names import SET_AGENTS
from emix_cli.spec.presets import Layer

FINE_TUNING_RATE_SHARE, LEAST_RATE_SHARE = 0.2, 0.02
LONGEST_HOLD, LONGEST_IMITATION, FULL_STAY = 20_000, 20_000, 300_000
# A wide run learns only from whole rounds, and one of them is already about as long as the usual hold.
LONGEST_WIDE_HOLD = 100_000
OFFLINE_UPDATES = 2000


class Start(NamedTuple):
    """What matters of the checkpoint that `init` names."""

    agent: str
    needs_imitation: bool  # its method read the agent's outputs in another way than this one does
    hidden_size: int | None = None


def _count(value: Any) -> int:
    """0 for anything but a count."""
    number = read_count(value)
    return int(number) if type(number) in (int, float) and 0 < number <= 10**12 else 0


def offline_budget(given: Layer) -> Layer:
    return {"steps": 0, "updates": OFFLINE_UPDATES} if given.get("dataset") else {}


def for_teammates(usual: Layer, given: Layer) -> Layer:
    """A teammate's seat is treated as a dead agent's, and the learner's network must not fill it."""
    has_teammates = given.get("teammates") and not is_none(given["teammates"])
    return {"skip_dead_agents": True} if has_teammates and usual.get("skip_dead_agents") is False else {}


def for_a_set(values: Layer) -> Layer:
    """Armies are filled up only where they must be: for fixed shapes, or for an agent that isn't known to fit any."""
    fits = str(values.get("agent")).lower() in SET_AGENTS and values.get("share_parameters") is not False
    is_plain = not (values.get("window_steps") or values.get("warm_up_map"))
    return {"own_sizes": True} if "+" in str(values.get("map")) and fits and is_plain else {}


def batch_for_more_envs(usual: Layer, given: Layer) -> Layer:
    """An on-policy batch is at least a round, so it grows when the user asks for a multiple of it in `envs`."""
    envs, batch = _count(given.get("envs")), _count(usual.get("batch_episodes"))
    return (
        {"batch_episodes": envs}
        if envs > batch > 0 and envs % batch == 0 and not (usual | given).get("window_steps")
        else {}
    )


def fitted_warm_up(preset: Layer, given: Layer, has_the_stock_agent: bool) -> Layer:
    """A `preset`'s warm-up is for one shared set agent of random weights. It keeps its share of another budget."""
    if not preset.get("warm_up_map"):
        return {}
    values = preset | given
    is_unfit = values.get("init") or values.get("dataset") or values.get("share_parameters") is False
    is_unfit = is_unfit or not has_the_stock_agent
    steps = preset["warm_up_map_steps"] * _count(values["steps"]) // preset["steps"]
    usual = preset["warm_up_map"] if steps and not is_unfit else None
    return {"warm_up_map": usual, "warm_up_map_steps": steps if given.get("warm_up_map", usual) else 0}


def gentle_start(values: Layer, needs_imitation: bool) -> Layer:
    """A run's usual start is meant for random weights. It would wreck a policy that is already trained."""
    own_steps = max(_count(values["steps"]) - _count(values.get("warm_up_map_steps")), 0)
    if values.get("warm_up_map"):
        # In a short stay, the new mixer or critic learns too little to guide the agent, which so moves less.
        share = round(FINE_TUNING_RATE_SHARE * min(own_steps / FULL_STAY, 1) ** 2, 3)
        return {"agent_rate_share": max(share, LEAST_RATE_SHARE), "agent_hold_steps": own_steps // 3}
    if not (values.get("init") or (values.get("dataset") and own_steps)):
        return {}
    needs_imitation = needs_imitation and not values.get("dataset")
    hold = LONGEST_WIDE_HOLD if values.get("window_steps") else LONGEST_HOLD
    gentle = {"agent_rate_share": FINE_TUNING_RATE_SHARE, "agent_hold_steps": min(own_steps // 3, hold)}
    gentle |= {"imitation_steps": min(own_steps // 3, LONGEST_IMITATION)} if needs_imitation else {}
    return gentle | ({"epsilon_start": values["epsilon_end"]} if "epsilon_end" in values else {})
