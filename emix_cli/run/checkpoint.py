"""Checkpoints: a run's networks, with all that is needed to use them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from emix_cli import __version__
from emix_cli.envs.base import Shapes
from emix_cli.errors import UsageError
from emix_cli.networks.agent import AgentNetwork
from emix_cli.run.folder import find_checkpoint
from emix_cli.run.spec import RunSpec
from emix_cli.run.torch_files import is_weights, load_torch_file, save_torch_file
from emix_cli.settings import Settings, refuse_sprawling

FORMAT_VERSION = 1


class _Header(Settings):
    format_version: int
    emix_version: str
    simulator_version: str
    backend_version: str | None
    step: Annotated[int, Field(ge=0)]
    imported: bool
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

    @property
    def method_title(self) -> str:
        return "imported agent" if self.imported else self.spec.method_title

    def weights_of(self, network: str) -> dict[str, Tensor]:
        prefix = f"{network}."
        return {name.removeprefix(prefix): weight for name, weight in self.networks.items() if name.startswith(prefix)}

    @property
    def agent_weights(self) -> dict[str, Tensor]:
        return self.weights_of("agent")

    def agent(self, device: torch.device) -> AgentNetwork:
        with torch.device("meta"):
            agent = AgentNetwork(self.shapes, self.spec.learner.hidden_size)
        agent.load_state_dict({name: weight.float() for name, weight in self.agent_weights.items()}, assign=True)
        return agent.to(device).requires_grad_(False)

    def check_agent(self) -> None:
        try:
            agent = self.agent(torch.device("cpu"))
        except (RuntimeError, TypeError):
            raise UsageError("the sizes of its agent's weights don't fit together") from None
        if not all(weight.isfinite().all() for weight in agent.parameters()):
            raise UsageError("its agent's weights are not finite")

    def save(self, path: Path) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "emix_version": __version__,
            "simulator_version": self.simulator_version,
            "backend_version": self.backend_version,
            "step": self.step,
            "imported": self.imported,
            "shapes": asdict(self.shapes),
            "spec": self.spec.flat(),
            "networks": {name: weight.detach().cpu() for name, weight in self.networks.items()},
        }
        save_torch_file(path, content)


def load_checkpoint(path: Path) -> Checkpoint:
    """From a checkpoint file, or from a run folder's latest one."""
    path = find_checkpoint(path)
    content = load_torch_file(path, "a checkpoint")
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
        raise UsageError(f"{path} is damaged: {error}") from None


def _checked(content: dict[str, Any]) -> Checkpoint:
    networks = content.pop("networks", None)
    refuse_sprawling(content)
    header = _Header.checked(content)
    if not is_weights(networks):
        raise UsageError("its networks are not plain tensors")
    checkpoint = Checkpoint(
        spec=RunSpec.from_flat(header.spec),
        networks=networks,
        **{
            name: getattr(header, name)
            for name in ("shapes", "step", "simulator_version", "backend_version", "imported")
        },
    )
    checkpoint.check_agent()
    return checkpoint
