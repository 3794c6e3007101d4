"""`emix sweep`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from emix_cli.base.errors import EmixError, UsageError, command, known_name
from emix_cli.cli.console import notify, results, say
from emix_cli.cli.options import (
    ATTACKS,
    OPPONENTS,
    TEAMMATES,
    Backend,
    Device,
    Env,
    Preset,
    ScoringEpisodes,
    Trust,
    Updates,
    given,
)
from emix_cli.spec.seeds import is_tuning_seed

if TYPE_CHECKING:
    from emix_cli.sweep.runs import Launcher


def _several(flag: str, help_text: str) -> Any:
    return Option(flag, metavar="A,B", help=help_text)


def _for_slurm(help_text: str, **limits: Any) -> Any:
    return Option(help=help_text, rich_help_panel="Slurm", **limits)


def sweep(
    study: Annotated[
        str | None,
        Argument(
            help="A study file, or a built-in study: table1, table2, ablation, beta, claim, energy, opponents, "
            "teammates or attacks.",
            show_default=False,
        ),
    ] = None,
    maps: Annotated[str | None, _several("--map", "Tasks, or scenario files.")] = None,
    algos: Annotated[str | None, _several("--algo", "Methods, built in or as MODULE:CLASS. Default: emix.")] = None,
    agents: Annotated[str | None, _several("--agent", "Agent networks: gru, mlp, set or MODULE:CLASS.")] = None,
    opponents: Annotated[str | None, _several("--opponent", f"Who commands the enemy: {OPPONENTS}.")] = None,
    teammates: Annotated[str | None, _several("--teammates", f"Who takes some of the seats: {TEAMMATES}.")] = None,
    seats: Annotated[str | None, _several("--seats", "How many seats go to the teammates. Default: 1.")] = None,
    attacks: Annotated[str | None, _several("--attack", f"Who replaces some of the actions: {ATTACKS}.")] = None,
    budgets: Annotated[
        str | None, _several("--attack-budget", "The most actions replaced in an episode. Default: 8.")
    ] = None,
    betas: Annotated[
        str | None, _several("--beta", "Weights of the surprise term, for the methods that have one.")
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="How many seeds each method gets. Default: 1.")] = None,
    first_seed: Annotated[int | None, Option(metavar="N", help="Count the seeds from this one. Default: 0.")] = None,
    like: Annotated[
        list[Path] | None, Option(metavar="RUN", help="Repeat this run's task, method and settings. May repeat.")
    ] = None,
    steps: Annotated[str | None, Option(metavar="N", help="Environment steps of each run, such as 600k.")] = None,
    datasets: Annotated[
        str | None, _several("--dataset", "Files of episodes to learn from. A.h5+B.h5 is one mixture of two.")
    ] = None,
    updates: Updates = None,
    preset: Preset = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=A,B", help="Change any setting that 'emix settings' lists. May repeat."),
    ] = None,
    backend: Backend = None,
    env: Env = None,
    device: Device = None,
    threads: Annotated[
        int | None, Option(help="The threads of each run. Default: its share of the cores, or 1 on Slurm.")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="How many runs train at once. Default: one a core, or all on Slurm.")
    ] = None,
    episodes: ScoringEpisodes = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The sweep's folder.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs, and start none.")] = False,
    trust: Trust = False,
    launcher: Annotated[
        str, Option(metavar="local|slurm", help="Run on this machine, or on a Slurm cluster.")
    ] = "local",
    partition: Annotated[str | None, _for_slurm("The partition. Default: the cluster's own.")] = None,
    time: Annotated[int | None, _for_slurm("Minutes before a job is requeued. Default: 240.", min=5)] = None,
    memory: Annotated[int | None, _for_slurm("The gigabytes of memory for each job. Default: 8.", min=1)] = None,
    gpus: Annotated[int | None, _for_slurm("The GPUs for each job. Default: 0.", min=0, max=1)] = None,
) -> None:
    """Train a grid of runs. Run it again to resume. Later settings win: the study, then --set, then named flags."""
    from emix_cli.cli.sweep_table import runs_table, tally, watch_sweep
    from emix_cli.report.conditions import budget_text
    from emix_cli.sweep.grid import plan_runs
    from emix_cli.sweep.runs import Status, run_sweep, survey
    from emix_cli.sweep.studies import parse_axes, read_study, refuse_secrets_in, refuse_untrusted_study, study_like
    from emix_cli.training.stopping import Stopped, StopRequests

    lists = given(map=maps, algo=algos, agent=agents, opponent=opponents, preset=preset, backend=backend, env=env)
    lists |= given(dataset=datasets, teammates=teammates, attack=attacks)
    flags: dict[str, list[Any]] = {key: [part.strip() for part in text.split(",")] for key, text in lists.items()}
    flags |= parse_axes(
        f"{key}={text}"
        for key, text in given(beta=betas, steps=steps, updates=updates, seats=seats, attack_budget=budgets).items()
    )
    flags |= {
        key: [value] for key, value in given(seeds=seeds, first_seed=first_seed, device=device, threads=threads).items()
    }
    if study and like:
        raise UsageError("give either a study or --like, not both")
    layers = read_study(study) if study else study_like(like) if like else {}, parse_axes(assignments or []), flags
    refuse_secrets_in(*layers)
    if not trust:
        refuse_untrusted_study(study or "a run of --like", *layers)
    planned = plan_runs(*layers)
    if reserved := [run.spec.seed for run in planned if is_tuning_seed(run.spec.seed)]:
        raise UsageError(f"seed {reserved[0]:,} is one of those for 'emix tune', which reports leave out")
    resources = given(partition=partition, minutes=time, memory_gb=memory, gpus=gpus)
    on_slurm = known_name("launcher", launcher, ["local", "slurm"]) == "slurm"
    if resources and not on_slurm:
        raise UsageError("--partition, --time, --memory and --gpus need --launcher slurm")
    if out is None and not dry_run:
        raise UsageError("name the sweep's folder with --out")
    runs = survey(planned, out, episodes)
    if str(backend).lower() == "sc2" and any(run.spec.backend != "sc2" for run in runs):
        notify("note: predator-prey is not in the game, so it runs on its built-in grid", "yellow")
    for cell in dict.fromkeys(run.folder.path.parent for run in runs if run.is_beside_another):
        notify(
            f"note: the usual folder holds runs of other code, weights or defaults, so the new ones go in {cell}",
            "yellow",
        )
    if dry_run or out is None:
        for run in runs:
            say(f"{run.name}  {budget_text(run.spec.updates, run.spec.learner.steps)}{'  done' if run.summary else ''}")
        notify(f"{len(runs):,} run{'s' * (len(runs) > 1)}: {tally(runs)}.")
        return

    try:
        with StopRequests().listening(), watch_sweep(runs) as observer:
            run_sweep(runs, out, _launcher(on_slurm, out, resources, jobs, episodes), observer)
    except Stopped as stop:
        state = "The jobs go on; 'scancel --name emix' ends them" if on_slurm else "Stopped and saved"
        notify(f"{state}. The same command takes the sweep up again.")
        raise Exit(128 + stop.signal_number) from None
    results.print(runs_table(runs, width=results.width))
    for run in runs:
        if run.summary and run.tests and (reason := run.spec.why_untrained(run.tests[-1]["updates"])):
            notify(f"{run.name}: {reason}", "yellow")
    if failed := [run for run in runs if run.status == Status.FAILED]:
        for run in failed:
            notify(f"{run.name}: {run.cause}", "red")
        raise EmixError(f"{len(failed)} of {len(runs)} runs failed; the same command tries them again")
    say(f"Next: {command('report', out, '--out', out / 'report')}")


def _launcher(
    on_slurm: bool, out: Path, resources: dict[str, Any], jobs: int | None, episodes: int | None
) -> "Launcher":
    if on_slurm:
        from emix_cli.sweep.slurm import Resources, SlurmLauncher

        return SlurmLauncher(out, Resources(**resources), jobs, episodes)
    from emix_cli.sweep.local import LocalLauncher

    return LocalLauncher(jobs, episodes)
