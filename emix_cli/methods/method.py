"""The class that every method extends, built in or not."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from numbers import Real
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.methods.agent_rate import agent_rate
from emix_cli.methods.optimiser import Optimiser
from emix_cli.methods.settings import MethodSettings, ReplaySettings
from emix_cli.methods.turn import Turn
from emix_cli.networks.agent import Agent, make_team
from emix_cli.networks.agent_names import OWN_AGENT, make_named_agent
from emix_cli.networks.moments import RunningMoments
from emix_cli.play.choosing import Way
from emix_cli.plugins.state import MethodState

Network = TypeVar("Network", bound=nn.Module)
Metrics = dict[str, Tensor]

TARGET = "target_"
LEAST_REWARD_VARIANCE = 1e-8


def state_of(method: "Method") -> MethodState:
    """All that the method keeps besides its weights. A public attribute could clash with one of the user's."""
    return method._kept


def frozen_copy(network: Network) -> Network:
    """A target network. Stored as `target_x`, it follows the method's network `x`."""
    return copy.deepcopy(network).requires_grad_(False).eval()


def copy_weights(source: nn.Module, target: nn.Module, share: float = 1) -> None:
    """Move `target` this share of the way to `source`. Buffers are copied whole."""
    with torch.no_grad():
        for ours, theirs in zip(target.parameters(), source.parameters(), strict=True):
            ours.copy_(theirs) if share == 1 else ours.lerp_(theirs, share)
        for kept, latest in zip(target.buffers(), source.buffers(), strict=True):
            kept.copy_(latest)


class Replay(NamedTuple):
    """How a method is fed."""

    max_episodes: int
    max_bytes: float
    updates_per_episode: float
    skip_dead_agents: bool
    plays_ahead: bool = False


class Method(nn.Module):
    """A method's networks, how it explores, and how it learns. It sees shapes, turns and batches, nothing else."""

    class Settings(MethodSettings):
        """A subclass extends this with fields of its own."""

    # Its name in tables. It is not inherited, and defaults to the class's name.
    title: ClassVar[str]
    # Whether it learns once from each fresh batch, rather than from a replay store.
    on_policy: ClassVar[bool] = True
    # Whether its agent gives a policy's logits, and not values. None means that it does if it is on-policy.
    gives_logits: ClassVar[bool | None] = None
    # False for a method that can only copy a dataset.
    learns_from_play: ClassVar[bool] = True
    # Values that replace the presets', under "all" or the name of a preset.
    defaults: ClassVar[dict[str, dict[str, Any]]] = {}
    shows_surprise: ClassVar[bool] = False
    # False spares storing an outside environment's state. It is not inherited.
    reads_state: ClassVar[bool] = True
    # True promises that its loss can be replayed as a CUDA graph. It is not inherited.
    capturable: ClassVar[bool] = False

    # The names of networks whose gradient is clipped by its own norm, so that it never scales down that of the rest.
    clipped_apart: ClassVar[tuple[str, ...]] = ()

    # Both are made once the method is built.
    optimiser: Optimiser
    _kept: MethodState

    def __init__(self, shapes: Shapes, settings: MethodSettings) -> None:
        super().__init__()
        self.shapes, self.settings = shapes, settings
        self.agent = make_team(self.make_agent, **settings.of_the_team)
        self.reward_moments = RunningMoments(LEAST_REWARD_VARIANCE) if settings.standardise_rewards else None
        standardises_own = settings.standardise_rewards and self.reads_rewards
        self.own_reward_moments = RunningMoments(LEAST_REWARD_VARIANCE) if standardises_own else None
        self.step = 0  # environment steps so far, or updates while it learns from datasets
        self.graphed_step: Callable[[Batch], None] | None = None  # stands in for `gradient_step` on a GPU
        self._logged: dict[str, list[Tensor]] = defaultdict(list)

    # What a method may override

    @property
    def reads_rewards(self) -> bool:
        """True makes its episodes keep each agent's own reward, for `batch.rewards`."""
        return False

    @staticmethod
    def defaults_for(preset: str, task: str | None, agent: str) -> dict[str, Any]:
        """Values that replace `defaults` on some built-in tasks, or with some agents."""
        return {}

    def make_agent(self) -> Agent:
        """The network that the setting `agent` names. A method that builds its own gets the GRU to start from."""
        name = "gru" if self.settings.agent == OWN_AGENT else self.settings.agent
        agent: Agent = make_named_agent(name, self.shapes, self.settings.hidden_size)
        return agent

    def explore(self, turn: Turn) -> Tensor:
        """The actions [row] to play in training. Evaluations never call this."""
        return turn.sample()

    def record(self, turn: Turn, actions: Tensor) -> dict[str, Tensor]:
        """Tensors [row, ...] to keep with the episode. They come back in `batch.recorded`."""
        return {}

    def note_episode(self, total_reward: float, won: bool | None, length: int) -> None:
        """Hears of each training episode as it is stored. `won` is None on a task with no notion of winning."""

    def pick_episodes(self, stored: range, random: np.random.Generator) -> tuple[Sequence[int], Sequence[float] | None]:
        """The numbers of the next batch's episodes, from those that are `stored`, and a weight for each or None.

        Episodes are numbered from 0 as they are played. By default they are distinct, and all equally likely.
        """
        return (stored.start + random.choice(len(stored), self.settings.batch_episodes, replace=False)).tolist(), None

    def schedules(self) -> dict[str, float]:
        """Metrics to log that follow from `self.step` alone."""
        return {}

    def loss(self, batch: Batch) -> Tensor:
        raise UsageError(f"{type(self).__name__} needs a loss or an update of its own")

    def gradient_step(self, batch: Batch) -> None:
        """One step down `loss`. This is the part of an update that a CUDA graph holds."""
        loss = self.loss(batch)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise UsageError(f"{type(self).__name__}.loss must give a tensor of one number")
        self.log(loss=loss, grad_norm=self.optimiser.minimise(loss, self.step))

    def update(self, batch: Batch) -> None:
        (self.graphed_step or self.gradient_step)(batch)

    def surprise_values(self, batch: Batch) -> Tensor:
        """With `shows_surprise`: each agent's surprise [moment, agent] through a batch of one episode."""
        raise NotImplementedError

    def expected_return(self, batch: Batch) -> Tensor | None:
        """For traces and the viewer: the return that it expects from each step [step] on, if it estimates one."""
        return None

    # What a method may call

    def log(self, **figures: Tensor | float) -> None:
        """Their means reach the live table, the metrics and the report."""
        for name, figure in figures.items():
            if isinstance(figure, Real):
                # Filled in on the device, since a CUDA graph can't copy from the host.
                figure = torch.full((), float(figure), device=next(self.parameters()).device)
            value = torch.as_tensor(figure).detach().float()
            self._logged[name].append(value.mean() if value.dim() else value)

    def refresh_targets(self, share: float = 1) -> None:
        """Move each network `target_x` this share of the way to `x`."""
        networks = dict(self.named_children())
        for name, target in networks.items():
            if name.startswith(TARGET) and name.removeprefix(TARGET) in networks:
                copy_weights(networks[name.removeprefix(TARGET)], target, share)

    # What training calls

    @classmethod
    def replay(cls, settings: MethodSettings) -> Replay:
        if cls.on_policy:
            return Replay(settings.batch_episodes, math.inf, 1 / settings.batch_episodes, skip_dead_agents=True)
        assert isinstance(settings, ReplaySettings)
        max_bytes = settings.buffer_gb * 1e9 if settings.buffer_gb else math.inf
        feeding = settings.updates_per_episode, settings.skip_dead_agents, settings.play_ahead
        return Replay(settings.buffer_episodes, max_bytes, *feeding)

    def compiled_way(self) -> Way | None:
        """How it explores now, if compiled code can do the same."""
        return Way(samples=True) if self.acts_as(Method) else None

    def acts_as(self, parent: type["Method"], *helpers: str) -> bool:
        """Whether its `explore`, its `record` and these `helpers` of theirs are still the parent's."""
        names = "explore", "record", *helpers
        return all(getattr(getattr(self, name), "__func__", None) is getattr(parent, name) for name in names)

    def reset_targets(self) -> None:
        """Make every target equal to its twin."""
        self.refresh_targets()

    def share_the_agent_of(self, other: "Method") -> None:
        """From now on both move the same weights, by the same running averages. Each keeps its own shapes."""
        pairs = list(zip(self.agent.parameters(), other.agent.parameters(), strict=True))
        for ours, theirs in *pairs, *zip(self.agent.buffers(), other.agent.buffers(), strict=True):
            ours.data = theirs.data
        self.optimiser.share_the_state_of(other.optimiser, pairs)
        self.reset_targets()

    def set_learning(self, is_learning: bool) -> None:
        """Dropout and the like are on only in learning, and never in a target."""
        self.training = is_learning
        for name, network in self.named_children():
            network.train(is_learning and not name.startswith(TARGET))

    def learn(self, batch: Batch, step: int, agent_share: float | None = None) -> Metrics:
        """One update. Returns what has been logged since the last, still on the device."""
        self.step = step
        if self.reward_moments:
            self.reward_moments.fit(batch.reward, batch.real)
            batch.reward = self.reward_moments.standardise(batch.reward) * batch.real
        if self.own_reward_moments:
            self.own_reward_moments.fit(batch.rewards)
            batch.rewards = self.own_reward_moments.standardise(batch.rewards)
        share = self.settings.agent_share(step) if agent_share is None else agent_share
        optimisers = self.optimiser, *self._kept.optimisers()
        with nullcontext() if share == 1 else agent_rate(optimisers, self.agent.parameters(), share):
            self.update(batch)
        return self.take_metrics()

    def take_metrics(self) -> Metrics:
        logged, self._logged = self._logged, defaultdict(list)
        return {name: torch.stack(values).mean() if values[1:] else values[0] for name, values in logged.items()}

    def training_state(self) -> dict[str, Any]:
        """All that the next update depends on, besides `state_dict()`."""
        optimisers = [each.state_dict() for each in (self.optimiser, *self._kept.optimisers())]
        return {"optimisers": optimisers, "kept": self._kept.saved()}

    def load_training_state(self, state: dict[str, Any]) -> None:
        self._kept.load(state["kept"])
        for optimiser, saved in zip((self.optimiser, *self._kept.optimisers()), state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
