"""Checkpoints: a run's networks, with all that is needed to use them."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from emix_cli import __version__
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.tasks import Task, layout_of
from emix_cli.errors import DamagedFile, UsageError, command
from emix_cli.files import write_atomically
from emix_cli.methods.method import make_learner
from emix_cli.methods.registry import BUILT_IN, method_name
from emix_cli.networks.agent import Agent
from emix_cli.validation import Settings, refuse_sprawling
from emix_cli.sources import DIGITS
from emix_cli.spec.origin import has_changed_code
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import RunFolder, find_checkpoint
from emix_cli.storage.migrations import upgraded_spec
from emix_cli.storage.own_agent import are_alike, empty_stock_agent, probe
from emix_cli.storage.torch_files import is_weights, load_torch_file, torch_bytes

FORMAT_VERSION = 3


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
    own_record: dict[str, Any] | None = None  # of such an agent: the method's other state, and what the agent computed
    is_older: bool = False  # of format 1 or 2
    path: Path | None = None  # where it was read from

    @property
    def run_name(self) -> str:
        """The file that any link leads to, as it is reached from the working folder."""
        file, here = (self.path or Path()).resolve(), Path.cwd().resolve()
        return str(file.relative_to(here) if file.is_relative_to(here) else file)

    @property
    def label(self) -> str:
        return f"{self.run_name}, step {self.step:,}"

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

    @property
    def digest(self) -> str:
        """Of its weights."""
        digest = hashlib.sha256()
        for name, weight in sorted(self.networks.items()):
            digest.update(name.encode() + weight.contiguous().flatten().view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()[:DIGITS]

    def agent(self, device: torch.device) -> Agent:
        """A method's own agent plays on the CPU, as it did in training."""
        # Formats 1 and 2 took an agent with a hook for the stock one, so their method is asked wherever it is at hand.
        is_in_doubt = self.is_older and self.spec.algo not in BUILT_IN and self.spec.is_trusted
        if self.own_agent or is_in_doubt:
            return self._own_agent().requires_grad_(False).eval()
        agent = empty_stock_agent(self.shapes, self.spec.learner)
        agent.load_state_dict({name: weight.float() for name, weight in self.agent_weights.items()}, assign=True)
        return agent.to(device).requires_grad_(False).eval()

    def _own_agent(self) -> Agent:
        """All of the method is restored, since a hook on the agent may read any of it."""
        spec, record = self.spec, self.own_record or {}
        method = make_learner(spec.method, self.shapes, spec.learner, spec.seed, torch.device("cpu"))
        try:
            method.agent.load_state_dict(self.agent_weights)
        except RuntimeError:
            raise UsageError(f"the agent of {spec.algo} no longer fits the checkpoint's weights") from None
        # The rest of the method may have changed since. The probe shows whether that matters.
        with suppress(RuntimeError):
            method.load_state_dict(self.networks, strict=False)
        with suppress(LookupError, ValueError, TypeError, AttributeError):
            method._kept.load(record["kept"])
        method.step = self.step
        method.set_learning(False)
        outputs = record.get("probe")
        if (
            has_changed_code(spec.origin, "algo", spec.algo)
            if outputs is None
            else not are_alike(probe(method.agent), outputs)
        ):
            raise UsageError(
                f"the agent of {spec.algo} no longer computes what it did in training; "
                "put back the code that it was trained with"
            )
        return method.agent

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
        return replace(self, spec=RunSpec.from_flat(self.spec.with_secrets() | {"algo": algo}, trusted=True))

    def save(self, path: Path) -> None:
        write_atomically(path, self.as_bytes())

    def as_bytes(self) -> memoryview:
        content = {
            "format_version": FORMAT_VERSION,
            "emix_version": __version__,
            "simulator_version": self.simulator_version,
            "backend_version": self.backend_version,
            "step": self.step,
            "imported": self.imported,
            "own_agent": self.own_agent,
            "own_record": self.own_record,
            "shapes": self.shapes.sizes,
            "spec": self.spec.flat(),
            "networks": {name: weight.detach().cpu() for name, weight in self.networks.items()},
        }
        return torch_bytes(content)


def load_checkpoints(paths: Iterable[Path], algos: Sequence[str], trust: bool = False) -> list[Checkpoint]:
    """To be played. `algos` are the methods that the user vouches for, and `trust` vouches for any."""
    checkpoints = [load_checkpoint(path) for path in paths]
    names = {checkpoint.spec.algo.rpartition(":")[2] for checkpoint in checkpoints}
    for algo in map(method_name, algos):
        if algo.rpartition(":")[2] not in names:
            raise UsageError(f"the checkpoint's method is {checkpoints[0].spec.algo}, not {algo}")
    return [each.trusting([*algos, *[each.spec.algo] * (trust and not algos)]) for each in checkpoints]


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
        return replace(_checked(content), path=path)
    except UsageError as error:
        raise DamagedFile(f"{path} is damaged: {error}") from None


def _checked(content: dict[str, Any]) -> Checkpoint:
    networks, record = content.pop("networks", None), content.pop("own_record", None)
    if not (record is None or (isinstance(record, dict) and isinstance(record.get("probe"), Tensor | None))):
        raise UsageError("its record of its agent is not as emix writes it")
    refuse_sprawling(content)
    header = _Header.checked(content)
    if not is_weights(networks):
        raise UsageError("its networks are not plain tensors")
    spec = RunSpec.from_flat(upgraded_spec(header.spec))
    checkpoint = Checkpoint(
        spec=spec,
        shapes=replace(header.shapes, layout=layout_of(spec.task)),
        networks=networks,
        own_record=record,
        is_older=header.format_version < 3,
        **{
            name: getattr(header, name)
            for name in ("step", "simulator_version", "backend_version", "imported", "own_agent")
        },
    )
    checkpoint.check_agent()
    return checkpoint
