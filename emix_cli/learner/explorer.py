"""Acting in training: a method chooses the actions, and says what to keep."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.experience.global_streams import host_streams
from emix_cli.methods.method import Method, state_of
from emix_cli.methods.turn import Turn
from emix_cli.play.choosing import Way
from emix_cli.play.company import Company
from emix_cli.play.living import Living, are_available
from emix_cli.play.policy import Policy


class Explorer(Policy):
    """For one round. `records` holds the latest moment's, as [env, agent, ...]."""

    def __init__(self, method: Method, random: np.random.Generator, company: Company | None = None) -> None:
        super().__init__(method.agent, company=company)
        self.method, self.random = method, random

    @property
    def keeps_choices(self) -> bool:
        return bool(self.company and self.company.attack)

    def begin(self, n_envs: int, seeds: Sequence[int] = ()) -> None:
        super().begin(n_envs, seeds)
        self._n_envs, self._is_first_turn = n_envs, True

    def for_compiled_code(self) -> tuple[Way, np.random.Generator | None] | str:
        way = self.method.compiled_way()
        return "the method explores or records in its own way" if way is None else (way, self.random)

    def take_a_copy(self, act_once: Callable[[], object]) -> bool:
        """Acting that changes the method, or draws from a global stream, has to take turns with learning."""
        if self.method.compiled_way() is None or (self.company and not self.company.is_ours):
            return False
        before = state_of(self.method).fingerprints(), host_streams(), self._versions()
        act_once()
        if before != (state_of(self.method).fingerprints(), host_streams(), self._versions()):
            return False
        self.agent = copy.deepcopy(self.agent)
        return True

    def _versions(self) -> list[tuple[int, int]]:
        return [(tensor.data_ptr(), tensor._version) for tensor in (*self.agent.parameters(), *self.agent.buffers())]

    def choose(self, outputs: Tensor, living: Living) -> NDArray[np.intp]:
        avail, obs, agent, env = map(self._tensor, (living.avail, living.obs, living.agent, living.env))
        turn = Turn(outputs.to(avail.device), avail, obs, agent, env, self.random, self.episode_state_of(living.env))
        chosen = torch.as_tensor(self.method.explore(turn)).to(avail.device)
        actions: NDArray[np.intp] = chosen.numpy(force=True)
        self._refuse_illegal(actions, living.avail)
        self._keep(self.method.record(turn, chosen), living)
        return actions

    def _refuse_illegal(self, actions: NDArray[np.intp], avail: NDArray[np.bool_]) -> None:
        name = type(self.method).__name__
        if actions.shape != (len(avail),) or actions.dtype.kind != "i":
            raise UsageError(
                f"{name}.explore must give [{len(avail)}] integers, not {list(actions.shape)} {actions.dtype}"
            )
        if not are_available(np.ascontiguousarray(actions, np.int64), avail):
            raise UsageError(f"{name}.explore chose an action that is not available")

    def _keep(self, figures: dict[str, Tensor], living: Living) -> None:
        name = type(self.method).__name__
        if not self._is_first_turn and figures.keys() != self.records.keys():
            raise UsageError(f"{name}.record must give the same names at every turn")
        for key, figure in figures.items():
            values = figure.detach().cpu().numpy()
            if values.shape[:1] != living.env.shape:
                raise UsageError(f"{name}.record must give [row, ...] for {key}, not {list(values.shape)}")
            if self._is_first_turn:
                self.records[key] = np.zeros(
                    (self._n_envs, self.agent.shapes.n_agents, *values.shape[1:]), values.dtype
                )
            self.records[key][living.env, living.agent] = values
        self._is_first_turn = False
