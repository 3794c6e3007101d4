"""Two policies in one battle. The one on the enemy's side sees it reflected, as if its units were the agents."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.base import Accounts, Timestep
from emix_cli.envs.battle.accounts import accounts_of
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.opponents.commanders import Commander
from emix_cli.envs.battle.rules.orders import EAST, NORTH, SOUTH, WEST
from emix_cli.envs.battle.rules.records import GROUND, HEAL, NOBODY, Records
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.sensing.encoding import reward_left, score, show
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.envs.masks import check_actions
from emix_cli.envs.scenes import BattleScene, Blow
from emix_cli.kernels.compiling import entry_point

# Armies that start less far apart than this along an axis are not reflected along it.
LEAST_SEPARATION = 2
# A sampled policy that plays itself must not draw what the agents draw.
SEED_OFFSET = 2**32

Places = NDArray[np.intp]
Actions = NDArray[np.int64]


class EnemyPolicy(Protocol):
    def begin(self, n_envs: int, seeds: Sequence[int]) -> None: ...

    def act(self, timestep: Timestep, envs: Places) -> Actions: ...


@entry_point()
def _show_each(envs: Places, battles: Records, grounds: Records, now: Timestep, worth: NDArray[np.float64]) -> None:
    """`worth` holds the reward that was left at the step before."""
    for env in envs:
        if battles[env].loop > 1:
            now.reward[env], now.terminated[env], now.truncated[env], now.won[env] = score(battles[env], worth[env])
        worth[env] = reward_left(battles[env])
        show(battles[env], grounds[0], now, env)


def _reflected_axes(scenario: Scenario) -> list[int]:
    """Those along which the armies start apart. SMACv2 reflects its armies from west to east."""
    if scenario.starts:
        return [0]
    places = [slot.position or slot.group.at or np.mean(slot.group.within or (), 0) for slot in scenario.slots]
    allies, enemies = np.mean(np.reshape(np.array(places, float), (2, -1, 2)), 1)
    return np.flatnonzero(abs(allies - enemies) >= LEAST_SEPARATION).tolist()


class Mirror(Commander):
    """The battles as the enemy's side sees them. Unit n of an image shows unit `sources[n]` of its battle."""

    def __init__(self, env: BattleEnv) -> None:
        super().__init__(env.battles, env.ground)
        scenario, self._units = env.scenario, env.units
        self._image, self._ground, self._worth = env.battles.copy(), np.zeros(1, GROUND), np.zeros(env.size)
        self.now, self.sources = Timestep.empty(env.size, env.shapes), np.zeros(env.units.shape, np.intp)
        (width, height), axes = (scenario.grid.width, scenario.grid.height), _reflected_axes(scenario)
        self._spans = {"xy"[axis]: (width, height)[axis] for axis in axes}
        self._ground["walkable"][0, :width, :height] = np.flip(env.ground["walkable"][0, :width, :height], tuple(axes))
        if axes and not scenario.starts and np.array_equal(self._ground["walkable"], env.ground["walkable"]):
            self._reflect_the_start(scenario, env.slots)
        self._moves = np.arange(ACTIONS_BEFORE_ATTACKS)
        for axis in axes:
            pair = [[EAST, WEST], [NORTH, SOUTH]][axis]
            self._moves[pair] = pair[::-1]

    def _reflect_the_start(self, scenario: Scenario, slots: Records) -> None:
        """SMAC's maps shift one formation to make the other, and a policy knows only the agents'."""
        kinds = [slot.kinds_from.unit or "" for slot in scenario.slots]
        ours, theirs = (np.argsort(army, kind="stable") for army in (kinds[: self.n_agents], kinds[self.n_agents :]))
        image = self._reflected(slots[ours], "span")
        for name in "x", "y", "span_x", "span_y", "is_exact":
            slots[name][self.n_agents + theirs] = image[name]

    def _reflected(self, records: Records, *directions: str) -> Records:
        for axis, span in self._spans.items():
            records[axis] = span - records[axis]
            for direction in directions:
                records[f"{direction}_{axis}"] *= -1
        return records

    def seat(self, seeds: Sequence[int]) -> None:
        """The enemy is seated as agents are. The agents are listed in the order that their counterparts drew."""
        n = self.n_agents
        for env in range(len(seeds)):
            agents, enemies = np.split(self._reflected(self._units[env].copy()), 2)
            self.sources[env, :n] = n + np.lexsort((enemies["y"], enemies["x"], enemies["name_rank"]))
            ours, theirs = (np.lexsort((army["slot"], army["name_rank"])) for army in (agents, enemies))
            self.sources[env, n + theirs] = ours
        self._image["steps"], self._image["sightings"]["random_state"][: len(seeds)] = 0, seeds
        self.now.begin(len(seeds))

    def image_of(self, units: Records, sources: Places) -> Records:
        """Both are [..., unit]."""
        image = self._reflected(np.take_along_axis(units, sources, -1), "facing", "strike_across")
        # Each seat holds the same kind on both sides, and the two sides may number their kinds differently.
        image["is_agent"], image["type_bit"] = units["is_agent"], units["type_bit"]
        for name in "target", "fired_on", "killed_by":
            shown = np.take_along_axis(sources.argsort(), np.maximum(image[name], 0), -1)
            image[name] = np.where(image[name] == NOBODY, NOBODY, shown)
        return image

    def observe(self, running: Places, actions: Actions | None) -> None:
        """After the enemy's side has played these `actions`."""
        image = self.image_of(self._units[running], self.sources[running])
        image["last_action"][:, : self.n_agents] = NOBODY if actions is None else actions[running]
        self._image["units"][running, : self.n_units], self._image["loop"] = image, self.battles["loop"]
        self.now.reward.fill(0)
        _show_each(running, self._image, self._ground, self.now, self._worth)

    def pass_on(self, running: Places, actions: Actions) -> None:
        """From actions in the image to the enemy's orders."""
        n, sources, actions = self.n_agents, self.sources[running], actions[running]
        heals = self._image["units"]["effect"][running, :n] == HEAL
        aimed_at = np.maximum(actions - ACTIONS_BEFORE_ATTACKS, 0) + n * ~heals
        targets = ACTIONS_BEFORE_ATTACKS + np.take_along_axis(sources, aimed_at, 1) % n
        moves = self._moves[np.minimum(actions, ACTIONS_BEFORE_ATTACKS - 1)]
        orders = np.where(actions < ACTIONS_BEFORE_ATTACKS, moves, targets)
        self.commands["orders"][running[:, None], sources[:, :n] - n] = orders


class DuelEnv:
    """Battles against a `policy`. The rules favour one side a little, so in odd seeds the two change sides."""

    policy: EnemyPolicy | None = None
    needs_python = "its opponent is a policy"

    def __init__(self, env: BattleEnv) -> None:
        self.battle, self.mirror = env, Mirror(env)
        self.shapes, self.size, self.version = env.shapes, env.size, env.version
        self.timestep, self._theirs = Timestep.empty(env.size, env.shapes), Timestep.empty(env.size, env.shapes)
        self._is_swapped = np.zeros(env.size, np.bool_)

    def _show(self, running: Places, enemy_actions: Actions | None) -> Timestep:
        self.mirror.observe(running, enemy_actions)
        swapped = self._is_swapped
        sides = self.timestep, self._theirs, self.battle.timestep, self.mirror.now
        for name in Timestep._fields:
            ours, theirs, real, image = (getattr(side, name) for side in sides)
            ours[~swapped], ours[swapped] = real[~swapped], image[swapped]
            theirs[~swapped], theirs[swapped] = image[~swapped], real[swapped]
        return self.timestep

    def reset(self, seeds: Sequence[int]) -> Timestep:
        if self.policy is None:
            raise UsageError("a run can play itself only in training or in an evaluation")
        self.policy.begin(self.size, [seed + SEED_OFFSET for seed in seeds])
        self.battle.reset(seeds)
        self.mirror.seat(seeds)
        self._is_swapped[: len(seeds)] = [seed % 2 for seed in seeds]
        return self._show(np.arange(len(seeds)), None)

    def step(self, actions: Actions) -> Timestep:
        assert self.policy
        actions, running = np.ascontiguousarray(actions, np.int64), np.flatnonzero(~self.timestep.over)
        check_actions(self.timestep.avail, actions, running)
        theirs, swapped = self.policy.act(self._theirs, running), self._is_swapped[:, None]
        enemy_actions = np.where(swapped, actions, theirs)
        self.mirror.pass_on(running, enemy_actions)
        self.battle.step(np.where(swapped, theirs, actions))
        return self._show(running, enemy_actions)

    def accounts(self) -> Accounts:
        n, battle = self.shapes.n_agents, self.battle
        seated = np.where(self._is_swapped[:, None], self.mirror.sources[:, :n], np.arange(n))
        return accounts_of(battle.battles, np.take_along_axis(battle.units, seated, 1), self.timestep.reward)

    def scenes(self, env: int) -> list[BattleScene]:
        scenes, sources = self.battle.scenes(env), self.mirror.sources[env]
        if not self._is_swapped[env]:
            return scenes
        shown = sources.argsort().tolist()
        return [
            scene._replace(
                units=self.mirror.image_of(scene.units, sources),
                blows=[Blow(shown[source], shown[target], amount) for source, target, amount in scene.blows or ()],
            )
            for scene in scenes
        ]

    def close(self) -> None:
        """It holds nothing but memory."""
