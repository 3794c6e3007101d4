"""A batch of copies of an outside environment, which checks that they are alike and that a seed decides an episode."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import EmixError
from emix_cli.base.status import doing, note
from emix_cli.envs.base import Timestep
from emix_cli.envs.hosting import SingleEnv
from emix_cli.envs.workers import WorkerEnv

EPISODES_REPEATED = 4
_COMPARED = "obs", "state", "avail", "reward", "terminated", "truncated"


class _Move(NamedTuple):
    given: Any  # the seed of a reset, or the actions of a step
    checksum: int  # of what followed


def _checksum(moments: Any, row: int) -> int:
    return zlib.crc32(b"".join(getattr(moments, name)[row].tobytes() for name in _COMPARED))


class Copies(WorkerEnv):
    """The first few episodes are played a second time, each in another copy, as soon as their round is over."""

    def __init__(
        self, name: str, make: Callable[[], SingleEnv], size: int, processes: int, timeout: float, filmed: bool
    ) -> None:
        super().__init__(make, size, processes, timeout)
        # A film still needs the last frame of the episode that has just ended.
        self.name, self._is_checked = name, filmed
        self._episodes: list[list[_Move]] = []
        for method in "seats", "shapes":
            first, *others = self.call(method, dict.fromkeys(range(size), ())).values()
            if odd := [other for other in others if other != first]:
                self.close()
                raise EmixError(f"two copies of {name} differ in their {method}: {first} and {odd[0]}")

    def reset(self, seeds: Sequence[int]) -> Timestep:
        timestep = super().reset(seeds)
        if not self._is_checked:
            firsts = enumerate(seeds[:EPISODES_REPEATED])
            self._episodes = [[_Move(int(seed), _checksum(timestep, place))] for place, seed in firsts]
        return timestep

    def step(self, actions: NDArray[np.int64]) -> Timestep:
        running = [place for place in range(len(self._episodes)) if not self.timestep.over[place]]
        timestep = super().step(actions)
        for place in running:
            self._episodes[place].append(_Move(np.asarray(actions)[place].tolist(), _checksum(timestep, place)))
        if self._episodes and timestep.over.all():
            with doing("Checking that episodes repeat"):
                if (step := self._first_difference()) is not None:
                    note(
                        f"{self.name} played differently at step {step} from the same seed and actions, so its "
                        "episodes can't be repeated. It draws on chance or history that no seed reaches."
                    )
            self._episodes, self._is_checked = [], True
        return timestep

    def _first_difference(self) -> int | None:
        episodes = {(place + 1) % self.size: moves for place, moves in enumerate(self._episodes)}
        for step in range(max(map(len, self._episodes))):
            calls = {place: (moves[step].given,) for place, moves in episodes.items() if step < len(moves)}
            for places, moments in self._ask("step" if step else "reset", calls):
                if any(_checksum(moments, row) != episodes[place][step].checksum for row, place in enumerate(places)):
                    return step
        return None
