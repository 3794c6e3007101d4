"""Acting with an agent network. It needs no learner, mixer or state."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.envs.base import Timestep
from emix_cli.experience.devices import to_device
from emix_cli.experience.episode import Chooser, Records
from emix_cli.experience.global_streams import seeded
from emix_cli.networks.agent import Agent, TeamAgent, starts_episodes
from emix_cli.networks.choices import best_available
from emix_cli.networks.sequential_agent import SequentialAgent
from emix_cli.play.choosing import Way
from emix_cli.play.company import Company
from emix_cli.play.living import Living, gather_living

# Disturbances take streams 1 and 2 of an episode's seed.
SAMPLING_STREAM, STARTING_STREAM = 3, 4


class Policy:
    """Takes each agent's best available action. A `sampled` one draws from the softmax of the available outputs."""

    def __init__(self, agent: Agent, sampled: bool = False, company: Company | None = None) -> None:
        self.agent, self.sampled, self.company = agent, sampled, company
        self.begin(0)

    def begin(self, n_envs: int, seeds: Sequence[int] = ()) -> None:
        """Forget everything, for new episodes. With their `seeds`, each one's draws follow its own seed."""
        seats = n_envs * self.agent.shapes.n_agents
        self._hidden = next(self.agent.parameters()).new_zeros((seats, self.agent.memory_size))
        self._previous = np.full(seats, -1)
        self._seeds = (
            [*seeds, *np.random.randint(2**31, size=n_envs - len(seeds)).tolist()] if self._draws_by_seed else []
        )
        self._samplers = [np.random.default_rng([seed, SAMPLING_STREAM]) for seed in self._seeds if self.sampled]
        self._is_starting = starts_episodes(self.agent)
        self.records: Records = {}  # of the latest moment, each [env, agent, ...]
        self.episode_state: Records = {}  # each [env, ...]
        shape = n_envs, self.agent.shapes.n_agents
        # These too are of the latest moment. `chosen` has the actions as they were before any attack.
        self.outputs = np.zeros((*shape, self.agent.shapes.n_actions), np.float32)
        self.choosers, self.chosen = np.zeros(shape, np.int8), np.zeros(shape, np.int64)
        if self.company:
            self.company.begin(n_envs, seeds)

    @property
    def has_other_choosers(self) -> bool:
        return self.company is not None

    @property
    def keeps_choices(self) -> bool:
        """Whether its episodes must have `chosen`, to learn from."""
        return False

    @property
    def _draws_by_seed(self) -> bool:
        return self.sampled or starts_episodes(self.agent)

    def for_compiled_code(self) -> tuple[Way, np.random.Generator | None] | str:
        """How it chooses and what it draws from, or else why compiled code can't choose for it."""
        return (Way(), None) if type(self) is Policy and not self.sampled else "the policy is sampled or watched"

    def take_a_copy(self, act_once: Callable[[], object]) -> bool:
        """Whether it now acts by a copy of the agent, so that another thread may go on while the agent learns."""
        return False

    def choose(self, outputs: Tensor, living: Living) -> NDArray[np.intp]:
        if self.sampled:
            outputs = outputs + self._gumbel_noise(living)
        return best_available(outputs, torch.from_numpy(living.avail)).numpy()

    def _chosen_from(self, outputs: Tensor, living: Living) -> NDArray[np.intp]:
        self.outputs[living.env, living.agent] = outputs.numpy()
        return self.choose(outputs, living)

    def _gumbel_noise(self, living: Living) -> Tensor:
        """The largest of the outputs with this added is a draw from their softmax."""
        shape = self.agent.shapes.n_agents, self.agent.shapes.n_actions
        envs, places = np.unique(living.env, return_inverse=True)
        noise = np.stack([self._samplers[env].gumbel(size=shape) for env in envs])
        return torch.from_numpy(noise[places, living.agent].astype(np.float32))

    def _start_episodes(self, timestep: Timestep, envs: NDArray[np.intp]) -> None:
        for env in envs.tolist():
            with seeded(int(np.random.SeedSequence([self._seeds[env], STARTING_STREAM]).generate_state(1)[0])):
                state = self.agent.start_episode(self._tensor(timestep.obs[env].copy()))
            arrays = {name: torch.as_tensor(value).cpu().numpy() for name, value in state.items()}
            if env == envs[0]:
                self.episode_state = {n: np.zeros((len(self._seeds), *a.shape), a.dtype) for n, a in arrays.items()}
            if {n: a.shape for n, a in arrays.items()} != {n: a.shape[1:] for n, a in self.episode_state.items()}:
                raise UsageError(
                    f"{type(self.agent).__name__}.start_episode must always give the same names and shapes"
                )
            for name, array in arrays.items():
                self.episode_state[name][env] = array
        self._is_starting = False

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        """On the agent's device."""
        return to_device(torch.from_numpy(array), self._hidden.device)

    def episode_state_of(self, envs: NDArray[np.int64]) -> dict[str, Tensor]:
        return {name: self._tensor(values[envs]) for name, values in self.episode_state.items()}

    def _step(self, seats: NDArray[np.int64], inputs: NDArray[np.float32]) -> Tensor:
        places = self._tensor(seats)
        episode = self.episode_state_of(seats // self.agent.shapes.n_agents) if self.episode_state else None
        outputs, hidden = self.agent.step(self._tensor(inputs), self._hidden.index_select(0, places), episode)
        self._hidden.index_copy_(0, places, hidden)
        return outputs

    def _decide(self, living: Living) -> NDArray[np.intp]:
        if not isinstance(self.agent, TeamAgent):
            return self._chosen_from(self._step(living.seat, living.inputs).cpu(), living)
        # A team agent also gets a row for each of the dead.
        (envs, teams), n_agents = np.unique(living.env, return_inverse=True), self.agent.shapes.n_agents
        seats, rows = (envs[:, None] * n_agents + np.arange(n_agents)).ravel(), teams * n_agents + living.agent
        inputs = np.zeros((len(seats), living.inputs.shape[1]), np.float32)
        inputs[rows] = living.inputs
        outputs = self._step(seats, inputs)
        if isinstance(self.agent, SequentialAgent):
            return self._decide_in_turn(self.agent, outputs.view(len(envs), n_agents, -1), teams, living)
        return self._chosen_from(outputs.cpu()[rows], living)

    def _decide_in_turn(
        self, agent: SequentialAgent, codes: Tensor, teams: NDArray[np.intp], living: Living
    ) -> NDArray[np.intp]:
        avail = np.zeros((*codes.shape[:2], agent.shapes.n_actions), np.bool_)
        avail[..., 0] = True
        avail[teams, living.agent] = living.avail
        actions, picked = np.zeros(codes.shape[:2], np.int64), list[int]()

        def pick(seat: int, outputs: Tensor) -> Tensor:
            picked.append(seat)
            if len(rows := np.flatnonzero(living.agent == seat)):
                own = Living._make(column[rows] for column in living)
                actions[teams[rows], seat] = self._chosen_from(outputs.cpu()[teams[rows]], own)
            return self._tensor(actions[:, seat].copy())

        agent.choose(codes, self._tensor(avail), pick)
        if sorted(picked) != list(range(codes.shape[1])):
            raise UsageError(f"{type(agent).__name__}.choose must call pick once for each seat, not for {picked}")
        return actions[teams, living.agent]

    def act(self, timestep: Timestep, envs: NDArray[np.intp] | None = None) -> NDArray[np.int64]:
        """Actions [env, agent] for the living agents of `envs` (by default all), and 0 elsewhere."""
        actions = np.zeros(timestep.alive.shape, np.int64)
        envs = np.arange(len(actions)) if envs is None else envs
        own = timestep._replace(alive=self.company.own_seats(timestep)) if self.company else timestep
        living = gather_living(own, envs, self._previous, self.agent.shapes)
        self.choosers.fill(Chooser.POLICY)
        with torch.no_grad():
            if self._is_starting:
                self._start_episodes(timestep, envs)
            if len(living.seat):
                actions.ravel()[living.seat] = self._decide(living)
        if self.company:
            before = actions.copy()
            self.company.join_in(timestep, envs, self.outputs, actions, self.choosers)
            self.chosen = np.where(self.choosers == Chooser.ATTACKER, before, actions)
        self._previous[living.seat] = actions.ravel()[living.seat]
        return actions
