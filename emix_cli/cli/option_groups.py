"""Options that go together. A command takes a whole group as one parameter, and the command line sees its fields."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from emix_cli.cli.options import ATTACKS, OPPONENTS, TEAMMATES, Backend, Env, Trust, given

if TYPE_CHECKING:
    from emix_cli.evaluation.request import PlayRequest

TASK_SETTING = "A task's setting, such as env_args.prob_obs_enemy=0.5. 'emix settings' lists them."


@dataclass
class TaskOptions:
    """Each has the name of its setting."""

    backend: Backend = None
    env: Env = None
    opponent: Annotated[str | None, Option(metavar="NAME", help=f"Who commands the enemy: {OPPONENTS}.")] = None
    teammates: Annotated[str | None, Option(metavar="WHO", help=f"Who takes some of the seats: {TEAMMATES}.")] = None
    seats: Annotated[int | None, Option(metavar="N", help="How many seats go to the teammates. Default: 1.")] = None
    attack: Annotated[
        str | None, Option(metavar="WHO", help=f"Who replaces some of the policy's actions: {ATTACKS}.")
    ] = None
    attack_budget: Annotated[
        int | None, Option(metavar="K", help="The most actions that the attack replaces in an episode. Default: 8.")
    ] = None

    def settings(self) -> dict[str, Any]:
        return given(**{field.name: getattr(self, field.name) for field in fields(TaskOptions)})


@dataclass
class PlayOptions(TaskOptions):
    """For playing a checkpoint."""

    map_name: Annotated[
        str | None, Option("--map", metavar="TASK", help="Play another map, a file, a folder, or a set as A+B.")
    ] = None
    assignments: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help=TASK_SETTING)] = None
    action_noise: Annotated[float, Option(metavar="P", help="The chance that an agent acts at random.")] = 0
    obs_noise: Annotated[float, Option(metavar="SD", help="The deviation of Gaussian noise in what agents see.")] = 0
    drop_agents: Annotated[int, Option(metavar="N", help="This many agents, drawn for each episode, never act.")] = 0
    algos: Annotated[
        list[str] | None,
        Option("--algo", metavar="MODULE:CLASS", help="Trust this method's code. Needed only if it has its own agent."),
    ] = None
    agents: Annotated[list[str] | None, Option("--agent", metavar="MODULE:CLASS", help="Trust this agent's code.")] = (
        None
    )
    trust: Trust = False

    def settings(self) -> dict[str, Any]:
        return given(map=self.map_name) | super().settings()

    def request(self, *paths: Path | None) -> "PlayRequest":
        from emix_cli.evaluation.request import PlayRequest
        from emix_cli.spec.layers import parse_assignments

        changes = parse_assignments(self.assignments or []), self.settings()
        noise = self.action_noise, self.obs_noise, self.drop_agents
        return PlayRequest.of(paths, changes, noise, self.algos, self.agents, self.trust)


def with_groups_spread(function: Callable[..., None]) -> Callable[..., None]:
    own = signature(function).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    spread = [
        option.replace(kind=option.KEYWORD_ONLY)
        for each in own
        for option in (signature(each.annotation).parameters.values() if each.name in groups else [each])
    ]

    @wraps(function)
    def command(**options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(**{field.name: options.pop(field.name) for field in fields(group)})
        function(**options)

    vars(command)["__signature__"] = Signature(spread)
    command.__annotations__ = {option.name: option.annotation for option in spread}
    return command
