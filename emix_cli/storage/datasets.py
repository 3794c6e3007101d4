"""Episodes in an HDF5 file, laid out as PyMARL's batch is. Offline methods such as ODIS and CFCQL read that."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.shapes import Shapes
from emix_cli.experience.episode import Episode


def _fields(shapes: Shapes) -> dict[str, tuple[tuple[int, ...], type]]:
    """The shape and the type of each at one moment."""
    agents = shapes.n_agents
    return {
        "obs": ((agents, shapes.obs_size), np.float32),
        "state": ((shapes.state_size,), np.float32),
        "actions": ((agents, 1), np.int64),
        "actions_onehot": ((agents, shapes.n_actions), np.float32),
        "avail_actions": ((agents, shapes.n_actions), np.int32),
        "reward": ((1,), np.float32),
        "terminated": ((1,), np.uint8),
        "filled": ((1,), np.int64),
    }


def _rows(episode: Episode, n_actions: int) -> dict[str, NDArray[Any]]:
    """As in PyMARL, the last moment has its observations and a choice of actions, but no reward."""
    avail, moments = episode.by_moment(episode.avail), np.arange(episode.steps + 1)[:, None]
    avail[..., 0] |= ~episode.alive
    return {
        "obs": episode.by_moment(episode.obs),
        "state": episode.state,
        "actions": episode.actions[..., None],
        "actions_onehot": episode.actions[..., None] == np.arange(n_actions),
        "avail_actions": avail,
        "reward": np.append(episode.reward, 0)[:, None],
        "terminated": (moments == episode.steps - 1) & episode.terminal,
        "filled": np.ones_like(moments),
    }


class Dataset:
    def __init__(self, file: Any, shapes: Shapes, episodes: int) -> None:
        self.attributes, self._n_actions, room = file.attrs, shapes.n_actions, shapes.episode_limit + 1
        # Those methods read every array in the file as [episode, step, ...], so all else is in its attributes.
        self._arrays = {
            name: file.create_dataset(name, (episodes, room, *shape), kind, chunks=(1, room, *shape), compression=1)
            for name, (shape, kind) in _fields(shapes).items()
        }

    def write(self, number: int, episode: Episode) -> None:
        for name, rows in _rows(episode, self._n_actions).items():
            self._arrays[name][number, : len(rows)] = np.ascontiguousarray(rows, self._arrays[name].dtype)


@contextmanager
def new_dataset(file: IO[bytes], shapes: Shapes, episodes: int) -> Iterator[Dataset]:
    import h5py

    with h5py.File(file, "w") as opened:
        yield Dataset(opened, shapes, episodes)
