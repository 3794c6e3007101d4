"""What is drawn: recordings of episodes. Those of several policies stand side by side."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario.terrain import Terrain
from emix_cli.envs.layout import Layout
from emix_cli.envs.scenes import Scene
from emix_cli.experience.episode import Episode
from emix_cli.render.events import Event, events_in
from emix_cli.render.surprise import Scales, SurpriseTrace, common_scales


class Shot(NamedTuple):
    scene: Scene
    step: int
    total_reward: float


class Analysis(NamedTuple):
    """What the agents saw, weighed and chose in an episode."""

    episode: Episode
    layout: Layout | None
    outputs: NDArray[np.float32] | None  # [moment, agent, action]; None where another program chose the actions
    are_logits: bool
    action_names: list[list[str]]  # [agent][action]
    team_value: NDArray[np.float32] | None  # [step]


class Recording(NamedTuple):
    """One filmed episode."""

    task: str
    method: str
    backend: str
    ending: str
    shots: list[Shot]
    source: str = ""  # the checkpoint and its step
    surprise: SurpriseTrace | None = None
    number: int = 0  # as `evaluate` numbers it
    study: Analysis | None = None

    def events(self, step: int) -> list[Event]:
        """Of the step that leads from this moment to the next."""
        first, end = (bisect_left(self.shots, step + ahead, key=lambda shot: shot.step) for ahead in (1, 2))
        return events_in(shot.scene for shot in self.shots[first:end])


class Survey(NamedTuple):
    """Many episodes of one policy in a battle."""

    task: str
    method: str
    backend: str
    terrain: Terrain
    episodes: int
    trace: dict[str, NDArray[Any]]
    source: str = ""


RecordingsByPolicy = Sequence[Sequence[Recording]]


def ending_of(won: bool, truncated: bool, has_wins: bool) -> str:
    return "Victory" if won else "Time limit" if truncated else "Defeat" if has_wins else "Done"


def scales_of(by_policy: RecordingsByPolicy) -> Scales:
    return common_scales(
        [recording.surprise for recordings in by_policy for recording in recordings if recording.surprise]
    )
