"""Reading the files that `--config` names."""

from collections.abc import Sequence
from pathlib import Path

from emix_cli.spec.presets import Layer
from emix_cli.spec.pymarl_keys import KINDS_OF_TASK, MARKS_OF_A_CONFIG
from emix_cli.validation import read_yaml

Configs = Path | Sequence[Path] | None


def _rank(values: Layer) -> int:
    """PyMARL reads its default.yaml, then an environment's file, then an algorithm's."""
    if values.get("env") in KINDS_OF_TASK and not values.keys() & {"name", "learner"}:
        return 0 if values.keys() & MARKS_OF_A_CONFIG else 1
    return 2


def read_configs(configs: Configs) -> tuple[list[Layer], Path]:
    """Each file's settings, weakest first, and the folder in which a scenario file is looked for.

    A later file wins, except that PyMARL's files keep the order that they have there.
    """
    files = [(read_yaml(path), path.parent) for path in ([configs] if isinstance(configs, Path) else configs or ())]
    files.sort(key=lambda file: _rank(file[0]))
    folder = next((folder for values, folder in reversed(files) if values.get("map")), Path())
    return [values for values, _ in files], folder
