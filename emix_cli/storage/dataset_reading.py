"""Reading a dataset of emix's, of ODIS's or of CFCQL's for a task, and refusing one that doesn't fit it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from emix_cli.base.errors import UsageError
from emix_cli.base.status import count
from emix_cli.base.validation import MAX_YAML_BYTES
from emix_cli.envs.battle.opponents.names import is_a_policy, is_class
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import Task
from emix_cli.experience.episode import Episode, bytes_per_moment
from emix_cli.experience.padded_arrays import AXES, episodes_of, sizes_of
from emix_cli.plugins.imports import require_extra
from emix_cli.smac.features import state_places
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.datasets import LAYOUT_VERSION

BLOCK_BYTES, EPISODES_TO_JUDGE_BY = 50e6, 1000
# What Python and NumPy take for each episode, besides its numbers.
EPISODE_OVERHEAD = 1000


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    require_extra("--dataset", "datasets", "h5py")
    import h5py

    if not Path(path).is_file():
        raise UsageError(f"there is no dataset at {path}")
    try:
        with h5py.File(path, "r", locking=False) as file:
            for name in AXES.keys() & file.keys():
                # HDF5 lets a stranger's file name any other file as the source of an array.
                if not isinstance(file.get(name, getlink=True), h5py.HardLink) or any(
                    getattr(file[name], kind, None) for kind in ("external", "is_virtual")
                ):
                    raise UsageError(f"its {name} lies in another file")
            if file.attrs.get("layout_version", 1) not in range(1, LAYOUT_VERSION + 1):
                raise UsageError("it has a newer layout; upgrade emix")
            yield file
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except (OSError, KeyError, RuntimeError) as error:
        raise UsageError(f"{path} is cut short, damaged or not HDF5: {error}") from None


def recorded_task(path: str) -> Layer:
    """The settings of the task that it was collected in, without its back end or an opponent that isn't built in."""
    with _opened(path) as file:
        try:
            task = dict(json.loads(str(file.attrs.get("task", "{}"))[:MAX_YAML_BYTES]))
        except (ValueError, TypeError, RecursionError):
            raise UsageError("its record of its task is damaged") from None
    opponent = str(task.get("opponent"))
    keys = [
        "map",
        "scenario",
        "scenarios",
        "env",
        "env_args",
        "team_reward",
        "episode_limit",
        "ignore_state",
        "not_secret",
    ]
    keys += [] if is_class(opponent) or is_a_policy(opponent) else ["opponent"]
    return {key: task[key] for key in keys if task.get(key)}


def _refuse_misfit(sizes: dict[str, int], task: Task, shapes: Shapes, reads_state: bool) -> None:
    wanted = {"agent": shapes.n_agents, "action": shapes.n_actions, "observation feature": shapes.obs_size}
    for axis, size in wanted.items():
        if sizes[axis] != size:
            raise UsageError(f"it has {sizes[axis]:,} {axis}s, but {task.name} has {size:,}")
    widths, width = (len(state_places(task, shapes.state_size)), shapes.state_size), sizes["state feature"]
    if reads_state and width not in widths:
        lacks_actions = width == shapes.state_size - shapes.n_agents * shapes.n_actions
        advice = "; if they lack the last actions, add --set env_args.state_last_action=false" * lacks_actions
        raise UsageError(f"it has {width:,} state features, but {task.name} has {widths[0]:,}{advice}")


def size_in_memory(path: str, task: Task, shapes: Shapes, reads_state: bool) -> tuple[int, float]:
    """Its episodes and their bytes, judged by a sample. It refuses a file whose sizes don't fit the task."""
    with _opened(path) as file:
        _refuse_misfit(sizes := sizes_of(file), task, shapes, reads_state)
        filled = file["filled"][:: -(-sizes["episode"] // EPISODES_TO_JUDGE_BY), : shapes.episode_limit + 1]
    each = (np.count_nonzero(filled) / len(filled) + 1) * bytes_per_moment(shapes) + EPISODE_OVERHEAD
    return sizes["episode"], sizes["episode"] * float(each)


def _fitted(episode: Episode, task: Task, shapes: Shapes, reads_state: bool) -> Episode:
    """The simulator keeps blank features in its state where smac leaves them out."""
    if episode.steps > shapes.episode_limit:
        raise UsageError(f"it has more than the {shapes.episode_limit:,} steps that {task.name} allows")
    if task.time_limit_is_terminal and not episode.terminal and episode.steps < shapes.episode_limit:
        raise UsageError(f"it is cut short after {episode.steps:,} steps, with no termination")
    if reads_state and episode.state.shape[1] == shapes.state_size:
        return episode
    state = np.zeros((len(episode.state), shapes.state_size), np.float32)
    if reads_state:
        state[:, state_places(task, shapes.state_size)] = episode.state
    return episode._replace(state=state)


def read_episodes(path: str, task: Task, shapes: Shapes, reads_state: bool) -> Iterator[Episode]:
    """A block at a time, so that the padding is never in memory all at once."""
    with _opened(path) as file:
        _refuse_misfit(sizes := sizes_of(file), task, shapes, reads_state)
        rows, marks_the_last_row = shapes.episode_limit + 2, file.attrs.get("layout_version", 1) == 1
        block = max(int(BLOCK_BYTES / (rows * (bytes_per_moment(shapes) + 4 * sizes["state feature"]))), 1)
        for first in range(0, sizes["episode"], block):
            arrays = {name: file[name][first : first + block, :rows] for name in AXES}
            for number, episode in enumerate(episodes_of(arrays, first, marks_the_last_row), first):
                try:
                    fitted = _fitted(episode, task, shapes, reads_state)
                except UsageError as error:
                    raise UsageError(f"episode {number:,}: {error}") from None
                yield fitted
                count(episodes=1)


def _battle_of(path: str, parts: list[RunSpec]) -> int:
    """By the battle that the file records, or else by its sizes."""
    record, tasks = recorded_task(path), [part.task for part in parts]
    name = record.get("map") or dict(record.get("scenario") or {}).get("name")
    with _opened(path) as file:
        sizes = sizes_of(file)
    theirs = sizes["agent"], sizes["action"], sizes["observation feature"]
    ours = [layout and (layout.n_agents, layout.n_actions, layout.obs_size) for layout in (t.layout for t in tasks)]
    fits = [n for n, task in enumerate(tasks) if (task.name == name if name else ours[n] == theirs)]
    if len(fits) != 1:
        which = " and ".join(tasks[n].name for n in fits) or "none of the set's battles"
        raise UsageError(f"{path} must be of one battle of the set, but it {'is of' if name else 'fits'} {which}")
    return fits[0]


def parts_with_their_data(spec: RunSpec) -> list[RunSpec]:
    """Its `parts`, each with only its own datasets."""
    if len(parts := spec.parts) == 1 or not spec.dataset:
        return parts
    battles = [_battle_of(path, parts) for path in spec.dataset]
    if lacking := [part.task.name for number, part in enumerate(parts) if number not in battles]:
        raise UsageError(f"no dataset is of {lacking[0]}; leave it out of --map, or name it in test_map")
    # The digest is of all the files together.
    origin = spec.origin.model_copy(update={"made_from": spec.origin.made_from | {"dataset": ""}})
    own = ([path for path, of in zip(spec.dataset, battles, strict=True) if of == n] for n in range(len(parts)))
    return [part.model_copy(update={"dataset": next(own), "origin": origin}) for part in parts]
