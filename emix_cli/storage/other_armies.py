"""Moving a checkpoint's agent to another battle."""

from dataclasses import replace

import torch

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import Task
from emix_cli.networks.agent import Agent
from emix_cli.networks.set_agent import SetAgent, can_be_rearranged, rearranged
from emix_cli.storage.checkpoint import Checkpoint


def _moves_between(trained: Shapes, trained_on: str, task: Task, shapes: Shapes, agent: Agent) -> bool:
    """Whether the agent fits both battles' armies. One that does is refused if their features differ."""
    if not ((agent.fits_any_army or agent.reads_any_battle) and trained.layout and shapes.layout):
        return False
    if not agent.reads_any_battle and (reason := trained.layout.why_unlike(shapes.layout, trained_on, task.name)):
        raise UsageError(
            f"the agent fits armies of any size, but not other features: {reason}; --agent general reads any battle"
        )
    return True


def refuse_unshared_agent(first: Shapes, first_name: str, task: Task, shapes: Shapes, agent: Agent) -> None:
    """Of a set whose battles keep their own sizes."""
    if not _moves_between(first, first_name, task, shapes, agent):
        raise UsageError(f"{type(agent).__name__} doesn't fit armies of any size, so it needs --set own_sizes=false")


def refuse_misfit(trained: Shapes, trained_on: str, task: Task, shapes: Shapes, agent: Agent) -> None:
    """An agent may read other features, as long as they are equally many."""
    if trained.has_the_team_of(shapes) or _moves_between(trained, trained_on, task, shapes, agent):
        return
    ours, theirs = (
        f"{s.n_agents} agents, {s.obs_size} observation features and {s.n_actions} actions" for s in (trained, shapes)
    )
    advice = "; a policy trained with --agent set fits battles of any size" if trained.layout and shapes.layout else ""
    raise UsageError(f"the policy is for {ours} ({trained_on}), but {task.name} has {theirs}{advice}")


def fitted_to(checkpoint: Checkpoint, task: Task, shapes: Shapes) -> Checkpoint:
    """Of a set, the task's own battle. A set agent then reads the kinds in the order that the task has them."""
    checkpoint = checkpoint.for_task(task)
    settings, trained, battle = checkpoint.spec.learner, checkpoint.shapes.layout, shapes.layout
    is_the_set_agent = settings.agent == "set" and settings.share_parameters and not checkpoint.own_agent
    if not (is_the_set_agent and trained and battle and can_be_rearranged(trained, battle)):
        return checkpoint
    layout = replace(battle, n_agents=trained.n_agents, n_enemies=trained.n_enemies, n_actions=trained.n_actions)
    networks = {f"agent.{name}": w for name, w in rearranged(checkpoint.agent_weights, trained, layout).items()}
    moved = replace(checkpoint.shapes, obs_size=layout.obs_size, state_size=layout.state_size, layout=layout)
    # Its other networks read the state, which has moved too.
    return replace(checkpoint, networks=networks, shapes=moved, imported=True)


def keep_the_scale(agent: Agent, checkpoint: Checkpoint, task: Task) -> None:
    """The set agent divides by the size of its army, which means nothing where that army is padded."""
    if isinstance(agent, SetAgent) and (task.is_padded or checkpoint.spec.task.is_padded):
        agent.keep_the_scale_of(checkpoint.shapes.battle)


def agent_for(checkpoint: Checkpoint, task: Task, shapes: Shapes, device: torch.device) -> Agent:
    if task.is_padded and len(checkpoint.spec.parts) > 1:
        raise UsageError(f"this policy plays each battle at its own size, so name one of {task.name} as its map")
    checkpoint = fitted_to(checkpoint, task, shapes)
    agent = checkpoint.agent(device)
    refuse_misfit(checkpoint.shapes, checkpoint.spec.task.name, task, shapes, agent)
    if checkpoint.shapes.has_the_team_of(shapes) and not agent.reads_any_battle:
        return agent
    keep_the_scale(moved := checkpoint.agent(device, shapes), checkpoint, task)
    return moved
