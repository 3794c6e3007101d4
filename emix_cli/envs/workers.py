"""Environments in worker processes, behind the batched interface."""

import multiprocessing
import multiprocessing.connection
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import EmixError
from emix_cli.base.status import doing, note
from emix_cli.envs.base import Accounts, Timestep
from emix_cli.envs.hosting import SingleEnv, hashing_fixed, interrupts_blocked, kill_family, serve
from emix_cli.envs.scenes import Scene

# Starting Python and importing an environment's libraries.
START_UP_SECONDS = 30
CLOSING_SECONDS = 4
SECONDS_TO_AWAIT_A_STOP = 1


class WorkerEnv:
    """`size` environments, dealt out to `processes` workers. No call waits longer than `timeout` seconds."""

    def __init__(self, make: Callable[[], SingleEnv], size: int, processes: int, timeout: float) -> None:
        self.size, self.timeout = size, timeout
        self._pipes: list[Any] = []
        self._workers: list[Any] = []
        self.reports_wins = False  # so far
        context = multiprocessing.get_context("spawn")
        try:
            for _ in range(min(processes, size)):
                ours, theirs = context.Pipe()
                worker = context.Process(target=serve, args=(theirs, make), daemon=True)
                with interrupts_blocked(), hashing_fixed():
                    worker.start()
                theirs.close()
                self._pipes.append(ours)
                self._workers.append(worker)
            with doing("Starting the environments"):
                self.shapes = self.call("shapes", dict.fromkeys(range(size), ()), START_UP_SECONDS)[0]
        except BaseException:
            self.close()
            raise
        self.timestep = Timestep.empty(size, self.shapes)
        self._rewards = np.zeros(self.timestep.alive.shape, np.float32)

    @property
    def version(self) -> str:
        return str(self.call("version", {0: ()})[0])

    def remarks(self) -> list[str]:
        return list(self.call("remarks", {0: ()})[0])

    def call(self, method: str, arguments: dict[int, tuple[Any, ...]], grace: float = 0) -> dict[int, Any]:
        """Call a method of several environments at once, and return the results by place."""
        answers = self._ask(method, arguments, grace)
        return {place: result for places, results in answers for place, result in zip(places, results, strict=True)}

    def _ask(self, method: str, arguments: dict[int, tuple[Any, ...]], grace: float = 0) -> list[tuple[list[int], Any]]:
        """Each worker's places, with its answer."""
        asked: dict[int, dict[int, tuple[Any, ...]]] = {}
        for place, given in arguments.items():
            asked.setdefault(place % len(self._workers), {})[place] = given
        results = []
        deadline = time.monotonic() + self.timeout + grace
        try:
            for number, calls in asked.items():
                self._pipes[number].send((method, calls))
            for number, calls in asked.items():
                results.append((list(calls), self._receive(number, method, deadline)))
        except (EOFError, ConnectionError):
            self._workers[number].join(1)
            status = self._workers[number].exitcode
            self._fail(EmixError(f"an environment's worker process died during {method} (exit code {status})"))
        except EmixError as error:
            self._fail(error)
        except BaseException:
            self._kill()
            raise
        return results

    def _fail(self, error: EmixError) -> NoReturn:
        """A scheduler signals a job's children first. If our signal follows, the run is stopped and has not failed."""
        self._kill()
        time.sleep(SECONDS_TO_AWAIT_A_STOP)
        raise error from None

    def _receive(self, number: int, method: str, deadline: float) -> Any:
        pipe, worker = self._pipes[number], self._workers[number]
        # A process that the worker launched may hold the pipe open, so its death has to be looked for.
        while not pipe.poll(0.2):
            if not worker.is_alive():
                raise EOFError
            if time.monotonic() > deadline:
                raise EmixError(
                    f"an environment gave no answer to {method} in {self.timeout:g} s; "
                    "if it is only slow, raise worker_timeout"
                )
        if isinstance(reply := pipe.recv(), EmixError):
            raise reply
        results, notes = reply
        for text in notes:
            note(text)
        return results

    def _play(self, method: str, arguments: dict[int, tuple[Any, ...]]) -> Timestep:
        for places, moments in self._ask(method, arguments):
            rows = np.array(places)
            for name in Timestep._fields:
                getattr(self.timestep, name)[rows] = getattr(moments, name)
            self._rewards[rows] = moments.rewards if moments.rewards.size else 0
            self.reports_wins = self.reports_wins or bool(moments.is_judged.any())
        return self.timestep

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self.timestep.begin(len(seeds))
        return self._play("reset", {place: (int(seed),) for place, seed in enumerate(seeds)})

    def step(self, actions: NDArray[np.int64]) -> Timestep:
        self.timestep.reward.fill(0)
        running, listed = np.flatnonzero(~self.timestep.over).tolist(), np.asarray(actions).tolist()
        return self._play("step", {place: (listed[place],) for place in running})

    def accounts(self) -> Accounts:
        return {"own_reward": self._rewards}

    def scenes(self, env: int) -> Sequence[Scene]:
        scenes: Sequence[Scene] = self.call("scenes", {env: ()})[env]
        return scenes

    def close(self) -> None:
        """Let the workers close their environments, then end whatever is left."""
        for pipe in self._pipes:
            pipe.close()
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in self._workers:
            multiprocessing.connection.wait([worker.sentinel], max(deadline - time.monotonic(), 0))
        self._kill()

    def _kill(self) -> None:
        while self._workers:
            worker = self._workers.pop()
            kill_family(worker.pid)
            worker.join()
            self._pipes.pop().close()
