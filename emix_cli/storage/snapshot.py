"""Snapshots for resuming. Episodes never change, so each is written once, in the chunk of the next snapshot."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from emix_cli.base.errors import DamagedFile, UsageError
from emix_cli.base.status import note
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.episode import Episode
from emix_cli.experience.store import ReplayStore
from emix_cli.experience.tables import located, rows_at
from emix_cli.methods.method import Method
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.migrations import FORMAT_VERSION
from emix_cli.storage.migrations.records import upgraded_snapshot
from emix_cli.storage.migrations.training_state import upgraded_episode, with_kept_state
from emix_cli.storage.torch_files import load_torch_file, save_torch_file

SHORTEST_INTERVAL = 20.0
# Waiting this many times as long as the last snapshot took keeps their cost near 2.5% of the run.
INTERVAL_PER_COST = 40
MARK_INTERVAL_PER_COST = 100
# Saving copies a chunk twice, so large episodes go in smaller ones.
CHUNK_EPISODES, CHUNK_BYTES = 256, 50e6
ARRAYS = "obs", "avail", "lifetimes", "state", "actions", "reward"

# Of each chunk, the first episode's number and one past the last's.
Chunks = list[tuple[int, int]]


class Stored(NamedTuple):
    store: ReplayStore
    played: int  # episodes so far, in all stages
    shapes: Shapes


class Resumable(Protocol):
    @property
    def stores(self) -> list[Stored]:
        """One for each battle of a set."""

    @property
    def learner(self) -> Method: ...

    def state(self) -> dict[str, Any]: ...

    def load_state(self, state: dict[str, Any]) -> None: ...


def _as_tensors(episodes: Sequence[Episode]) -> dict[str, Any]:
    columns = {name: [getattr(episode, name) for episode in episodes] for name in ARRAYS}
    records = {name: np.concatenate([episode.records[name] for episode in episodes]) for name in episodes[0].records}
    was_attacked = any(episode.chosen is not None for episode in episodes)
    return {
        "terminal": [episode.terminal for episode in episodes],
        "lengths": {name: [len(part) for part in parts] for name, parts in columns.items()},
        "arrays": {name: rows_at(*located(parts)).cpu() for name, parts in columns.items()},
        "records": {name: torch.from_numpy(values) for name, values in records.items()},
        "own_state": {
            name: torch.from_numpy(np.stack([e.own_state[name] for e in episodes])) for name in episodes[0].own_state
        },
        "accounts": {
            name: torch.from_numpy(np.concatenate([e.accounts[name] for e in episodes]))
            for name in episodes[0].accounts
        },
        "chosen": torch.from_numpy(np.concatenate([e.choices for e in episodes])) if was_attacked else None,
    }


def _as_episodes(chunk: dict[str, Any]) -> list[Episode]:
    def split(joined: torch.Tensor, like: str) -> list[Any]:
        return [part.copy() for part in np.split(joined.numpy(), np.cumsum(chunk["lengths"][like])[:-1])]

    arrays = {name: split(chunk["arrays"][name], name) for name in ARRAYS}
    records = {name: split(joined, "obs") for name, joined in chunk.get("records", {}).items()}
    accounts = {name: split(joined, "reward") for name, joined in chunk.get("accounts", {}).items()}
    chosen = None if chunk.get("chosen") is None else split(chunk["chosen"], "actions")
    return [
        Episode(
            **{name: parts[number] for name, parts in arrays.items()},
            terminal=terminal,
            accounts={name: parts[number] for name, parts in accounts.items()},
            chosen=chosen[number] if chosen else None,
            records={name: parts[number] for name, parts in records.items()},
            own_state={name: each[number].numpy().copy() for name, each in chunk.get("own_state", {}).items()},
        )
        for number, terminal in enumerate(chunk["terminal"])
    ]


def _copied(value: Any) -> Any:
    """Onto the CPU, so that saving it needs nothing of a GPU that has run out of memory."""
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", copy=True)
    if isinstance(value, dict):
        return {key: _copied(part) for key, part in value.items()}
    return [_copied(part) for part in value] if isinstance(value, list) else value


class _Mark(NamedTuple):
    state: dict[str, Any]
    stores: list[tuple[list[Episode], int]]  # the episodes of each, and how many it has been given


class Snapshots:
    """What is saved is the latest mark: a copy made between rounds. So a run can be cut short at any moment."""

    def __init__(self, folder: RunFolder, trainer: Resumable) -> None:
        self.folder, self.trainer = folder, trainer
        self._chunks: dict[int, Chunks] = defaultdict(list)  # of each store
        self.seconds_spent = 0.0
        self._mark: _Mark | None = None
        self._is_whole = True
        self._due, self._mark_due = time.monotonic() + SHORTEST_INTERVAL, 0.0

    def mark(self) -> None:
        started, trainer = time.monotonic(), self.trainer
        self._mark = _Mark(_copied(trainer.state()), [(list(s.episodes), n) for s, n, _ in trainer.stores])
        cost = time.monotonic() - started
        self.seconds_spent += cost
        self._mark_due = started + MARK_INTERVAL_PER_COST * cost

    @contextmanager
    def changing(self) -> Iterator[None]:
        """If it is cut short, the state stays half changed."""
        self._is_whole = False
        yield
        self._is_whole = True

    def save_at_a_stop(self) -> None:
        if self._mark and self._is_whole:
            self.mark()
        self.save()

    def after_round(self) -> None:
        is_due = time.monotonic() >= self._due
        if is_due or time.monotonic() >= self._mark_due:
            self.mark()
        if is_due:
            self.save()

    def _save_episodes(self, battle: int, episodes: list[Episode], played: int) -> Chunks:
        oldest = played - len(episodes)
        chunks = [chunk for chunk in self._chunks[battle] if chunk[1] > oldest]
        store = self.trainer.stores[battle].store
        size = min(math.ceil(CHUNK_BYTES * max(len(store), 1) / max(store.nbytes, 1)), CHUNK_EPISODES)
        for first in range(chunks[-1][1] if chunks else oldest, played, size):
            part = episodes[first - oldest : first - oldest + size]
            chunks.append((first, first + len(part)))
            save_torch_file(self.folder.chunk(*chunks[-1], battle), _as_tensors(part))
        return chunks

    def save(self, with_replay: bool = True) -> None:
        """New chunks first, then the state that lists them, and only then are old chunks removed."""
        if self._mark is None:
            return
        started, (state, stores) = time.monotonic(), self._mark
        stores = stores if with_replay else [([], played) for _, played in stores]
        self.folder.replay.mkdir(exist_ok=True)
        chunks = [self._save_episodes(battle, *each) for battle, each in enumerate(stores)]
        first, *others = ({"chunks": own, "stored": len(each[0])} for own, each in zip(chunks, stores, strict=True))
        save_torch_file(
            self.folder.snapshot, {"format_version": FORMAT_VERSION, **first, "other_stores": others, **state}
        )
        self._chunks.update(enumerate(chunks))
        wanted = {self.folder.chunk(*chunk, battle) for battle, own in enumerate(chunks) for chunk in own}
        for file in set(self.folder.replay.glob("*episodes-*.pt*")) - wanted:
            file.unlink()
        if not any(self.folder.replay.iterdir()):
            self.folder.replay.rmdir()
        cost = time.monotonic() - started
        self.seconds_spent += cost
        self._due = time.monotonic() + max(SHORTEST_INTERVAL, INTERVAL_PER_COST * cost)

    def restore(self) -> bool:
        """Returns whether all of its episodes were there."""
        path, remedy = self.folder.snapshot, f"Delete it, and the run goes on from {self.folder.latest.name}"
        try:
            content = load_torch_file(path, "a snapshot")
        except DamagedFile as error:
            raise DamagedFile(f"{error}. {remedy}") from None
        try:
            if content["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{path} has the newer format {content['format_version']}; upgrade emix")
            self.trainer.load_state(with_kept_state(upgraded_snapshot(content), self.trainer.learner))
            lists = enumerate([content, *content.get("other_stores", ())])
            are_whole = [self._restore_episodes(battle, each["chunks"], each["stored"]) for battle, each in lists]
            return all(are_whole)
        except (UsageError, torch.OutOfMemoryError):
            raise
        except (LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
            if "CUDA" in str(error):
                raise
            raise DamagedFile(f"{path} is damaged, or doesn't belong with {self.folder.spec}. {remedy}") from None

    def _restore_episodes(self, battle: int, listed: Chunks, stored: int) -> bool:
        (store, played, shapes), chunks = self.trainer.stores[battle], [(int(a), int(b)) for a, b in listed]
        oldest, self._chunks[battle] = played - stored, chunks
        for first, end in chunks:
            if not (path := self.folder.chunk(first, end, battle)).exists():
                note(f"{path} is missing, so the run goes on without its {end - max(first, oldest):,} episodes.")
                # The rest get new numbers, and so are written again.
                self._chunks[battle] = []
                continue
            try:
                episodes = _as_episodes(load_torch_file(path, "a chunk of episodes", math.inf))
            except DamagedFile as error:
                raise DamagedFile(f"{error}. Delete it, and the run goes on without those episodes") from None
            for episode in episodes[max(oldest - first, 0) :]:
                store.add(upgraded_episode(episode, shapes))
        return self._chunks[battle] == chunks
