"""An outside environment as one team. This runs in a worker process."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.base.status import note
from emix_cli.envs.hosting import Moment
from emix_cli.envs.scenes import PictureScene
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.zoo.building import build, interface_to, limit_of
from emix_cli.envs.zoo.forms import Misfit, as_numbers, is_listed, read_flag, refuse_unusable
from emix_cli.envs.zoo.generators import Streams
from emix_cli.envs.zoo.interface import Results
from emix_cli.envs.zoo.masks import mask_in
from emix_cli.envs.zoo.state import find_state

# The environment's own state if it has one; its joined observations; or a single zero.
StateSource = Literal["own", "joined", "none"]


def _verdicts(results: Results) -> list[bool]:
    """Whatever the infos say of `battle_won`."""
    given = [won for info in results.infos.values() if (won := info.get("battle_won")) is not None]
    return [read_flag(flag, "battle_won") for won in given for flag in (won if is_listed(won) else [won])]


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
        trained_state_size: int | None = None,
    ) -> None:
        self.name, self.env = name, build(name, arguments, filmed)
        self.streams = Streams(self.env)
        try:
            with self.streams.starting(0):
                self.interface = interface = interface_to(name, self.env)
                self.own_state = find_state(self.env, trained_state_size) if state == "own" else None
        except Misfit as misfit:
            raise misfit.at(0) from None
        self.sums_rewards = interface.sums_rewards if team_reward is None else team_reward == "sum"
        self.state, self.is_limit_chosen = state, limit is not None
        obs_size = max(observations.size for observations in interface.observations.values())
        joined_size = 1 if state == "none" else len(interface.agents) * obs_size
        self.sizes = Shapes(
            n_agents=len(interface.agents),
            n_actions=max(actions.count for actions in interface.actions.values()),
            obs_size=obs_size,
            state_size=self.own_state.size if self.own_state else joined_size,
            episode_limit=limit or limit_of(interface, arguments),
        )
        self.steps = 0

    def shapes(self) -> Shapes:
        return self.sizes

    def seats(self) -> list[str]:
        """The agents' names, in order. An agent that is an object has no name that two copies would share."""
        return [str(agent) if isinstance(agent, str | int | tuple) else "" for agent in self.interface.agents]

    def version(self) -> str:
        return self.interface.version

    def remarks(self) -> list[str]:
        """What someone who trains on it should know."""
        lacks_state = self.state == "own" and not self.own_state
        return [f"{self.name} has no state(), so the agents' joined observations stand in for it."] * lacks_state

    def reset(self, seed: int) -> Moment:
        self.steps = 0
        try:
            with self.streams.starting(seed):
                self.latest = Moment(*self._seen(self.interface.reset(seed), set()))
        except Misfit as misfit:
            raise misfit.at(0) from None
        return self.latest

    def step(self, actions: Sequence[int]) -> Moment:
        self.steps += 1
        try:
            with self.streams.stepping(self.steps):
                self.latest = self._step(actions)
        except Misfit as misfit:
            raise misfit.at(self.steps) from None
        return self.latest

    def _step(self, actions: Sequence[int]) -> Moment:
        interface = self.interface
        acting, was_done = interface.playing, set(interface.done)
        results = interface.step(dict(zip(interface.agents, map(int, actions), strict=True)))
        cut_short: set[Any] = set()
        if not interface.playing:
            # A team's flag is raised for every agent, including those whose own episodes ended earlier.
            last = [agent for agent in acting if agent not in was_done]
            cut_short = {agent for agent in last if results.truncated.get(agent) and not results.terminated.get(agent)}
        truncated = self._is_at_limit() if interface.playing else bool(cut_short)
        terminated, verdicts = not (interface.playing or truncated), _verdicts(results)
        reward = self._reward(results.rewards, acting, was_done)
        paid = results.rewards if isinstance(results.rewards, dict) else dict.fromkeys(interface.agents, reward)
        own = tuple(float(paid.get(agent, 0)) for agent in interface.agents)
        return Moment(
            *self._seen(results, cut_short), reward, terminated, truncated, any(verdicts), False, bool(verdicts), own
        )

    def _is_at_limit(self) -> bool:
        if self.steps >= self.sizes.episode_limit and not self.is_limit_chosen:
            note(f"emix cuts episodes of {self.name} at {self.steps:,} steps; --set episode_limit=N changes that.")
        return self.steps >= self.sizes.episode_limit

    def _reward(self, rewards: dict[Any, float] | float, acting: list[Any], was_done: set[Any]) -> float:
        """Every reward counts. A mean is over those who acted or were paid, so a bystander's 0 doesn't dilute it."""
        if not isinstance(rewards, dict):
            return rewards
        total = sum(rewards.values())
        if self.sums_rewards or not total:
            return float(total)
        for agent in acting:
            if agent not in rewards and agent not in was_done:
                raise Misfit(f"{agent} acted and got no reward", "a mean needs everyone's, unlike team_reward=sum")
        return total / sum(agent in acting or reward != 0 for agent, reward in rewards.items())

    def _seen(self, results: Results, cut_short: set[Any]) -> tuple[Any, Any, Any, Any]:
        """The first four fields of a `Moment`. Those who are `cut_short` stay alive, to bootstrap from."""
        shapes, interface = self.sizes, self.interface
        departed = interface.departed - cut_short
        obs = np.zeros((shapes.n_agents, shapes.obs_size), np.float32)
        avail = np.zeros((shapes.n_agents, shapes.n_actions), np.bool_)
        seen = {a: given for a, given in results.observations.items() if given is not None and a not in departed}
        masks = self._masks(seen, results)
        for seat, agent in enumerate(interface.agents):
            if agent in seen:
                flat = interface.observations[agent].read(seen[agent])
                obs[seat, : len(flat)] = flat
                if (mask := masks.get(agent)) is None:
                    avail[seat, : interface.actions[agent].count] = True
                    continue
                if mask.any():
                    avail[seat, : len(mask)] = mask
                    continue
            if agent in cut_short:
                # Many environments list nobody once time is up. The step before is the nearest that there is.
                avail[seat] = self.latest.avail[seat]
                obs[seat] = obs[seat] if agent in seen else self.latest.obs[seat]
            elif agent in interface.playing and agent not in interface.done:
                fault = f"{agent}'s action mask allows nothing" if agent in seen else f"{agent} got no observation"
                raise Misfit(fault, "it is still playing")
            else:
                # One that is yet to join, or is done, needs an action all the same.
                avail[seat, 0] = True
        refuse_unusable(obs, "an observation")
        return obs, self._state(obs), avail, np.array([agent not in departed for agent in interface.agents])

    def _masks(self, seen: dict[Any, Any], results: Results) -> dict[Any, NDArray[np.bool_]]:
        """From the observation, or else the info, or else a method. An agent that has none is left out."""
        interface, widest, masks = self.interface, self.sizes.n_actions, {}
        for agent, observation in seen.items():
            for holder in observation, results.infos.get(agent):
                if (mask := mask_in(holder, interface.actions[agent], widest)) is not None:
                    masks[agent] = mask
                    break
        if lacking := [agent for agent in interface.askable if agent in seen and agent not in masks]:
            masks |= interface.asked_masks(lacking, widest)
        return masks

    def _state(self, obs: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.own_state:
            return self.own_state.read()
        return np.zeros(1, np.float32) if self.state == "none" else obs.ravel()

    def scenes(self) -> list[PictureScene]:
        try:
            pixels = as_numbers(self.interface.render())
        except NotImplementedError:
            pixels = None
        if pixels is None or pixels.ndim != 3:
            raise UsageError("this environment draws no 'rgb_array' frames, so it can't be replayed")
        if pixels.shape[2] not in (3, 4) or not 0 <= pixels.min() <= pixels.max() <= 255:
            found = f"{list(pixels.shape)} values from {pixels.min():g} to {pixels.max():g}"
            raise UsageError(f"this environment drew {found}; a frame is [height, width, 3] values from 0 to 255")
        # Floats that stay within 1 are shares of full brightness, as in Matplotlib.
        scale = 255 if pixels.dtype.kind == "f" and pixels.max() <= 1 else 1
        return [PictureScene((pixels[..., :3] * scale).astype(np.uint8))]

    def close(self) -> None:
        self.env.close()
