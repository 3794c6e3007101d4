"""The functions that `emix_cli` offers to notebooks and scripts. Every other module is private."""

import warnings
from pathlib import Path
from typing import Any

from emix_cli.envs.base import BatchedEnv
from emix_cli.errors import EmixError, UsageError
from emix_cli.evaluation.opponents import seat_checkpoint
from emix_cli.evaluation.play import doubts_about, envs_for, open_player, policy_of, task_for
from emix_cli.evaluation.scores import Evaluation
from emix_cli.methods.method import Method
from emix_cli.methods.registry import method_name
from emix_cli.play.noise import Noise
from emix_cli.play.policy import Policy
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import Checkpoint, load_checkpoints
from emix_cli.storage.specs import resolve
from emix_cli.training.check import check, short_spec
from emix_cli.training.hardware import pick_device
from emix_cli.training.launch import new_run, resumed_run

Algo = str | type[Method]


def _load(checkpoint: str | Path, algo: Algo | None, trust: bool, agent: object) -> Checkpoint:
    return load_checkpoints([Path(checkpoint)], [algo] if algo else [], trust, [agent] if agent else [])[0]


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}


def make_spec(config: str | Path | None = None, *, trust: bool = False, **settings: Any) -> RunSpec:
    """A spec from the preset, then the `config` file, then `settings`. Only with `trust` may the file name code."""
    return resolve(Path(config) if config else None, _plain(settings), trust=trust)


def train(spec: RunSpec, out: str | Path | None = None) -> Path:
    """Train, silently, in `out` or in a new folder under runs/. Returns the run folder."""
    with new_run(spec, Path(out) if out else None) as launch:
        launch.train()
    return launch.folder.path


def resume(folder: str | Path, *, trust: bool = False, **changes: Any) -> Path:
    """Continue a stopped run, or extend one with a larger `steps`."""
    with resumed_run(Path(folder), changes, trust=trust) as launch:
        launch.train()
    return launch.folder.path


def evaluate(
    checkpoint: str | Path,
    episodes: int = 32,
    seed: int = 0,
    device: str = "auto",
    algo: Algo | None = None,
    *,
    surprise: bool = False,
    trace: bool = False,
    action_noise: float = 0,
    obs_noise: float = 0,
    drop_agents: int = 0,
    trust: bool = False,
    agent: str | type | None = None,
    **task: Any,
) -> Evaluation:
    """Play a checkpoint's policy. `task` may change its `map`, `opponent`, `backend`, `env` or `env_args`."""
    if episodes < 1 or seed < 0:
        raise UsageError("episodes must be at least 1, and seed at least 0")
    noise = Noise.checked({"action_noise": action_noise, "obs_noise": obs_noise, "drop_agents": drop_agents})
    loaded = _load(checkpoint, algo, trust, agent)
    chosen = task_for(loaded, _plain(task), trust=trust)
    for warning in doubts_about(loaded, chosen):
        warnings.warn(warning, stacklevel=2)
    with open_player(loaded, chosen, envs_for(chosen, episodes, surprise or trace), pick_device(device)) as player:
        return player.evaluate(episodes, seed, noise, surprise, trace)


def load_policy(
    checkpoint: str | Path,
    device: str = "cpu",
    algo: Algo | None = None,
    *,
    trust: bool = False,
    agent: str | type | None = None,
) -> Policy:
    """The policy of a checkpoint or a run folder."""
    return policy_of(_load(checkpoint, algo, trust, agent), pick_device(device))


def make_env(spec: RunSpec, size: int = 1) -> BatchedEnv:
    """The spec's task, as `size` environments that step together. Close it after use."""
    env = spec.task.open(size)
    seat_checkpoint(env, spec.task, spec)
    return env


def check_method(algo: Algo, **settings: Any) -> None:
    """Train a method for a few seconds, as `emix check` does, and raise with every fault that it shows."""
    if faults := [f"{claim}: {fault}" for claim, fault in check(short_spec(algo, _plain(settings))) if fault]:
        raise EmixError(f"{method_name(algo)} fails its check. {'. '.join(faults)}")
