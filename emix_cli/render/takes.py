"""What is drawn. A *cast* is one policy's takes; several casts stand side by side."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from emix_cli.envs.battle.scenario.terrain import Terrain
from emix_cli.envs.scenes import Scene
from emix_cli.render.surprise import Scales, SurpriseTrace, common_scales


class Shot(NamedTuple):
    scene: Scene
    step: int
    total_reward: float


class Take(NamedTuple):
    """One filmed episode."""

    task: str
    method: str
    backend: str
    ending: str
    shots: list[Shot]
    source: str = ""  # the checkpoint and its step
    surprise: SurpriseTrace | None = None


class Survey(NamedTuple):
    """Many episodes of one policy in a battle."""

    task: str
    method: str
    backend: str
    terrain: Terrain
    episodes: int
    trace: dict[str, NDArray[Any]]
    source: str = ""


Casts = Sequence[Sequence[Take]]


def scales_of(casts: Casts) -> Scales:
    return common_scales([take.surprise for cast in casts for take in cast if take.surprise])
