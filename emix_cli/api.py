"""The functions that `emix_cli` offers to notebooks and scripts. Every other module is private."""

from pathlib import Path
from typing import Any

from emix_cli.algorithms.policy import Policy
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.parallel import parallel_env as parallel_env
from emix_cli.errors import EmixError as EmixError
from emix_cli.errors import UsageError
from emix_cli.run.checkpoint import load_checkpoint
from emix_cli.run.evaluation import Evaluation
from emix_cli.run.hardware import pick_device
from emix_cli.run.launch import new_run, resumed_run
from emix_cli.run.layers import resolve_spec
from emix_cli.run.play import open_player, task_for
from emix_cli.run.spec import RunSpec


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}


def make_spec(config: str | Path | None = None, **settings: Any) -> RunSpec:
    """A validated spec from the preset, then the `config` file, then `settings`."""
    return resolve_spec(Path(config) if config else None, _plain(settings))


def train(spec: RunSpec, out: str | Path | None = None) -> Path:
    """Train, silently, in `out` or in a new folder under runs/. Returns the run folder."""
    with new_run(spec, Path(out) if out else None) as launch:
        launch.train()
    return launch.folder.path


def resume(folder: str | Path, **changes: Any) -> Path:
    """Continue a stopped run, or extend one with a larger `steps`."""
    with resumed_run(Path(folder), changes) as launch:
        launch.train()
    return launch.folder.path


def evaluate(
    checkpoint: str | Path, episodes: int = 32, seed: int = 0, device: str = "auto", **task: Any
) -> Evaluation:
    """Play a checkpoint's greedy policy. `task` may change its `map`, `backend`, `env` or `env_args`."""
    if episodes < 1 or seed < 0:
        raise UsageError("episodes must be at least 1, and seed at least 0")
    loaded = load_checkpoint(Path(checkpoint))
    chosen = task_for(loaded, _plain(task))
    with open_player(loaded, chosen, min(episodes, chosen.evaluation_envs), device) as player:
        return player.evaluate(episodes, seed)


def load_policy(checkpoint: str | Path, device: str = "cpu") -> Policy:
    """The greedy policy of a checkpoint or a run folder."""
    return Policy(load_checkpoint(Path(checkpoint)).agent(pick_device(device)))


def make_env(spec: RunSpec, size: int = 1) -> BatchedEnv:
    """The spec's task, as `size` environments that step together. Close it after use."""
    return spec.task.open(size)
