"""Compiling on two cores. While another process compiles the battle rules, this one compiles the networks' kernels."""

import numpy as np

from emix_cli.base.status import doing
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.first_run import compiling_rules
from emix_cli.experience.batch import Batch
from emix_cli.experience.devices import CPU
from emix_cli.experience.episode import Episode
from emix_cli.kernels.compiling import COMPILING
from emix_cli.learner.building import make_learner
from emix_cli.networks.agent_names import SET_AGENTS
from emix_cli.play.compiled import CompiledPlayer
from emix_cli.spec.layers import resolve_spec


def _rehearse(env: BatchedEnv, agent: str) -> None:
    """One update of the default method on a blank episode, which needs no rules."""
    spec, shapes = resolve_spec(None, {"map": "3m", "agent": "set" if agent in SET_AGENTS else "gru"}), env.shapes
    learner, grid = make_learner(spec.method, shapes, spec.learner, 0, CPU), (2, shapes.n_agents)
    obs, state = np.zeros((*grid, shapes.obs_size), np.float32), np.zeros((2, shapes.state_size), np.float32)
    avail, alive = np.ones((*grid, shapes.n_actions), np.bool_), np.ones(grid, np.bool_)
    blank = Episode.from_moments(obs, avail, alive, state, np.zeros(grid, np.int64), np.zeros(1), terminal=True)
    learner.learn(Batch([blank], True, CPU), 0)
    CompiledPlayer(env, keeps_episodes=False).compile(learner.agent)


def compile_on_two_cores(env: BatchedEnv, agent: str) -> None:
    if isinstance(env, BattleEnv):
        with compiling_rules() as wait, doing(COMPILING):
            if wait:
                _rehearse(env, agent)
                wait()
