"""`emix collect`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from emix_cli.base.errors import UsageError
from emix_cli.base.outputs import Output
from emix_cli.cli.console import say
from emix_cli.cli.option_groups import PlayOptions
from emix_cli.cli.options import (
    CheckpointPath,
    Force,
    Seed,
    Threads,
    episodes_option,
)
from emix_cli.plugins.imports import require_extra


def collect(
    path: CheckpointPath,
    out: Annotated[Path, Option(metavar="FILE.h5", help="The dataset to write.", show_default=False)],
    episodes: Annotated[int, episodes_option("How many episodes the dataset holds.")] = 2000,
    seed: Seed = 0,
    *,
    play: PlayOptions,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Play a checkpoint's policy, and write its episodes as a dataset for offline learning."""
    request = play.request(path)
    if out.suffix.lower() not in (".h5", ".hdf5"):
        raise UsageError(f"can't write {out}: a dataset's name must end in .h5 or .hdf5")
    require_extra("emix collect", "datasets", "h5py")
    output = Output(out, force, *request.paths, is_precious=True)

    from emix_cli.evaluation import collecting
    from emix_cli.evaluation.player import open_collector
    from emix_cli.render.style import BACKEND_TITLES
    from emix_cli.training.hardware import use_threads

    use_threads(threads)
    [checkpoint], task = request.load()
    with open_collector(checkpoint, task, episodes) as player, output.writing() as file:
        steps, mean_return, win_rate = collecting.collect(player, file, episodes, seed, request.noise)
    wins = "" if win_rate is None else f", and {win_rate:.1%} are won"
    say(f"Wrote {out}: {episodes:,} episodes and {steps:,} steps of {task.title} ({BACKEND_TITLES[task.backend]}).")
    say(f"They were played by {checkpoint.label}. Their mean return is {mean_return:.4g}{wins}.")
