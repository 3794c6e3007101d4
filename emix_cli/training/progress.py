"""What a run tells its observer."""

from collections.abc import Callable
from dataclasses import dataclass, field

from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import Row, RunFolder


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
    updates: int
    play: str = ""  # which path its episodes take
    time_shares: dict[str, float] = field(default_factory=dict)  # of the stage's playing, learning and evaluating


# Called at the start, and after every round and test.
Observer = Callable[[Progress], None]


class NewRows:
    """An observer that passes on each row as the run logs it."""

    def __init__(self, callback: Callable[[Row], object]) -> None:
        self._callback = callback
        self._known: int | None = None

    def __call__(self, progress: Progress) -> None:
        fresh, self._known = [] if self._known is None else progress.tests[self._known :], len(progress.tests)
        for row in fresh:
            self._callback(dict(row))
