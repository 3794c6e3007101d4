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
OtherMap = Annotated[
    str | None, Option("--map", metavar="TASK", help="Play another map, a file, a folder, or a set as A+B.")
]
Env = Annotated[str | None, Option(metavar="MODULE:NAME", help="A PettingZoo factory, or a Gymnasium id.")]
OPPONENTS = "default, nearest, focus, kite, spread, a pool as A+B, mixed, a checkpoint, self or MODULE:CLASS"
Opponent = Annotated[str | None, Option(metavar="NAME", help=f"Who commands the enemy: {OPPONENTS}.")]
TEAMMATES = "idle, random, nearest, focus, kite, spread, a checkpoint, MODULE:CLASS, a pool as A+B, or none"
ATTACKS = "random, worst, MODULE:CLASS or none"
Teammates = Annotated[str | None, Option(metavar="WHO", help=f"Who takes some of the seats: {TEAMMATES}.")]
Seats = Annotated[int | None, Option(metavar="N", help="How many seats go to the teammates. Default: 1.")]
Attack = Annotated[str | None, Option(metavar="WHO", help=f"Who replaces some of the policy's actions: {ATTACKS}.")]
AttackBudget = Annotated[
    int | None, Option(metavar="K", help="The most actions that the attack replaces in an episode. Default: 8.")
]
Algos = Annotated[
    list[str] | None,
    Option("--algo", metavar="MODULE:CLASS", help="Trust this method's code. Needed only if it has its own agent."),
]
Agent = Annotated[
    str | None,
    Option(metavar="gru|mlp|set|general|transformer|MODULE:CLASS", help="The agent network. Default: the task's."),
]
Agents = Annotated[list[str] | None, Option("--agent", metavar="MODULE:CLASS", help="Trust this agent's code.")]
TaskAssignments = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A task's setting, such as env_args.prob_obs_enemy=0.5. 'emix settings' lists them.",
    ),
]
ActionNoise = Annotated[float, Option(metavar="P", help="The chance that an agent acts at random.")]
ObsNoise = Annotated[float, Option(metavar="SD", help="The deviation of Gaussian noise in what agents see.")]
DropAgents = Annotated[int, Option(metavar="N", help="This many agents, drawn for each episode, never act.")]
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
