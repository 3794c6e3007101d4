"""The checkpoints that come with emix."""

from pathlib import Path

from emix_cli.base.errors import known_name

PREFIX, FOLDER = "pretrained:", Path(__file__).parents[1] / "pretrained"


def is_pretrained(name: object) -> bool:
    return str(name).lower().startswith(PREFIX)


def pretrained_file(name: object) -> Path:
    shipped = [file.stem for file in FOLDER.glob("*.pt")]
    return FOLDER / f"{known_name('pretrained checkpoint', str(name)[len(PREFIX) :], shipped)}.pt"


def pretrained_name(file: Path) -> str | None:
    """A run records this in place of the path, which differs from one installation to the next."""
    return PREFIX + file.stem if file.resolve().parent == FOLDER.resolve() else None
