"""Observations and states with SMAC's optional features, made from the usual ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.sensing.view import View
from emix_cli.envs.layout import Block
from emix_cli.envs.scenes import Scene
from emix_cli.envs.shapes import Shapes

if TYPE_CHECKING:
    from emix_cli.envs.battle.env import BattleEnv

# The cells that obs_pathing_grid shows, from the agent's own.
SURROUNDINGS = np.array([(0, 4), (0, -4), (4, 0), (-4, 0), (2, 2), (-2, -2), (2, -2), (-2, 2)])

Features = NDArray[np.float32]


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


class VariantEnv:
    needs_python = "its observations or its state are not the usual ones"

    def __init__(self, env: "BattleEnv", view: View) -> None:
        self.battle, self.view, self.size, self.version = env, view, env.size, env.version
        self.shapes, self._kept = shapes_under(env.scenario, view), kept_columns(env.scenario, view)
        own, n_agents = Timestep.empty(env.size, self.shapes), self.shapes.n_agents
        self.timestep = env.timestep._replace(obs=own.obs, state=own.state)
        rows, columns = obs_blocks(env.scenario, view)["time"]
        self._is_time, self._in_use = np.array([name == "time" for name in columns * rows]), 0
        self._blocks = env.shapes.battle.observation
        self._allies = np.array([np.delete(np.arange(n_agents), agent) for agent in range(n_agents)], np.intp)

    def _rows(self, name: str) -> Features:
        """[env, agent, row, column]"""
        block, obs = self._blocks[name], self.battle.timestep.obs
        return obs[..., block.start : block.end].reshape(*obs.shape[:2], block.rows, len(block.columns))[
            ..., self._kept[name]
        ]

    def _pathing(self) -> NDArray[np.bool_]:
        """SMAC shows a cell that is off the map as walkable."""
        agents, grid = self.battle.units[:, : self.shapes.n_agents], self.battle.scenario.grid
        x, y = (agents[axis].astype(np.int64)[..., None] + SURROUNDINGS[:, n] for n, axis in enumerate("xy"))
        on_x, on_y = x.clip(0, grid.width - 1), y.clip(0, grid.height - 1)
        is_open: NDArray[np.bool_] = (self.battle.ground["walkable"][0, on_x, on_y] > 0) | (x != on_x) | (y != on_y)
        return is_open & self.timestep.alive[..., None]

    def _show(self) -> Timestep:
        view, now, allies = self.view, self.timestep, self._rows("allies")
        if view.obs_last_action:
            chosen = self.battle.units["last_action"][:, self._allies, None] == np.arange(self.shapes.n_actions)
            allies = np.concatenate([allies, chosen * allies[..., :1]], 3)
        time = self.battle.battles["steps"][:, None] / self.shapes.episode_limit
        parts = [self._rows("moves"), *([self._pathing()] if view.obs_pathing_grid else [])]
        parts += [self._rows("enemies"), allies, self._rows("own")]
        # SMAC shows the time to the dead too.
        parts += [np.broadcast_to((time * self._is_time)[:, None], (*now.alive.shape, len(self._is_time)))]
        obs = np.concatenate([part.reshape(*now.alive.shape, part[0, 0].size) for part in parts], 2)
        usual = [self.battle.timestep.state, *([time] if view.state_timestep_number else [])]
        state = obs.reshape(self.size, -1) if view.obs_instead_of_state else np.concatenate(usual, 1)
        now.obs[: self._in_use], now.state[: self._in_use] = obs[: self._in_use], state[: self._in_use]
        return now

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self.battle.reset(seeds)
        self._in_use = len(seeds)
        self.timestep.obs[len(seeds) :] = self.timestep.state[len(seeds) :] = 0
        return self._show()

    def step(self, actions: NDArray[np.int64]) -> Timestep:
        self.battle.step(actions)
        return self._show()

    def scenes(self, env: int) -> Sequence[Scene]:
        return self.battle.scenes(env)

    def close(self) -> None:
        """It holds nothing but memory."""
