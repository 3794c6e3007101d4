"""`emix evaluate`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

from rich.table import Table
from typer import Option

from emix_cli.cli.console import notify, results
from emix_cli.cli.options import Algos, Backend, CheckpointPath, Env, Json, OtherMap, Seed, TaskAssignments, given
from emix_cli.errors import printable

if TYPE_CHECKING:
    from emix_cli.storage.checkpoint import Checkpoint

MAX_EPISODES = 1_000_000


def evaluate(
    path: CheckpointPath,
    episodes: Annotated[int, Option(min=1, max=MAX_EPISODES, help="How many to play.")] = 32,
    seed: Seed = 0,
    backend: Backend = None,
    map_name: OtherMap = None,
    env: Env = None,
    algos: Algos = None,
    assignments: TaskAssignments = None,
    envs: Annotated[int | None, Option(min=1, max=1024, help="Episodes, or real games, at once.")] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    as_json: Json = False,
) -> None:
    """Play a checkpoint's greedy policy on episodes that training never saw."""
    from emix_cli.spec.layers import parse_assignments
    from emix_cli.storage.folder import find_checkpoint

    path, changes = find_checkpoint(path), parse_assignments(assignments or [])

    from emix_cli.evaluation.play import open_player, task_for
    from emix_cli.storage.checkpoint import load_checkpoints
    from emix_cli.training.hardware import pick_device, use_threads

    use_threads(None)
    [checkpoint] = load_checkpoints([path], algos or [])
    task = task_for(checkpoint, changes, given(map=map_name, backend=backend, env=env))
    note_other_simulator(checkpoint, task.backend)
    with open_player(checkpoint, task, min(envs or task.evaluation_envs, episodes), pick_device(device)) as player:
        evaluation, version = player.evaluate(episodes, seed), player.env.version
    report = {
        "map": task.name,
        "algo": None if checkpoint.imported else checkpoint.spec.algo,
        "step": checkpoint.step,
        "backend": task.backend,
        "backend_version": version,
        "seed": seed,
        "win_rate_ci": evaluation.win_rate_ci,
        **evaluation.summary(),
        "episodes": [
            {"won": won if task.has_wins else None, "return": total_reward, "length": length}
            for won, total_reward, length in evaluation.episodes
        ],
    }
    if as_json:
        results.out(json.dumps(report))
    else:
        results.print(_table(report, checkpoint.method_title))


def note_other_simulator(checkpoint: "Checkpoint", backend: str) -> None:
    from emix_cli.envs import SIMULATOR_VERSION

    if backend == checkpoint.spec.backend == "sim" and checkpoint.simulator_version != SIMULATOR_VERSION:
        notify(f"note: trained on simulator {checkpoint.simulator_version}; this is {SIMULATOR_VERSION}", "yellow")


def _table(report: dict[str, Any], method: str) -> Table:
    from emix_cli.render.style import BACKEND_TITLES

    table = Table(title=printable(f"{method} on {report['map']}"), title_style="bold", show_header=False)
    table.add_row("Back end", printable(f"{BACKEND_TITLES[report['backend']]} {report['backend_version']}"))
    table.add_row("Episodes", f"{len(report['episodes']):,} (seed {report['seed']})")
    if report["win_rate"] is not None:
        low, high = report["win_rate_ci"]
        table.add_row("Win rate", f"{report['win_rate']:.1%} (95% interval {low:.1%} to {high:.1%})")
    table.add_row("Mean return", f"{report['mean_return']:z.2f}")
    table.add_row("Mean length", f"{report['mean_length']:.1f} steps")
    if report["observed_surprise"] is not None:
        table.add_row("Observed surprise", f"{report['observed_surprise']:.4f}")
    return table
