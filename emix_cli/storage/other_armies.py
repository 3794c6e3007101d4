"""Moving a checkpoint's agent to a battle of another size."""

import torch

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import Task
from emix_cli.networks.agent import Agent
from emix_cli.networks.set_agent import SetAgent
from emix_cli.storage.checkpoint import Checkpoint


def refuse_misfit(trained: Shapes, trained_on: str, task: Task, shapes: Shapes, fits_any_army: bool) -> None:
    if trained.has_the_team_of(shapes):
        return
    if fits_any_army and trained.layout and shapes.layout:
        if reason := trained.layout.why_unlike(shapes.layout, trained_on, task.name):
            raise UsageError(f"the agent fits armies of any size, but not other features: {reason}")
        return
    ours, theirs = (
        f"{s.n_agents} agents, {s.obs_size} observation features and {s.n_actions} actions" for s in (trained, shapes)
    )
    advice = "; a policy trained with --agent set fits battles of any size" if trained.layout and shapes.layout else ""
    raise UsageError(f"the policy is for {ours} ({trained_on}), but {task.name} has {theirs}{advice}")


def keep_the_scale(agent: Agent, checkpoint: Checkpoint, task: Task) -> None:
    """The set agent divides by the size of its army, which means nothing where that army is padded."""
    if isinstance(agent, SetAgent) and (task.is_padded or checkpoint.spec.task.is_padded):
        agent.keep_the_scale_of(checkpoint.shapes.battle)


def agent_for(checkpoint: Checkpoint, task: Task, shapes: Shapes, device: torch.device) -> Agent:
    agent = checkpoint.agent(device)
    refuse_misfit(checkpoint.shapes, checkpoint.spec.task.name, task, shapes, agent.fits_any_army)
    if checkpoint.shapes.has_the_team_of(shapes):
        return agent
    keep_the_scale(moved := checkpoint.agent(device, shapes), checkpoint, task)
    return moved
