"""`emix replay`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emix_cli.cli.console import say
from emix_cli.cli.evaluate import note_doubts
from emix_cli.cli.options import (
    Agents,
    Algos,
    Backend,
    CheckpointPath,
    Env,
    Force,
    Opponent,
    OtherMap,
    Seed,
    TaskAssignments,
    Trust,
    episodes_option,
    given,
)
from emix_cli.cli.pictures import FigureKind, Moments, Size, ThemeName, page_of, parse_moments
from emix_cli.errors import UsageError
from emix_cli.outputs import Output
from emix_cli.status import doing

if TYPE_CHECKING:
    from emix_cli.render.takes import Take

MAX_EPISODES, HEAT_EPISODES = 10, 256
STILLS = ".png", ".pdf"
SUFFIXES = ".gif", ".mp4", *STILLS, ".sc2replay"
FORMATS = "A .gif or .mp4; a .png or .pdf figure; or with the real game an .SC2Replay."
EPISODES = f"How many to play: 1 by default and up to {MAX_EPISODES}, or for heat maps {HEAT_EPISODES} and more."


def replay(
    path: CheckpointPath,
    other: Annotated[Path | None, Argument(metavar="[CKPT2]", help="Another, to show beside it.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help=FORMATS)] = Path("video.gif"),
    seed: Seed = 0,
    episodes: Annotated[int | None, episodes_option(EPISODES)] = None,
    surprise: Annotated[bool, Option("--surprise", help="Tint agents by measured surprise, and plot it.")] = False,
    figure: FigureKind = None,
    moments: Moments = None,
    theme: ThemeName = None,
    size: Size = None,
    backend: Backend = None,
    map_name: OtherMap = None,
    opponent: Opponent = None,
    env: Env = None,
    algos: Algos = None,
    agents: Agents = None,
    assignments: TaskAssignments = None,
    threads: Annotated[int, Option(min=1, max=1024, metavar="N", help="Filming itself uses one.")] = 1,
    trust: Trust = False,
    force: Force = False,
) -> None:
    """Film a checkpoint's policy, or two from the same seed. The suffix of --out picks the format."""
    from emix_cli.spec.layers import parse_assignments
    from emix_cli.storage.folder import find_checkpoint

    paths, changes = [find_checkpoint(p) for p in (path, other) if p], parse_assignments(assignments or [])
    suffix, steps = out.suffix.lower(), parse_moments(moments)
    _refuse_unfit_format(out, given(figure=figure, moments=moments, theme=theme, size=size))
    if suffix == ".sc2replay" and (backend := backend or "sc2").lower() != "sc2":
        raise UsageError(f"only the real game writes an .SC2Replay; leave out --backend {backend}")
    if suffix == ".sc2replay" and (other or surprise):
        raise UsageError("an .SC2Replay holds one policy's episodes, and no surprise; write a .gif")
    kind = figure or ("strip" if steps else "paths" if suffix in STILLS else None)
    if steps and kind != "strip":
        raise UsageError(f"--moments is for --figure strip, not {kind}")
    episodes = episodes or (HEAT_EPISODES if kind == "heat" else 1)
    if episodes > MAX_EPISODES and kind != "heat":
        raise UsageError(f"--episodes is at most {MAX_EPISODES}, except with --figure heat")
    page = page_of(theme, size)
    output = Output(out, force, *paths)

    from emix_cli.envs.tasks import OUTSIDE_BACKENDS
    from emix_cli.evaluation.filming import film_each, survey
    from emix_cli.evaluation.play import open_player, task_for
    from emix_cli.render.curve import figure_bytes
    from emix_cli.render.stills import episodes as stills
    from emix_cli.render.stills.heat import heat_maps
    from emix_cli.storage.checkpoint import load_checkpoints
    from emix_cli.training.hardware import pick_device, use_threads

    use_threads(threads)
    checkpoints = load_checkpoints(paths, algos or [], trust, agents or [])
    task = task_for(
        checkpoints[0], changes, given(map=map_name, backend=backend, env=env, opponent=opponent), trust=trust
    )
    if kind == "paths" and task.backend in OUTSIDE_BACKENDS:
        raise UsageError(f"{task.name} doesn't tell where its agents are, so it has no paths to draw; write a .gif")
    for checkpoint in checkpoints:
        note_doubts(checkpoint, task)
    names = _told_apart([checkpoint.method_title for checkpoint in checkpoints], paths)
    if suffix == ".sc2replay":
        with open_player(checkpoints[0], task, 1, pick_device("cpu"), filmed=True) as player:
            content, outcomes = player.game_replay(episodes, seed)
        output.write(content)
        endings = ", ".join(f"{'victory' if won else 'no victory'} after {length} steps" for won, _, length in outcomes)
    elif kind == "heat":
        surveys = [
            survey(c, task, episodes, seed)._replace(method=name) for c, name in zip(checkpoints, names, strict=True)
        ]
        output.write(figure_bytes(heat_maps(surveys, page), suffix[1:]))
        endings = f"{episodes:,} episodes of {' and of '.join(names)}"
    else:
        filmed = zip(film_each(checkpoints, task, episodes, seed, surprise), names, strict=True)
        casts = [[take._replace(method=name) for take in cast] for cast, name in filmed]
        if kind:
            drawn = stills.strip(casts, page, steps) if kind == "strip" else stills.paths(casts, page)
            output.write(figure_bytes(drawn, suffix[1:]))
        else:
            output.write(_film_bytes(casts, suffix))
        endings = "; ".join((f"{cast[0].method}: " if other else "") + _endings(cast) for cast in casts)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB): {endings}.")
    for checkpoint in checkpoints:
        say(f"Played {checkpoint.run_name}, step {checkpoint.step:,}.")


def _refuse_unfit_format(out: Path, for_stills: dict[str, str]) -> None:
    from emix_cli.render.video import refuse_missing_encoder

    if (suffix := out.suffix.lower()) not in SUFFIXES:
        raise UsageError(f"can't write {out}: the name must end in .gif, .mp4, .png, .pdf or .SC2Replay")
    if for_stills and suffix not in STILLS:
        raise UsageError(f"--{next(iter(for_stills))} is for a still figure; give --out a .png or a .pdf")
    if suffix == ".mp4":
        refuse_missing_encoder()


def _told_apart(titles: list[str], paths: list[Path]) -> list[str]:
    """Two of one method are named by the first part of their paths that differs."""
    if len(set(titles)) == len(titles):
        return titles
    pairs = zip(*(path.resolve().parts for path in paths), strict=False)
    names = next((pair for pair in pairs if pair[0] != pair[1]), ("left", "right"))
    return [f"{title} ({name[-16:]})" for title, name in zip(titles, names, strict=True)]


def _endings(cast: list["Take"]) -> str:
    return ", ".join(f"{take.ending.lower()} after {take.shots[-1].step} steps" for take in cast)


def _film_bytes(casts: list[list["Take"]], suffix: str) -> bytes:
    from emix_cli.render.film import frames_of
    from emix_cli.render.gif import gif_bytes
    from emix_cli.render.video import mp4_bytes

    with doing("Drawing"):
        return (gif_bytes if suffix == ".gif" else mp4_bytes)(frames_of(*casts))
