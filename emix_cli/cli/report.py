"""`emix report`"""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich import box
from rich.table import Column, Table
from rich.text import Text
from typer import Argument, Option

from emix_cli.base.errors import UsageError, printable
from emix_cli.base.status import doing
from emix_cli.cli.console import notify, results, say
from emix_cli.cli.options import ATTACKS, OPPONENTS, TEAMMATES, Force, ScoringEpisodes, Threads, Trust, given

if TYPE_CHECKING:
    from emix_cli.report import tables


MOST_COMMANDS = 3


def _for_print(flag: str, metavar: str | None, help_text: str) -> Any:
    return Option(flag, metavar=metavar, help=help_text, rich_help_panel="For a paper")


def report(
    root: Annotated[Path, Argument(metavar="DIR", help="A sweep's folder, or any folder of runs.", show_default=False)],
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write tables, figures and a page here.")] = None,
    best: Annotated[bool, Option("--best", help="Score each run's best.pt, not its last checkpoint.")] = False,
    episodes: ScoringEpisodes = None,
    reference: Annotated[
        str | None,
        Option(metavar="METHOD", help="Test the others against this method. Default: EMIX, else QMIX, else the first."),
    ] = None,
    algos: Annotated[
        str | None, Option("--algo", metavar="A,B", help="Report only these methods, by name or title.")
    ] = None,
    maps: Annotated[str | None, Option("--map", metavar="A,B", help="Report only these tasks.")] = None,
    agents: Annotated[str | None, Option("--agent", metavar="A,B", help="Report only these agents.")] = None,
    action_noise: Annotated[
        str | None, Option(metavar="P,P", help="Also score with these chances of a random action.")
    ] = None,
    obs_noise: Annotated[
        str | None, Option(metavar="SD,SD", help="Also score with this noise in observations.")
    ] = None,
    drop_agents: Annotated[
        str | None, Option(metavar="N,N", help="Also score with this many agents that never act.")
    ] = None,
    opponents: Annotated[
        str | None, Option("--opponent", metavar="A,B", help=f"Also score against these: {OPPONENTS}.")
    ] = None,
    teammates: Annotated[str | None, Option(metavar="A,B", help=f"Also score beside these: {TEAMMATES}.")] = None,
    seats: Annotated[
        str | None, Option(metavar="N,N", help="How many seats they take. Default: 1, and half in cross-play.")
    ] = None,
    attacks: Annotated[
        str | None, Option("--attack", metavar="A,B", help=f"Also score under these: {ATTACKS}.")
    ] = None,
    attack_budget: Annotated[
        str | None, Option(metavar="K,K", help="The most actions that they replace. Default: 8.")
    ] = None,
    cross_play: Annotated[
        bool, Option("--cross-play", help="Also score every run's agents beside every other's.")
    ] = False,
    on: Annotated[
        str | None, Option(metavar="A,B", help="Also score on these battles. A set agent takes any size.")
    ] = None,
    names: Annotated[
        list[str] | None, _for_print("--name", "OLD=NEW", "Show a method or a task under another name. May repeat.")
    ] = None,
    order: Annotated[
        str | None, _for_print("--order", "A,B", "Put these methods or tasks first, in this order.")
    ] = None,
    width: Annotated[
        str | None, _for_print("--width", "column|page|INCHES", "Draw the figures this wide, in 8-point type.")
    ] = None,
    centre: Annotated[
        str | None, _for_print("--centre", "mean|median", "What a figure's lines show. Default: mean.")
    ] = None,
    band: Annotated[
        str | None,
        _for_print("--band", "sd|ci|quartiles|range", "What its bands show. Default: sd, or quartiles for a median."),
    ] = None,
    no_title: Annotated[bool, _for_print("--no-title", None, "Leave the titles out of the figures.")] = False,
    threads: Threads = None,
    trust: Trust = False,
    force: Force = False,
) -> None:
    """Compare the methods in a folder of runs."""
    from emix_cli.envs.team_names import pool_members
    from emix_cli.envs.team_settings import TeamSettings
    from emix_cli.report.disturbances import disturbances_of, team_disturbances
    from emix_cli.report.folder import claiming_for_a_report
    from emix_cli.report.follow_ups import MOST_SEEDS
    from emix_cli.report.look import Look
    from emix_cli.study.disturbing import Scorer
    from emix_cli.study.reading import Filter, read_results

    if out and out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file; --out names a folder")
    look = Look.checked(given(width=width, centre=centre, band=band) | {"has_title": not no_title})
    named = [*_items(opponents), *_items(attacks), *(name for pool in _items(teammates) for name in pool_members(pool))]
    chosen = Filter(_items(algos), _items(maps), _items(agents), named)
    levels = {"action_noise": action_noise, "obs_noise": obs_noise, "drop_agents": drop_agents}
    disturbances = disturbances_of({key: _items(text) for key, text in levels.items()}, _items(on), _items(opponents))
    if cross_play and len(_items(seats)) > 1:
        raise UsageError("--cross-play takes one number of --seats")
    crossed_seats = TeamSettings.checked({"teammates": "idle", "seats": seats}).seats if cross_play and seats else None
    pools_seats = _items(seats) if teammates or not cross_play else []
    disturbances += team_disturbances(_items(teammates), pools_seats, _items(attacks), _items(attack_budget))
    if threads:
        from emix_cli.training.hardware import use_threads

        use_threads(threads)
    with claiming_for_a_report(out) if out else nullcontext():
        found, left_out = read_results(root, best, episodes, chosen, trust)

        from emix_cli.report.assembly import Report
        from emix_cli.report.by_battle import scores_by_battle
        from emix_cli.report.results import in_brief
        from emix_cli.report.tables import by_opponent

        with doing("Comparing"):
            whole = Report(found, left_out, best, reference, names or [], order or "")
        if disturbances:
            whole.disturb(disturbances, Scorer(best, chosen.trust(trust), notify))
        if cross_play:
            whole.cross_play(crossed_seats, episodes, Scorer(best, chosen.trust(trust), notify))
        if out:
            with doing("Writing the report"):
                whole.write(out, look, force)
    members = [table for split in (by_opponent, scores_by_battle) for table in map(split, whole.grids) if table.rows]
    for table in *whole.headlines, *members, *(robustness.scores() for robustness in whole.robustness.values()):
        _show(table)
    for matrix in whole.cross_plays:
        _show(matrix.table())
    follow_ups = whole.follow_ups(root)
    within_reach = sorted((each for each in follow_ups if each.seeds), key=lambda each: each.seeds or 0)
    for follow_up in within_reach[:MOST_COMMANDS]:
        say(follow_up.advice)
        say(f"  {follow_up.line}")
    for c in [each.comparison for each in follow_ups if not each.seeds][:MOST_COMMANDS]:
        say(f"{c.method} and {c.other} are so close on {c.task} that {MOST_SEEDS} seeds each would hardly decide.")
    if len(within_reach) > MOST_COMMANDS:
        say(f"{len(within_reach) - MOST_COMMANDS} more are undecided. --algo and --map narrow the report to those.")
    for name, reason in whole.unscored:
        notify(f"not scored: {name}. {reason}", "yellow")
    for name, reason in in_brief(whole.left_out):
        notify(f"left out {name}: {reason}", "yellow")
    if out:
        say(f"Wrote {out / 'report.html'}, with Markdown, LaTeX, CSV, JSON and figures beside it.")


def _items(listed: str | None) -> list[str]:
    return [item.strip() for item in listed.split(",")] if listed else []


def _show(table: "tables.Table") -> None:
    """A table that is too wide for the terminal goes on below, rather than lose digits."""
    from emix_cli.report.tables import Bold

    widths = [
        max(len(printable(text)) for text in column) + 3 for column in zip(table.header, *table.rows, strict=True)
    ]
    labels = list(range(table.text_columns))
    bands = [[*labels, len(labels)]]
    for column in range(len(labels) + 1, len(widths)):
        if sum(widths[n] for n in [*bands[-1], column]) >= results.width:
            bands.append([*labels])
        bands[-1].append(column)
    results.print(Text(printable(table.title), "bold"))
    for band in bands:
        columns = (
            Column(Text(printable(table.header[n])), justify="left" if n in labels else "right", overflow="fold")
            for n in band
        )
        shown = Table(*columns, box=box.SIMPLE_HEAD)
        for row in table.rows:
            shown.add_row(*(Text(printable(row[n]), "bold" if isinstance(row[n], Bold) else "") for n in band))
        results.print(shown)
    results.print(Text(printable(table.note) + "\n", "dim"))
