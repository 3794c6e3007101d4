"""Several battles as one task. Each is filled up to the largest armies with units that are never there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import Settings
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import BatchedEnv, Timestep
from emix_cli.envs.battle.opponents.names import is_a_policy
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.layout import PLAIN_ACTIONS, STOP, Block, Layout
from emix_cli.envs.scenes import Scene
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import Task

JOINER = "+"


class SeveralBattles(Task):
    backend, rules, rules_version = "sim", "battle", SIMULATOR_VERSION
    has_wins = time_limit_is_terminal = is_padded = True
    evaluation_envs, action_names, idle_action = 128, PLAIN_ACTIONS, STOP

    def __init__(self, battles: list[SimulatedBattle]) -> None:
        self.battles, self.name = battles, JOINER.join(battle.name for battle in battles)
        first = battles[0]
        if not first.view.keeps_sizes:
            raise UsageError(
                "several battles can be trained on together only with SMAC's default observations and state"
            )
        for other in battles[1:]:
            if reason := first.scenario.layout.why_unlike(other.scenario.layout, first.name, other.name):
                raise UsageError(f"one agent can't read all of these battles: {reason}")

    @property
    def checked_arguments(self) -> Settings:
        return self.battles[0].checked_arguments

    @property
    def layout(self) -> Layout:
        layouts = [battle.scenario.layout for battle in self.battles]
        largest = {
            size: max(getattr(each, size) for each in layouts) for size in ("n_agents", "n_enemies", "n_actions")
        }
        return replace(layouts[0], **largest)

    def battle_of(self, seed: int) -> Scenario:
        return self.battles[seed % len(self.battles)].scenario

    def face(self, opponent: str) -> None:
        if is_a_policy(opponent):
            raise UsageError("a policy can play the enemy in only one battle at a time")
        self.opponent = opponent

    def member_of(self, seed: int) -> str:
        """Each battle meets every member."""
        return super().member_of(seed // len(self.battles))

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        layout, limit = self.layout, max(battle.scenario.limit for battle in self.battles)
        # The state ends in a one-hot of the battle, since each scales its rewards differently.
        state_size = layout.state_size + len(self.battles)
        shapes = Shapes(layout.n_agents, layout.n_actions, layout.obs_size, state_size, limit, layout)
        return SeveralBattlesEnv([battle.open_for(self, size, filmed) for battle in self.battles], shapes)


def _places(own: dict[str, Block], padded: dict[str, Block]) -> NDArray[np.int64]:
    """Where each of a battle's own features lies among the padded ones."""
    return np.concatenate(
        [
            (
                padded[name].start
                + len(padded[name].columns) * np.arange(block.rows)[:, None]
                + np.arange(len(block.columns))
            ).ravel()
            for name, block in own.items()
        ]
    )


class SeveralBattlesEnv:
    """An episode's seed picks its battle, so consecutive seeds take the battles in turn."""

    version = SIMULATOR_VERSION

    def __init__(self, envs: list[BatchedEnv], shapes: Shapes) -> None:
        self.envs, self.shapes, self.size = envs, shapes, envs[0].size
        self.timestep = Timestep.empty(self.size, shapes)
        self._obs_places = [_places(env.shapes.battle.observation, shapes.battle.observation) for env in envs]
        self._state_places = [_places(env.shapes.battle.state, shapes.battle.state) for env in envs]
        self._battle_of = np.zeros(0, np.int64)

    def _take(self, battle: int, own: Timestep) -> None:
        places, now = np.flatnonzero(self._battle_of == battle), self.timestep
        count, (_, n_agents, n_actions) = len(places), own.avail.shape
        now.obs[np.ix_(places, np.arange(n_agents), self._obs_places[battle])] = own.obs[:count]
        now.state[np.ix_(places, self._state_places[battle])] = own.state[:count]
        now.avail[places, :n_agents, :n_actions], now.alive[places, :n_agents] = own.avail[:count], own.alive[:count]
        for name in "reward", "terminated", "truncated", "won":
            getattr(now, name)[places] = getattr(own, name)[:count]

    def reset(self, seeds: Sequence[int]) -> Timestep:
        now, self._battle_of = self.timestep, np.array(seeds, np.int64) % len(self.envs)
        now.begin(len(seeds))
        for seen in now.obs, now.state, now.avail, now.alive:
            seen.fill(0)
        now.avail[:, :, 0] = True
        now.state[np.arange(len(seeds)), self.shapes.battle.state_size + self._battle_of] = 1
        for battle, env in enumerate(self.envs):
            self._take(battle, env.reset([seed for seed in seeds if seed % len(self.envs) == battle]))
        return now

    def step(self, actions: NDArray[np.int64]) -> Timestep:
        for battle, env in enumerate(self.envs):
            places = np.flatnonzero(self._battle_of == battle)
            own = np.zeros((self.size, env.shapes.n_agents), np.int64)
            own[: len(places)] = actions[places, : env.shapes.n_agents]
            self._take(battle, env.step(own))
        return self.timestep

    def scenes(self, env: int) -> Sequence[Scene]:
        battle = int(self._battle_of[env])
        return self.envs[battle].scenes(int(np.count_nonzero(self._battle_of[:env] == battle)))

    def close(self) -> None:
        """It holds nothing but memory."""
