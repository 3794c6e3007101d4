"""`emix doctor`"""

import json

from rich import box
from rich.table import Column, Table
from rich.text import Text

from emix_cli.cli.console import notify, results
from emix_cli.cli.options import Json
from emix_cli.errors import EmixError, printable


def doctor(as_json: Json = False) -> None:
    """Show what is installed, and how to get what is missing. Only the simulator and torch are needed to train."""
    from emix_cli.training.health import essentials, optionals

    notify("Checking. The first time, this compiles the kernels, which takes about a minute.", "dim")
    needed = essentials()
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
