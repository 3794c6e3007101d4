"""`emix export`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from emix_cli.base.outputs import Output
from emix_cli.cli.console import say
from emix_cli.cli.options import CheckpointPath, Force


def export_agent(
    path: CheckpointPath,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")] = Path("agent.th"),
    force: Force = False,
) -> None:
    """Write a checkpoint's agent as an agent.th that PyMARL loads."""
    from emix_cli.storage.folder import find_checkpoint

    path = find_checkpoint(path)
    output = Output(out, force, path, is_precious=True)

    from emix_cli.storage import pymarl
    from emix_cli.storage.checkpoint import load_checkpoint

    output.write(pymarl.exported_agent(load_checkpoint(path)))
    say(f"Wrote {out}.")
