"""The play of wide training: the cores step one group of environments while the device acts for the other."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from emix_cli.envs.masks import check_actions
from emix_cli.envs.stepping import CompiledEnv
from emix_cli.experience.windows import WindowStore
from emix_cli.kernels.threads import spans
from emix_cli.networks.agent import Agent
from emix_cli.play.choosing import Way
from emix_cli.play.group_actor import GroupActor
from emix_cli.play.streams import Streams
from emix_cli.training.stopwatch import Stopwatch

GROUPS = 2


class WidePlay:
    def __init__(
        self, env: CompiledEnv, store: WindowStore, agent: Agent, way: Way, seed: int, time_limit_is_terminal: bool
    ) -> None:
        self.store, self.rounds = store, 0
        host = [torch.zeros(column.shape[1:], dtype=column.dtype) for column in (store.rows, store.actions)]
        self._rows, self._actions = [each.pin_memory() for each in host] if store.device.type == "cuda" else host
        kept = store.rounds * store.length + 2, store.length
        self.streams = Streams(env, seed, time_limit_is_terminal, self._rows.numpy(), self._actions.numpy(), kept)
        groups = [slice(*span) for span in spans(env.size, -(-env.size // GROUPS))]
        self.actors = [GroupActor(agent, way, store, group, self._rows, self._actions) for group in groups]

    @property
    def next_ticks(self) -> range:
        """A window's first moment is the last of the window before."""
        return range(self.rounds * self.store.length + (self.rounds > 0), (self.rounds + 1) * self.store.length + 1)

    def round(self, way: Way, stopwatch: Stopwatch) -> Iterator[float]:
        """Play a window in each place. After each step of a group, it yields the share of the round that is done."""
        for actor in self.actors:
            actor.explore(way)
        turns = [(tick, actor) for tick in self.next_ticks for actor in self.actors]
        for done, (tick, actor) in enumerate(turns, 1):
            with stopwatch.timing("acting"):
                actor.wait()
                with stopwatch.timing("playing"):
                    self.streams.step(tick, actor.group)
                actor.begin(tick)
            yield done / len(turns)
        self.rounds += 1

    def _tensors(self) -> list[torch.Tensor]:
        own = [tensor for actor in self.actors for tensor in (actor.memory, actor.actions)]
        return [self.store.memories, self.store.recorded, *own]

    def state(self) -> dict[str, Any]:
        """It has no observation, since playing again is cheaper than saving them all."""
        streams = {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in self.streams.state().items()}
        return {"rounds": self.rounds, "streams": streams, "tensors": self._tensors()}

    def load_state(self, state: dict[str, Any]) -> None:
        store, self.rounds = self.store, state["rounds"]
        for tensor, saved in zip(self._tensors(), state["tensors"], strict=True):
            tensor.copy_(saved)
        streams, next_tick = {name: saved.numpy() for name, saved in state["streams"].items()}, self.next_ticks.start
        for tick in self.streams.play_again(streams, next_tick):
            store.rows[tick % store.ticks].copy_(self._rows)
            store.actions[(tick - 1) % store.ticks].copy_(self._actions)
        for actor in self.actors:
            self._actions[actor.group].copy_(actor.actions)
        check_actions(
            self.streams.env.timestep.avail, self._actions.numpy(), np.arange(store.places * bool(self.rounds))
        )
        store.actions[(next_tick - 1) % store.ticks].copy_(self._actions)
