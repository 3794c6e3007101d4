"""A built-in task as a PettingZoo ParallelEnv."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from emix_cli.base.errors import UsageError
from emix_cli.envs.base import Timestep
from emix_cli.envs.battle.opponents.names import is_a_policy
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.predator_prey.task import PredatorPrey
from emix_cli.envs.task import Task
from emix_cli.envs.tasks import TaskSettings, find_task, map_settings
from emix_cli.envs.zoo import particle_world
from emix_cli.envs.zoo.task import ParticleWorld
from emix_cli.render.screen import RENDER_MODES, Screen

ByAgent = dict[str, Any]


def _seat_kinds(task: Task, n_agents: int) -> list[str]:
    """Where any kind is drawn, or battles differ, a seat doesn't fix its agent's."""
    if isinstance(task, PredatorPrey):
        return ["predator"] * n_agents
    kinds = [slot.group.unit for slot in task.scenario.army(True)] if isinstance(task, SimulatedBattle) else [None]
    return sorted(map(str, kinds)) if all(kinds) else ["agent"] * n_agents


class BuiltInParallelEnv(ParallelEnv):  # type: ignore[misc]
    """Every living agent gets the team's reward. A dead one is terminated and leaves `agents`.

    An action that the mask forbids counts as "stop" or "stay", and sets `illegal_action` in that agent's info.
    """

    def __init__(self, task: Task, render_mode: str | None) -> None:
        self.metadata = {"name": f"emix_{task.name}", "render_modes": list(RENDER_MODES)}
        self.render_mode, self._screen = render_mode, Screen(render_mode, task.title) if render_mode else None
        self._task, self._env = task, task.open(1, filmed=bool(render_mode))
        self._random, shapes = np.random.default_rng(), self._env.shapes
        self._now = Timestep.empty(1, shapes)
        self.possible_agents = [f"{kind}_{index}" for index, kind in enumerate(_seat_kinds(task, shapes.n_agents))]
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
        now = self._now
        return {
            agent: {"observation": now.obs[0, seat].copy(), "action_mask": now.avail[0, seat].astype(np.int8)}
            for agent, seat in self._seats.items()
            if agent in self.agents
        }

    def reset(self, seed: int | None = None, options: ByAgent | None = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._now = self._env.reset([int(self._random.integers(2**32))])
        self.agents = [agent for agent, seat in self._seats.items() if self._now.alive[0, seat]]
        self._show_in_the_window()
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        joint = np.zeros((1, len(self._seats)), np.int64)
        infos = {}
        for agent in self.agents:
            seat, action = self._seats[agent], int(actions[agent])
            legal = 0 <= action < self._env.shapes.n_actions and self._now.avail[0, seat, action]
            joint[0, seat] = action if legal else self._task.idle_action or 0
            infos[agent] = {"illegal_action": not legal}
        now = self._now = self._env.step(joint)
        self._show_in_the_window()
        observations = self._observations()
        terminations = {agent: bool(now.terminated[0] or not now.alive[0, self._seats[agent]]) for agent in infos}
        truncations = {agent: bool(now.truncated[0]) and not terminations[agent] for agent in infos}
        if self._task.has_wins:
            for info in infos.values():
                info["battle_won"] = bool(now.won[0])
        self.agents = [agent for agent in infos if not (terminations[agent] or truncations[agent])]
        return observations, dict.fromkeys(infos, float(now.reward[0])), terminations, truncations, infos

    def state(self) -> Any:
        return self._now.state[0].copy()

    def _show_in_the_window(self) -> None:
        if self._screen and self._screen.mode == "human":
            self.render()

    def render(self) -> Any:
        if not self._screen:
            raise UsageError("this environment draws nothing, since it was made without a render_mode")
        return self._screen.show(self._env.scenes(0)[-1])

    def close(self) -> None:
        if self._screen:
            self._screen.close()


def parallel_env(
    map_name: str | Path = "3m",
    env_args: dict[str, Any] | None = None,
    render_mode: str | None = None,
    opponent: str | type | None = None,
) -> ParallelEnv:
    """Any task that `emix maps` lists, several battles as A+B, or a scenario file."""
    settings = map_settings(str(map_name)) | {"env_args": env_args or {}, "opponent": opponent}
    task = find_task(TaskSettings.checked(settings))
    if is_a_policy(task.opponent):
        raise UsageError(f"here the opponent is a script, a pool or a class, and not {task.opponent}")
    if isinstance(task, ParticleWorld):
        return particle_world.parallel_env(**task.arguments, render_mode=render_mode)
    return BuiltInParallelEnv(task, render_mode)
