"""Searching each method's settings, on seeds that no sweep uses.

The search keeps no state of its own. Its draws follow from its seed and from the scores so far, so when it is run
again it asks for the same runs, and finds those that have finished.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from emix_cli.envs.battle.scenario.scenario import is_scenario_file
from emix_cli.errors import EmixError, UsageError
from emix_cli.methods.registry import method_name
from emix_cli.secrets import concealed
from emix_cli.spec.origin import OPERATIONAL_KEYS
from emix_cli.spec.presets import Layer
from emix_cli.storage.summary import Summary
from emix_cli.sweep.grid import FIRST_TUNING_SEED, MAX_RUNS, PlannedRun, is_for, plan_runs
from emix_cli.sweep.runs import Run, Status
from emix_cli.sweep.spaces import Space, fitted, usual_space
from emix_cli.sweep.studies import CONFIGURATIONS, Grid

# Each method tries this many at once, however many cores there are, so that the result doesn't depend on the machine.
TRIALS_AT_ONCE = 4
RANDOM_TRIALS = 7
GOALS = "final", "over-training"
SEEDS_TO_COMPARE = 5

# Trains and scores the runs, and gives them back in the same order.
Runner = Callable[[list[PlannedRun]], list[Run]]


@dataclass
class Trial:
    number: int
    settings: Layer
    score: float | None = None  # None where one of its runs failed
    mean_return: float | None = None
    cause: str = ""


def _score(summary: Summary, goal: str) -> float:
    last = summary.last
    return float(getattr(last, last.metric)) if goal == "final" else summary.curve.over_training(last)


@dataclass
class Search:
    """Of one method. Its first trial has the defaults, so that the winner is no worse than those on these seeds."""

    algo: str
    title: str
    grid: Grid
    space: Space
    study: Any
    trials: list[Trial] = field(default_factory=list)
    is_of_wins: bool = False
    _asked: dict[int, Any] = field(default_factory=dict)

    def ask(self) -> Trial:
        trial = Trial(len(self.trials), {})
        if trial.number:
            asked = self._asked[trial.number] = self.study.ask()
            trial.settings = {key: values.draw(asked, key) for key, values in self.space.items()}
        self.trials.append(trial)
        return trial

    def runs_of(self, trial: Trial) -> list[PlannedRun]:
        return plan_runs(self.grid | {key: [value] for key, value in trial.settings.items()})

    def score(self, trial: Trial, runs: list[Run], goal: str) -> None:
        trial.cause = trial.cause or next((run.cause for run in runs if run.status != Status.DONE), "")
        if not trial.cause and (summaries := [run.summary for run in runs if run.summary]):
            if len({summary.last.metric for summary in summaries}) > 1:
                raise UsageError("some of these tasks have win rates and others only returns; tune them apart")
            self.is_of_wins = summaries[0].last.metric == "win_rate"
            trial.score = fmean(_score(summary, goal) for summary in summaries)
            trial.mean_return = fmean(summary.last.mean_return for summary in summaries)

    def tell(self) -> None:
        """A trial that failed counts as the worst, so that the search moves away from it."""
        if not (scores := [trial.score for trial in self.trials if trial.score is not None]):
            raise EmixError(f"every trial of {self.algo} failed: {self.trials[0].cause}")
        for number, asked in self._asked.items():
            score = self.trials[number].score
            self.study.tell(asked, min(scores) - 1 if score is None else score)
        self._asked.clear()

    @property
    def best(self) -> Trial:
        """Of equal scores, the higher return wins, and then the earlier trial."""
        return max((t for t in self.trials if t.score is not None), key=lambda t: (t.score, t.mean_return))


def _search_of(algo: str, shared: Grid, asked: Space, seeds: int) -> Search:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    grid = {key: values for key, values in shared.items() if is_for(algo, key)}
    grid |= {"algo": [algo], "seed": list(range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + seeds))}
    spec = plan_runs(grid)[0].spec
    space = fitted(asked, spec) if asked else {key: v for key, v in usual_space(spec).items() if key not in grid}
    if not (space := {key: values for key, values in space.items() if is_for(algo, key)}):
        raise UsageError(f"{algo} has no setting to search; name one of its own with --search")
    for key, values in space.items():
        # This refuses a value that the method doesn't allow, before anything is trained.
        plan_runs(grid | {key: values.extremes, "seed": [0]})
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=RANDOM_TRIALS, constant_liar=True)
    return Search(algo, spec.method_title, grid, space, optuna.create_study(direction="maximize", sampler=sampler))


def searches_for(shared: Grid, asked: Space, trials: int, seeds: int) -> list[Search]:
    """`shared` names the tasks and the methods, and the settings that stay fixed."""
    for key, values in shared.items():
        if key in asked:
            raise UsageError(f"{key} is both fixed and searched")
        if key in ("seed", "seeds", "first_seed"):
            raise UsageError("tuning takes seeds of its own; --seeds says how many each trial gets")
        if key not in ("map", "algo") and len(values) > 1:
            raise UsageError(f"{key} has several values; to choose among them, give them to --search")
    # This refuses a key that no method has.
    n_runs = len(plan_runs({key: values.extremes[:1] for key, values in asked.items()} | shared)) * trials * seeds
    if n_runs > MAX_RUNS:
        raise UsageError(f"the search has {n_runs:,} runs, over the limit of {MAX_RUNS:,}")
    return [_search_of(algo, shared, asked, seeds) for algo in dict.fromkeys(map(method_name, shared["algo"]))]


def tune(searches: list[Search], trials: int, goal: str, runner: Runner) -> None:
    for first in range(0, trials, TRIALS_AT_ONCE):
        batch = [(search, search.ask()) for _ in range(min(TRIALS_AT_ONCE, trials - first)) for search in searches]
        plans = []
        for search, trial in batch:
            try:
                plans.append(search.runs_of(trial))
            except UsageError as error:
                # Values that are each allowed may not go together.
                plans.append([])
                trial.cause = str(error)
        distinct = {run.place: run for plan in plans for run in plan}
        runs = dict(zip(distinct, runner(list(distinct.values())), strict=True))
        for (search, trial), plan in zip(batch, plans, strict=True):
            search.score(trial, [runs[run.place] for run in plan], goal)
        for search in searches:
            search.tell()


def study_of(searches: list[Search], shared: Grid) -> Layer:
    """The winners, as a study file. A scenario file gets its whole path, since the study lies in another folder."""
    study = {key: values[0] for key, values in shared.items() if key not in ("algo", *OPERATIONAL_KEYS)}
    # A list would be read as an axis.
    study = {key: [value] if isinstance(value, list) else value for key, value in study.items()}
    if "map" in shared:
        study["map"] = [str(Path(name).resolve()) if is_scenario_file(name) else name for name in shared["map"]]
    titles = [search.title for search in searches]
    winners = {
        f"{search.title if titles.count(search.title) == 1 else search.algo}"[:72] + ", tuned": {"algo": search.algo}
        | {key: [value] if isinstance(value, list) else value for key, value in search.best.settings.items()}
        for search in searches
    }
    return concealed(study | {"seeds": SEEDS_TO_COMPARE, CONFIGURATIONS: winners})
