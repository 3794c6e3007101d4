"""The stand-in's battlefield. Its client decides when an episode ends, as with the game."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.orders import EAST, MOVE_AMOUNT, NO_OP, NORTH, SOUTH, STOP, WEST
from emix_cli.envs.battle.rules.records import HEAL, LOOPS_PER_STEP, Records
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.formation import Point
from emix_cli.envs.battle.scenario.scenario import MAX_LIMIT, Scenario
from emix_cli.envs.battle.sensing.view import View
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.kernels.compiling import bound
from emix_cli.smac.match import EPISODES_KEPT, Luck, Record
from emix_cli.smac.units import STOCK_TYPES, agent_types
from emix_cli.stand_in.replies import AGENTS, ENEMY, Sighting, observation

STOP_ABILITY, MOVE_ABILITY, ATTACK_ABILITY, HEAL_ABILITY = 4, 16, 23, 386
MOVES = {(0, MOVE_AMOUNT): NORTH, (0, -MOVE_AMOUNT): SOUTH, (MOVE_AMOUNT, 0): EAST, (-MOVE_AMOUNT, 0): WEST}
TAGS_OF_AN_EPISODE = 1024
# A healer may be told to aim at an ally for whom the state has no column.
VIEW = View(state_last_action=False)


class Field:
    def __init__(self, ground: Scenario, seed: int | None, is_empty: bool) -> None:
        """A map that `is_empty` waits for the client to create its armies, as SMACv2's does."""
        self.ground, self.is_empty, self._luck = ground, is_empty, Luck(seed)
        mobile = {name for name, kind in unit_kinds().items() if kind.speed}
        self.types_of_agents = agent_types(mobile if is_empty else ground.kinds(of_agents=True))
        self.records = deque[tuple[Scenario, Record]](maxlen=EPISODES_KEPT)
        self._asked_for: dict[int, list[tuple[str, Point]]] = {AGENTS: [], ENEMY: []}
        self._env: BattleEnv | None = None
        self._episodes = self._game_loop = self._loops_of_the_step = 0
        self._has_orders = False
        self._units: Records
        if not is_empty:
            self._begin(ground)

    def _begin(self, scenario: Scenario) -> None:
        if self._env and self._has_orders:
            self._luck.follow(self._units)
        if not (self._env and self._env.scenario is scenario):
            self._env = BattleEnv(scenario, 1, view=VIEW)
            self._units, self._n_agents = self._env.units[0], scenario.layout.n_agents
            self._actions = np.zeros((1, self._n_agents), np.int64)
            self._play = bound(self._env.rules, 0, 1, self._env.world, self._env.timestep, self._actions)
        self._env.reset([seed := self._luck.draw()])
        self.records.append((scenario, Record(self._episodes, seed, [])))
        self._episodes, self._loops_of_the_step, self._has_orders = self._episodes + 1, 0, False
        self._first_tag = self._episodes * TAGS_OF_AN_EPISODE
        self._sighting = Sighting(self._units, self._first_tag, self.types_of_agents)
        self._heals = (self._units["effect"] == HEAL).tolist()
        self._actions.fill(NO_OP)

    @property
    def _is_bare(self) -> bool:
        return not (self._env and self._units["alive"].any())

    def observe(self) -> bytes:
        return self._sighting.observation(self._game_loop) if self._env else observation(self._game_loop)

    def _living(self, tag: int) -> int | None:
        index = tag - self._first_tag if self._env else -1
        return index if 0 <= index < len(self._heals) and self._units["alive"][index] else None

    def _move(self, agent: int, x: float, y: float) -> int:
        step = round(x - float(self._units["x"][agent]), 3), round(y - float(self._units["y"][agent]), 3)
        if step not in MOVES:
            raise UsageError(
                f"a move by {math.hypot(*step):g} cells; it moves {MOVE_AMOUNT} cells north, south, east or west"
            )
        return MOVES[step]  # type: ignore[index]

    def order(self, tag: int, ability: int, point: Point | None, target_tag: int | None) -> bool:
        """False for an order that the game would reject too, such as one to a dead unit."""
        if self._loops_of_the_step:
            raise UsageError(f"a step length of {self._loops_of_the_step} game loops; it has steps of {LOOPS_PER_STEP}")
        if not self._env or (agent := self._living(tag)) is None:
            return False
        if agent >= self._n_agents:
            raise UsageError("an order to one of the enemy's units")
        if ability == STOP_ABILITY:
            action = STOP
        elif ability == MOVE_ABILITY and point:
            action = self._move(agent, *point)
        elif ability in (ATTACK_ABILITY, HEAL_ABILITY) and target_tag is not None:
            heals = ability == HEAL_ABILITY
            if (target := self._living(target_tag)) is None or heals != self._heals[agent]:
                return False
            if heals != (target < self._n_agents):
                raise UsageError("healing an enemy" if heals else "an attack on an ally")
            action = ACTIONS_BEFORE_ATTACKS + target - (0 if heals else self._n_agents)
        else:
            aim = "at a point" if point else "with no target" if target_tag is None else "at a unit"
            raise UsageError(f"the ability {ability} {aim}")
        self._actions[0, agent], self._has_orders = action, True
        return True

    def kill(self, tags: Sequence[int]) -> None:
        if killed := [index for tag in tags if self._env and (index := self._living(tag)) is not None]:
            self._units["alive"][killed] = False
            if not self._is_bare and self.records and self.records[-1][1].number == self._episodes - 1:
                # Its actions alone no longer give this episode, so it can't be shown again.
                self.records.pop()

    def create(self, unit_type: int, owner: int, at: Point, quantity: int) -> None:
        types = {AGENTS: self.types_of_agents, ENEMY: STOCK_TYPES}.get(owner, {})
        if not (name := next((name for name, number in types.items() if number == unit_type), None)):
            raise UsageError(f"the unit type {unit_type} for player {owner}")
        if not (self.is_empty and self._is_bare):
            raise UsageError("create_unit while other units are on the map")
        self._asked_for[owner] += [(name, at)] * min(quantity, TAGS_OF_AN_EPISODE)

    def _created(self) -> Scenario:
        (allies, enemies), self._asked_for = self._asked_for.values(), {AGENTS: [], ENEMY: []}
        armies = {
            side: [{"unit": name, "within": [at, at]} for name, at in army]
            for side, army in (("allies", allies), ("enemies", enemies))
        }
        kept = self.ground.model_dump(include={"name", "terrain", "border", "enemy_order"})
        return Scenario.checked(kept | armies | {"limit": MAX_LIMIT}, "these units")

    def step(self, loops: int) -> None:
        """Whatever happens between two orders may be cut in parts, as SMACv2 does to kill a unit in between."""
        self._game_loop += loops
        if self._is_bare:
            if not self.is_empty or any(self._asked_for.values()):
                self._begin(self._created() if self.is_empty else self.ground)
            return
        assert self._env
        if loops != LOOPS_PER_STEP and not self._has_orders:
            sizes = f"{self._n_agents} agents and {len(self._units) - self._n_agents} enemies"
            raise UsageError(f"a step length of {loops} before any order. If it waits for units: the map has {sizes}")
        if (total := self._loops_of_the_step + loops) > LOOPS_PER_STEP:
            raise UsageError(f"a step length of {total} game loops; it has steps of {LOOPS_PER_STEP}")
        if not self._loops_of_the_step and self.records and self.records[-1][1].number == self._episodes - 1:
            self.records[-1][1].actions.append(self._actions[0].tolist())
        self._env.battles["step_loops"], self._loops_of_the_step = loops, total % LOOPS_PER_STEP
        self._env.timestep.terminated[0] = self._env.timestep.truncated[0] = False
        self._play()
        self._actions.fill(NO_OP)
