"""smac's own PettingZoo interface, in which a living agent's actions start at "stop"."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import conversions, wrappers

from emix_cli.smac.env import StarCraft2Env

ByAgent = dict[str, Any]


class SmacParallelEnv(ParallelEnv):  # type: ignore[misc]
    metadata, render_mode = {"render_modes": ["human"], "name": "sc2"}, None

    def __init__(self, max_cycles: int | None = None, **arguments: Any) -> None:
        self.env = env = StarCraft2Env(**arguments)
        env.reset()
        self.max_cycles, self.frames = max_cycles or env.episode_limit, 0
        kinds = {number: name.removesuffix("_id") for name, number in vars(env).items() if name.endswith("_id")}
        names = [kinds[unit.unit_type] for unit in env.agents.values()]
        self.agents_id = {f"{name}_{names[:seat].count(name)}": seat for seat, name in enumerate(names)}
        self.possible_agents, self.agents = list(self.agents_id), list(self.agents_id)
        mask, obs = spaces.Box(0, 1, (env.n_actions - 1,), np.int8), spaces.Box(-1, 1, (env.get_obs_size(),))
        self.action_spaces: ByAgent = {agent: spaces.Discrete(env.n_actions - 1) for agent in self.agents}
        self.observation_spaces = {agent: spaces.Dict(observation=obs, action_mask=mask) for agent in self.agents}
        self.state_space = spaces.Box(-1, 1, (env.get_state_size(),))

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def _seen_by(self, seat: int) -> ByAgent:
        mask = np.array(self.env.get_avail_agent_actions(seat)[1:], np.int8)
        return {"observation": np.asarray(self.env.get_obs_agent(seat), np.float32), "action_mask": mask}

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        """It gives infos too, as PettingZoo now asks."""
        self.env.seed(seed)
        self.env.reset()
        self.agents, self.frames = list(self.possible_agents), 0
        return {agent: self._seen_by(seat) for agent, seat in self.agents_id.items()}, {a: {} for a in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        seats = {agent: self.agents_id[agent] for agent in self.agents}
        chosen = {seat: actions[agent] + 1 for agent, seat in seats.items() if actions.get(agent) is not None}
        reward, is_over, _ = self.env.step([chosen.get(seat, 0) for seat in range(self.env.n_agents)])
        self.frames += 1
        ended = {agent: is_over or not self.env.get_unit_by_id(seat).health for agent, seat in seats.items()}
        is_cut = self.frames >= self.max_cycles
        self.agents = [agent for agent in seats if not (ended[agent] or is_cut)]
        seen = {agent: self._seen_by(seat) for agent, seat in seats.items()}
        return seen, dict.fromkeys(seats, reward), ended, dict.fromkeys(seats, is_cut), {agent: {} for agent in seats}

    def state(self) -> Any:
        return self.env.get_state()

    def render(self, mode: str = "human") -> Any:
        return self.env.render(mode)

    def close(self) -> None:
        self.env.close()


parallel_env = SmacParallelEnv


def raw_env(max_cycles: int | None = None, **arguments: Any) -> Any:
    return conversions.parallel_to_aec(SmacParallelEnv(max_cycles, **arguments))


def env(**arguments: Any) -> Any:
    return wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(raw_env(**arguments)))
