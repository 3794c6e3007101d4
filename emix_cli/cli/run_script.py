"""`emix run`"""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from emix_cli.base.errors import UsageError
from emix_cli.cli.console import notify, stop_moving
from emix_cli.envs import SIMULATOR_VERSION

STARTUP = Path(__file__).parents[1] / "smac" / "startup"


def run_script(
    script: Annotated[Path, Argument(help="A Python script that imports smac or smacv2.", show_default=False)],
    arguments: Annotated[list[str] | None, Argument(metavar="[ARGS]...", help="These go to the script.")] = None,
) -> None:
    """Run a Python script, unedited, with emix's simulator in place of the smac and smacv2 packages."""
    if not script.is_file():
        raise UsageError(f"there is no script at {script}")
    stop_moving()
    notify(
        f"smac and smacv2 are emix's simulator here, version {SIMULATOR_VERSION}. "
        "Their results are not StarCraft II results.",
        "yellow",
    )
    paths = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))
    command, variables = [sys.executable, "--", str(script), *(arguments or [])], os.environ | {"PYTHONPATH": paths}
    if os.name == "nt":
        # Windows can't replace a process. Ctrl-C reaches the script itself, which decides when to end.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise Exit(subprocess.call(command, env=variables))
    os.execve(sys.executable, command, variables)
