"""`emix replay`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from emix_cli.cli.console import say
from emix_cli.cli.evaluate import note_other_simulator
from emix_cli.cli.options import Backend, CheckpointPath, OtherMap, Seed, given
from emix_cli.errors import UsageError
from emix_cli.files import check_output

MAX_EPISODES = 10


def replay(
    path: CheckpointPath,
    out: Annotated[Path, Option(metavar="FILE", help="A .gif file.")] = Path("video.gif"),
    seed: Seed = 0,
    episodes: Annotated[
        int, Option(min=1, max=MAX_EPISODES, help="How many to play, one after another.")
    ] = 1,
    backend: Backend = None,
    map_name: OtherMap = None,
) -> None:
    """Film a checkpoint's greedy policy."""
    from emix_cli.run.folder import find_checkpoint

    path = find_checkpoint(path)
    if out.suffix.lower() != ".gif":
        raise UsageError(f"can't write {out}: the name must end in .gif")
    check_output(out, path)

    from emix_cli.render.film import frames_of
    from emix_cli.render.gif import write_gif
    from emix_cli.run.checkpoint import load_checkpoint
    from emix_cli.run.hardware import use_threads
    from emix_cli.run.play import open_player, task_for

    use_threads(1)
    checkpoint = load_checkpoint(path)
    task = task_for(checkpoint, given(map=map_name, backend=backend))
    note_other_simulator(checkpoint, task.backend)
    with open_player(checkpoint, task, 1, "cpu", filmed=True) as player:
        takes = list(player.film(episodes, seed))
    write_gif(frames_of(takes), out)
    endings = ", ".join(f"{take.ending.lower()} after {take.shots[-1].step} steps" for take in takes)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB): {endings}.")
