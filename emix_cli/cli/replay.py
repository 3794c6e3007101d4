"""`emix replay`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from emix_cli.cli.console import say
from emix_cli.cli.evaluate import note_other_simulator
from emix_cli.cli.options import Backend, CheckpointPath, Env, OtherMap, Seed, TaskAssignments, given
from emix_cli.errors import UsageError
from emix_cli.files import check_output, write_atomically

MAX_EPISODES = 10


def replay(
    path: CheckpointPath,
    out: Annotated[Path, Option(metavar="FILE", help="A .gif, or with the real game an .SC2Replay.")] = Path(
        "video.gif"
    ),
    seed: Seed = 0,
    episodes: Annotated[int, Option(min=1, max=MAX_EPISODES, help="How many to play, one after another.")] = 1,
    backend: Backend = None,
    map_name: OtherMap = None,
    env: Env = None,
    assignments: TaskAssignments = None,
) -> None:
    """Film a checkpoint's greedy policy. The suffix of --out picks the format."""
    from emix_cli.run.folder import find_checkpoint
    from emix_cli.run.layers import parse_assignments

    path, changes = find_checkpoint(path), parse_assignments(assignments or [])
    by_the_game = out.suffix.lower() == ".sc2replay"
    if not by_the_game and out.suffix.lower() != ".gif":
        raise UsageError(f"can't write {out}: the name must end in .gif or .SC2Replay")
    if by_the_game and (backend := backend or "sc2").lower() != "sc2":
        raise UsageError(f"only the real game writes an .SC2Replay; leave out --backend {backend}")
    check_output(out, path)

    from emix_cli.render.film import frames_of
    from emix_cli.render.gif import write_gif
    from emix_cli.run.checkpoint import load_checkpoint
    from emix_cli.run.hardware import use_threads
    from emix_cli.run.play import open_player, task_for

    use_threads(1)
    checkpoint = load_checkpoint(path)
    task = task_for(checkpoint, changes, given(map=map_name, backend=backend, env=env))
    note_other_simulator(checkpoint, task.backend)
    with open_player(checkpoint, task, 1, "cpu", filmed=True) as player:
        if by_the_game:
            content, outcomes = player.game_replay(episodes, seed)
            write_atomically(out, content)
            endings = [f"{'victory' if won else 'no victory'} after {length} steps" for won, _, length in outcomes]
        else:
            takes = list(player.film(episodes, seed))
            write_gif(frames_of(takes), out)
            endings = [f"{take.ending.lower()} after {take.shots[-1].step} steps" for take in takes]
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB): {', '.join(endings)}.")
