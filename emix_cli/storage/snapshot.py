"""Snapshots for resuming. Episodes never change, so each is written once, in the chunk of the next snapshot."""

import math
import time
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch

from emix_cli.errors import UsageError
from emix_cli.experience.episode import Episode
from emix_cli.experience.store import ReplayStore
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.torch_files import load_torch_file, save_torch_file

FORMAT_VERSION = 2
SHORTEST_INTERVAL = 20.0
# Waiting this many times as long as the last snapshot took keeps their cost near 2.5% of the run.
INTERVAL_PER_COST = 40
CHUNK_EPISODES = 256
ARRAYS = "obs", "avail", "lifetimes", "state", "actions", "reward"


class Resumable(Protocol):
    episodes: int  # played so far
    store: ReplayStore

    def state(self) -> dict[str, Any]: ...

    def load_state(self, state: dict[str, Any]) -> None: ...

    def remember(self, episode: Episode) -> None: ...


def _as_tensors(episodes: Sequence[Episode]) -> dict[str, Any]:
    columns = {name: [torch.as_tensor(getattr(e, name)).cpu() for e in episodes] for name in ARRAYS}
    records = {name: np.concatenate([episode.records[name] for episode in episodes]) for name in episodes[0].records}
    return {
        "terminal": [episode.terminal for episode in episodes],
        "lengths": {name: [len(part) for part in parts] for name, parts in columns.items()},
        "arrays": {name: torch.cat(parts) for name, parts in columns.items()},
        "records": {name: torch.from_numpy(values) for name, values in records.items()},
    }


def _as_episodes(chunk: dict[str, Any]) -> list[Episode]:
    def split(joined: torch.Tensor, like: str) -> list[Any]:
        return [part.copy() for part in np.split(joined.numpy(), np.cumsum(chunk["lengths"][like])[:-1])]

    arrays = {name: split(chunk["arrays"][name], name) for name in ARRAYS}
    records = {name: split(joined, "obs") for name, joined in chunk.get("records", {}).items()}
    return [
        Episode(
            **{name: parts[number] for name, parts in arrays.items()},
            terminal=terminal,
            records={name: parts[number] for name, parts in records.items()},
        )
        for number, terminal in enumerate(chunk["terminal"])
    ]


class Snapshots:
    def __init__(self, folder: RunFolder, trainer: Resumable) -> None:
        self.folder, self.trainer = folder, trainer
        self.chunks: list[tuple[int, int]] = []  # the first episode's number, and one past the last's
        self.seconds_spent = 0.0
        self._due = time.monotonic() + SHORTEST_INTERVAL

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self, with_replay: bool = True) -> None:
        """New chunks first, then the state that lists them, and only then are old chunks removed."""
        started, trainer = time.monotonic(), self.trainer
        episodes = list(trainer.store.episodes) if with_replay else []
        oldest = trainer.episodes - len(episodes)
        chunks = [chunk for chunk in self.chunks if chunk[1] > oldest]
        self.folder.replay.mkdir(exist_ok=True)
        for first in range(chunks[-1][1] if chunks else oldest, trainer.episodes, CHUNK_EPISODES):
            part = episodes[first - oldest : first - oldest + CHUNK_EPISODES]
            chunks.append((first, first + len(part)))
            save_torch_file(self.folder.chunk(*chunks[-1]), _as_tensors(part))
        content = {"format_version": FORMAT_VERSION, "chunks": chunks, "stored": len(episodes), **trainer.state()}
        save_torch_file(self.folder.snapshot, content)
        self.chunks, wanted = chunks, {self.folder.chunk(*chunk) for chunk in chunks}
        for file in set(self.folder.replay.glob("*episodes-*.pt*")) - wanted:
            file.unlink()
        if not any(self.folder.replay.iterdir()):
            self.folder.replay.rmdir()
        cost = time.monotonic() - started
        self.seconds_spent += cost
        self._due = time.monotonic() + max(SHORTEST_INTERVAL, INTERVAL_PER_COST * cost)

    def restore(self) -> None:
        path = self.folder.snapshot
        content = load_torch_file(path, "a snapshot")
        try:
            if content["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{path} has the newer format {content['format_version']}; upgrade emix")
            self.trainer.load_state(content)
            self.chunks = [(int(first), int(end)) for first, end in content["chunks"]]
            oldest = self.trainer.episodes - content["stored"]
            for first, end in self.chunks:
                chunk = load_torch_file(self.folder.chunk(first, end), "a chunk of episodes", math.inf)
                for episode in _as_episodes(chunk)[max(oldest - first, 0) :]:
                    self.trainer.remember(episode)
        except UsageError:
            raise
        except (LookupError, TypeError, ValueError, RuntimeError, AttributeError):
            raise UsageError(f"{path} is damaged, or doesn't belong with {self.folder.spec}") from None
