"""`emix settings`"""

import json
from itertools import groupby
from typing import Annotated

from rich import box
from rich.table import Column, Table
from rich.text import Text
from typer import Option

from emix_cli.base.errors import printable
from emix_cli.cli.console import results
from emix_cli.cli.options import Agent, Backend, Env, Json, Preset, given


def settings(
    algo: Annotated[
        str | None, Option(metavar="METHOD", help="The method, built in or as MODULE:CLASS. Default: emix.")
    ] = None,
    agent: Agent = None,
    map_name: Annotated[str | None, Option("--map", metavar="TASK", help="The task. Default: 3m.")] = None,
    env: Env = None,
    preset: Preset = None,
    backend: Backend = None,
    as_json: Json = False,
) -> None:
    """List the keys that --set takes for a method and a task, with their meanings and defaults."""
    from emix_cli.spec.layers import resolve_spec
    from emix_cli.spec.listing import list_settings

    task = given(map=map_name, env=env) or {"map": "3m"}
    listed = list_settings(resolve_spec(None, task | given(algo=algo, agent=agent, preset=preset, backend=backend)))
    if as_json:
        results.out(json.dumps([setting._asdict() for setting in listed]))
        return
    for group, members in groupby(listed, lambda setting: setting.group):
        table = Table(Column("Key", no_wrap=True), Column("Default", overflow="fold"), "Meaning", box=box.SIMPLE_HEAD)
        for setting in members:
            default = setting.default if isinstance(setting.default, str) else json.dumps(setting.default)
            meaning = Text.assemble(
                printable(setting.meaning), ((f" [{setting.allowed}]" if setting.allowed else ""), "dim")
            )
            table.add_row(Text(printable(setting.key)), Text(printable(default)), meaning)
        results.print(Text(printable(group), "bold"), table)
