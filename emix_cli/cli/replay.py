"""`emix replay`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emix_cli.cli.console import say
from emix_cli.cli.evaluate import note_other_simulator
from emix_cli.cli.options import Algos, Backend, CheckpointPath, Env, OtherMap, Seed, TaskAssignments, given
from emix_cli.errors import UsageError
from emix_cli.files import check_output, write_atomically

if TYPE_CHECKING:
    from emix_cli.render.film import Take

MAX_EPISODES = 10
SUFFIXES = ".gif", ".mp4", ".png", ".sc2replay"
FORMATS = "A .gif or .mp4; a .png of whole paths; or with the real game an .SC2Replay."


def replay(
    path: CheckpointPath,
    other: Annotated[Path | None, Argument(metavar="[CKPT2]", help="Another, to show beside it.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help=FORMATS)] = Path("video.gif"),
    seed: Seed = 0,
    episodes: Annotated[int, Option(min=1, max=MAX_EPISODES, help="How many to play, one after another.")] = 1,
    surprise: Annotated[bool, Option("--surprise", help="Tint EMIX's agents by their surprise, and plot F.")] = False,
    backend: Backend = None,
    map_name: OtherMap = None,
    env: Env = None,
    algos: Algos = None,
    assignments: TaskAssignments = None,
) -> None:
    """Film a checkpoint's greedy policy, or two from the same seed. The suffix of --out picks the format."""
    from emix_cli.render.video import refuse_missing_encoder
    from emix_cli.spec.layers import parse_assignments
    from emix_cli.storage.folder import find_checkpoint

    paths, changes = [find_checkpoint(p) for p in (path, other) if p], parse_assignments(assignments or [])
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f"can't write {out}: the name must end in .gif, .mp4, .png or .SC2Replay")
    if suffix == ".sc2replay" and (backend := backend or "sc2").lower() != "sc2":
        raise UsageError(f"only the real game writes an .SC2Replay; leave out --backend {backend}")
    if suffix == ".sc2replay" and (other or surprise):
        raise UsageError("an .SC2Replay holds one policy's episodes, and no surprise; write a .gif")
    if suffix == ".mp4":
        refuse_missing_encoder()
    check_output(out, *paths)

    from emix_cli.evaluation.play import film_each, open_player, task_for
    from emix_cli.storage.checkpoint import load_checkpoints
    from emix_cli.training.hardware import pick_device, use_threads

    use_threads(1)
    checkpoints = load_checkpoints(paths, algos or [])
    task = task_for(checkpoints[0], changes, given(map=map_name, backend=backend, env=env))
    if suffix == ".png" and task.backend == "pettingzoo":
        raise UsageError(f"{task.name} doesn't tell where its agents are, so it has no paths to draw; write a .gif")
    for checkpoint in checkpoints:
        note_other_simulator(checkpoint, task.backend)
    if suffix == ".sc2replay":
        with open_player(checkpoints[0], task, 1, pick_device("cpu"), filmed=True) as player:
            content, outcomes = player.game_replay(episodes, seed)
        write_atomically(out, content)
        endings = ", ".join(f"{'victory' if won else 'no victory'} after {length} steps" for won, _, length in outcomes)
    else:
        casts = _told_apart(film_each(checkpoints, task, episodes, seed, surprise), paths)
        _write(casts, out)
        told = [
            ", ".join(f"{take.ending.lower()} after {take.shots[-1].step} steps" for take in cast) for cast in casts
        ]
        endings = "; ".join(
            f"{cast[0].method}: {text}" if other else text for cast, text in zip(casts, told, strict=True)
        )
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB): {endings}.")


def _told_apart(casts: list[list["Take"]], paths: list[Path]) -> list[list["Take"]]:
    """Two of one method are named by the first part of their paths that differs."""
    if len(casts) == 1 or casts[0][0].method != casts[1][0].method:
        return casts
    pairs = zip(*(path.resolve().parts for path in paths), strict=False)
    names = next((pair for pair in pairs if pair[0] != pair[1]), ("left", "right"))
    return [
        [take._replace(method=f"{take.method} ({name[-16:]})") for take in cast]
        for cast, name in zip(casts, names, strict=True)
    ]


def _write(casts: list[list["Take"]], out: Path) -> None:
    from emix_cli.render.film import frames_of, write_paths
    from emix_cli.render.gif import write_gif
    from emix_cli.render.video import write_mp4

    if out.suffix.lower() == ".png":
        write_paths(casts, out)
    else:
        (write_gif if out.suffix.lower() == ".gif" else write_mp4)(frames_of(*casts), out)
