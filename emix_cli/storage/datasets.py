"""Episodes in an HDF5 file, laid out as PyMARL's batch is. Offline methods such as ODIS and CFCQL read that."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.shapes import Shapes
from emix_cli.experience.episode import Episode

# The attribute `layout_version`. A file without it has layout 1.
LAYOUT_VERSION = 2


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


def _rows(episode: Episode, shapes: Shapes) -> dict[str, NDArray[Any]]:
    """As in PyMARL, the last moment has its observations and a choice of actions, but no reward."""
    avail, moments = episode.by_moment(episode.avail), np.arange(episode.steps + 1)[:, None]
    avail[..., 0] |= ~episode.alive
    # Readers learn from each filled row but the arrays' last, unless it follows a termination.
    last_would_count = not episode.terminal and episode.steps < shapes.episode_limit
    return {
        "obs": episode.by_moment(episode.obs),
        "state": episode.state,
        "actions": episode.actions[..., None],
        "actions_onehot": episode.actions[..., None] == np.arange(shapes.n_actions),
        "avail_actions": avail,
        "reward": np.append(episode.reward, 0)[:, None],
        "terminated": (moments == episode.steps - 1) & episode.terminal,
        "filled": moments <= episode.steps - last_would_count,
    }


class _UnfailingFile:
    """HDF5 crashes the process after a call to its file has failed. So the failure is kept from it, as `error`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._file, name)

        def call(*arguments: Any) -> Any:
            try:
                return 0 if self.error or self._file.closed else method(*arguments)
            except OSError as error:
                self.error = error
                return 0

        return call


class Dataset:
    """HDF5 works in a thread of its own, since a signal's exception would fail a call to the file just as well."""

    def __init__(self, file: IO[bytes], shapes: Shapes) -> None:
        self.attributes: dict[str, str | float] = {"layout_version": LAYOUT_VERSION}
        self._file, self._shapes, self._thread = _UnfailingFile(file), shapes, ThreadPoolExecutor(1)
        self._opened: Any = None
        self._arrays: dict[str, Any] = {}

    def _in_its_thread(self, work: Callable[..., object], *arguments: Any) -> None:
        try:
            self._thread.submit(work, *arguments).result()
        finally:
            if self._file.error:
                raise self._file.error

    def _open(self, episodes: int) -> None:
        import h5py

        self._opened, room = h5py.File(self._file, "w"), self._shapes.episode_limit + 1
        # Those methods read every array in the file as [episode, step, ...], so all else is in its attributes.
        for name, (shape, kind) in _fields(self._shapes).items():
            self._arrays[name] = self._opened.create_dataset(
                name, (episodes, room, *shape), kind, chunks=(1, room, *shape), compression=1
            )

    def _write(self, number: int, episode: Episode) -> None:
        for name, rows in _rows(episode, self._shapes).items():
            self._arrays[name][number, : len(rows)] = np.ascontiguousarray(rows, self._arrays[name].dtype)

    def _close(self) -> None:
        if self._opened:
            with self._opened:
                self._opened.attrs.update(self.attributes)

    def write(self, number: int, episode: Episode) -> None:
        self._in_its_thread(self._write, number, episode)

    @contextmanager
    def holding(self, episodes: int) -> Iterator[None]:
        with self._thread:
            try:
                self._in_its_thread(self._open, episodes)
                yield
            finally:
                self._in_its_thread(self._close)
