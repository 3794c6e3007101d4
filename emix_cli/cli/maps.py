"""`emix maps`"""

import json
from typing import Any

from rich import box
from rich.table import Column, Table

from emix_cli.cli.console import results
from emix_cli.cli.options import Json

SIZES = {"n_actions": "Actions", "obs_size": "Obs", "state_size": "State", "episode_limit": "Limit"}

Row = dict[str, Any]


def _table(texts: list[str], figures: list[str], caption: str | None = None) -> Table:
    numbers = (Column(title, justify="right", no_wrap=True) for title in figures)
    columns: list[Column | str] = [Column("Task", no_wrap=True), *texts, *numbers]
    return Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True, caption=caption, caption_justify="left")


def _sizes(rows: list[Row]) -> Table:
    table = _table(["Agents", "Against"], list(SIZES.values()))
    for row in rows:
        armies = (
            ", ".join(f"{n} {kind.replace('_', ' ')}" for kind, n in row[s].items()) for s in ("allies", "enemies")
        )
        table.add_row(row["name"], *armies, *(str(row[key]) for key in SIZES))
    return table


def _defaults(rows: list[Row]) -> Table:
    caption = "Means of default EMIX runs on one thread, in the simulator and not in StarCraft II."
    table = _table([], ["Steps", "Expect", "Seeds", "Minutes"], caption)
    for row in rows:
        figures = ["unmeasured"]
        if measured := row["measured"]:
            win_rate = measured["win_rate"]
            score = f"return {measured['mean_return']:.1f}" if win_rate is None else f"{win_rate:.0%} won"
            figures = [score, str(measured["seeds"]), f"{measured['seconds'] / 60:.1f}"]
        table.add_row(row["name"], f"{row['steps']:,}", *figures)
    return table


def maps(as_json: Json = False) -> None:
    """List the built-in tasks: their armies and sizes, their default budgets, and the score to expect."""
    from emix_cli.envs.tasks import NAMED_TASKS
    from emix_cli.spec.measured import measured_defaults
    from emix_cli.spec.presets import read_preset

    rows: list[Row] = []
    for name, make in NAMED_TASKS.items():
        task, measured = make(name, {}), measured_defaults().get(name)
        allies, enemies = task.sides()
        rows.append(
            {"name": name, "allies": allies, "enemies": enemies, **task.shapes().sizes}
            | {"steps": read_preset("fast").values({"map": name})["steps"]}
            | {"measured": measured.model_dump() if measured else None}
        )
    if as_json:
        results.out(json.dumps(rows))
        return
    results.print(_sizes(rows), _defaults(rows))
