"""What earlier releases left in a run folder and beside it."""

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


def has_no_list_of_links(link: Path) -> bool:
    """Formats 1 and 2 kept none, so there a link is known only by where it leads."""
    return not any(entry.startswith("link ") for entry in entries_beside(link))
