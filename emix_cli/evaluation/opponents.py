"""Putting a policy in command of the enemy."""

import torch

from emix_cli.base.errors import UsageError
from emix_cli.base.files import expanded
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.mirror import DuelEnv
from emix_cli.envs.battle.opponents.names import is_checkpoint
from emix_cli.envs.task import Task
from emix_cli.play.policy import Policy
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.other_armies import agent_for


def seat(env: BatchedEnv, policy: Policy) -> None:
    assert isinstance(env, DuelEnv)
    env.policy = policy


def seat_checkpoint(env: BatchedEnv, task: Task, spec: RunSpec) -> None:
    """If the task's opponent is one. It may use only code that the agents' own `spec` has been trusted with."""
    if not (task.opponent and is_checkpoint(task.opponent)):
        return
    checkpoint = load_checkpoint(expanded(task.opponent)).trusting(spec.own_code.values() if spec.is_trusted else ())
    if checkpoint.own_agent and not checkpoint.spec.is_trusted:
        raise UsageError(
            f"the opponent's agent comes from {' and '.join(checkpoint.spec.own_code.values())}, "
            "so it can play only against a policy that is trusted with the same code"
        )
    try:
        agent = agent_for(checkpoint, task, env.shapes, torch.device("cpu"))
    except UsageError as error:
        raise UsageError(f"{task.opponent} can't play the enemy: {error}") from None
    seat(env, Policy(agent, checkpoint.spec.learner.sampled_evaluation))
