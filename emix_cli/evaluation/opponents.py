"""Putting a stored policy in command of the enemy, or in a teammate's seat."""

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


def stored_policy(name: str, role: str, task: Task, env: BatchedEnv, spec: RunSpec) -> Policy:
    """It plays beside or against the policy of `spec`, and may use only code that this is trusted with."""
    checkpoint = load_checkpoint(expanded(name)).trusting(spec.own_code.values() if spec.is_trusted else ())
    if checkpoint.own_agent and not checkpoint.spec.is_trusted:
        raise UsageError(
            f"the agent of {name} comes from {' and '.join(checkpoint.spec.own_code.values())}, "
            "so it can play only with or against a policy that is trusted with the same code"
        )
    try:
        return Policy(
            agent_for(checkpoint, task, env.shapes, torch.device("cpu")), checkpoint.spec.learner.sampled_evaluation
        )
    except UsageError as error:
        raise UsageError(f"{name} can't {role}: {error}") from None


def seat_checkpoint(env: BatchedEnv, task: Task, spec: RunSpec) -> None:
    """If the task's opponent is one."""
    if task.opponent and is_checkpoint(task.opponent):
        seat(env, stored_policy(task.opponent, "play the enemy", task, env, spec))
