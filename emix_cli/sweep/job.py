"""One run of a sweep, in a process of its own: train or resume it, score it, and write its summary."""

import _thread
import json
import os
import signal
import sys
import threading
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emix_cli.base.errors import EmixError
from emix_cli.base.files import write_atomically
from emix_cli.base.redaction import redacted
from emix_cli.base.secrets import revealed
from emix_cli.base.status import notes_to
from emix_cli.base.streams import outlive_readers
from emix_cli.evaluation.summaries import summarise
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import stored_spec
from emix_cli.training.launch import resumed_run
from emix_cli.training.stopping import Stopped, StopRequests

THREAD_POOLS = "OMP", "MKL", "OPENBLAS", "NUMBA", "NUMEXPR"


def thread_limits(threads: int) -> dict[str, str]:
    """Environment variables, since each pool is sized when its library loads."""
    return {f"{pool}_NUM_THREADS": str(threads) for pool in THREAD_POOLS} | {"VECLIB_MAXIMUM_THREADS": str(threads)}


def _log(text: str) -> None:
    sys.stderr.write(f"note: {text}\n")


@dataclass(frozen=True)
class Job:
    path: str
    changes: dict[str, Any]  # to the stored spec, as in `emix train --resume`
    episodes: int
    jobs_on_its_gpu: int = 1

    def run(self) -> bool:
        """On a failure, leave the cause in the run folder and return False."""
        folder = RunFolder(Path(self.path))
        try:
            from emix_cli.experience.devices import share_gpu_among

            share_gpu_among(self.jobs_on_its_gpu)
            with notes_to(_log), resumed_run(folder.path, self.changes, waits=True) as launch:
                # So that this process knows the secrets, and can strike them from its log.
                revealed(launch.spec.flat())
                launch.train()
                summarise(
                    folder,
                    RunSpec.from_flat(stored_spec(folder), trusted=True),
                    self.episodes,
                    [*launch.spec.own_code.values()],
                ).save(folder.summary)
        except Exception as error:
            cause = str(error) if isinstance(error, EmixError) else f"{type(error).__name__}: {error}"
            sys.stderr.write(redacted(traceback.format_exc()))
            write_atomically(folder.failure, redacted(cause).encode(errors="backslashreplace"))
            return False
        return True


def _input_set_aside() -> int:
    """On Windows, a library that loads waits for any read of the standard input to end, which ours never does."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _stop_when_input_closes(pipe: int) -> None:
    """The sweep closes it to stop us, and so does its death. Unlike a signal, this lets a job save on Windows too."""
    os.read(pipe, 1)
    _thread.interrupt_main(signal.SIGTERM)


if __name__ == "__main__":
    outlive_readers()
    try:
        with StopRequests().listening():
            threading.Thread(target=_stop_when_input_closes, args=[_input_set_aside()], daemon=True).start()
            sys.exit(not Job(**json.loads(sys.argv[1])).run())
    except Stopped as stop:
        sys.exit(128 + stop.signal_number)
