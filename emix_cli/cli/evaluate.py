"""`emix evaluate`"""

import json
from pathlib import Path
from typing import Annotated, Any

from rich.table import Column, Table
from typer import Option

from emix_cli.base.errors import UsageError, command, printable
from emix_cli.base.outputs import Output
from emix_cli.cli.console import notify, results
from emix_cli.cli.option_groups import PlayOptions
from emix_cli.cli.options import (
    CheckpointPath,
    Force,
    Json,
    Seed,
    Threads,
    episodes_option,
    given,
)
from emix_cli.envs.battle.opponents.names import DEFAULT


def evaluate(
    path: CheckpointPath,
    episodes: Annotated[int | None, episodes_option("How many episodes to play. Default: 32 of each battle.")] = None,
    seed: Seed = 0,
    *,
    play: PlayOptions,
    envs: Annotated[int | None, Option(min=1, max=1024, metavar="N", help="How many episodes to play at once.")] = None,
    device: Annotated[
        str, Option(help="Where the policy runs: cpu, cuda, cuda:N or mps. For playing, auto is the CPU.")
    ] = "auto",
    surprise: Annotated[bool, Option("--surprise", help="Also measure surprise, with a fresh model.")] = False,
    trace: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write a row for each agent and step, and the enemies' beside it.")
    ] = None,
    threads: Threads = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Play a checkpoint's policy on episodes that training never saw."""
    request = play.request(path)
    if trace and trace.suffix.lower() != ".csv":
        raise UsageError(f"can't write {trace}: a trace's name must end in .csv")
    output = Output(trace, force, *request.paths) if trace else None

    from emix_cli.envs.team_settings import TeamSettings
    from emix_cli.evaluation.battle_sets import open_scorer, usual_episodes
    from emix_cli.evaluation.player import envs_for
    from emix_cli.evaluation.traces import as_csv
    from emix_cli.training.hardware import pick_device, use_threads

    use_threads(threads)
    [checkpoint], task = request.load()
    enemies = (
        Output(trace.with_suffix(f".enemies{trace.suffix}"), force, *request.paths)
        if trace and task.battle_of(0)
        else None
    )
    episodes = episodes or usual_episodes(task)
    size = envs_for(task, episodes, surprise or bool(trace), envs)
    with open_scorer(checkpoint, task, size, pick_device(device), traced=bool(trace)) as player:
        evaluation = player.evaluate(range(episodes), seed, request.noise, surprise, bool(trace))
    for file, rows in (output, evaluation.trace), (enemies, evaluation.enemy_trace):
        if file and rows:
            file.write(as_csv(rows))
            notify(f"Wrote {file.path}: {len(rows['step']):,} rows.")
    report = {
        "map": task.name,
        "opponent": task.opponent or DEFAULT,
        **task.team.model_dump(include=set(TeamSettings.model_fields)),
        "algo": None if checkpoint.imported else checkpoint.spec.algo,
        "agent": checkpoint.spec.learner.agent,
        "checkpoint": checkpoint.run_name,
        "step": checkpoint.step,
        "backend": task.backend,
        "backend_version": evaluation.backend_version,
        "seed": seed,
        **request.noise.model_dump(),
        "win_rate_ci": evaluation.win_rate_ci,
        **evaluation.summary(),
        **{
            key: {
                name: {"episodes": len(own.episodes), "win_rate": own.win_rate, "mean_return": own.mean_return}
                for name, own in getattr(evaluation, key).items()
            }
            for key in ("by_opponent", "by_map")
        },
        "episodes": [
            {"won": won if evaluation.has_wins else None, "return": total_reward, "length": length}
            | ({"opponent": evaluation.opponents[number]} if evaluation.opponents else {})
            | ({"map": evaluation.maps[number]} if evaluation.maps else {})
            for number, (won, total_reward, length) in enumerate(evaluation.episodes)
        ],
    }
    if as_json:
        results.out(json.dumps(report))
    else:
        results.print(_table(report, checkpoint.method_title))
    losses = [number for number, outcome in enumerate(evaluation.episodes) if evaluation.has_wins and not outcome.won]
    if losses:
        flags = given(seed=seed or None) | play.settings() | {key: level for key, level in request.noise if level}
        lists = {"algo": play.algos, "agent": play.agents, "set": play.assignments}
        pairs = [*flags.items(), *((key, value) for key, values in lists.items() for value in values or ())]
        words = [word for key, value in pairs for word in (f"--{key}".replace("_", "-"), value)]
        out = "battle.html" if task.battle_of(0) else "video.gif"
        shown = command(
            "replay", Path(checkpoint.run_name), "--episode", losses[0], *words, *["--trust"] * play.trust, "--out", out
        )
        notify(f"To see its first loss: {shown}")


def _table(report: dict[str, Any], method: str) -> Table:
    from emix_cli.play.noise import NOISE_TITLES
    from emix_cli.render.style import BACKEND_TITLES, return_format

    columns = Column(no_wrap=True), Column(overflow="fold")
    task = f"{len(report['by_map'])} battles" if len(report["by_map"]) > 3 else report["map"]
    table = Table(*columns, title=printable(f"{method} on {task}"), title_style="bold", show_header=False)
    table.add_row("Checkpoint", printable(f"{report['checkpoint']}, step {report['step']:,}"))
    table.add_row("Back end", printable(f"{BACKEND_TITLES[report['backend']]} {report['backend_version']}"))
    table.add_row("Episodes", f"{len(report['episodes']):,} (seed {report['seed']})")
    if report["opponent"] != DEFAULT:
        table.add_row("Opponent", printable(report["opponent"]))
    if report["teammates"]:
        table.add_row("Teammates", printable(f"{'+'.join(report['teammates'])}, in {report['seats']} of the seats"))
    if report["attack"]:
        table.add_row(
            "Attack", printable(f"{report['attack']}, on up to {report['attack_budget']:,} actions an episode")
        )
    for key, name in NOISE_TITLES.items():
        if report[key]:
            table.add_row(name, f"{report[key]:g}")
    if report["win_rate"] is not None:
        low, high = report["win_rate_ci"]
        table.add_row("Win rate", f"{report['win_rate']:.1%} (95% interval {low:.1%} to {high:.1%})")
    for name, own in report["by_opponent"].items():
        table.add_row(f"  against {name}", f"{own['win_rate']:.1%} of {own['episodes']:,} episodes")
    for name, own in report["by_map"].items():
        table.add_row(printable(f"  on {name}"), f"{own['win_rate']:.1%} of {own['episodes']:,} episodes")
    table.add_row("Mean return", format(report["mean_return"], return_format([report["mean_return"]], 2)))
    table.add_row("Mean length", f"{report['mean_length']:.1f} steps")
    if report["observed_surprise"] is not None:
        table.add_row("Observed surprise", f"{report['observed_surprise']:.4f}")
    if "surprise_per_episode" in report:
        table.add_row(
            "Surprise", "{surprise_per_episode:,.1f} an episode, {surprise_per_step:,.2f} a step".format(**report)
        )
    return table
