"""`emix replay`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emix_cli.base.errors import UsageError
from emix_cli.base.outputs import Output
from emix_cli.base.status import doing
from emix_cli.cli.console import say
from emix_cli.cli.option_groups import PlayOptions
from emix_cli.cli.options import (
    MAX_EPISODES,
    CheckpointPath,
    Force,
    Seed,
    episodes_option,
    given,
)
from emix_cli.cli.pictures import FigureKind, Moments, Size, ThemeName, page_of, parse_moments

if TYPE_CHECKING:
    from emix_cli.envs.task import Task
    from emix_cli.evaluation.filming import Selection
    from emix_cli.render.recordings import Recording
    from emix_cli.render.stills.page import Page
    from emix_cli.storage.checkpoint import Checkpoint

MAX_FILMED, HEAT_EPISODES = 10, 256
STILLS = ".png", ".pdf"
SUFFIXES = ".html", ".gif", ".mp4", *STILLS, ".sc2replay"
FORMATS = "The viewer as .html; a .gif or .mp4; a .png or .pdf figure; or with the real game an .SC2Replay."
EPISODES = f"How many to show. Default: 1, but 32 in the viewer and {HEAT_EPISODES} in heat maps."


def replay(
    path: CheckpointPath,
    other: Annotated[
        Path | None, Argument(metavar="[CKPT2]", help="A second checkpoint, to show beside the first.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help=FORMATS)] = Path("video.gif"),
    seed: Seed = 0,
    episodes: Annotated[int | None, episodes_option(EPISODES)] = None,
    episode: Annotated[
        int | None,
        Option(min=0, max=MAX_EPISODES, metavar="N", help="Show the episode that evaluate numbers N, from 0."),
    ] = None,
    lost: Annotated[bool, Option("--lost", help="Show the first episode that the policy loses.")] = False,
    surprise: Annotated[bool, Option("--surprise", help="Tint agents by measured surprise, and plot it.")] = False,
    figure: FigureKind = None,
    moments: Moments = None,
    theme: ThemeName = None,
    size: Size = None,
    *,
    play: PlayOptions,
    threads: Annotated[
        int, Option(min=1, max=1024, metavar="N", help="How many threads to use. Filming itself uses one.")
    ] = 1,
    force: Force = False,
) -> None:
    """Show a checkpoint's policy at play, or two in the same episodes. The suffix of --out picks the format."""
    suffix, steps = out.suffix.lower(), parse_moments(moments)
    _refuse_unfit_format(out, given(figure=figure, moments=moments, theme=theme, size=size))
    if suffix == ".sc2replay":
        play.backend = play.backend or "sc2"
        if play.backend.lower() != "sc2":
            raise UsageError(f"only the real game writes an .SC2Replay; leave out --backend {play.backend}")
        if other or surprise:
            raise UsageError("an .SC2Replay holds one policy's episodes, and no surprise; write a .gif")
    kind = figure or ("strip" if steps else "paths" if suffix in STILLS else None)
    if steps and kind != "strip":
        raise UsageError(f"--moments is for --figure strip, not {kind}")
    if (episodes or 1) > MAX_FILMED and kind != "heat" and suffix != ".html":
        raise UsageError(f"--episodes is at most {MAX_FILMED}, except in the viewer and with --figure heat")
    request = play.request(path, other)
    page, output = page_of(theme, size), Output(out, force, *request.paths)

    from emix_cli.envs.tasks import OUTSIDE_BACKENDS
    from emix_cli.evaluation.filming import Selection, first_losses
    from emix_cli.evaluation.viewing import viewer_episodes
    from emix_cli.training.hardware import use_threads

    use_threads(threads)
    checkpoints, task = request.load()
    if kind == "paths" and task.backend in OUTSIDE_BACKENDS:
        raise UsageError(f"{task.name} doesn't tell where its agents are, so it has no paths to draw; write a .gif")
    is_single = episode is not None or (lost and kind != "heat")
    episodes = episodes or (1 if is_single else HEAT_EPISODES if kind == "heat" else None)
    count = viewer_episodes(task, len(checkpoints), episodes) if suffix == ".html" else episodes or 1
    shown = Selection(range(episode or 0, (episode or 0) + count), seed, request.noise)
    shown = first_losses(checkpoints[0], task, shown) if lost else shown
    content, endings = _content(checkpoints, task, shown, suffix, kind, surprise, page, steps)
    output.write(content)
    say(f"Wrote {out} ({len(content) / 1e6:.1f} MB): {endings}.")
    for checkpoint in checkpoints:
        say(f"Played {checkpoint.run_name}, step {checkpoint.step:,}.")


def _content(
    checkpoints: "list[Checkpoint]",
    task: "Task",
    shown: "Selection",
    suffix: str,
    kind: str | None,
    surprise: bool,
    page: "Page",
    steps: list[int],
) -> tuple[bytes, str]:
    """The file, and a few words on what it shows."""
    from emix_cli.evaluation.filming import film_each, survey, told_apart
    from emix_cli.evaluation.player import open_player
    from emix_cli.evaluation.viewing import view
    from emix_cli.experience.devices import CPU

    names, count = told_apart(checkpoints), len(shown.numbers)
    which = f"episode {shown.numbers[0]}" if count == 1 else f"{count:,} episodes"
    if suffix == ".html":
        viewer = view(checkpoints, task, shown)
        wins = [f"{name} wins {own.count('Victory')}" for name, own in zip(names, viewer.endings, strict=True)]
        return viewer.html.encode(), ", ".join([which, *(wins if task.has_wins else [])])
    if suffix == ".sc2replay":
        with open_player(checkpoints[0], task, 1, CPU, filmed=True) as player:
            content, outcomes = player.game_replay(*shown)
        return content, ", ".join(f"{'victory' if won else 'no victory'} after {n} steps" for won, _, n in outcomes)

    from emix_cli.render.curve import figure_bytes
    from emix_cli.render.stills import episodes as stills
    from emix_cli.render.stills.heat import heat_maps

    if kind == "heat":
        surveys = [survey(checkpoint, name, task, shown) for checkpoint, name in zip(checkpoints, names, strict=True)]
        return figure_bytes(heat_maps(surveys, page), suffix[1:]), f"{which} of {' and of '.join(names)}"
    by_policy = film_each(checkpoints, task, shown, surprise, lambda recording: recording)
    endings = "; ".join(
        (f"{recordings[0].method}: " if by_policy[1:] else "") + _endings(recordings) for recordings in by_policy
    )
    if not kind:
        return _film_bytes(by_policy, suffix), endings
    drawn = stills.strip(by_policy, page, steps) if kind == "strip" else stills.paths(by_policy, page)
    return figure_bytes(drawn, suffix[1:]), endings


def _refuse_unfit_format(out: Path, for_stills: dict[str, str]) -> None:
    from emix_cli.render.video import refuse_missing_encoder

    if (suffix := out.suffix.lower()) not in SUFFIXES:
        raise UsageError(f"can't write {out}: the name must end in .html, .gif, .mp4, .png, .pdf or .SC2Replay")
    if for_stills and suffix not in STILLS:
        raise UsageError(f"--{next(iter(for_stills))} is for a still figure; give --out a .png or a .pdf")
    if suffix == ".mp4":
        refuse_missing_encoder()


def _endings(recordings: list["Recording"]) -> str:
    return ", ".join(
        f"{recording.ending.lower()} after {recording.shots[-1].step} steps in episode {recording.number}"
        for recording in recordings
    )


def _film_bytes(by_policy: list[list["Recording"]], suffix: str) -> bytes:
    from emix_cli.render.film import frames_of
    from emix_cli.render.gif import gif_bytes
    from emix_cli.render.video import mp4_bytes

    with doing("Drawing"):
        return (gif_bytes if suffix == ".gif" else mp4_bytes)(frames_of(*by_policy))
