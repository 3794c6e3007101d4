"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

MAX_EPISODES = 1_000_000


def _episodes(text: str) -> int:
    from emix_cli.base.validation import read_count

    if not (isinstance(count := read_count(text), int) and 1 <= count <= MAX_EPISODES):
        raise BadParameter(f"{text} is not in the range of whole numbers from 1 to {MAX_EPISODES:,}")
    return count


def episodes_option(help_text: str) -> Any:
    return Option(parser=_episodes, metavar="N", help=help_text)


Threads = Annotated[
    int | None, Option(min=1, max=1024, metavar="N", help="How many threads to use. Default: one a core, up to 8.")
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change any setting that 'emix settings' lists. May repeat."),
]
CheckpointPath = Annotated[
    Path, Argument(metavar="CKPT", help="A checkpoint, a run folder, or pretrained:generalist.", show_default=False)
]
Backend = Annotated[
    str | None, Option(metavar="sim|sc2", help="Play battles in the built-in simulator, or in StarCraft II.")
]
Env = Annotated[str | None, Option(metavar="MODULE:NAME", help="A PettingZoo factory, or a Gymnasium id.")]
OPPONENTS = "default, nearest, focus, kite, spread, a pool as A+B, mixed, a checkpoint, self or MODULE:CLASS"
TEAMMATES = "idle, random, nearest, focus, kite, spread, a checkpoint, MODULE:CLASS, a pool as A+B, or none"
ATTACKS = "random, worst, MODULE:CLASS or none"
Agent = Annotated[
    str | None,
    Option(metavar="gru|mlp|set|general|transformer|MODULE:CLASS", help="The agent network. Default: the task's."),
]
Preset = Annotated[str | None, Option(metavar="fast|paper|wide", help="Which defaults to start from. Default: fast.")]
Device = Annotated[str | None, Option(help="Where to learn: auto (default), cpu, cuda, cuda:N or mps.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same episodes.")]
ScoringEpisodes = Annotated[
    int | None,
    episodes_option("The episodes of a run's final score. Default: 1,000 on built-in tasks, and otherwise 128."),
]
Trust = Annotated[
    bool, Option("--trust", help="Let a config, a study or a stored run import the modules that it names.")
]
Updates = Annotated[
    str | None, Option(metavar="N", help="How many updates learn from the datasets, such as 20k. Default: 2k.")
]
Datasets = Annotated[
    str | None, Option("--dataset", metavar="A.h5,B.h5", help="Learn from these files, before any --steps of play.")
]
Force = Annotated[bool, Option("--force", help="Replace a file that emix didn't make, or trained weights.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
