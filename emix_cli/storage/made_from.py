"""What a run is made from besides its settings: the user's code, its datasets, and the checkpoints that it uses."""

import hashlib
import json
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emix_cli.base.errors import UsageError
from emix_cli.base.files import expanded, write_atomically
from emix_cli.base.pretrained import pretrained_name
from emix_cli.base.redaction import redacted
from emix_cli.envs.battle.opponents.names import is_checkpoint, is_class
from emix_cli.envs.team_names import OTHERS, described
from emix_cli.plugins.digest import DIGITS, code_digest, source_files
from emix_cli.spec.origin import Origin, has_changed_code
from emix_cli.spec.presets import digest
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import RunFolder, find_checkpoint

if TYPE_CHECKING:
    from emix_cli.storage.checkpoint import Checkpoint


def data_digest(paths: list[str]) -> str:
    """Of the files' contents, in their order."""
    hashed = hashlib.sha256()
    for path in paths:
        if not Path(path).is_file():
            raise UsageError(f"there is no dataset at {path}")
        with Path(path).open("rb") as file:
            hashed.update(hashlib.file_digest(file, "sha256").digest())
    return hashed.hexdigest()[:DIGITS]


def _digest_of(key: str, name: str) -> str:
    if key == "dataset":
        return data_digest(json.loads(name))
    if key == "teammates":
        return digest(
            [_digest_of("opponent", each) if _is_the_users(each) else each for each in json.loads(name)], DIGITS
        )
    if key != "init" and not (key == "opponent" and is_checkpoint(name)):
        return code_digest(name)
    from emix_cli.storage.checkpoint import load_checkpoint

    return load_checkpoint(Path(name)).digest


def _located(checkpoint: str) -> str:
    file = find_checkpoint(expanded(checkpoint))
    return pretrained_name(file) or str(file.resolve())


# The functions below take one of `OTHERS`: its key, and its value, which for teammates is a list.


def _members(value: Any) -> list[str]:
    return value if isinstance(value, list) else [value] if value else []


def _is_the_users(name: str) -> bool:
    return is_class(name) or is_checkpoint(name)


def _with_checkpoints(value: Any, replace: Callable[[int, str], str]) -> Any:
    members = [replace(number, name) if is_checkpoint(name) else name for number, name in enumerate(_members(value))]
    return members if isinstance(value, list) else members[0] if members else value


def _copies(key: str, value: Any, folder: RunFolder) -> Any:
    return _with_checkpoints(
        value, lambda n, _: str((folder.teammate(n) if key == "teammates" else folder.opponent).resolve())
    )


def located_other(value: Any) -> Any:
    """A checkpoint is named by the whole path of its file."""
    return _with_checkpoints(value, lambda _, name: _located(name))


def version_of(key: str, value: Any, digest_of: Callable[[str, str], str] = _digest_of) -> str | None:
    """A digest of its code and its weights. One that is built in has none."""
    if not any(map(_is_the_users, _members(value))):
        return None
    return digest_of(key, json.dumps(value) if isinstance(value, list) else value)


def has_changed_other(key: str, value: Any, origin: Origin) -> bool:
    return key in origin.made_from and origin.made_from[key] != version_of(key, value)


def as_trained(key: str, value: Any, origin: Origin, folder: RunFolder) -> Any:
    """The run's own copies stand in for checkpoints that have since been trained further, or deleted."""
    for files in (value, _copies(key, value, folder)) if any(map(is_checkpoint, _members(value))) else ():
        with suppress(UsageError):
            if not has_changed_other(key, files, origin):
                return files
    return value


def scored_others(checkpoint: "Checkpoint", but: Container[str] = ()) -> dict[str, Any]:
    """The opponent and the teammates that a checkpoint is scored with, as they were in training."""
    folder, spec = RunFolder((checkpoint.path or Path()).resolve().parent), checkpoint.spec
    named = {"opponent": spec.scored_task.opponent, "teammates": spec.teammates}
    return {key: as_trained(key, value, spec.origin, folder) for key, value in named.items() if key not in but}


def keep_others(spec: RunSpec, folder: RunFolder) -> dict[str, Any]:
    """Returns its opponent and its teammates, with the run's own copies of those that are checkpoints."""
    kept = {key: _copies(key, getattr(spec, key), folder) for key in ("opponent", "teammates")}
    for key, copies in kept.items():
        files = {
            Path(c): name
            for c, name in zip(_members(copies), _members(getattr(spec, key)), strict=True)
            if is_checkpoint(name)
        }
        for copy, name in files.items():
            if not copy.exists():
                write_atomically(copy, find_checkpoint(Path(name)).read_bytes())
        if files and has_changed_other(key, copies, spec.origin):
            named = " or ".join(map(str, files))
            raise UsageError(
                f"{named} is not the {key.removesuffix('s')} that this run began with; delete it, and resume"
            )
    return kept


def keep_code(spec: RunSpec, folder: RunFolder) -> None:
    """A copy of the user's method and agent, as the run first imported them."""
    for name in spec.own_code.values():
        for path, text in source_files(name).items():
            if not (copy := folder.code / path).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(copy, redacted(text.decode(errors="surrogateescape")).encode(errors="surrogateescape"))


def with_ingredients(spec: RunSpec, digest_of: Callable[[str, str], str] = _digest_of) -> RunSpec:
    """With a digest of each of them in its origin, as they are now."""
    files = {"init": spec.init and _located(spec.init)} | {key: located_other(getattr(spec, key)) for key in OTHERS}
    datasets = [str(expanded(path).resolve()) for path in spec.dataset]
    names = spec.own_code | {
        "env": spec.env,
        "init": files["init"],
        "dataset": json.dumps(datasets) if datasets else None,
    }
    made_from = {key: digest_of(key, name) for key, name in names.items() if name}
    made_from |= {key: version for key in OTHERS if (version := version_of(key, files[key], digest_of))}
    origin = spec.origin.model_copy(update={"made_from": made_from})
    return spec.model_copy(update={**files, "dataset": datasets, "origin": origin})


def all_with_ingredients(specs: list[RunSpec]) -> list[RunSpec]:
    """Each file is read once."""
    digest_of = cache(_digest_of)
    return [with_ingredients(spec, digest_of) for spec in specs]


def refuse_changed_code(spec: RunSpec, folder: RunFolder) -> None:
    for key in OTHERS:
        if has_changed_other(key, as_trained(key, value := getattr(spec, key), spec.origin, folder), spec.origin):
            raise UsageError(
                f"{described(key, value)} has changed since this run began; put it back, or start a new run"
            )
    for key, name in (*spec.own_code.items(), ("env", spec.env)):
        if name and has_changed_code(spec.origin, key, name):
            copy = f" from {folder.code}" if key != "env" and folder.code.is_dir() else ""
            raise UsageError(
                f"the code of {name} has changed since this run began, in its file or in one that it imports; "
                f"put the code back{copy}, or start a new run, which --init can give this one's weights"
            )
