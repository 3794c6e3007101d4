"""The ground and the bodies in a scene, for battles and grids alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario import terrain
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.scenes import BattleScene, GridScene, Scene
from emix_cli.render.grid import PREDATOR_GLYPH, PREY_GLYPH

Points = NDArray[np.floating]


class Bodies(NamedTuple):
    """Agents first."""

    places: Points  # [body, (x, y)]
    facings: Points
    radii: Points
    health: Points | None  # as a share of the full
    alive: NDArray[np.bool_]
    is_agent: NDArray[np.bool_]
    glyphs: list[str]
    names: list[str]
    fallen: NDArray[np.bool_]  # a unit that the episode's army lacks is neither alive nor fallen

    @property
    def numbers(self) -> NDArray[np.int64]:
        """Each side counts from 0, as a trace does."""
        return np.arange(len(self.is_agent)) - ~self.is_agent * np.count_nonzero(self.is_agent)


def bodies_in(scene: Scene) -> Bodies:
    if isinstance(scene, BattleScene):
        units = scene.units
        kinds = [list(unit_kinds())[kind] for kind in units["kind"]]
        places, facings = np.stack([units["x"], units["y"]], 1), np.stack([units["facing_x"], units["facing_y"]], 1)
        health = (units["health"] + units["shield"]) / (units["max_health"] + units["max_shield"])
        alive, fallen = units["alive"], ~(units["alive"] | units["is_absent"])
        return Bodies(places, facings, units["radius"], health, alive, units["is_agent"], kinds, kinds, fallen)
    assert isinstance(scene, GridScene)
    hunts = np.arange(len(scene.cells)) < scene.n_predators
    glyphs, names = (np.where(hunts, *pair).tolist() for pair in ((PREDATOR_GLYPH, PREY_GLYPH), ("predator", "prey")))
    north = np.tile([0.0, 1.0], (len(hunts), 1))
    return Bodies(
        scene.cells + 0.5, north, np.where(hunts, 0.36, 0.28), None, scene.present, hunts, glyphs, names, ~scene.present
    )


def rows_of(scene: Scene) -> Sequence[str]:
    """The terrain, from the south."""
    if isinstance(scene, BattleScene):
        return scene.scenario.grid.rows
    assert isinstance(scene, GridScene)
    return [terrain.GROUND * scene.grid_size] * scene.grid_size
