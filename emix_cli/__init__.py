"""EMIX and its baselines for cooperative multi-agent reinforcement learning.

The names below are the whole public API. They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emix_cli.algorithms.policy import Policy
    from emix_cli.api import evaluate, load_policy, make_env, make_spec, resume, train
    from emix_cli.envs.battle.parallel import parallel_env
    from emix_cli.errors import EmixError
    from emix_cli.run.evaluation import Evaluation
    from emix_cli.run.spec import RunSpec

__version__ = "0.1.0"
__all__ = [
    "EmixError",
    "Evaluation",
    "Policy",
    "RunSpec",
    "evaluate",
    "load_policy",
    "make_env",
    "make_spec",
    "parallel_env",
    "resume",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'emix_cli' has no attribute {name!r}")
    return getattr(import_module("emix_cli.api"), name)


def __dir__() -> list[str]:
    return __all__
