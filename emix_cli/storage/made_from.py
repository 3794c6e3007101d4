"""What a run is made from besides its settings: the user's code, its datasets, and the checkpoints that it uses."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from emix_cli.base.errors import UsageError
from emix_cli.base.files import expanded, write_atomically
from emix_cli.base.redaction import redacted
from emix_cli.envs.battle.opponents.names import is_checkpoint, is_class
from emix_cli.plugins.digest import DIGITS, code_digest, source_files
from emix_cli.spec.origin import Origin, has_changed_code
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import RunFolder, find_checkpoint

if TYPE_CHECKING:
    from emix_cli.storage.checkpoint import Checkpoint


def data_digest(paths: list[str]) -> str:
    """Of the files' contents, in their order."""
    digest = hashlib.sha256()
    for path in paths:
        if not Path(path).is_file():
            raise UsageError(f"there is no dataset at {path}")
        with Path(path).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:DIGITS]


def _digest_of(key: str, name: str) -> str:
    if key == "dataset":
        return data_digest(json.loads(name))
    if key != "init" and not (key == "opponent" and is_checkpoint(name)):
        return code_digest(name)
    from emix_cli.storage.checkpoint import load_checkpoint

    return load_checkpoint(Path(name)).digest


def _located(checkpoint: str) -> str:
    return str(find_checkpoint(expanded(checkpoint)).resolve())


def located_opponent(opponent: str | None) -> str | None:
    """A checkpoint is named by the whole path of its file."""
    return _located(opponent) if opponent and is_checkpoint(opponent) else opponent


def opponent_version(opponent: str | None) -> str | None:
    """A digest of its code or its weights. A built-in one has none."""
    return _digest_of("opponent", opponent) if opponent and (is_class(opponent) or is_checkpoint(opponent)) else None


def has_changed_opponent(opponent: str | None, origin: Origin) -> bool:
    return "opponent" in origin.made_from and origin.made_from["opponent"] != opponent_version(opponent)


def opponent_as_trained(opponent: str | None, origin: Origin, folder: RunFolder) -> str | None:
    """The run's own copy stands in for a checkpoint that has since been trained further, or deleted."""
    for file in (opponent, str(folder.opponent.resolve())) if is_checkpoint(opponent) else ():
        with suppress(UsageError):
            if not has_changed_opponent(file, origin):
                return file
    return opponent


def scored_opponent(checkpoint: "Checkpoint") -> str | None:
    """The opponent that a checkpoint is scored against, as it was in training."""
    folder = RunFolder((checkpoint.path or Path()).resolve().parent)
    return opponent_as_trained(checkpoint.spec.scored_task.opponent, checkpoint.spec.origin, folder)


def keep_opponent(spec: RunSpec, folder: RunFolder) -> str | None:
    """Returns the run's own copy of the checkpoint that it plays against, if it has such an opponent."""
    if not (spec.opponent and is_checkpoint(spec.opponent)):
        return None
    if not folder.opponent.exists():
        write_atomically(folder.opponent, Path(spec.opponent).read_bytes())
    if has_changed_opponent(copy := str(folder.opponent.resolve()), spec.origin):
        raise UsageError(f"{folder.opponent} is not the opponent that this run began with; delete it, and resume")
    return copy


def keep_code(spec: RunSpec, folder: RunFolder) -> None:
    """A copy of the user's method and agent, as the run first imported them."""
    for name in spec.own_code.values():
        for path, text in source_files(name).items():
            if not (copy := folder.code / path).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(copy, redacted(text.decode(errors="surrogateescape")).encode(errors="surrogateescape"))


def with_ingredients(spec: RunSpec, digest_of: Callable[[str, str], str] = _digest_of) -> RunSpec:
    """With a digest of each of them in its origin, as they are now."""
    files = {"init": spec.init and _located(spec.init), "opponent": located_opponent(spec.opponent)}
    datasets = [str(expanded(path).resolve()) for path in spec.dataset]
    names = spec.own_code | {"env": spec.env} | files | {"dataset": json.dumps(datasets) if datasets else None}
    if not (is_class(spec.opponent) or is_checkpoint(spec.opponent)):
        del names["opponent"]
    made_from = {key: digest_of(key, name) for key, name in names.items() if name}
    origin = spec.origin.model_copy(update={"made_from": made_from})
    return spec.model_copy(update={**files, "dataset": datasets, "origin": origin})


def all_with_ingredients(specs: list[RunSpec]) -> list[RunSpec]:
    """Each file is read once."""
    digest_of = cache(_digest_of)
    return [with_ingredients(spec, digest_of) for spec in specs]


def refuse_changed_code(spec: RunSpec, folder: RunFolder) -> None:
    if has_changed_opponent(opponent_as_trained(spec.opponent, spec.origin, folder), spec.origin):
        raise UsageError(
            f"the opponent {spec.opponent} has changed since this run began; put it back, or start a new run"
        )
    for key, name in (*spec.own_code.items(), ("env", spec.env)):
        if name and has_changed_code(spec.origin, key, name):
            copy = f" from {folder.code}" if key != "env" and folder.code.is_dir() else ""
            raise UsageError(
                f"the code of {name} has changed since this run began, in its file or in one that it imports; "
                f"put the code back{copy}, or start a new run, which --init can give this one's weights"
            )
