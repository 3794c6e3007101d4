"""The worker's side: a process that hosts a few environments and answers its parent's calls."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple, Protocol

import numpy as np
import psutil
from numpy.typing import NDArray

from emix_cli.envs.scenes import Scene
from emix_cli.envs.shapes import Shapes
from emix_cli.errors import EmixError
from emix_cli.imports import describe_exception


class Moment(NamedTuple):
    """One environment's part of a `Timestep`."""

    obs: NDArray[np.float32]
    state: NDArray[np.float32]
    avail: NDArray[np.bool_]
    alive: NDArray[np.bool_]
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    won: bool = False
    lost: bool = False


class SingleEnv(Protocol):
    def shapes(self) -> Shapes: ...

    def version(self) -> str: ...

    def reset(self, seed: int) -> Moment: ...

    def step(self, actions: NDArray[np.int64]) -> Moment: ...

    def scenes(self) -> Sequence[Scene]: ...

    def close(self) -> None: ...


def kill_family(pid: int) -> None:
    """End a worker and whatever it launched, such as a game, even if the worker is already dead."""
    with contextlib.suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                child.kill()
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    with contextlib.suppress(psutil.Error):
        psutil.Process(pid).kill()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    kill_family(os.getpid())


def _explain(error: Exception) -> EmixError:
    return error if isinstance(error, EmixError) else EmixError(f"the environment raised {describe_exception(error)}")


def serve(connection: Connection, make: Callable[[], SingleEnv]) -> None:
    """Answer each (method, {place: arguments}) with {place: result} or an error, until the pipe closes."""
    if sys.platform != "win32":
        # A group of its own, which holds all that it launches and doesn't get the terminal's Ctrl-C.
        os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: kill_family(os.getpid()))
    threading.Thread(target=_die_with_parent, daemon=True).start()
    # Whatever an environment prints must not end up among the results.
    os.dup2(2, 1)
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    envs: dict[int, SingleEnv] = {}
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            method, calls = connection.recv()
            try:
                envs.update({place: make() for place in calls if place not in envs})
                reply: object = {place: getattr(envs[place], method)(*given) for place, given in calls.items()}
            except Exception as error:
                reply = _explain(error)
            connection.send(reply)
    for env in envs.values():
        with contextlib.suppress(Exception):
            env.close()
    sys.stdout.flush()
    kill_family(os.getpid())
