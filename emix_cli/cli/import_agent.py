"""`emix import`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emix_cli.cli.console import say
from emix_cli.errors import command
from emix_cli.files import check_output


def import_agent(
    file: Annotated[Path, Argument(help="An agent.th, the same under another suffix, or an .npz.")],
    map_name: Annotated[str, Option("--map", help="The map that it was trained on.")],
    out: Annotated[Path, Option(metavar="CKPT", help="The checkpoint to write.")],
) -> None:
    """Turn a PyMARL agent into a checkpoint. No code in the file is run."""
    from emix_cli.envs.tasks import map_settings

    map_settings(map_name)
    check_output(out, file)

    from emix_cli.storage import pymarl

    pymarl.import_agent(file, map_name).save(out)
    say(f"Wrote {out}. Next:")
    say("  " + command("evaluate", out))
