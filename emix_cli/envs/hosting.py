"""The worker's side: a process that hosts a few environments and answers its parent's calls."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import resource_tracker, spawn
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

import numpy as np
import psutil
from numpy.typing import NDArray

from emix_cli.base.errors import EmixError
from emix_cli.base.status import notes_to
from emix_cli.base.streams import outlive_readers
from emix_cli.envs.scenes import Scene
from emix_cli.envs.shapes import Shapes
from emix_cli.plugins.imports import describe_exception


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
    is_judged: bool = False  # the environment said whether the battle was won
    rewards: tuple[float, ...] = ()  # each agent's own, after a step of an outside environment


class SingleEnv(Protocol):
    def shapes(self) -> Shapes: ...

    def version(self) -> str: ...

    def remarks(self) -> list[str]: ...

    def reset(self, seed: int) -> Moment: ...

    def step(self, actions: Sequence[int]) -> Moment: ...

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


@contextlib.contextmanager
def interrupts_blocked() -> Iterator[None]:
    """A worker inherits this, so Ctrl-C can't reach it while it is still importing."""
    if sys.platform == "win32":
        yield
        return
    # Starting this would lift the block.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def hashing_fixed() -> Iterator[None]:
    """A worker started in here orders a set of names as every other worker does, so its agents keep their seats."""
    before = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    command_line = spawn.get_command_line

    def heeding_variables(**options: Any) -> list[str]:
        others = {"-E": [], "-I": ["-s", "-P"]}
        return [word for given in command_line(**options) for word in others.get(given, [given])]

    if sys.flags.ignore_environment:
        # The worker would inherit -E, which pipx adds, and ignore the seed. It is denied the other variables instead.
        spawn.get_command_line = heeding_variables
        for name in before:
            del os.environ[name]
    os.environ["PYTHONHASHSEED"] = "0"
    try:
        yield
    finally:
        spawn.get_command_line = command_line
        del os.environ["PYTHONHASHSEED"]
        os.environ.update(before)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    kill_family(os.getpid())


def _watch_parent() -> None:
    """A thread can't act while C code holds the GIL, so a shell in our group waits for the parent's end too."""
    threading.Thread(target=_die_with_parent, daemon=True).start()
    if sys.platform != "win32" and (parent := multiprocessing.parent_process()):
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            ["/bin/sh", "-c", "read x; sleep 1; kill -9 0"], stdin=parent.sentinel, stdout=quiet, stderr=quiet
        )


def _packed(results: list[Any]) -> Any:
    """Moments travel as one, with an array for each field, since pickling costs by the object."""
    if isinstance(results[0], Moment):
        return Moment._make(map(np.array, zip(*results, strict=True)))
    return results


def _explain(error: Exception) -> EmixError:
    return error if isinstance(error, EmixError) else EmixError(f"the environment raised {describe_exception(error)}")


def serve(connection: Connection, make: Callable[[], SingleEnv]) -> None:
    """Answer each (method, {place: arguments}) with the results and any notes, or an error, until the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        # A group of its own, which holds all that it launches and doesn't get the terminal's Ctrl-C.
        os.setsid()
    signal.signal(signal.SIGTERM, lambda *_: kill_family(os.getpid()))
    _watch_parent()
    # Whatever an environment prints must not end up among the results.
    os.dup2(2, 1)
    outlive_readers()
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    envs: dict[int, SingleEnv] = {}
    notes: list[str] = []
    with contextlib.suppress(EOFError, ConnectionError), notes_to(notes.append):
        while True:
            method, calls = connection.recv()
            try:
                envs.update({place: make() for place in calls if place not in envs})
                results = [getattr(envs[place], method)(*given) for place, given in calls.items()]
                reply: object = _packed(results), notes
            except Exception as error:
                reply = _explain(error)
            connection.send(reply)
            notes.clear()
    for env in envs.values():
        with contextlib.suppress(Exception):
            env.close()
    sys.stdout.flush()
    kill_family(os.getpid())
