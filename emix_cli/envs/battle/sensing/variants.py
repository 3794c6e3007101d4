"""Which features an observation and a state have under SMAC's optional arguments."""

from dataclasses import replace

import numpy as np

from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.sensing.view import View
from emix_cli.envs.layout import Block
from emix_cli.envs.shapes import Shapes

# The cells that obs_pathing_grid shows, from the agent's own.
SURROUNDINGS = np.array([(0, 4), (0, -4), (4, 0), (-4, 0), (2, 2), (-2, -2), (2, -2), (-2, 2)])


def _kept(block: Block, shows_health: bool) -> list[int]:
    return [place for place, name in enumerate(block.columns) if shows_health or name not in ("health", "shield")]


def kept_columns(scenario: Scenario, view: View) -> dict[str, list[int]]:
    """Of each block of the usual observation."""
    blocks, own = scenario.layout.observation, view.obs_all_health or view.obs_own_health
    return {name: _kept(block, own if name == "own" else view.obs_all_health) for name, block in blocks.items()}


def obs_blocks(scenario: Scenario, view: View) -> dict[str, tuple[int, tuple[str, ...]]]:
    """The rows and the columns of each part of an observation, in order."""
    layout, kept = scenario.layout, kept_columns(scenario, view)
    moves, enemies, (n_allies, ally), own = (
        (block.rows, tuple(block.columns[place] for place in kept[name])) for name, block in layout.observation.items()
    )
    return {
        "moves": moves,
        "pathing": (len(SURROUNDINGS) * view.obs_pathing_grid, ("flag",)),
        "enemies": enemies,
        "allies": (n_allies, ally + ("action",) * layout.n_actions * view.obs_last_action),
        "own": own,
        # SMAC leaves room for the time, and then adds it after that room.
        "time": (int(view.obs_timestep_number), ("time",) if scenario.follows_smacv2 else ("zero", "time")),
    }


def shapes_under(scenario: Scenario, view: View) -> Shapes:
    usual, obs_size = scenario.shapes, sum(rows * len(columns) for rows, columns in obs_blocks(scenario, view).values())
    state_size = (
        usual.n_agents * obs_size if view.obs_instead_of_state else usual.state_size + view.state_timestep_number
    )
    return replace(usual, obs_size=obs_size, state_size=state_size, layout=usual.layout if view.keeps_layout else None)
