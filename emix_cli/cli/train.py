"""`emix train`"""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from emix_cli.base.errors import UsageError, command
from emix_cli.cli.console import notify, say
from emix_cli.cli.option_groups import TaskOptions
from emix_cli.cli.options import (
    Agent,
    Assignments,
    Datasets,
    Device,
    Preset,
    Trust,
    Updates,
    given,
)
from emix_cli.envs.team_names import classes_among
from emix_cli.learner.registry import BUILT_IN, DEFAULT_METHOD


def _head_start(map_name: str | None, threads: int | None, backend: str | None) -> AbstractContextManager[object]:
    """Importing torch takes seconds, in which a second core can already compile the rules of a built-in battle."""
    from emix_cli.envs.battle.scenario.scenario import battle_names

    if map_name not in battle_names() or backend or str(threads or os.environ.get("OMP_NUM_THREADS")) == "1":
        return nullcontext()
    from emix_cli.envs.battle.first_run import compiling_rules

    return compiling_rules()


def train(
    context: Context,
    map_name: Annotated[
        str | None,
        Option("--map", help="A task from 'emix maps', a name such as 4m, a file, a folder, or a set as A+B."),
    ] = None,
    algo: Annotated[
        str | None, Option(help=f"{', '.join(BUILT_IN)}, or MODULE:CLASS. Default: {DEFAULT_METHOD}.")
    ] = None,
    agent: Agent = None,
    *,
    task: TaskOptions,
    beta: Annotated[
        float | None, Option(help="The weight of the surprise term. Default: 0.01, or 1 for emix-grounded.")
    ] = None,
    seed: Annotated[int | None, Option(help="The seed of every random draw. Default: 0.")] = None,
    steps: Annotated[
        str | None, Option(metavar="N", help="How many environment steps to train for, such as 600k or 2e6.")
    ] = None,
    dataset: Datasets = None,
    updates: Updates = None,
    preset: Preset = None,
    config: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Read settings from this YAML file, ours or PyMARL's. May repeat."),
    ] = None,
    assignments: Assignments = None,
    device: Device = None,
    threads: Annotated[int | None, Option(help="How many threads to use. Default: one a core, up to 8.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder. Default: a new one in runs/.")] = None,
    init: Annotated[str | None, Option(metavar="CKPT", help="Start from this checkpoint's weights.")] = None,
    resume: Annotated[Path | None, Option(metavar="DIR", help="Continue a run, or extend it with --steps.")] = None,
    keep_replay: Annotated[bool, Option("--keep-replay", help="Keep the replay store when the run ends.")] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also write TensorBoard event files.")] = False,
    wandb: Annotated[bool, Option("--wandb", help="Also log to Weights & Biases.")] = False,
    trust: Trust = False,
    force: Annotated[bool, Option("--force", help="Replace a ./ckpt.pt link that emix didn't make.")] = False,
) -> None:
    """Train a policy. Later settings win: the preset, then --config, then --set, then named flags."""
    context.with_resource(_head_start(map_name, threads, task.backend))
    from emix_cli.base.validation import read_count
    from emix_cli.spec.layers import parse_assignments
    from emix_cli.storage.folder import link_latest
    from emix_cli.storage.specs import resolve
    from emix_cli.training.launch import new_run, resumed_run
    from emix_cli.training.stopping import Stopped

    flags = given(map=map_name, algo=algo, agent=agent, beta=beta, seed=seed, preset=preset) | task.settings()
    flags |= given(steps=read_count(steps), dataset=dataset, updates=read_count(updates), init=init)
    flags |= given(device=device, threads=threads)
    flags |= given(keep_replay=keep_replay or None, tensorboard=tensorboard or None, wandb=wandb or None)
    changes = parse_assignments(assignments or [])
    if resume and (out or config):
        raise UsageError("--resume takes the folder and the spec from the run; leave out --out and --config")
    if resume:
        starting = resumed_run(resume, changes | flags, trust=trust)
    else:
        starting = new_run(resolve(config, changes, flags, trust=trust), out)

    from emix_cli.storage.checkpoint import load_checkpoint

    with starting as launch:
        folder, trusted = launch.folder, ["--env", launch.spec.env] if launch.spec.env else []
        for key in dict(classes_among(vars(launch.spec))):
            trusted += [
                f"--{key}",
                "+".join(launch.spec.teammates) if key == "teammates" else getattr(launch.spec, key),
            ]
        method = [word for key, name in launch.spec.own_code.items() for word in (f"--{key}", name)]
        try:
            from emix_cli.cli.live import watch_training

            with watch_training() as observer:
                launch.train(observer)
        except Stopped as stop:
            notify(f"Stopped and saved. To continue: {command('train', '--resume', folder.path, *method, *trusted)}")
            raise Exit(128 + stop.signal_number) from None
    # A run that was started without --out is finished as it would have been.
    wants_link = out is None and folder.has_default_name
    linked = wants_link and link_latest(folder, force)
    if wants_link and not linked:
        notify("./ckpt.pt was left alone: it is your own, or a link can't be made here.", "yellow")
    checkpoint = Path("ckpt.pt") if linked else folder.latest
    trusted += method if method and load_checkpoint(folder.latest).own_agent else []
    say(f"Saved the run in {folder.path}. Next:")
    say("  " + command("evaluate", checkpoint, "--episodes", 32, *trusted))
    say("  " + command("replay", checkpoint, "--out", "video.gif", *trusted))
