"""Checkpoints: a run's networks, with all that is needed to use them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from emix_cli import __version__
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.tasks import Task, layout_of
from emix_cli.errors import DamagedFile, UsageError, command
from emix_cli.methods.method import build_method, stock_agent
from emix_cli.methods.registry import BUILT_IN, method_name
from emix_cli.methods.settings import MethodSettings
from emix_cli.networks.agent import Agent, make_team
from emix_cli.settings import Settings, refuse_sprawling
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import RunFolder, find_checkpoint
from emix_cli.storage.migrations import upgraded_spec
from emix_cli.storage.torch_files import is_weights, load_torch_file, save_torch_file

FORMAT_VERSION = 2
MAX_SEPARATE_AGENTS = 1024


class _Header(Settings):
    format_version: int
    emix_version: str
    simulator_version: str
    backend_version: str | None
    step: Annotated[int, Field(ge=0)]
    imported: bool
    own_agent: bool = False
    shapes: Shapes
    spec: dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    spec: RunSpec
    shapes: Shapes
    networks: dict[str, Tensor]  # the learner's state dict; the policy is the part under "agent."
    step: int
    simulator_version: str
    backend_version: str | None  # of whatever it was trained on: the simulator, the game or PettingZoo
    imported: bool = False  # trained elsewhere, so the spec says nothing of how
    own_agent: bool = False  # the method brought its agent network, so only its code can play it

    @property
    def method_title(self) -> str:
        return "imported agent" if self.imported else self.spec.method_title

    def rules_like(self, task: Task) -> str | None:
        """The version of the rules that it was trained under, if those were emix's own for this kind of task."""
        is_comparable = not self.imported and type(task) is type(self.spec.task)
        return (self.backend_version or self.simulator_version) if is_comparable else None

    def weights_of(self, network: str) -> dict[str, Tensor]:
        prefix = f"{network}."
        return {name.removeprefix(prefix): weight for name, weight in self.networks.items() if name.startswith(prefix)}

    @property
    def agent_weights(self) -> dict[str, Tensor]:
        return self.weights_of("agent")

    def agent(self, device: torch.device) -> Agent:
        if self.own_agent:
            agent = build_method(self.spec.method, self.shapes, self.spec.learner).agent
            try:
                agent.load_state_dict(self.agent_weights)
            except RuntimeError:
                raise UsageError(f"the agent of {self.spec.algo} no longer fits the checkpoint's weights") from None
        else:
            agent = _stock_agent(self.shapes, self.spec.learner)
            agent.load_state_dict({name: weight.float() for name, weight in self.agent_weights.items()}, assign=True)
        return agent.to(device).requires_grad_(False).eval()

    def check_agent(self) -> None:
        try:
            weights = self.agent_weights.values() if self.own_agent else self.agent(torch.device("cpu")).parameters()
        except (RuntimeError, TypeError):
            raise UsageError("the sizes of its agent's weights don't fit together") from None
        # A method's own buffers may hold infinite masks.
        if any((weight.isnan() if self.own_agent else ~weight.isfinite()).any() for weight in weights):
            raise UsageError("its agent's weights are not finite")

    def trusting(self, algos: Iterable[str]) -> "Checkpoint":
        """With its method imported, if `algos` name it. Its module may have moved since."""
        name = self.spec.algo.rpartition(":")[2]
        named = [algo for algo in map(method_name, algos) if algo.rpartition(":")[2] == name]
        if not named or self.spec.algo in BUILT_IN:
            return self
        algo = self.spec.algo if self.spec.algo in named else named[0]
        return replace(self, spec=RunSpec.from_flat(self.spec.flat() | {"algo": algo}, trusted=True))

    def save(self, path: Path) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "emix_version": __version__,
            "simulator_version": self.simulator_version,
            "backend_version": self.backend_version,
            "step": self.step,
            "imported": self.imported,
            "own_agent": self.own_agent,
            "shapes": self.shapes.sizes,
            "spec": self.spec.flat(),
            "networks": {name: weight.detach().cpu() for name, weight in self.networks.items()},
        }
        save_torch_file(path, content)


def _stock_agent(shapes: Shapes, settings: MethodSettings) -> Agent:
    """With no weights yet."""
    if not settings.share_parameters and shapes.n_agents > MAX_SEPARATE_AGENTS:
        raise UsageError(f"share_parameters=false is for at most {MAX_SEPARATE_AGENTS:,} agents")
    make_agent = partial(stock_agent, shapes, settings)
    with torch.device("meta"):
        return make_team(make_agent, settings.share_parameters, settings.previous_action, settings.agent_id)


def is_own_agent(agent: Agent, settings: MethodSettings) -> bool:
    """Whether it differs in any layer from the one that the settings alone describe."""
    ours, stock = (
        [(name, type(layer), layer.extra_repr(), list(layer.state_dict())) for name, layer in each.named_modules()]
        for each in (agent, _stock_agent(agent.shapes, settings))
    )
    return ours != stock


def load_checkpoints(paths: Iterable[Path], algos: Sequence[str]) -> list[Checkpoint]:
    """To be played. `algos` are the methods that the user vouches for."""
    checkpoints = [load_checkpoint(path).trusting(algos) for path in paths]
    names = {checkpoint.spec.algo.rpartition(":")[2] for checkpoint in checkpoints}
    for algo in map(method_name, algos):
        if algo.rpartition(":")[2] not in names:
            raise UsageError(f"the checkpoint's method is {checkpoints[0].spec.algo}, not {algo}")
    return checkpoints


def load_checkpoint(path: Path) -> Checkpoint:
    """From a checkpoint file, or from a run folder's latest one."""
    path = find_checkpoint(path)
    try:
        content = load_torch_file(path, "a checkpoint")
    except DamagedFile as error:
        mend = (
            f". {command('train', '--resume', path.parent)} replaces it"
            if RunFolder(path.parent).snapshot.exists()
            else ""
        )
        raise DamagedFile(f"{error}{mend}") from None
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        hint = "; if it is a PyMARL agent, use 'emix import'" if is_weights(content) else ""
        raise UsageError(f"{path} is not an emix checkpoint{hint}")
    if content["format_version"] > FORMAT_VERSION:
        raise UsageError(
            f"{path} has format {content['format_version']}, but this emix reads up to {FORMAT_VERSION}; upgrade emix"
        )
    try:
        return _checked(content)
    except UsageError as error:
        raise DamagedFile(f"{path} is damaged: {error}") from None


def _checked(content: dict[str, Any]) -> Checkpoint:
    networks = content.pop("networks", None)
    refuse_sprawling(content)
    header = _Header.checked(content)
    if not is_weights(networks):
        raise UsageError("its networks are not plain tensors")
    spec = RunSpec.from_flat(upgraded_spec(header.spec))
    checkpoint = Checkpoint(
        spec=spec,
        shapes=replace(header.shapes, layout=layout_of(spec.task)),
        networks=networks,
        **{
            name: getattr(header, name)
            for name in ("step", "simulator_version", "backend_version", "imported", "own_agent")
        },
    )
    checkpoint.check_agent()
    return checkpoint
