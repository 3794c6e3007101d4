"""`emix run`"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emix_cli.base.errors import UsageError
from emix_cli.base.files import expanded
from emix_cli.cli.console import notify, stop_moving
from emix_cli.envs import SIMULATOR_VERSION

STARTUP = Path(__file__).parents[1] / "smac" / "startup"
OLDEST_PYTHON = 3, 7
WORDS = "A script and its arguments, as python takes them, with -m or -u too. A .sh script runs in bash."


def _script_in(words: list[str]) -> Path | None:
    """None for a module or a command."""
    rest = iter(words)
    for word in rest:
        if not (option := re.fullmatch(r"-([A-Za-z]*?)(?:([cmWX])(.*))?", word)):
            return Path(next(rest, "") if word == "--" else word)
        if deaf := set(option[1]) & set("EIS"):
            raise UsageError(f"with -{min(deaf)}, Python would not load emix's simulator; leave it out")
        if word == "-" or option[2] in ("c", "m"):
            return None
        if option[2] and not option[3]:
            next(rest, None)
    raise UsageError("name a script, or a module with -m")


def _interpreter(named: str) -> Path:
    """A program, or the folder of an environment. A link is kept, since a virtual environment depends on that."""
    path = expanded(named)
    if not (found := shutil.which("python", path=path / "bin") if path.is_dir() else shutil.which(path)):
        raise UsageError(f"there is no Python at {named}")
    try:
        ended = subprocess.run([found, "-V"], capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"{named} can't be run: {error}") from None
    version = re.match(r"Python (\d+)\.(\d+)", ended.stdout + ended.stderr)
    if not version or (int(version[1]), int(version[2])) < OLDEST_PYTHON:
        raise UsageError(f"--python needs Python 3.7 or newer, and {named} is {version[0] if version else 'no Python'}")
    return Path(found).absolute()


def _variables(python: Path | None, script: Path | None) -> dict[str, str]:
    from emix_cli.envs.starcraft.installation import game_folder
    from emix_cli.smac.project_maps import VARIABLE, map_folders
    from emix_cli.stand_in.folder import stand_in_folder

    def first(name: str, folder: Path) -> str:
        return os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))

    variables = {"PYTHONPATH": first("PYTHONPATH", STARTUP), "EMIX_FAST_PYTHON": "" if python else sys.prefix}
    # A launcher's own `python` is then the same one.
    variables["PATH"] = first("PATH", (python or Path(sys.executable)).parent)
    variables[VARIABLE] = json.dumps(map_folders([Path(), (script or Path()).parent, game_folder() / "Maps"]))
    return {**os.environ, **variables, "SC2PATH": str(stand_in_folder()), "EMIX_RUN_PID": str(os.getpid())}


def run_script(
    words: Annotated[list[str], Argument(metavar="SCRIPT [ARGS]...", help=WORDS, show_default=False)],
    python: Annotated[
        str | None, Option(metavar="PATH", help="Run it in this Python or environment, with its own smac and pysc2.")
    ] = None,
) -> None:
    """Run a project that was written for StarCraft II, unedited, with emix's simulator in place of the game."""
    if (script := _script_in(words)) and not script.exists():
        raise UsageError(f"there is no script at {script}")
    if python and os.name == "nt":
        raise UsageError("--python needs the stand-in game, which runs on Linux and macOS but not on Windows")
    interpreter = _interpreter(python) if python else None
    program = str(interpreter or sys.executable)
    if script and script.suffix == ".sh":
        program = shutil.which("bash") or "/bin/sh"
    variables = _variables(interpreter, script)
    stop_moving()
    notify(
        f"The game is emix's simulator here, version {SIMULATOR_VERSION}. Its results are not StarCraft II results.",
        "yellow",
    )
    if os.name == "nt":
        # Windows can't replace a process. Ctrl-C reaches the script itself, which decides when to end.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise Exit(subprocess.call([program, *words], env=variables))
    os.execve(program, [program, *words], variables)
