"""Resolving a spec whose layers refer to stored things: files of earlier releases, and a checkpoint to start from."""

from emix_cli.files import expanded
from emix_cli.networks.agent_names import AGENTS
from emix_cli.spec.config_files import Configs, read_configs
from emix_cli.spec.layers import resolve_spec
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import find_checkpoint
from emix_cli.storage.migrations import with_named_agent


def resolve(config: Configs, *overrides: Layer, trust: bool = False) -> RunSpec:
    """A run that starts from a checkpoint takes its built-in agent, unless another is chosen."""
    spec = resolve_spec(config, *overrides, trust=trust, upgrade=with_named_agent)
    is_chosen = "agent" in (*spec.origin.varied, *spec.origin.own) or any("agent" in layer for layer in overrides)
    if not spec.init or is_chosen:
        return spec
    files = map(with_named_agent, read_configs(config)[0])
    if any(file.get("init") and file.get("agent") for file in files) and not any("init" in each for each in overrides):
        # A stored spec names the agent that went with its checkpoint, which may be gone by now.
        return spec
    from emix_cli.storage.checkpoint import load_checkpoint

    agent = load_checkpoint(find_checkpoint(expanded(spec.init))).spec.learner.agent
    if agent == spec.learner.agent or agent not in AGENTS:
        return spec
    return resolve_spec(config, *overrides, {"agent": agent}, trust=trust, upgrade=with_named_agent)
