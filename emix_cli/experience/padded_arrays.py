"""Episodes from arrays [episode, step, ...] that are padded to one length, as PyMARL's batch is."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.experience.episode import Episode

Arrays = Mapping[str, Any]

# Each array's axes after the episode and the step. A last axis of 1, as PyMARL has for single numbers, is allowed too.
AXES = {
    "obs": ("agent", "observation feature"),
    "state": ("state feature",),
    "actions": ("agent",),
    "avail_actions": ("agent", "action"),
    "reward": (),
    "terminated": (),
    "filled": (),
}


def sizes_of(arrays: Arrays) -> dict[str, int]:
    """Of each axis, on which all the arrays must agree. No array is read."""
    sizes: dict[str, int] = {}
    for name, axes in AXES.items():
        array, names = arrays.get(name), ("episode", "step", *axes)
        if getattr(getattr(array, "dtype", None), "kind", "O") not in "biuf":
            raise UsageError(f"it has no array of numbers called {name}")
        shape = arrays[name].shape
        if shape[len(names) :] not in ((), (1,)) or len(shape) < len(names) or 0 in shape:
            raise UsageError(f"{name} must be [{', '.join(names)}], not {list(shape)}")
        for axis, size in zip(names, shape, strict=False):
            if sizes.setdefault(axis, size) != size:
                raise UsageError(f"{name} has {size:,} {axis}s, where the arrays before it have {sizes[axis]:,}")
    return sizes


def _steps_of(terminated: NDArray[Any], filled: NDArray[Any], marks_the_last_row: bool) -> int:
    rows = int(np.count_nonzero(filled))
    if not filled[:rows].all():
        raise UsageError(f"step {int(np.argmin(filled != 0))} is not filled, and a later one is")
    if ends := np.flatnonzero(terminated[:rows]).tolist():
        return int(ends[0]) + 1
    return rows - (marks_the_last_row or rows == len(filled))


def episode_of(rows: Arrays, marks_the_last_row: bool = True) -> Episode:
    """From one episode's rows. Unless it `marks_the_last_row`, the row after an early cut is not marked as filled."""
    rows = {name: np.reshape(rows[name], np.shape(rows[name])[: 1 + len(axes)]) for name, axes in AXES.items()}
    if (steps := _steps_of(rows["terminated"], rows["filled"], marks_the_last_row)) < 1:
        raise UsageError("it has no step")
    # Nothing follows a termination, so a file may leave out the row after it.
    obs, state, actions, avail, reward = (
        np.concatenate([rows[name][: steps + 1], np.zeros_like(rows[name][:1])])[: steps + 1]
        for name in ("obs", "state", "actions", "avail_actions", "reward")
    )
    obs, state, reward, avail = obs.astype(np.float32), state.astype(np.float32), reward[:steps], avail != 0
    for name, values in ("obs", obs), ("state", state), ("reward", reward):
        if not np.isfinite(values).all():
            raise UsageError(f"its {name} is not finite at step {int(np.argwhere(~np.isfinite(values))[0, 0])}")
    is_available = (avail & (actions[..., None] == np.arange(avail.shape[2]))).any(2)
    if not is_available[:steps].all():
        step, agent = np.argwhere(~is_available)[0].tolist()
        raise UsageError(f"agent {agent} takes action {actions[step, agent]:g} at step {step}, which is not available")
    # The last row's choice was never played, and some files leave it blank.
    avail[-1, :, 0] |= ~avail[-1].any(1)
    actions[-1] = np.where(is_available[-1], actions[-1], avail[-1].argmax(1))
    # An agent is dead once it sees nothing and has only action 0, to the end.
    alive = np.logical_or.accumulate((obs.any(2) | avail[..., 1:].any(2))[::-1])[::-1]
    if not alive[0].any():
        raise UsageError("no agent is alive in it")
    return Episode.from_moments(obs, avail, alive, state, actions, reward, bool(rows["terminated"][steps - 1]))


def episodes_of(arrays: Arrays, first: int = 0, marks_the_last_row: bool = True) -> list[Episode]:
    """A fault names its episode, counted from `first`."""
    episodes = []
    for number in range(sizes_of(arrays)["episode"]):
        try:
            episodes.append(episode_of({name: arrays[name][number] for name in AXES}, marks_the_last_row))
        except UsageError as error:
            raise UsageError(f"episode {first + number:,}: {error}") from None
    return episodes
