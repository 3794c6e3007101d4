"""EMIX and its baselines for cooperative multi-agent reinforcement learning.

The names below are the whole public API. They load on first use, so that the command line starts quickly.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emix_cli.api import check_method as check_method
    from emix_cli.api import evaluate as evaluate
    from emix_cli.api import load_policy as load_policy
    from emix_cli.api import make_env as make_env
    from emix_cli.api import make_spec as make_spec
    from emix_cli.api import replay as replay
    from emix_cli.api import resume as resume
    from emix_cli.api import train as train
    from emix_cli.base.errors import EmixError as EmixError
    from emix_cli.base.errors import UsageError as UsageError
    from emix_cli.envs.battle.opponents.interface import Opponent as Opponent
    from emix_cli.envs.battle.opponents.interface import Situation as Situation
    from emix_cli.envs.shapes import Shapes as Shapes
    from emix_cli.evaluation.scores import Evaluation as Evaluation
    from emix_cli.experience.batch import Batch as Batch
    from emix_cli.methods.bc import Bc as Bc
    from emix_cli.methods.coma import Coma as Coma
    from emix_cli.methods.cql import Cql as Cql
    from emix_cli.methods.emix import Emix as Emix
    from emix_cli.methods.grounded import GroundedEmix as GroundedEmix
    from emix_cli.methods.happo import Happo as Happo
    from emix_cli.methods.icq import Icq as Icq
    from emix_cli.methods.ippo import Ippo as Ippo
    from emix_cli.methods.iql import Iql as Iql
    from emix_cli.methods.mappo import Mappo as Mappo
    from emix_cli.methods.mat import Mat as Mat
    from emix_cli.methods.method import Method as Method
    from emix_cli.methods.method import frozen_copy as frozen_copy
    from emix_cli.methods.optimiser import Optimiser as Optimiser
    from emix_cli.methods.ppo import Ppo as Ppo
    from emix_cli.methods.ppo import clipped_huber as clipped_huber
    from emix_cli.methods.ppo import clipped_surrogate as clipped_surrogate
    from emix_cli.methods.ppo import entropy_of as entropy_of
    from emix_cli.methods.ppo import standardised as standardised
    from emix_cli.methods.pqn import Pqn as Pqn
    from emix_cli.methods.q_learning import QLearning as QLearning
    from emix_cli.methods.qmix import Qmix as Qmix
    from emix_cli.methods.qplex import Qplex as Qplex
    from emix_cli.methods.settings import Count as Count
    from emix_cli.methods.settings import EpsilonSettings as EpsilonSettings
    from emix_cli.methods.settings import Formerly as Formerly
    from emix_cli.methods.settings import Fraction as Fraction
    from emix_cli.methods.settings import Rate as Rate
    from emix_cli.methods.settings import ReplaySettings as ReplaySettings
    from emix_cli.methods.settings import Weight as Weight
    from emix_cli.methods.settings import Width as Width
    from emix_cli.methods.targets import lambda_returns as lambda_returns
    from emix_cli.methods.targets import living_mean as living_mean
    from emix_cli.methods.targets import living_mean_for_the_dead as living_mean_for_the_dead
    from emix_cli.methods.targets import masked_mean as masked_mean
    from emix_cli.methods.targets import n_step_returns as n_step_returns
    from emix_cli.methods.targets import sums_so_far as sums_so_far
    from emix_cli.methods.turn import Turn as Turn
    from emix_cli.methods.vdn import Vdn as Vdn
    from emix_cli.networks.agent import Agent as Agent
    from emix_cli.networks.agent import TeamAgent as TeamAgent
    from emix_cli.networks.choices import Choices as Choices
    from emix_cli.networks.choices import log_policy as log_policy
    from emix_cli.networks.choices import of_actions as of_actions
    from emix_cli.networks.critics import ValueCritic as ValueCritic
    from emix_cli.networks.general_agent import GeneralAgent as GeneralAgent
    from emix_cli.networks.inputs import Inputs as Inputs
    from emix_cli.networks.memory import Memory as Memory
    from emix_cli.networks.mixers import MonotonicMixer as MonotonicMixer
    from emix_cli.networks.moments import RunningMoments as RunningMoments
    from emix_cli.networks.operations import run_layers as run_layers
    from emix_cli.networks.plain_agents import GruAgent as GruAgent
    from emix_cli.networks.plain_agents import MlpAgent as MlpAgent
    from emix_cli.networks.sequential_agent import SequentialAgent as SequentialAgent
    from emix_cli.networks.set_agent import SetAgent as SetAgent
    from emix_cli.networks.transformer import TransformerAgent as TransformerAgent
    from emix_cli.parallel import parallel_env as parallel_env
    from emix_cli.play.attacks import Attacker as Attacker
    from emix_cli.play.attacks import Decision as Decision
    from emix_cli.play.choosing import Way as Way
    from emix_cli.play.policy import Policy as Policy
    from emix_cli.play.teammates import Teammate as Teammate
    from emix_cli.spec.run_spec import RunSpec as RunSpec

__version__ = "0.4.0"

# The imports above never run. They are read here, so that the names are listed only once.
_MODULES = {
    name: module
    for module, name in re.findall(r"^ +from (\S+) import (\w+) as", Path(__file__).read_text(), re.MULTILINE)
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'emix_cli' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
