"""A folder that pysc2 takes for an installation of the game."""

import hashlib
import os
import shlex
import sys
import tempfile
from pathlib import Path

from emix_cli.base.errors import EmixError
from emix_cli.base.files import cache_folder, write_atomically
from emix_cli.envs.starcraft.installation import BINARY, SIMULATED_BUILD

MAIN = "from emix_cli.stand_in.server import main; main()"


def install(folder: Path, code: str = MAIN) -> Path:
    """Its program runs in this Python, whatever the variables of the one that starts it."""
    paths = [str(Path(each).resolve()) for each in sys.path if each]
    command = shlex.join([sys.executable, "-I", "-c", f"import sys; sys.path[:] = {paths!a}; {code}"])
    program = folder / "Versions" / f"Base{SIMULATED_BUILD}" / BINARY
    script = f'#!/bin/sh\nexec {command} "$@"\n'
    if not (program.exists() and program.read_bytes() == os.fsencode(script)):
        program.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(program, os.fsencode(script))
    program.chmod(0o755)
    return folder


def stand_in_folder() -> Path:
    """One for each installation of emix, in the user's cache."""
    name = hashlib.sha256(os.fsencode(os.pathsep.join([sys.executable, *sys.path]))).hexdigest()[:12]
    try:
        return install(cache_folder("stand-in", name))
    except (OSError, EmixError):
        return install(Path(tempfile.mkdtemp(prefix="emix-stand-in-")))
