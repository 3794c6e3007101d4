"""Who commands the enemy in each battle of a batch: a pool of scripts, or a class of the user's."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.opponents.commanding import command_enemy, survey
from emix_cli.envs.battle.opponents.interface import Opponent, Situation
from emix_cli.envs.battle.opponents.names import DEFAULT, SCRIPTS
from emix_cli.envs.battle.rules.records import NOBODY, Records
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.kernels.compiling import address_of
from emix_cli.plugins.players import OwnPlayers, is_among

# Disturbances, policies, teammates and attacks take the other streams of an episode's seed, up to 9.
OPPONENT_STREAM = 6


class Commander:
    """For battles that share their ground. It gives no orders itself."""

    # Why compiled code can't play whole episodes against it.
    needs_python: str | None = None

    def __init__(self, battles: Records, ground: Records) -> None:
        self.battles, self.ground, self.commands = battles, ground, battles["command"]
        self.n_agents, self.n_units = int(battles["n_agents"][0]), int(battles["n_units"][0])
        self.address = address_of(command_enemy, 0, battles, ground)
        self.commands["address"], self.commands["script"] = self.address, NOBODY

    def begin(self, places: NDArray[np.intp], seeds: Sequence[int]) -> None:
        """New episodes are about to start in these battles."""

    def order(self, running: NDArray[np.intp]) -> None:
        """Write the orders for the next step of these battles."""


class Pool(Commander):
    def __init__(self, battles: Records, ground: Records, member_of: Callable[[int], str]) -> None:
        super().__init__(battles, ground)
        self._member_of = member_of

    def begin(self, places: NDArray[np.intp], seeds: Sequence[int]) -> None:
        scripts = [NOBODY if name == DEFAULT else SCRIPTS.index(name) for name in map(self._member_of, seeds)]
        self.commands["script"][places] = scripts
        self.commands["address"][places] = [self.address * (script != NOBODY) for script in scripts]


class OwnCommander(Commander):
    needs_python = "its opponent is a Python class"

    def __init__(self, battles: Records, ground: Records, name: str) -> None:
        super().__init__(battles, ground)
        self._opponents = OwnPlayers(name, Opponent, "act", OPPONENT_STREAM)

    def begin(self, places: NDArray[np.intp], seeds: Sequence[int]) -> None:
        self._opponents.begin(places.tolist(), seeds)

    def order(self, running: NDArray[np.intp]) -> None:
        n_enemies = self.n_units - self.n_agents
        n_actions = ACTIONS_BEFORE_ATTACKS + max(n_enemies, self.n_agents)
        for env in running.tolist():
            survey(env, self.battles, self.ground)
            orders = self.commands["orders"][env, :n_enemies]
            avail = self.commands["avail"][env, :n_enemies, :n_actions].astype(np.bool_)
            # It gets copies, so that it can act on the battle only through its orders.
            units = self.battles["units"][env, : self.n_units].copy().view(np.recarray)
            towards = self.commands["towards"][env, :n_enemies].copy()
            battle = Situation(units[self.n_agents :], units[: self.n_agents], avail.copy(), towards, orders.copy())
            for unit in np.flatnonzero(units["alive"][self.n_agents :]).tolist():
                if not is_among(action := self._opponents.ask(env, battle, unit), avail[unit]):
                    name = self._opponents.name
                    raise UsageError(f"{name}.act gave unit {unit} the action {action!r}, which is not available")
                orders[unit] = battle.orders[unit] = action
