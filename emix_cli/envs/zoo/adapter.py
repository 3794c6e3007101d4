"""A PettingZoo parallel environment as one team. This runs in a worker process."""

import math
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.hosting import Moment
from emix_cli.envs.scenes import PictureScene
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.zoo.building import build, limit_of
from emix_cli.envs.zoo.generators import Streams
from emix_cli.envs.zoo.gym import GymTeam
from emix_cli.envs.zoo.spaces import AgentSpaces
from emix_cli.errors import EmixError, UsageError
from emix_cli.status import note

# A loss squares its inputs, and must stay within single precision.
LARGEST = 1e15

ByAgent = dict[Any, Any]
# The environment's own state if it has one; its joined observations; or a single zero.
StateSource = Literal["own", "joined", "none"]


class _Actions(dict[Any, Any]):
    """An environment that still lists an agent that is done may ask for its action."""

    spaces: dict[Any, AgentSpaces]

    def __missing__(self, agent: Any) -> Any:
        return self.spaces[agent].action(0)


class ZooTeam:
    """Smaller observations are padded with zeros, and smaller action sets with actions that are never available."""

    def __init__(
        self,
        name: str,
        arguments: dict[str, Any],
        team_reward: str | None,
        limit: int | None,
        filmed: bool,
        state: StateSource = "own",
    ) -> None:
        self.name, self.env = name, build(name, arguments, filmed)
        env, self.streams = self.env, Streams(self.env)
        self.sums_rewards = team_reward == "sum" or (team_reward is None and isinstance(env, GymTeam))
        self.streams.begin_episode(0)
        env.reset(seed=0)
        if not getattr(env, "possible_agents", None):
            raise UsageError(f"{name} must list its possible_agents")
        self.spaces = {a: AgentSpaces(a, env.observation_space(a), env.action_space(a)) for a in env.possible_agents}
        self.seats = {agent: seat for seat, agent in enumerate(self.spaces)}
        obs_size = max(spaces.obs_size for spaces in self.spaces.values())
        own_size = self._own_state_size() if state == "own" else None
        self.lacks_state, self.is_limit_chosen = state == "own" and own_size is None, limit is not None
        self.state = "joined" if self.lacks_state else state
        self.sizes = Shapes(
            n_agents=len(self.seats),
            n_actions=max(spaces.n_actions for spaces in self.spaces.values()),
            obs_size=obs_size,
            state_size=own_size or (1 if state == "none" else len(self.seats) * obs_size),
            episode_limit=limit or limit_of(env, arguments),
        )
        self.steps = 0
        self.playing: list[Any] = []
        self.departed: set[Any] = set()

    def _own_state_size(self) -> int | None:
        try:
            return self._own_state().size or None if callable(self.env.state) else None
        except (NotImplementedError, AttributeError, TypeError):
            return None

    def _own_state(self) -> NDArray[np.float32]:
        state = self.env.state()
        if state is None:
            raise NotImplementedError("state() gave None")
        try:
            return np.array(state, np.float32).ravel()
        except (TypeError, ValueError):
            raise EmixError(
                f"the environment's state() gave a {type(state).__name__} that is no array of numbers; "
                "--set ignore_state=true does without it"
            ) from None

    def shapes(self) -> Shapes:
        return self.sizes

    def version(self) -> str:
        if isinstance(self.env, GymTeam):
            return self.env.version if "-" in self.name else f"interface to Gymnasium {self.env.version}"
        return version("pettingzoo")

    def remarks(self) -> list[str]:
        """What someone who trains on it should know."""
        remarks = [
            f"{self.name} has no state(), so the agents' joined observations stand in for it."
        ] * self.lacks_state
        if not np.array_equal(self.reset(0).obs, self.reset(0).obs):
            remarks.append(f"{self.name} starts differently from the same seed, so its episodes can't be repeated.")
        return remarks

    def reset(self, seed: int) -> Moment:
        self.steps, self.departed = 0, set()
        self.streams.begin_episode(seed)
        observations, infos = self.env.reset(seed=seed)
        self.playing = self._listed()
        return Moment(*self._seen(observations, infos))

    def _listed(self) -> list[Any]:
        listed = list(self.env.agents)
        for agent in listed:
            if agent not in self.seats:
                raise EmixError(f"the environment lists {agent}, who is not among its possible_agents")
        return listed

    def step(self, actions: Sequence[int]) -> Moment:
        acting = self.playing
        sent = _Actions({agent: self.spaces[agent].action(int(actions[self.seats[agent]])) for agent in acting})
        sent.spaces = self.spaces
        gone = self.departed and self.departed.difference(self.env.agents)
        self.steps += 1
        self.streams.begin_step(self.steps)
        observations, rewards, terminations, truncations, infos = self.env.step(sent)
        listed = self._listed()
        if returned := gone and gone.intersection(listed):
            raise EmixError(f"{returned.pop()} came back after it had left the episode")
        # An agent's flags end its episode, even if it is still listed.
        self.playing = [a for a in listed if not (terminations.get(a) or truncations.get(a) or a in self.departed)]
        truncated = self._note_departures(acting, terminations, truncations)
        seen = self._seen(observations, infos)
        verdicts = [info["battle_won"] for info in infos.values() if isinstance(info, dict) and "battle_won" in info]
        terminated = not (self.playing or truncated)
        return Moment(*seen, self._reward(rewards, acting), terminated, truncated, any(verdicts), False, bool(verdicts))

    def _note_departures(self, acting: list[Any], terminations: ByAgent, truncations: ByAgent) -> bool:
        """Returns whether the episode is cut short. Those who are keep their last observations, to bootstrap from."""
        leaving = [agent for agent in acting if agent not in self.playing]
        if not self.playing:
            cut_short = {agent for agent in leaving if truncations.get(agent) and not terminations.get(agent)}
            self.departed.update(set(leaving) - cut_short)
            return bool(cut_short)
        self.departed.update(leaving)
        if self.steps >= self.sizes.episode_limit and not self.is_limit_chosen:
            note(f"emix cuts episodes of {self.name} at {self.steps:,} steps; --set episode_limit=N changes that.")
        return self.steps >= self.sizes.episode_limit

    def _reward(self, rewards: Any, acting: list[Any]) -> float:
        given = (
            [rewards[a] for a in rewards if a in acting or a in self.playing] if hasattr(rewards, "keys") else [rewards]
        )
        try:
            paid = [value if type(value) is float else float(np.asarray(value).item()) for value in given]
        except (TypeError, ValueError):
            shown = " ".join(str(given).split())[:80]
            raise EmixError(
                f"the environment gave the rewards {shown} at step {self.steps}; each must be one number"
            ) from None
        reward = sum(paid) / (1 if self.sums_rewards else max(len(paid), 1))
        if not abs(reward) < LARGEST:
            raise EmixError(f"the environment gave a reward of {reward:g} at step {self.steps}")
        return reward

    def _seen(self, observations: ByAgent, infos: ByAgent) -> tuple[Any, Any, Any, Any]:
        """The first four fields of a `Moment`."""
        shapes = self.sizes
        obs = np.zeros((shapes.n_agents, shapes.obs_size), np.float32)
        avail = np.zeros((shapes.n_agents, shapes.n_actions), np.bool_)
        for seat, (agent, spaces) in enumerate(self.spaces.items()):
            is_seen = agent in observations and agent not in self.departed
            mask = spaces.mask(observations[agent], infos.get(agent) or {}) if is_seen else None
            if is_seen:
                obs[seat, : spaces.obs_size] = spaces.flatten(observations[agent])
            if mask is spaces.every_action or (mask is not None and mask.any()):
                avail[seat, : spaces.n_actions] = mask
            elif agent in self.playing:
                fault = f"{agent}'s action mask allows nothing" if is_seen else f"{agent} got no observation"
                raise EmixError(f"{fault} at step {self.steps}, though it is still playing")
            else:
                # One that is yet to join, or has left, gets one action that is never sent.
                avail[seat, 0] = True
        self._refuse_unusable(obs, "an observation")
        return obs, self._state(obs), avail, np.array([agent not in self.departed for agent in self.seats])

    def _state(self, obs: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.state != "own":
            return obs.ravel() if self.state == "joined" else np.zeros(1, np.float32)
        if (state := self._own_state()).size != self.sizes.state_size:
            raise EmixError(
                f"the environment's state had {self.sizes.state_size} numbers at first, and {state.size} at step "
                f"{self.steps}; --set ignore_state=true does without it"
            )
        self._refuse_unusable(state, "a state")
        return state

    def _refuse_unusable(self, values: NDArray[np.float32], what: str) -> None:
        if not np.vdot(values, values) < LARGEST**2:
            worst = float(np.abs(values).max())
            fault = f"as large as {worst:.3g}; scale it down" if math.isfinite(worst) else "that is not finite"
            raise EmixError(f"at step {self.steps}, the environment gave {what} {fault}")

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
