"""Compiling on two cores. The battle rules take longer than all the other kernels, so another process compiles them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from emix_cli.base.status import doing
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.kernels.compiling import COMPILING, is_worth_caching
from emix_cli.learner.building import make_learner
from emix_cli.play.compiled import CompiledPlayer
from emix_cli.spec.layers import resolve_spec

CPU = torch.device("cpu")
_COMPILE_RULES = "from emix_cli.envs.battle.env import compile_rules; compile_rules()"


def _rehearse(env: BatchedEnv, agent: str) -> None:
    """One update of the default method on a blank episode, which needs no rules."""
    spec, shapes = resolve_spec(None, {"map": "3m", "agent": "set" if agent == "set" else "gru"}), env.shapes
    learner, grid = make_learner(spec.method, shapes, spec.learner, 0, CPU), (2, shapes.n_agents)
    obs, state = np.zeros((*grid, shapes.obs_size), np.float32), np.zeros((2, shapes.state_size), np.float32)
    avail, alive = np.ones((*grid, shapes.n_actions), np.bool_), np.ones(grid, np.bool_)
    blank = Episode.from_moments(obs, avail, alive, state, np.zeros(grid, np.int64), np.zeros(1), terminal=True)
    learner.learn(Batch([blank], True, CPU), 0)
    CompiledPlayer(env, keeps_episodes=False).compile(learner.agent)


def compile_on_two_cores(env: BatchedEnv, agent: str) -> None:
    """It only fills the cache. Whatever is not there afterwards is compiled when it is first called."""
    if not isinstance(env, BattleEnv) or not is_worth_caching(env.rules):
        return
    command = sys.executable, "-P", "-c", _COMPILE_RULES
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as other, doing(COMPILING):
        try:
            _rehearse(env, agent)
            other.wait()
        finally:
            other.kill()
