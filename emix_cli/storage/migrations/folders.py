"""What earlier releases left in a run folder and beside it."""

import re
from pathlib import Path

from emix_cli.base.outputs import entries_beside

# Format 3 trained a warm-up as a run of its own, in this folder, and scored it on the smaller battle.
OLD_WARM_UP = "warm_up"


def is_an_old_warm_up(path: Path) -> bool:
    return path.name == OLD_WARM_UP and any((path.parent / name).is_file() for name in ("spec.yaml", "resume.pt"))


def where_it_trained(run: Path) -> Path:
    """The folder with a run's snapshot and checkpoints. That is its own, once this release has trained it."""
    has_trained = any((run / name).exists() for name in ("resume.pt", "ckpt.pt", "best.pt"))
    return run if has_trained or not (run / OLD_WARM_UP).is_dir() else run / OLD_WARM_UP


def is_an_unlisted_link_of_ours(link: Path, runs: Path) -> bool:
    """Formats 1 and 2 kept no list of their links, each of which leads into a run folder with a default name."""
    if any(entry.startswith("link ") for entry in entries_beside(link)):
        return False
    run = (target := link.readlink()).parent
    has_default_name = run.resolve().parent == runs.resolve() and bool(re.search(r"-seed\d+-\d{8}-\d{6}", run.name))
    return target.name == link.name and has_default_name
