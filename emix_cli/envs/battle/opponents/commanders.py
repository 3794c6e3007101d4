"""Who commands the enemy in each battle of a batch: a pool of scripts, or a class of the user's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.envs.battle.opponents.commanding import command_enemy, survey
from emix_cli.envs.battle.opponents.interface import Opponent, Situation
from emix_cli.envs.battle.opponents.names import DEFAULT, SCRIPTS
from emix_cli.envs.battle.rules.records import NOBODY, Records
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.kernels.compiling import address_of
from emix_cli.plugins.imports import describe_exception, import_named

# Disturbances and policies take streams 1 to 5 of an episode's seed.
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
        self._name, self._kind, self._opponents = name, import_named(name), dict[int, Opponent]()
        if not (isinstance(self._kind, type) and issubclass(self._kind, Opponent)):
            raise UsageError(f"{name} is not a subclass of emix_cli.Opponent")
        if self._kind.act is Opponent.act:
            raise UsageError(f"{name} needs an act of its own")

    @contextmanager
    def _naming_its_faults(self) -> Iterator[None]:
        try:
            yield
        except EmixError:
            raise
        except Exception as error:
            raise EmixError(f"the opponent {self._name} failed: {describe_exception(error)}") from error

    def begin(self, places: NDArray[np.intp], seeds: Sequence[int]) -> None:
        for place, seed in zip(places.tolist(), seeds, strict=True):
            with self._naming_its_faults():
                self._opponents[place] = self._kind()
            self._opponents[place].random = np.random.default_rng([seed, OPPONENT_STREAM])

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
                with self._naming_its_faults():
                    action = self._opponents[env].act(battle, unit)
                if not (isinstance(action, int | np.integer) and 0 <= action < n_actions and avail[unit, action]):
                    raise UsageError(f"{self._name}.act gave unit {unit} the action {action!r}, which is not available")
                orders[unit] = battle.orders[unit] = action
