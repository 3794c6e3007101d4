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
from emix_cli.base.errors import DamagedFile, UsageError, command
from emix_cli.base.files import write_atomically
from emix_cli.base.pretrained import pretrained_name
from emix_cli.base.validation import Settings, refuse_sprawling
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import NamedTask, Task
from emix_cli.learner.building import make_learner
from emix_cli.learner.registry import BUILT_IN, method_name
from emix_cli.methods.method import Method, state_of
from emix_cli.networks.agent import Agent
from emix_cli.networks.agent_names import agent_name
from emix_cli.plugins.digest import DIGITS
from emix_cli.spec.origin import has_changed_code
from emix_cli.spec.run_spec import RunSpec
from emix_cli.spec.trust import Trust
from emix_cli.storage.folder import RunFolder, find_checkpoint
from emix_cli.storage.migrations import FORMAT_VERSION
from emix_cli.storage.migrations.records import upgraded_header, upgraded_spec
from emix_cli.storage.own_agent import are_alike, empty_stock_agent, probe
from emix_cli.storage.torch_files import is_weights, load_torch_file, torch_bytes

# A set's checkpoint is that of its first battle, with the other battles' mixers or critics under this prefix.
OF_A_BATTLE = "battle_{}/"


class _Header(Settings):
    format_version: int
    emix_version: str
    backend_version: str | None
    step: Annotated[int, Field(ge=0)]
    imported: bool
    own_agent: bool = False
    may_have_own_agent: bool
    shapes: Shapes
    spec: dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    spec: RunSpec
    shapes: Shapes
    networks: dict[str, Tensor]  # the learner's state dict; the policy is the part under "agent."
    step: int
    backend_version: str | None  # of whatever it was trained on: the simulator, the game or PettingZoo
    imported: bool = False  # trained elsewhere, so the spec says nothing of how
    own_agent: bool = False  # the method brought its agent network, so only its code can play it
    own_record: dict[str, Any] | None = None  # of such an agent: the method's other state, and what the agent computed
    may_have_own_agent: bool = False  # nothing records whether it has, so a trusted method is asked
    path: Path | None = None  # where it was read from

    @property
    def run_name(self) -> str:
        """The file that any link leads to, as it is reached from the working folder."""
        file, here = (self.path or Path()).resolve(), Path.cwd().resolve()
        return pretrained_name(file) or str(file.relative_to(here) if file.is_relative_to(here) else file)

    @property
    def label(self) -> str:
        """For pictures, which get published, and so don't spell out a home folder."""
        path = Path(self.run_name)
        return f"{Path('…', *path.parts[-3:]) if path.is_absolute() else path}, step {self.step:,}"

    @property
    def method_title(self) -> str:
        return self.spec.origin.configuration or "imported agent" if self.imported else self.spec.method_title

    def for_task(self, task: Task) -> "Checkpoint":
        """Of a set with own sizes: as if it had been trained on that battle alone, or else on its first."""
        if len(parts := self.spec.parts) == 1:
            return self
        names = [] if self.own_agent else list(self.spec.weights)
        number = names.index(task.name) if task.name in names else 0
        prefix, battle = OF_A_BATTLE.format(number), parts[number].task
        assert isinstance(battle, NamedTask)
        networks = {name: weight for name, weight in self.networks.items() if "/" not in name}
        networks |= {name.removeprefix(prefix): w for name, w in self.networks.items() if name.startswith(prefix)}
        return replace(self, spec=parts[number], shapes=battle.shapes(), networks=networks)

    def rules_like(self, task: Task) -> str | None:
        """The version of the rules that it was trained under, if those were emix's own for this kind of task."""
        return self.backend_version if task.rules == self.spec.task.rules else None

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

    def refuse_untrusted_agent(self) -> None:
        if self.own_agent:
            _ = self.spec.method

    def agent(self, device: torch.device, shapes: Shapes | None = None) -> Agent:
        """For other `shapes`, if it fits any army. An agent of the user's plays on the CPU, as it did in training."""
        is_in_doubt = self.may_have_own_agent and self.spec.algo not in BUILT_IN and self.spec.is_trusted
        if self.own_agent or is_in_doubt:
            return self._own_agent(shapes or self.shapes).requires_grad_(False).eval()
        agent = empty_stock_agent(shapes or self.shapes, self.spec.learner)
        agent.load_state_dict(
            {name: weight.to(torch.float32, copy=True) for name, weight in self.agent_weights.items()}, assign=True
        )
        return agent.to(device).requires_grad_(False).eval()

    def _method_for(self, shapes: Shapes) -> Method:
        """All of its networks are restored, since a hook on the agent may read any of them."""
        spec = self.spec
        method = make_learner(spec.method, shapes, spec.learner, spec.seed, torch.device("cpu"))
        try:
            method.agent.load_state_dict(self.agent_weights)
        except RuntimeError:
            raise UsageError(f"the agent of {spec.algo} no longer fits the checkpoint's weights") from None
        # The rest of the method may have changed since. The probe shows whether that matters.
        with suppress(RuntimeError):
            method.load_state_dict(self.networks, strict=False)
        method.step = self.step
        method.set_learning(False)
        return method

    def _own_agent(self, shapes: Shapes) -> Agent:
        spec, record, method = self.spec, self.own_record or {}, self._method_for(self.shapes)
        first_tensors = {key: tensor.detach().clone() for key, tensor in state_of(method).loose_tensors().items()}
        with suppress(LookupError, ValueError, TypeError, AttributeError):
            state_of(method).load(record["kept"])
        if (outputs := record.get("probe")) is None:
            has_changed = any(has_changed_code(spec.origin, key, name) for key, name in spec.own_code.items())
        else:
            has_changed = not are_alike(probe(method.agent), outputs)
        if has_changed:
            raise UsageError(
                f"the agent of {' and '.join(spec.own_code.values())} no longer computes what it did in training; "
                "put back the code that it was trained with"
            )
        if shapes is self.shapes:
            return method.agent
        moved = self._method_for(shapes)
        state_of(moved).take_changes_of(state_of(method), first_tensors)
        return moved.agent

    def check_agent(self) -> None:
        try:
            weights = self.agent_weights.values() if self.own_agent else self.agent(torch.device("cpu")).parameters()
        except (RuntimeError, TypeError):
            raise UsageError("the sizes of its agent's weights don't fit together") from None
        # A method's own buffers may hold infinite masks.
        if any((weight.isnan() if self.own_agent else ~weight.isfinite()).any() for weight in weights):
            raise UsageError("its agent's weights are not finite")

    def trusting(self, names: Iterable[str]) -> "Checkpoint":
        """With its method and its agent imported, if `names` name them. Their modules may have moved since."""
        names, found = list(names), {}
        for key, own in self.spec.own_code.items():
            if namesakes := [name for name in names if _class_of(name) == _class_of(own)]:
                found[key] = own if own in namesakes else namesakes[0]
        if not found:
            return self
        return replace(self, spec=RunSpec.from_flat(self.spec.flat() | found, Trust(tuple(found.values()))))

    def save(self, path: Path) -> None:
        write_atomically(path, self.as_bytes())

    def as_bytes(self) -> memoryview:
        content = {
            "format_version": FORMAT_VERSION,
            "emix_version": __version__,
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


def _class_of(name: str) -> str:
    return name.rpartition(":")[2]


def load_checkpoints(
    paths: Iterable[Path], algos: Sequence[object], trust: bool = False, agents: Sequence[object] = ()
) -> list[Checkpoint]:
    """To be played. The user vouches for the methods in `algos` and for the `agents`, and with `trust` for any."""
    checkpoints = [load_checkpoint(path) for path in paths]
    named = {"method": list(map(method_name, algos)), "agent": list(map(agent_name, agents))}
    own = {"method": [c.spec.algo for c in checkpoints], "agent": [c.spec.learner.agent for c in checkpoints]}
    for what, names in named.items():
        if strangers := [name for name in names if _class_of(name) not in map(_class_of, own[what])]:
            raise UsageError(f"the checkpoint's {what} is {own[what][0]}, not {strangers[0]}")
    vouched = [name for what, names in named.items() for name in names or (own[what] if trust else ())]
    return [checkpoint.trusting(vouched) for checkpoint in checkpoints]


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
    header = _Header.checked(upgraded_header(content))
    if not is_weights(networks):
        raise UsageError("its networks are not plain tensors")
    spec = RunSpec.from_flat(upgraded_spec(header.spec))
    checkpoint = Checkpoint(
        spec=spec,
        shapes=replace(header.shapes, layout=spec.parts[0].task.layout),
        networks=networks,
        own_record=record,
        **{
            name: getattr(header, name)
            for name in ("step", "backend_version", "imported", "own_agent", "may_have_own_agent")
        },
    )
    checkpoint.check_agent()
    return checkpoint
