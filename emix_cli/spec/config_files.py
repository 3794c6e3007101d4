"""Reading the files that `--config` names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emix_cli.base.files import expanded
from emix_cli.base.pretrained import is_pretrained
from emix_cli.base.validation import read_yaml
from emix_cli.envs.battle.opponents.names import JOINER, is_a_path
from emix_cli.envs.battle.scenario.finding import is_scenario_file, is_scenario_folder, with_weight, written_members
from emix_cli.envs.team_names import is_a_teammates_path, pool_members
from emix_cli.spec.presets import Layer
from emix_cli.spec.pymarl_keys import KINDS_OF_TASK, MARKS_OF_A_CONFIG

Configs = Path | Sequence[Path] | None


def dataset_paths(value: Any) -> Any:
    """Text may name several files, with a comma or a plus sign after each one's suffix."""
    if not isinstance(value, str | Path):
        return [] if value is None else [*map(str, value)] if isinstance(value, list | tuple) else value
    return re.split(r"(?i)(?:(?<=\.h5)|(?<=\.hdf5)) *[,+] *", str(value))


def _joined(folder: Path, name: str) -> str:
    # Unlike Path's, this join keeps the "./" that tells a folder from a script's name.
    return name if is_pretrained(name) else os.path.join(folder, expanded(name))  # noqa: PTH118


def located(key: str, value: Any, folder: Path) -> Any:
    """A path in a file is relative to that file, which lies in `folder`. Any other value is given back."""
    if key == "dataset" and isinstance(paths := dataset_paths(value), list):
        return [str(folder / expanded(path)) for path in paths]
    if key == "teammates" and (members := pool_members(value, folder)):
        return [_joined(folder, name) if is_a_teammates_path(name, folder) else name for name in members]
    if not (isinstance(value, str) and value):
        return value
    if key in ("map", "env_args.map_name"):
        return JOINER.join(
            with_weight(
                _joined(folder, name) if is_scenario_file(name) or is_scenario_folder(name, folder) else name, weight
            )
            for name, weight in written_members(value, folder)
        )
    return _joined(folder, value) if key == "init" or (key == "opponent" and is_a_path(value, folder)) else value


def _with_paths(values: Layer, folder: Path, prefix: str = "") -> Layer:
    return {
        key: _with_paths(value, folder, "env_args.")
        if key == "env_args" and isinstance(value, dict)
        else value
        if key == "map" and values.get("scenarios")
        else located(f"{prefix}{key}", value, folder)
        for key, value in values.items()
    }


def _rank(values: Layer) -> int:
    """PyMARL reads its default.yaml, then an environment's file, then an algorithm's."""
    if values.get("env") in KINDS_OF_TASK and not values.keys() & {"name", "learner"}:
        return 0 if values.keys() & MARKS_OF_A_CONFIG else 1
    return 2


def read_configs(configs: Configs) -> list[Layer]:
    """Each file's settings, weakest first. A later file wins, except that PyMARL's keep the order they have there."""
    paths = [configs] if isinstance(configs, Path) else configs or ()
    return sorted((_with_paths(read_yaml(path), path.parent) for path in paths), key=_rank)
