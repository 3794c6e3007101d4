"""`emix tune`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich import box
from rich.table import Column, Table
from rich.text import Text
from typer import Exit, Option

from emix_cli.base.errors import command, known_name, printable
from emix_cli.base.outputs import Output
from emix_cli.cli.console import notify, results, say
from emix_cli.cli.option_groups import TaskOptions
from emix_cli.cli.options import (
    Agent,
    Datasets,
    Device,
    Force,
    Preset,
    ScoringEpisodes,
    Updates,
    given,
)
from emix_cli.learner.registry import DEFAULT_METHOD
from emix_cli.plugins.imports import is_import_name, is_registered_name, require_extra
from emix_cli.spec.seeds import MOST_TUNING_SEEDS

if TYPE_CHECKING:
    from emix_cli.sweep.tuning import Search


def tune(
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for the trials and the study file.", show_default=False)
    ],
    maps: Annotated[
        str | None, Option("--map", metavar="A,B", help="The tasks. A trial's score is their mean.")
    ] = None,
    algos: Annotated[
        str, Option("--algo", metavar="A,B", help="The methods, built in or as MODULE:CLASS.")
    ] = DEFAULT_METHOD,
    search: Annotated[
        list[str] | None,
        Option(metavar="KEY=LOW..HIGH", help="A setting to search, in a range or among choices A,B. May repeat."),
    ] = None,
    trials: Annotated[int, Option(min=2, max=1000, metavar="N", help="How many settings each method tries.")] = 16,
    seeds: Annotated[
        int, Option(min=1, max=MOST_TUNING_SEEDS, metavar="N", help="How many seeds each trial is trained with.")
    ] = 2,
    goal: Annotated[
        str, Option(metavar="final|over-training", help="Maximise the final score, or its mean over training.")
    ] = "final",
    agent: Agent = None,
    *,
    task: TaskOptions,
    steps: Annotated[str | None, Option(metavar="N", help="The environment steps of each run, such as 600k.")] = None,
    dataset: Datasets = None,
    updates: Updates = None,
    preset: Preset = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Fix a setting for every trial. May repeat.")
    ] = None,
    device: Device = None,
    threads: Annotated[int | None, Option(help="The threads of each run. Default: its share of the cores.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="How many runs train at once. Default: one a core.")] = None,
    episodes: ScoringEpisodes = None,
    force: Force = False,
) -> None:
    """Search each method's settings with the same budget, and write a study of the winners. Run it again to resume."""
    require_extra("emix tune", "tune", "optuna")

    from emix_cli.base.validation import dump_yaml
    from emix_cli.cli.sweep_table import watch_sweep
    from emix_cli.report.conditions import budget_text
    from emix_cli.report.exports import as_csv
    from emix_cli.sweep import tuning
    from emix_cli.sweep.grid import PlannedRun, plan_runs
    from emix_cli.sweep.local import LocalLauncher
    from emix_cli.sweep.runs import Run, run_sweep, survey
    from emix_cli.sweep.spaces import parse_space
    from emix_cli.sweep.stored_runs import StoredRuns
    from emix_cli.sweep.studies import parse_axes
    from emix_cli.training.stopping import Stopped, StopRequests

    goal, shared = known_name("goal", goal, tuning.GOALS), parse_axes(assignments or [])
    shared |= {key: [part.strip() for part in text.split(",")] for key, text in given(map=maps, algo=algos).items()}
    flags = given(agent=agent, preset=preset, device=device, threads=threads) | task.settings() | given(dataset=dataset)
    shared |= {key: [value] for key, value in flags.items()}
    shared |= parse_axes(f"{key}={text}" for key, text in given(steps=steps, updates=updates).items())
    searches = tuning.searches_for(shared, parse_space(search or []), trials, seeds)
    out.mkdir(parents=True, exist_ok=True)
    study, table = Output(out / "study.yaml", force), Output(out / "trials.csv", force)
    for each in searches:
        notify(f"{each.title} searches {', '.join(f'{key}={values}' for key, values in each.space.items())}.")

    budgets = {spec.task.name: budget_text(spec.updates, spec.learner.steps) for spec, _ in plan_runs(searches[0].grid)}
    notify(f"Every trial gets {' and '.join(f'{budget} on {task}' for task, budget in budgets.items())}.")
    stored_runs = StoredRuns(out / "trials")

    def runner(planned: list[PlannedRun]) -> list[Run]:
        notify(f"Training up to trial {len(searches[0].trials)} of {trials}.")
        if runs := survey(planned, stored_runs, episodes):
            with watch_sweep(runs) as observer:
                run_sweep(runs, stored_runs.out, LocalLauncher(jobs, episodes), observer)
        return runs

    try:
        with StopRequests().listening():
            tuning.tune(searches, trials, goal, runner)
    except Stopped as stop:
        notify("Stopped and saved. The same command takes the search up again.")
        raise Exit(128 + stop.signal_number) from None
    keys = list(dict.fromkeys(key for each in searches for key in each.space))
    rows = [
        {"method": each.algo, "trial": trial.number, "score": trial.score, "mean_return": trial.mean_return}
        | {"failure": trial.cause}
        | {f"set.{key}": values.get(key) for key in keys}
        for each in searches
        for trial, values in zip(each.trials, map(each.values_of, each.trials), strict=True)
    ]
    table.write(as_csv(rows).encode())
    study.write(dump_yaml(tuning.study_of(searches, shared)))
    results.print(_winners(searches))
    for row in (row for row in rows if row["failure"]):
        notify(f"Trial {row['trial']} of {row['method']} failed: {row['failure']}", "yellow")
    words = [*shared.values(), *(each.best.settings.values() for each in searches)]
    names_code = any(is_import_name(str(word)) or is_registered_name(str(word)) for values in words for word in values)
    say("The best of many trials is partly luck, so don't publish these scores. Compare the winners on fresh seeds:")
    say("  " + command("sweep", study.path, "--out", out / "final", *["--trust"] * names_code))


def _winners(searches: "list[Search]") -> Table:
    from emix_cli.spec.origin import as_assignments

    scores = Column("Defaults", justify="right"), Column("Best", justify="right")
    table = Table("Method", *scores, Column("Its settings", overflow="fold"), box=box.SIMPLE_HEAD)
    for each in searches:
        form, best = ".1%" if each.is_of_wins else ".4g", each.best
        texts = ("failed" if trial.score is None else format(trial.score, form) for trial in (each.trials[0], best))
        settings = " ".join(as_assignments(best.settings)) or "the defaults"
        table.add_row(Text(printable(each.title)), *texts, Text(printable(settings)))
    return table
