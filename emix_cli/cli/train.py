"""`emix train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from emix_cli.cli.console import command, notify, say
from emix_cli.cli.options import Backend, Env, given

if TYPE_CHECKING:
    from emix_cli.run.folder import RunFolder


def train(
    map_name: Annotated[str | None, Option("--map", help="A task from 'emix maps', or a scenario file.")] = None,
    algo: Annotated[str | None, Option(help="emix (default), twinqmix, smirl-qmix, qmix, vdn, iql or coma.")] = None,
    beta: Annotated[float | None, Option(help="The weight of the surprise term. Default: 0.01.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    steps: Annotated[float | None, Option(metavar="N", help="Environment steps, such as 2e6.")] = None,
    preset: Annotated[str | None, Option(metavar="fast|paper", help="Default: fast.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings in YAML, such as a spec.yaml.")] = None,
    assignments: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting.")] = None,
    backend: Backend = None,
    env: Env = None,
    device: Annotated[str | None, Option(help="auto (default), cpu, cuda, cuda:N or mps.")] = None,
    threads: Annotated[int | None, Option(help="Default: one a core, up to 8.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder. Default: a new one in runs/.")] = None,
    init: Annotated[str | None, Option(metavar="CKPT", help="Start from this checkpoint's weights.")] = None,
) -> None:
    """Train a policy. Later settings win: the preset, then --config, then --set, then named flags."""
    from emix_cli.run.folder import find_checkpoint, link_latest, refuse_occupied
    from emix_cli.run.layers import parse_assignments, resolve_spec

    flags = given(
        **{"map": map_name, "algo": algo, "beta": beta, "seed": seed, "steps": steps, "preset": preset},
        **{"backend": backend, "device": device, "threads": threads, "init": init, "env": env},
    )
    spec = resolve_spec(config, parse_assignments(assignments or []), flags)
    if spec.init:
        find_checkpoint(Path(spec.init))
    if out:
        refuse_occupied(out)

    from emix_cli.cli.live import watch_training
    from emix_cli.run import training

    with watch_training() as observer:
        folder = training.train(spec, out, observer)
    linked = out is None and link_latest(folder)
    if out is None and not linked:
        notify("./ckpt.pt was left alone: it is a real file, or a link can't be made here.", "yellow")
    _print_next_commands(folder, Path("ckpt.pt") if linked else folder.latest, spec.env)


def _print_next_commands(folder: "RunFolder", checkpoint: Path, env: str | None) -> None:
    trusted = ["--env", env] if env else []
    say(f"Saved the run in {folder.path}. Next:")
    say("  " + command("evaluate", checkpoint, "--episodes", 32, *trusted))
    say("  " + command("replay", checkpoint, "--out", "video.gif", *trusted))
