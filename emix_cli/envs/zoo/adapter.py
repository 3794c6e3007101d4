"""A PettingZoo parallel environment as one team. This runs in a worker process."""

import inspect
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.hosting import Moment
from emix_cli.envs.scenes import PictureScene
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.zoo.spaces import AgentSpaces
from emix_cli.errors import EmixError, UsageError
from emix_cli.imports import import_named

DEFAULT_LIMIT = 1000

ByAgent = dict[Any, Any]


def build(name: str, arguments: dict[str, Any], filmed: bool) -> Any:
    """Import MODULE:FACTORY, looking last in the working folder, and call it."""
    factory = import_named(name)
    if not callable(factory):
        raise UsageError(f"{name} is not a function or a class")
    parameters = inspect.signature(factory).parameters
    if filmed and ("render_mode" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())):
        arguments = arguments | {"render_mode": "rgb_array"}
    try:
        env = factory(**arguments)
    except TypeError as error:
        raise UsageError(f"can't call {name} with env_args {arguments}: {error}") from None
    if hasattr(env, "agent_iter") or not hasattr(env, "reset"):
        raise UsageError(f"{name} must give a PettingZoo parallel environment, as 'parallel_env' factories do")
    return env


class ZooTeam:
    """Smaller observations are padded with zeros, and smaller action sets with actions that are never available."""

    def __init__(self, name: str, arguments: dict[str, Any], team_reward: str, limit: int | None, filmed: bool) -> None:
        self.env = env = build(name, arguments, filmed)
        self.sums_rewards = team_reward == "sum"
        env.reset(seed=0)
        if not getattr(env, "possible_agents", None):
            raise UsageError(f"{name} must list its possible_agents")
        self.spaces = {a: AgentSpaces(a, env.observation_space(a), env.action_space(a)) for a in env.possible_agents}
        self.seats = {agent: seat for seat, agent in enumerate(self.spaces)}
        obs_size = max(spaces.obs_size for spaces in self.spaces.values())
        try:
            self.has_state, state_size = True, np.size(env.state())
        except (NotImplementedError, AttributeError):
            self.has_state, state_size = False, len(self.seats) * obs_size
        self.sizes = Shapes(
            n_agents=len(self.seats),
            n_actions=max(spaces.n_actions for spaces in self.spaces.values()),
            obs_size=obs_size,
            state_size=state_size,
            episode_limit=limit or int(getattr(getattr(env, "unwrapped", env), "max_cycles", 0) or DEFAULT_LIMIT),
        )
        self.steps = 0
        self.departed: set[Any] = set()

    def shapes(self) -> Shapes:
        return self.sizes

    def version(self) -> str:
        return version("pettingzoo")

    def reset(self, seed: int) -> Moment:
        self.steps, self.departed = 0, set()
        return self._moment(*self.env.reset(seed=seed))

    def step(self, actions: NDArray[np.int64]) -> Moment:
        acting = list(self.env.agents)
        sent = {agent: self.spaces[agent].action(int(actions[self.seats[agent]])) for agent in acting}
        observations, rewards, terminations, truncations, infos = self.env.step(sent)
        self.steps += 1
        remaining = set(self.env.agents)
        if returned := remaining & self.departed:
            raise EmixError(f"{returned.pop()} came back after it had left the episode")
        cut_short = {agent for agent in acting if truncations.get(agent) and not terminations.get(agent)}
        # When time runs out, those who were cut short keep their last observations, to bootstrap from.
        self.departed |= set(acting) - remaining - (set() if remaining else cut_short)
        paid = [float(rewards[agent]) for agent in rewards if agent in remaining or agent in sent]
        reward = sum(paid) / (1 if self.sums_rewards else max(len(paid), 1))
        if not np.isfinite(reward):
            raise EmixError(f"the environment gave a reward of {reward} at step {self.steps}")
        truncated = self.steps >= self.sizes.episode_limit if remaining else bool(cut_short)
        moment = self._moment(observations, infos)
        return moment._replace(reward=reward, terminated=not (remaining or truncated), truncated=truncated)

    def _moment(self, observations: ByAgent, infos: ByAgent) -> Moment:
        shapes, playing = self.sizes, self.env.agents
        obs = np.zeros((shapes.n_agents, shapes.obs_size), np.float32)
        avail = np.zeros((shapes.n_agents, shapes.n_actions), np.bool_)
        for agent, spaces in self.spaces.items():
            if agent in observations and agent not in self.departed:
                mask = spaces.mask(observations[agent], infos.get(agent) or {})
                if agent in playing and not mask.any():
                    raise EmixError(f"{agent}'s action mask allows nothing at step {self.steps}")
                obs[self.seats[agent], : spaces.obs_size] = spaces.flatten(observations[agent])
                avail[self.seats[agent], : spaces.n_actions] = mask
        # An agent that is yet to join, or has left, gets one action that is never sent.
        avail[~avail.any(1), 0] = True
        state = np.asarray(self.env.state() if self.has_state else obs, np.float32).ravel()
        if not (np.isfinite(obs).all() and np.isfinite(state).all()):
            raise EmixError(f"the environment gave an observation or state that is not finite at step {self.steps}")
        return Moment(obs, state, avail, np.array([agent not in self.departed for agent in self.seats]))

    def scenes(self) -> list[PictureScene]:
        try:
            pixels = self.env.render()
        except NotImplementedError:
            pixels = None
        if not isinstance(pixels, np.ndarray) or pixels.ndim != 3:
            raise UsageError("this environment draws no 'rgb_array' frames, so it can't be replayed")
        return [PictureScene(pixels[..., :3].astype(np.uint8))]

    def close(self) -> None:
        self.env.close()
