"""`emix maps`"""

import json
from typing import Any

from rich import box
from rich.table import Column, Table

from emix_cli.cli.console import results
from emix_cli.cli.options import Json

SIZES = {"n_actions": "Actions", "obs_size": "Obs", "state_size": "State", "episode_limit": "Limit"}


def maps(as_json: Json = False) -> None:
    """List the built-in tasks, with their armies and sizes."""
    from emix_cli.envs.tasks import NAMED_TASKS

    rows: list[dict[str, Any]] = []
    for name, make in NAMED_TASKS.items():
        task = make(name, {})
        allies, enemies = task.sides()
        rows.append({"name": name, "allies": allies, "enemies": enemies, **task.shapes().sizes})
    if as_json:
        results.out(json.dumps(rows))
        return
    sizes = (Column(title, justify="right", no_wrap=True) for title in SIZES.values())
    table = Table(Column("Task", no_wrap=True), "Agents", "Against", *sizes, box=box.SIMPLE_HEAD, collapse_padding=True)
    for row in rows:
        armies = (
            ", ".join(f"{n} {kind.replace('_', ' ')}" for kind, n in row[s].items()) for s in ("allies", "enemies")
        )
        table.add_row(row["name"], *armies, *(str(row[key]) for key in SIZES))
    results.print(table)
