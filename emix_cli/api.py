"""The functions that `emix_cli` offers to notebooks and scripts. Every other module is private."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.checks.method import check, short_spec
from emix_cli.envs.base import BatchedEnv
from emix_cli.evaluation.battle_sets import open_scorer, usual_episodes
from emix_cli.evaluation.filming import Selection, first_losses
from emix_cli.evaluation.opponents import seat_checkpoint
from emix_cli.evaluation.player import envs_for, policy_of
from emix_cli.evaluation.request import PlayRequest
from emix_cli.evaluation.scores import Evaluation
from emix_cli.evaluation.viewing import view, viewer_episodes
from emix_cli.learner.registry import method_name
from emix_cli.methods.method import Method
from emix_cli.play.policy import Policy
from emix_cli.render.viewer.page import Viewer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import load_checkpoints
from emix_cli.storage.specs import resolve
from emix_cli.training.hardware import pick_device
from emix_cli.training.launch import Launch, new_run, resumed_run
from emix_cli.training.progress import NewRows

Algo = str | type[Method]
Callback = Callable[[dict[str, Any]], object]


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}


def make_spec(config: str | Path | None = None, *, trust: bool = False, **settings: Any) -> RunSpec:
    """A spec from the preset, then the `config` file, then `settings`. Only with `trust` may the file name code."""
    return resolve(Path(config) if config else None, _plain(settings), trust=trust)


def _finished(launch: Launch, callback: Callback | None) -> Path:
    launch.train(NewRows(callback) if callback else None)
    return launch.folder.path


def train(spec: RunSpec, out: str | Path | None = None, *, callback: Callback | None = None) -> Path:
    """Train, silently, in `out` or in a new folder under runs/. Returns the run folder.

    `callback` is given each row of metrics.jsonl as it is logged.
    """
    with new_run(spec, Path(out) if out else None) as launch:
        return _finished(launch, callback)


def resume(folder: str | Path, *, trust: bool = False, callback: Callback | None = None, **changes: Any) -> Path:
    """Continue a stopped run, or extend one with a larger `steps`."""
    with resumed_run(Path(folder), changes, trust=trust) as launch:
        return _finished(launch, callback)


def evaluate(
    checkpoint: str | Path,
    episodes: int | None = None,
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
    if (episodes is not None and episodes < 1) or seed < 0:
        raise UsageError("episodes must be at least 1, and seed at least 0")
    request = PlayRequest.of(
        [checkpoint], [_plain(task)], (action_noise, obs_noise, drop_agents), [algo], [agent], trust
    )
    [loaded], chosen = request.load()
    episodes = episodes or usual_episodes(chosen)
    size = envs_for(chosen, episodes, surprise or trace)
    with open_scorer(loaded, chosen, size, pick_device(device), traced=trace) as player:
        return player.evaluate(range(episodes), seed, request.noise, surprise, trace)


def replay(
    checkpoint: str | Path,
    other: str | Path | None = None,
    *,
    episodes: int | None = None,
    episode: int | None = None,
    lost: bool = False,
    seed: int = 0,
    action_noise: float = 0,
    obs_noise: float = 0,
    drop_agents: int = 0,
    algo: Algo | None = None,
    agent: str | type | None = None,
    trust: bool = False,
    **task: Any,
) -> Viewer:
    """The viewer of one policy's episodes, or of two side by side. A notebook shows it, and `save` writes it."""
    if (episodes is not None and episodes < 1) or min(seed, episode or 0) < 0:
        raise UsageError("episodes must be at least 1, and episode and seed at least 0")
    noise = action_noise, obs_noise, drop_agents
    request = PlayRequest.of([checkpoint, other], [_plain(task)], noise, [algo], [agent], trust)
    loaded, chosen = request.load()
    count = viewer_episodes(chosen, len(loaded), episodes or (1 if lost or episode is not None else None))
    shown = Selection(range(episode or 0, (episode or 0) + count), seed, request.noise)
    return view(loaded, chosen, first_losses(loaded[0], chosen, shown) if lost else shown)


def load_policy(
    checkpoint: str | Path,
    device: str = "cpu",
    algo: Algo | None = None,
    *,
    trust: bool = False,
    agent: str | type | None = None,
    map: str | Path | None = None,
) -> Policy:
    """The policy of a checkpoint or a run folder, for its own task or for the battle `map`."""
    [loaded] = load_checkpoints([Path(checkpoint)], [algo] if algo else [], trust, [agent] if agent else [])
    return policy_of(loaded, pick_device(device), str(map) if map else None)


def make_env(spec: RunSpec, size: int = 1) -> BatchedEnv:
    """The spec's task, as `size` environments that step together. Close it after use."""
    env = spec.task.open(size)
    seat_checkpoint(env, spec.task, spec)
    return env


def check_method(algo: Algo, **settings: Any) -> None:
    """Train a method for a few seconds, as `emix check` does, and raise with every fault that it shows."""
    if faults := [f"{claim}: {fault}" for claim, fault in check(short_spec(algo, _plain(settings))) if fault]:
        raise EmixError(f"{method_name(algo)} fails its check. {'. '.join(faults)}")
