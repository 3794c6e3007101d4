"""The .SC2Map files of a project that `emix run` runs. One of those takes the place of the map of its name."""

import hashlib
import json
import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from emix_cli.base.errors import UsageError
from emix_cli.envs.starcraft.installation import SMACV2_MAP

if TYPE_CHECKING:
    from emix_cli.envs.battle.scenario.scenario import Scenario

# It lists the folders that hold such files.
VARIABLE = "EMIX_MAP_FOLDERS"
MOST_FOLDERS = 50_000
SMACV2_DIGEST = "c6dc0ce9eb59"


def map_folders(roots: Iterable[Path]) -> list[str]:
    """Hidden folders and Python environments are not the project's."""
    found = set()
    for root in set(map(Path.resolve, roots)):
        for folder, inner, files in islice(os.walk(root), MOST_FOLDERS):
            is_an_environment = "pyvenv.cfg" in files or "conda-meta" in inner
            inner[:] = [] if is_an_environment else sorted(name for name in inner if not name.startswith((".", "__")))
            if any(name.endswith(".SC2Map") for name in files):
                found.add(folder)
    return sorted(found)


def _files_named(name: str) -> list[Path]:
    files = (Path(folder, f"{name}.SC2Map") for folder in json.loads(os.environ.get(VARIABLE, "[]")))
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113


def is_smacv2s(name: str, content: bytes) -> bool:
    """Whether it is the empty map on which SMACv2 creates its armies. Any edited copy is not."""
    copies = [content] if content else [file.read_bytes() for file in _files_named(name)]
    digests = {hashlib.sha256(copy).hexdigest()[:12] for copy in copies}
    return digests == {SMACV2_DIGEST} or (not copies and name == SMACV2_MAP)


def project_battle(name: str) -> "Scenario":
    from emix_cli.envs.battle.scenario.finding import find_scenario, read_battle

    files = _files_named(name)
    first, *others = map(read_battle, files) if files else [find_scenario(name)]
    if any(other != first for other in others):
        raise UsageError(f"{' and '.join(map(str, files))} are different battles of one name; remove or rename one")
    return first
