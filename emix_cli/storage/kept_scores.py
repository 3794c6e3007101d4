"""Scores that a report played, kept in the run folder so that the next report plays nothing."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.validation import Settings
from emix_cli.storage.checksums import read_json, write_sealed
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.summary import Score


class Trial(Settings):
    """All that decides a score, besides the weights and the run's own seed."""

    checkpoint: Literal["last", "best"]
    steps: int
    backend_version: str
    episodes: int
    action_noise: float = 0
    obs_noise: float = 0
    drop_agents: int = 0
    opponent: str | None = None  # in place of the run's own, with a digest of any code or weights
    team: str | None = None  # likewise, a digest of the teammates or the attack
    other_task: str | None = None  # a map's name, or a scenario's digest


class _Entry(Settings):
    trial: Trial
    weights: str  # a digest of the checkpoint
    score: Score


class _Kept(Settings):
    format_version: Literal[1] = 1
    scores: list[_Entry] = []


def _read(folder: RunFolder) -> _Kept:
    """What is missing or damaged is played again."""
    with suppress(UsageError, FileNotFoundError):
        return _Kept.checked(read_json(folder.scores))
    return _Kept()


def is_kept(folder: RunFolder, trial: Trial) -> bool:
    return any(entry.trial == trial for entry in _read(folder).scores)


def kept_or_played(folder: RunFolder, trial: Trial, play: Callable[[], Score]) -> Score:
    """A score outlasts its checkpoint, so that a study can be shared without them, but not a change to it."""
    kept = _read(folder)
    path = folder.best if trial.checkpoint == "best" else folder.latest
    weights = hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.exists() else None
    for entry in kept.scores:
        if entry.trial == trial and weights in (None, entry.weights):
            return entry.score
    if weights is None:
        raise EmixError(f"it has no {path.name} to play")
    score = play()
    entries = [
        *(entry for entry in kept.scores if entry.trial != trial),
        _Entry(trial=trial, weights=weights, score=score),
    ]
    lines = ",\n".join(json.dumps(entry.model_dump(exclude_defaults=True)) for entry in entries)
    # Someone else's study may be read-only, and can still be reported.
    with suppress(EmixError, OSError):
        write_sealed(folder.scores, ['"format_version": 1', f'"scores": [\n{lines}\n]'])
    return score
