"""`emix check`"""

from typing import Annotated

from typer import Argument, Option

from emix_cli.base.errors import EmixError
from emix_cli.cli.console import notify, say
from emix_cli.cli.options import Agent, Assignments, Env, Preset, given


def check(
    algo: Annotated[str, Argument(metavar="MODULE:CLASS", help="Your method, or a built-in one.", show_default=False)],
    agent: Agent = None,
    map_name: Annotated[str | None, Option("--map", help="The task. Default: 3m.")] = None,
    env: Env = None,
    preset: Preset = None,
    assignments: Assignments = None,
    threads: Annotated[int | None, Option(min=1, metavar="N", help="How many threads to use. Default: 1.")] = None,
) -> None:
    """Train a method for a few seconds, and check its networks, its agent and its resuming."""
    from emix_cli.checks import method as checks
    from emix_cli.spec.layers import parse_assignments

    spec = checks.short_spec(
        algo,
        parse_assignments(assignments or []),
        given(agent=agent, map=map_name, env=env, preset=preset, threads=threads),
    )
    notify(f"Training {spec.method_title} on {spec.task.name} twice, for {spec.learner.steps:,} steps.", "dim")
    verdicts = checks.check(spec)
    for claim, fault in verdicts:
        say(f"FAILED  {claim}: {fault}" if fault else f"ok      {claim}")
    if failed := sum(bool(verdict.fault) for verdict in verdicts):
        raise EmixError(f"{spec.algo} fails {failed} of {len(verdicts)} checks")
