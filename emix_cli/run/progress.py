"""What a run tells its observer."""

from collections.abc import Callable
from dataclasses import dataclass

from emix_cli.run.folder import Row, RunFolder
from emix_cli.run.spec import RunSpec


@dataclass(frozen=True)
class Progress:
    spec: RunSpec
    folder: RunFolder
    device: str
    threads: int
    step: int
    seconds: float
    figures: dict[str, float]
    tests: list[Row]
    stored_episodes: int


# Called at the start, and after every round and test.
Observer = Callable[[Progress], None]
