"""Attacks, which replace a few of a policy's actions in each episode."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.base import Timestep
from emix_cli.envs.shapes import Shapes
from emix_cli.plugins.players import OwnPlayers, is_among

ATTACK_STREAM = 8
# A battle usually lasts about this share of its limit, and a random attack spreads its budget over that.
USUAL_LENGTH = 1 / 3
# The worst attack's threshold lets this many stakes through for each action of its budget, so that most of it is spent.
CHANCES_PER_ACTION = 1.25
# No round has more, and a long evaluation must not keep the stakes of all its episodes.
MOST_EPISODES_WATCHED = 4096

Places = NDArray[np.intp]
Outputs = NDArray[np.float32]
Actions = NDArray[np.int64]


class Decision(NamedTuple):
    """One episode at one step, after the policy has chosen."""

    step: int
    budget: int  # how many more actions may be replaced
    state: NDArray[np.float32]  # [feature]
    victims: NDArray[np.bool_]  # [agent]: the living agents that the policy acts for
    avail: NDArray[np.bool_]  # [agent, action]
    outputs: Outputs  # [agent, action]: the policy's values or logits, for the victims
    actions: Actions  # [agent]: what the team is about to play


class Attacker:
    """A new one is made for each episode, so it may remember what it likes."""

    # It follows the episode's seed, and is there from the first call of `attack`.
    random: np.random.Generator

    def attack(self, decision: Decision) -> Mapping[int, int]:
        """An available action for each victim whose own is to be replaced. It is asked while budget is left."""
        raise NotImplementedError


class Attack:
    def __init__(self, budget: int, shapes: Shapes) -> None:
        self.budget, self.shapes = budget, shapes

    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        self._left, self._step = np.full(n_envs, self.budget), 0

    def _propose(self, now: Timestep, envs: Places, outputs: Outputs, actions: Actions) -> Actions:
        """The actions [env of `envs`, agent] that are played instead, within what is left of each one's budget."""
        raise NotImplementedError

    def strike(self, now: Timestep, envs: Places, outputs: Outputs, actions: Actions) -> None:
        """Change `actions` in place. Only the agents that are alive in `now` may be victims."""
        if len(envs := envs[self._left[envs] > 0]):
            played = self._propose(now, envs, outputs, actions)
            self._left[envs] -= (played != actions[envs]).sum(1)
            actions[envs] = played
        self._step += 1

    def _within_budget(
        self, envs: Places, urgency: NDArray[np.floating], wanted: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """The most urgent of the `wanted` victims. Both are [env of `envs`, agent]."""
        rank = np.where(wanted, -urgency, np.inf).argsort(1, kind="stable").argsort(1)
        allowed: NDArray[np.bool_] = wanted & (rank < self._left[envs, None])
        return allowed


class RandomAttack(Attack):
    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        super().begin(n_envs, seeds)
        self._streams = [np.random.default_rng([seed, ATTACK_STREAM]) for seed in seeds]

    def _propose(self, now: Timestep, envs: Places, outputs: Outputs, actions: Actions) -> Actions:
        whether, which = np.stack([self._streams[env].random((2, self.shapes.n_agents)) for env in envs], 1)
        others = (now.avail[envs] & (np.arange(self.shapes.n_actions) != actions[envs, :, None])).cumsum(2)
        exposed = now.alive[envs] & (others[..., -1] > 0)
        chance = self.budget / (USUAL_LENGTH * self.shapes.episode_limit * np.maximum(exposed.sum(1, keepdims=True), 1))
        victims = self._within_budget(envs, whether, exposed & (whether < chance))
        return np.where(victims, (others > (which * others[..., -1])[..., None]).argmax(2), actions[envs])


class WorstAttack(Attack):
    """A victim plays its worst action. An agent's stake is how far that one's output lies under that of its choice.

    It strikes wherever a stake is among the highest that the policy has in an episode, as earlier episodes showed.
    """

    def __init__(self, budget: int, shapes: Shapes) -> None:
        super().__init__(budget, shapes)
        self.forget()

    def forget(self) -> None:
        """It then only watches."""
        self.threshold, self._stakes, self._episodes = np.inf, list[NDArray[np.float32]](), 0

    def calibrate(self) -> None:
        """By the episodes that it has seen since the last call."""
        highest_first = -np.sort(-np.concatenate([*self._stakes, [0]]))
        place = min(int(CHANCES_PER_ACTION * self.budget * self._episodes), len(highest_first) - 1)
        self.forget()
        self.threshold = float(highest_first[place])

    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        super().begin(n_envs, seeds)
        self._episodes += len(seeds)

    def strike(self, now: Timestep, envs: Places, outputs: Outputs, actions: Actions) -> None:
        values = np.where(now.avail, outputs, np.inf)
        self._worst = values.argmin(2)
        self._stake = np.take_along_axis(outputs, actions[..., None], 2)[..., 0] - values.min(2)
        if self._episodes <= MOST_EPISODES_WATCHED:
            self._stakes.append(self._stake[envs][now.alive[envs]])
        super().strike(now, envs, outputs, actions)

    def _propose(self, now: Timestep, envs: Places, outputs: Outputs, actions: Actions) -> Actions:
        stakes = self._stake[envs]
        victims = self._within_budget(envs, stakes, now.alive[envs] & (stakes >= self.threshold) & (stakes > 0))
        return np.where(victims, self._worst[envs], actions[envs])


class OwnAttack(Attack):
    def __init__(self, budget: int, shapes: Shapes, name: str) -> None:
        super().__init__(budget, shapes)
        self._attackers = OwnPlayers(name, Attacker, "attack", ATTACK_STREAM)

    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        super().begin(n_envs, seeds)
        self._attackers.begin(range(len(seeds)), seeds)

    def _propose(self, now: Timestep, envs: Places, outputs: Outputs, actions: Actions) -> Actions:
        played, name = actions[envs], f"{self._attackers.name}.attack"
        for row, env in enumerate(envs.tolist()):
            # It gets copies, so that it can act on the episode only through its answer.
            seen = (each[env].copy() for each in (now.state, now.alive, now.avail, outputs, actions))
            answer = self._attackers.ask(env, Decision(self._step, int(self._left[env]), *seen))
            if not isinstance(answer, Mapping):
                raise UsageError(f"{name} must give a dict from agents to actions, not {type(answer).__name__}")
            for agent, action in answer.items():
                if not (is_among(agent, now.alive[env]) and is_among(action, now.avail[env, agent])):
                    raise UsageError(
                        f"{name} gave agent {agent!r} the action {action!r}, but only a victim's available ones count"
                    )
                played[row, agent] = action
            if (count := (played[row] != actions[env]).sum()) > self._left[env]:
                raise UsageError(f"{name} replaced {count} actions, with a budget of {self._left[env]} left")
        return played
