"""`emix export`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from emix_cli.cli.console import say
from emix_cli.cli.options import CheckpointPath
from emix_cli.files import check_output


def export_agent(
    path: CheckpointPath, out: Annotated[Path, Option(metavar="FILE", help="The file to write.")] = Path("agent.th")
) -> None:
    """Write a checkpoint's agent as an agent.th that PyMARL loads."""
    from emix_cli.storage.folder import find_checkpoint

    path = find_checkpoint(path)
    check_output(out, path)

    from emix_cli.storage import pymarl
    from emix_cli.storage.checkpoint import load_checkpoint

    pymarl.export_agent(load_checkpoint(path), out)
    say(f"Wrote {out}.")
