"""Refusing a run that can't fit in memory, before it allocates anything."""

import psutil

from emix_cli.envs.base import Shapes
from emix_cli.errors import UsageError
from emix_cli.experience.episode import bytes_per_moment
from emix_cli.run.spec import RunSpec

GB = 1e9


def store_bytes(spec: RunSpec, shapes: Shapes) -> float:
    """The most that the replay store can come to hold."""
    replay = spec.learner.replay
    longest = shapes.episode_limit + 1
    moments = min(replay.max_episodes * longest, 2 * spec.learner.steps + spec.envs * longest)
    return min(moments * bytes_per_moment(shapes), replay.max_bytes)


def refuse_what_cannot_fit(spec: RunSpec, shapes: Shapes) -> None:
    memory = psutil.virtual_memory().total
    if (need := store_bytes(spec, shapes)) > 0.8 * memory:
        raise UsageError(
            f"the replay store could reach {need / GB:.1f} GB, and this machine has {memory / GB:.1f} GB; "
            "lower buffer_episodes, or cap it with --set buffer_gb=N"
        )
