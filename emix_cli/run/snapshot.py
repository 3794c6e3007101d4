"""Snapshots for resuming. Episodes never change, so each is written once, in the chunk of the next snapshot."""

import math
import time
from typing import Any

import numpy as np
import torch

from emix_cli.errors import UsageError
from emix_cli.experience.episode import Episode
from emix_cli.run.folder import RunFolder
from emix_cli.run.torch_files import load_torch_file, save_torch_file
from emix_cli.run.trainer import Trainer

FORMAT_VERSION = 1
SHORTEST_INTERVAL = 20.0
# Waiting this many times as long as the last snapshot took keeps their cost near 2.5% of the run.
INTERVAL_PER_COST = 40
CHUNK_EPISODES = 256


def _as_tensors(episodes: list[Episode]) -> dict[str, Any]:
    columns = {name: [torch.as_tensor(getattr(e, name)).cpu() for e in episodes] for name in Episode._fields[:-1]}
    return {
        "terminal": [episode.terminal for episode in episodes],
        "lengths": {name: [len(part) for part in parts] for name, parts in columns.items()},
        "arrays": {name: torch.cat(parts) for name, parts in columns.items()},
    }


def _as_episodes(chunk: dict[str, Any]) -> list[Episode]:
    columns = [np.split(chunk["arrays"][n].numpy(), np.cumsum(chunk["lengths"][n])[:-1]) for n in Episode._fields[:-1]]
    return [Episode._make([*map(np.copy, row), end]) for *row, end in zip(*columns, chunk["terminal"], strict=True)]


class Snapshots:
    def __init__(self, folder: RunFolder, trainer: Trainer) -> None:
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
