"""What the default command has scored on each task."""

from functools import cache

from emix_cli.base.validation import Settings, read_yaml
from emix_cli.spec.presets import PRESETS

MEASURED = PRESETS / "measured.yaml"


class Measured(Settings):
    """Means over default EMIX runs in the simulator, on one thread each."""

    seeds: int
    seconds: int
    win_rate: float | None
    mean_return: float


@cache
def measured_defaults() -> dict[str, Measured]:
    return {task: Measured.checked(figures) for task, figures in read_yaml(MEASURED).items()}
