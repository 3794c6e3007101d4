"""A built-in task as a PettingZoo ParallelEnv."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.orders import STOP
from emix_cli.envs.battle.scenario.scenario import Scenario, find_scenario, is_scenario_file
from emix_cli.envs.predator_prey.env import PredatorPreyEnv
from emix_cli.envs.predator_prey.rules import STAY
from emix_cli.envs.predator_prey.task import PredatorPrey
from emix_cli.envs.tasks import NAMED_TASKS
from emix_cli.envs.zoo import particle_world
from emix_cli.envs.zoo.task import ParticleWorld
from emix_cli.errors import known_name

ByAgent = dict[str, Any]


def _seat_kinds(scenario: Scenario) -> list[str]:
    """Where any kind is drawn, a seat doesn't fix its agent's."""
    kinds = [slot.group.unit for slot in scenario.army(of_agents=True)]
    return sorted(map(str, kinds)) if all(kinds) else ["agent"] * len(kinds)


class BuiltInParallelEnv(ParallelEnv):  # type: ignore[misc]
    """Every living agent gets the team's reward. A dead one is terminated and leaves `agents`.

    An action that the mask forbids counts as "stop" or "stay", and sets `illegal_action` in that agent's info.
    """

    render_mode = None

    def __init__(self, name: str, env: BattleEnv | PredatorPreyEnv, kinds: list[str]) -> None:
        self.metadata = {"name": f"emix_{name}", "render_modes": []}
        self._env, self._is_battle = env, isinstance(env, BattleEnv)
        self._random = np.random.default_rng()
        shapes = env.shapes
        self.possible_agents = [f"{kind}_{index}" for index, kind in enumerate(kinds)]
        self._seats = {agent: index for index, agent in enumerate(self.possible_agents)}
        self.agents: list[str] = []
        self.state_space = spaces.Box(-np.inf, np.inf, (shapes.state_size,), np.float32)
        self.action_spaces: ByAgent = {agent: spaces.Discrete(shapes.n_actions) for agent in self._seats}
        self.observation_spaces: ByAgent = {
            agent: spaces.Dict(
                observation=spaces.Box(-1, 1, (shapes.obs_size,), np.float32),
                action_mask=spaces.Box(0, 1, (shapes.n_actions,), np.int8),
            )
            for agent in self._seats
        }

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def _observations(self) -> ByAgent:
        now = self._env.timestep
        return {
            agent: {"observation": now.obs[0, seat].copy(), "action_mask": now.avail[0, seat].astype(np.int8)}
            for agent, seat in self._seats.items()
            if agent in self.agents
        }

    def reset(self, seed: int | None = None, options: ByAgent | None = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._env.reset([int(self._random.integers(2**32))])
        self.agents = list(self.possible_agents)
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        joint = np.zeros((1, len(self._seats)), np.int64)
        infos = {}
        for agent in self.agents:
            seat, action = self._seats[agent], int(actions[agent])
            legal = 0 <= action < self._env.shapes.n_actions and self._env.timestep.avail[0, seat, action]
            joint[0, seat] = action if legal else STOP if self._is_battle else STAY
            infos[agent] = {"illegal_action": not legal}
        now = self._env.step(joint)
        observations = self._observations()
        terminations = {agent: bool(now.terminated[0] or not now.alive[0, self._seats[agent]]) for agent in infos}
        truncations = {agent: bool(now.truncated[0]) and not terminations[agent] for agent in infos}
        if self._is_battle:
            for info in infos.values():
                info["battle_won"] = bool(now.won[0])
        self.agents = [agent for agent in infos if not (terminations[agent] or truncations[agent])]
        return observations, dict.fromkeys(infos, float(now.reward[0])), terminations, truncations, infos

    def state(self) -> Any:
        return self._env.timestep.state[0].copy()


def parallel_env(map_name: str | Path = "3m") -> ParallelEnv:
    """Any task that `emix maps` lists, or a scenario file."""
    name = str(map_name)
    if not is_scenario_file(name):
        name = known_name("map", name, NAMED_TASKS)
        task = NAMED_TASKS[name](name, {})
        if isinstance(task, ParticleWorld):
            return particle_world.parallel_env(**task.arguments)
        if isinstance(task, PredatorPrey):
            return BuiltInParallelEnv(name, PredatorPreyEnv(task.hunt, 1), ["predator"] * task.hunt.predators)
    scenario = find_scenario(name)
    return BuiltInParallelEnv(scenario.name, BattleEnv(scenario, 1), _seat_kinds(scenario))
