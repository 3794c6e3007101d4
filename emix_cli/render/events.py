"""The shots, hits and heals that every kind of picture draws as lines."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from emix_cli.envs.battle.rules.records import HEAL
from emix_cli.envs.scenes import BattleScene, Scene


class Event(NamedTuple):
    kind: str  # "hit", "heal", or "shot" for one that has done no harm so far
    source: int
    target: int
    amount: float


def events_in(scenes: Iterable[Scene]) -> list[Event]:
    """One for each pair of units, with the sum over these scenes."""
    amounts, heals = defaultdict[tuple[int, int], float](float), set[int]()
    for scene in (scene for scene in scenes if isinstance(scene, BattleScene)):
        heals.update(np.flatnonzero(scene.units["effect"] == HEAL).tolist())
        for source in np.flatnonzero(scene.units["fired_at"] == scene.loop).tolist():
            amounts[source, int(scene.units["fired_on"][source])] += 0
        for source, target, amount in scene.blows or ():
            amounts[source, target] += amount
    return [
        Event("heal" if source in heals else "hit" if amount else "shot", source, target, amount)
        for (source, target), amount in sorted(amounts.items())
    ]
