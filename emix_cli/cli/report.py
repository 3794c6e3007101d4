"""`emix report`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich import box
from rich.table import Column, Table
from rich.text import Text
from typer import Argument, Option

from emix_cli.cli.console import notify, results, say
from emix_cli.cli.options import ScoringEpisodes
from emix_cli.errors import UsageError, printable

if TYPE_CHECKING:
    from emix_cli.report import tables


def report(
    root: Annotated[Path, Argument(metavar="DIR", help="A sweep's folder, or any folder of runs.", show_default=False)],
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write tables, figures and a page here.")] = None,
    best: Annotated[bool, Option("--best", help="Score each run's best.pt, not its last checkpoint.")] = False,
    episodes: ScoringEpisodes = None,
    reference: Annotated[
        str | None,
        Option(metavar="METHOD", help="Whom the others are tested against. Default: EMIX, else QMIX, else the first."),
    ] = None,
    algos: Annotated[str | None, Option("--algo", metavar="A,B", help="Only these methods, by name or title.")] = None,
    maps: Annotated[str | None, Option("--map", metavar="A,B", help="Only these tasks.")] = None,
) -> None:
    """Compare the methods in a folder of runs."""
    from emix_cli.report.results import Filter, read_results

    if out and out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file; --out names a folder")
    chosen = Filter(*([name.strip() for name in names.split(",")] if names else [] for names in (algos, maps)))
    found, left_out = read_results(root, best, episodes, chosen)

    from emix_cli.report.assembly import Report

    whole = Report(found, left_out, best, reference)
    if out:
        whole.write(out)
    for headline in whole.headlines:
        _show(headline)
    for name, reason in whole.left_out:
        notify(f"left out {name}: {reason}", "yellow")
    if out:
        say(f"Wrote {out / 'report.html'}, with Markdown, LaTeX, CSV, JSON and figures beside it.")


def _show(table: "tables.Table") -> None:
    """A table that is too wide for the terminal goes on below, rather than lose digits."""
    from emix_cli.report.tables import Bold

    widths = [
        max(len(printable(text)) for text in column) + 3 for column in zip(table.header, *table.rows, strict=True)
    ]
    bands = [[0, 1]]
    for column in range(2, len(widths)):
        if sum(widths[n] for n in [*bands[-1], column]) >= results.width:
            bands.append([0])
        bands[-1].append(column)
    results.print(Text(printable(table.title), "bold"))
    for band in bands:
        columns = (
            Column(Text(printable(table.header[n])), justify="right" if n else "left", overflow="fold") for n in band
        )
        shown = Table(*columns, box=box.SIMPLE_HEAD)
        for row in table.rows:
            shown.add_row(*(Text(printable(row[n]), "bold" if isinstance(row[n], Bold) else "") for n in band))
        results.print(shown)
    results.print(Text(printable(table.note) + "\n", "dim"))
