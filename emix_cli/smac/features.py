"""The methods of StarCraft2Env that tell what agents see, and how large that is."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.sensing.variants import obs_blocks
from emix_cli.envs.battle.sensing.view import View
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.task import Task
from emix_cli.smac.interface import MultiAgentEnv
from emix_cli.smac.match import Match

Features = NDArray[np.float32]


def state_places(task: Task, state_size: int) -> NDArray[np.intp]:
    """The features of the state that smac gives. The simulator leaves the last actions blank where smac omits them."""
    view, places = task.checked_arguments, np.arange(state_size)
    if task.backend != "sim" or not isinstance(view, View) or view.state_last_action or view.obs_instead_of_state:
        return places
    layout = task.scenario.layout if isinstance(task, SimulatedBattle) else task.layout
    assert layout
    return np.delete(places, slice(layout.state["last_actions"].start, layout.state["last_actions"].end))


class Seeing(MultiAgentEnv):
    _task: SimulatedBattle
    _started: Match | None = None
    n_actions: int
    n_enemies: int

    @property
    def _match(self) -> Match:
        if self._started is None:
            raise UsageError("no episode has begun; call reset() first")
        return self._started

    @cached_property
    def _state_places(self) -> NDArray[np.intp]:
        return state_places(self._task, self._task.shapes().state_size)

    def get_obs(self) -> list[Features]:
        return list(self._match.now.obs[0].copy())

    def get_obs_agent(self, agent_id: int) -> Features:
        return np.array(self._match.now.obs[0, agent_id])

    def get_state(self) -> Features:
        return self._match.now.state.take(self._state_places)

    def get_avail_actions(self) -> list[list[int]]:
        return [avail.copy() for avail in self._match.avail]

    def get_avail_agent_actions(self, agent_id: int) -> list[int]:
        return self._match.avail[agent_id].copy()

    @property
    def last_action(self) -> NDArray[np.float64]:
        chosen = self._started.units["last_action"][: self.n_agents] if self._started else np.full(self.n_agents, -1)
        return np.array(chosen[:, None] == np.arange(self.n_actions), np.float64)

    def get_state_dict(self) -> dict[str, Any]:
        battle, view, blocks = self._match.battle, self._task.view, self._task.scenario.layout.state
        state = battle.timestep.state[0].astype(np.float64)
        parts = {
            name: state[b.start : b.end].reshape(b.rows, -1) for name, b in blocks.items() if name != "last_actions"
        }
        time = {"timestep": int(battle.battles["steps"][0]) / self.episode_limit} if view.state_timestep_number else {}
        return parts | ({"last_action": self.last_action} if view.state_last_action else {}) | time

    def get_visibility_matrix(self) -> NDArray[np.bool_]:
        """[agent, unit], with the agents first. As in smac, a dead agent sees nothing and nobody sees it."""
        units, n = self._match.units, self.n_agents
        apart = np.hypot(units["x"][:n, None] - units["x"], units["y"][:n, None] - units["y"])
        seen: NDArray[np.bool_] = np.triu(
            (apart < units["sight"][:n, None]) & units["alive"][:n, None] & units["alive"], 1
        )
        seen[:, :n] |= seen[:, :n].T
        return seen

    def get_total_actions(self) -> int:
        return self.n_actions

    def get_obs_size(self) -> int:
        return self._task.shapes().obs_size

    def get_state_size(self) -> int:
        return len(self._state_places)

    def _block_size(self, name: str) -> tuple[int, int]:
        rows, columns = obs_blocks(self._task.scenario, self._task.view)[name]
        return rows, len(columns)

    def get_obs_move_feats_size(self) -> int:
        return self._block_size("moves")[0] + self._block_size("pathing")[0]

    def get_obs_enemy_feats_size(self) -> tuple[int, int]:
        return self._block_size("enemies")

    def get_obs_ally_feats_size(self) -> tuple[int, int]:
        return self._block_size("allies")

    def get_obs_own_feats_size(self) -> int:
        """With the room that smac leaves for the time, but without the time itself."""
        has_time, time_columns = self._block_size("time")
        return self._block_size("own")[1] + has_time * (time_columns - 1)

    def _state_names(self, side: str, *first: str) -> list[str]:
        columns = self._task.scenario.layout.state[side].columns
        return [*first, *["shield"] * ("shield" in columns), *(f"type_{n}" for n in range(columns.count("kind")))]

    @property
    def ally_state_attr_names(self) -> list[str]:
        return self._state_names("allies", "health", "energy/cooldown", "rel_x", "rel_y")

    @property
    def enemy_state_attr_names(self) -> list[str]:
        return self._state_names("enemies", "health", "rel_x", "rel_y")

    def get_ally_num_attributes(self) -> int:
        return len(self.ally_state_attr_names)

    def get_enemy_num_attributes(self) -> int:
        return len(self.enemy_state_attr_names)

    def get_env_info(self) -> dict[str, Any]:
        names = {"agent_features": self.ally_state_attr_names, "enemy_features": self.enemy_state_attr_names}
        return super().get_env_info() | names
