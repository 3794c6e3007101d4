"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

CheckpointPath = Annotated[Path, Argument(metavar="CKPT", help="A checkpoint or a run folder.", show_default=False)]
Backend = Annotated[str | None, Option(metavar="sim|sc2", help="The built-in simulator, or StarCraft II.")]
OtherMap = Annotated[str | None, Option("--map", help="Another map or scenario file, with the same sizes.")]
Env = Annotated[str | None, Option(metavar="MODULE:FACTORY", help="A PettingZoo parallel environment.")]
Algos = Annotated[
    list[str] | None,
    Option("--algo", metavar="MODULE:CLASS", help="Trust this method's code. Needed only if it has its own agent."),
]
TaskAssignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A task's setting, such as env_args.difficulty=9.")
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same episodes.")]
ScoringEpisodes = Annotated[
    int | None,
    Option(min=1, max=1_000_000, help="For a run's final score. Default: 1,000 on built-in tasks, else 128."),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
