"""A batch of simulated battles."""

from collections.abc import Callable

import numpy as np

from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import Accounts, Timestep
from emix_cli.envs.battle.accounts import accounts_of
from emix_cli.envs.battle.assembly import fresh_battles, ground_of, roster
from emix_cli.envs.battle.opponents.commanders import Commander, OwnCommander, Pool
from emix_cli.envs.battle.opponents.names import is_a_policy, is_class
from emix_cli.envs.battle.rules.engine import play
from emix_cli.envs.battle.rules.records import BATTLE, GROUND, LOOPS_PER_STEP, SLOT, UNIT
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.sensing.view import View
from emix_cli.envs.scenes import BattleScene, Blow
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.stepping import CompiledEnv, Places, Seeds
from emix_cli.kernels.compiling import address_of

# A step of this many units takes about as long as waking a thread twice.
UNITS_IN_A_PART = 250


def compile_rules() -> None:
    """Into the cache, without the survey of a map."""
    world = np.zeros(0, BATTLE), np.zeros(0, GROUND), np.zeros(0, SLOT), np.zeros(0, UNIT), np.zeros((0, 0, 0), UNIT)
    address_of(play, 0, 0, world, Timestep.empty(1, Shapes(1, 1, 1, 1, 1)), np.zeros((1, 1), np.int64))


class BattleEnv(CompiledEnv):
    version = SIMULATOR_VERSION

    def __init__(
        self,
        scenario: Scenario,
        size: int,
        filmed: bool = False,
        view: View | None = None,
        opponent: str | None = None,
        member_of: Callable[[int], str] | None = None,
    ) -> None:
        """`member_of` gives the script that a seed meets in a pool.

        With `filmed`, `film[env, loop]` holds the units after each loop of the latest step.
        """
        self.scenario = scenario
        self.shapes = scenario.shapes
        self.size = size
        self.ground = ground_of(scenario)
        view, n_units = view or View(), len(scenario.slots)
        self.battles = fresh_battles(scenario, view, size)
        self.units = self.battles["units"][:, :n_units]
        self._loops, self._steps, self._random_states = (
            self.battles[name] for name in ("loop", "steps", "random_state")
        )
        self.film = np.zeros((size, LOOPS_PER_STEP, n_units if filmed else 0), UNIT)
        self._ledger = np.zeros((*self.film.shape, self.film.shape[2]))
        self.timestep = Timestep.empty(size, self.shapes)
        self.slots, recruits = roster(scenario, view, is_a_policy(opponent))
        self.rules, self.world = play, (self.battles, self.ground, self.slots, recruits, self.film)
        self.together = -(-UNITS_IN_A_PART // n_units)
        self.commander: Commander | None = None
        if opponent and is_class(opponent):
            self.commander = OwnCommander(self.battles, self.ground, opponent)
        elif opponent and not is_a_policy(opponent):
            self.commander = Pool(self.battles, self.ground, member_of or (lambda _: opponent))
        self.needs_python = self.commander.needs_python if self.commander else None

    def rewind(self, places: Places, seeds: Seeds) -> None:
        self._loops[places] = self._steps[places] = 0
        self._random_states[places] = seeds
        self._clear_ledger(places)
        if self.commander:
            self.commander.begin(places, seeds.tolist())

    def _clear_ledger(self, places: Places) -> None:
        if self._ledger.size:
            self._ledger[places] = 0
            self.battles["ledger"] = [pages.ctypes.data for pages in self._ledger]

    def before_step(self, running: Places) -> None:
        self._clear_ledger(running)
        if self.commander and len(running):
            self.commander.order(running)

    def by_battle(self, places: Places) -> list[tuple["BattleEnv", Places]]:
        return [(self, places)]

    def accounts(self) -> Accounts:
        return accounts_of(self.battles, self.units[:, : self.shapes.n_agents], self.timestep.reward)

    def scenes(self, env: int) -> list[BattleScene]:
        last = int(self.battles["loop"][env])
        loops = range(max(last - LOOPS_PER_STEP, 0) + 1, last + 1)
        pages = (self._ledger[env, loop % LOOPS_PER_STEP] for loop in loops)
        blows = ([Blow(by, on, page.item(by, on)) for by, on in np.argwhere(page).tolist()] for page in pages)
        moments = zip(loops, self.film[env].copy(), blows, strict=False)
        return [BattleScene(self.scenario, *moment) for moment in moments]
