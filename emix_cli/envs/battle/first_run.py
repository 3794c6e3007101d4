"""The battle rules take longer to compile than all the other kernels, so on a first run another process does it."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numba

from emix_cli.envs.battle.rules.engine import play
from emix_cli.kernels.compiling import is_worth_caching

_COMPILE_RULES = "from emix_cli.envs.battle.env import compile_rules; compile_rules()"

_under_way: list[subprocess.Popen[bytes]] = []


@contextmanager
def compiling_rules() -> Iterator[Callable[[], object] | None]:
    """Gives what waits for that process, or None with one core or nothing to compile. It may be nested.

    The process only fills the cache. Whatever is not there afterwards is compiled when it is first called.
    """
    if _under_way or numba.config.NUMBA_NUM_THREADS == 1 or not is_worth_caching(play):
        yield _under_way[0].wait if _under_way else None
        return
    paths = [str(Path(__file__).parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]
    command, variables = (
        (sys.executable, "-P", "-c", _COMPILE_RULES),
        os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
    )
    with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as other:
        _under_way.append(other)
        try:
            yield other.wait
        finally:
            _under_way.clear()
            other.kill()
