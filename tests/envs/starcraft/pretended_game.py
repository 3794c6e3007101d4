"""The stand-in, posing as the real game so that `--backend sc2` takes it.

Episode n after a launch has the launch's seed plus n. A file `crash-N` in the game's folder makes one game die at its
Nth step. With a file `strict`, SMACv2's armies must be those that the episode's seed draws.
"""

import contextlib
import itertools
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from emix_cli.envs.battle.assembly import draw_armies
from emix_cli.envs.battle.scenario.scenario import smac_map, smacv2_names
from emix_cli.stand_in import field, server, wire
from emix_cli.stand_in.game import Game

FOLDER = Path(os.environ.get("SC2PATH", ""))


def counted_luck(seed):
    return SimpleNamespace(follow=lambda _: None, draw=itertools.count(seed).__next__, first=seed)


def drawn_by_the_seed(self):
    allies, enemies = self._asked_for.values()
    kinds, places = zip(*allies, *enemies, strict=True)
    like = (smac_map(name) for name in smacv2_names() if name.endswith(f"_{len(allies)}_vs_{len(enemies)}"))
    [scenario] = (each for each in like if kinds[0] in each.type_order)
    drawn, points = draw_armies(scenario, self._luck.first + self._episodes)
    assert list(kinds) == drawn and np.allclose(places, points)
    allies.clear(), enemies.clear()
    return scenario


class PretendedGame(Game):
    steps = 0

    def on_ping(self, _):
        return wire.field(1, "4.10.0.75689")

    @staticmethod
    def _field_of(name, content, seed):
        return Game._field_of(name, b"", seed)

    def on_action(self, data):
        self.steps += 1
        with contextlib.suppress(FileNotFoundError):
            (FOLDER / f"crash-{self.steps}").unlink()
            os._exit(1)
        return super().on_action(data)

    def on_save_replay(self, _):
        return wire.field(1, f"stand-in replay of {self._field._episodes} episodes")


def main():
    (FOLDER / f"{os.getpid()}.pid").touch()
    field.Luck = counted_luck
    if (FOLDER / "strict").exists():
        field.Field._created = drawn_by_the_seed
    server.main(PretendedGame)
