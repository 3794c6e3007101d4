"""`emix doctor`"""

import json
import math
from typing import Annotated

from rich import box
from rich.table import Column, Table
from rich.text import Text
from typer import Option

from emix_cli.base.errors import EmixError, printable
from emix_cli.cli.console import notify, results
from emix_cli.cli.options import Json, Threads


def doctor(
    as_json: Json = False,
    benchmark: Annotated[
        bool, Option("--benchmark", help="Train briefly on each device, check that they agree, and time them.")
    ] = False,
    threads: Threads = None,
) -> None:
    """Show what is installed, and how to get what is missing. Only the simulator and torch are needed to train."""
    if benchmark:
        return _benchmark(as_json, threads)

    from emix_cli.training.health import essentials, optionals

    notify("Checking. The first time, this compiles the kernels, which can take half a minute.", "dim")
    needed = essentials(threads)
    findings = needed + optionals()
    if as_json:
        results.out(json.dumps([finding._asdict() | {"ok": finding.remedy is None} for finding in findings]))
    else:
        table = Table(Column("Part", no_wrap=True), Column("Status", no_wrap=True), Column("Details", overflow="fold"))
        table.box = box.SIMPLE_HEAD
        for finding in findings:
            details = Text(printable(finding.found))
            if finding.remedy:
                details.append(f"\nTo mend: {printable(finding.remedy)}", "yellow")
            table.add_row(
                finding.subject, Text("missing", "yellow") if finding.remedy else Text("ok", "green"), details
            )
        results.print(table)
    if broken := [finding.subject for finding in needed if finding.remedy]:
        raise EmixError(f"training can't run without {' and '.join(broken)}")
    return None


def _benchmark(as_json: bool, threads: int | None) -> None:
    from emix_cli.checks.devices import MAP, try_devices, usable_setups

    notify(f"Training on {MAP} in the simulator, for a few seconds with each method, agent and device.", "dim")
    trials = list(try_devices(usable_setups(threads)))
    if as_json:
        rows = [
            {"algo": trial.algo, "agent": trial.agent}
            | trial.setup._asdict()
            | {"steps_per_second": trial.steps_per_second, "speed_up": trial.speed_up, "agrees": trial.agrees}
            | {"difference": trial.difference if math.isfinite(trial.difference) else None, "notice": trial.notice}
            for trial in trials
        ]
        results.out(json.dumps(rows))
    else:
        table = Table("Method", "Agent", "Device", box=box.SIMPLE_HEAD)
        for title in "Threads", "Steps/s", "Speed-up", "Losses differ by":
            table.add_column(title, justify="right")
        for trial in trials:
            device = trial.setup.device + (" with graphs" if trial.setup.cuda_graphs else "")
            figures = f"{trial.steps_per_second:,.0f}", f"{trial.speed_up:.2f}", f"{trial.difference:.3%}"
            shown = figures if trial.steps_per_second else ("failed", "", "")
            names = trial.algo, trial.agent, device, str(trial.setup.threads)
            table.add_row(*names, *shown, style=None if trial.agrees else "red")
        results.print(table)
    for trial in trials:
        if trial.notice:
            notify(f"{trial.setup.device}: {trial.notice}", "yellow")
    if wrong := dict.fromkeys(trial.setup.device for trial in trials if not trial.agrees):
        raise EmixError(f"training on {' and '.join(wrong)} doesn't agree with training on one thread of the CPU")
