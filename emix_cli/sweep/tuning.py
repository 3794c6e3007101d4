"""Searching each method's settings, on seeds that no sweep uses.

The search keeps no state of its own. Its draws follow from its seed and from the scores so far, so when it is run
again it asks for the same runs, and finds those that have finished.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.secrets import NOT_SECRET
from emix_cli.learner.registry import method_name
from emix_cli.spec.origin import OPERATIONAL_KEYS
from emix_cli.spec.presets import Layer
from emix_cli.spec.pymarl_keys import our_name
from emix_cli.spec.seeds import FIRST_TUNING_SEED
from emix_cli.storage.summary import Summary
from emix_cli.sweep.grid import MAX_RUNS, PlannedRun, is_for, plan_runs, task_named
from emix_cli.sweep.runs import Run, Status
from emix_cli.sweep.spaces import Space, Span, fitted, usual_space
from emix_cli.sweep.studies import CONFIGURATIONS, Grid, refuse_secrets_in, with_paths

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
    score: float | None = getattr(last, last.metric) if goal == "final" else summary.curve.over_training(last)
    if score is None:
        raise UsageError("a stored trial has no scores from its warm-up, and so none over training; use a new --out")
    return score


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

    def values_of(self, trial: Trial) -> Layer:
        """Those of the searched settings. The first trial has the defaults, which may differ between the tasks."""
        if trial.settings:
            return trial.settings
        flats = {run.spec.task.name: run.spec.flat() for run in self.runs_of(trial)}
        values = {key: {task: flat.get(our_name(key)) for task, flat in flats.items()} for key in self.space}
        return {
            key: by_task.popitem()[1]
            if len(set(map(repr, by_task.values()))) == 1
            else ", ".join(f"{value} on {task}" for task, value in by_task.items())
            for key, by_task in values.items()
        }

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


def _is_allowed(grid: Grid, key: str, value: float) -> bool:
    try:
        return bool(plan_runs(grid | {key: [value], "seed": [0]}))
    except UsageError:
        return False


def _search_of(algo: str, shared: Grid, asked: Space, seeds: int) -> Search:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    grid = {key: values for key, values in shared.items() if is_for(algo, key)}
    grid |= {"algo": [algo], "seed": list(range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + seeds))}
    spec, fixed = plan_runs(grid)[0].spec, set(map(our_name, grid))
    space = asked or {key: values for key, values in usual_space(spec).items() if key not in fixed}
    if not (space := {key: values for key, values in space.items() if is_for(algo, key)}):
        raise UsageError(f"{algo} has no setting to search; name one of its own with --search")
    for key, values in space.items():
        if isinstance(values, Span):
            space[key] = values = fitted(values, partial(_is_allowed, grid, key))
        # This refuses a value that the method doesn't allow, before anything is trained.
        plan_runs(grid | {key: values.extremes, "seed": [0]})
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=RANDOM_TRIALS, constant_liar=True)
    return Search(algo, spec.method_title, grid, space, optuna.create_study(direction="maximize", sampler=sampler))


def _equal_steps(shared: Grid, asked: Space) -> Grid:
    """A default budget follows the agent. Where those differ, a task's trials all get the largest."""
    if "steps" in map(our_name, shared):
        return {}
    choices = [{}, *({key: [value]} for key, values in asked.items() for value in values.extremes)]
    budgets = defaultdict(set)
    for algo, choice in itertools.product(map(method_name, shared["algo"]), choices):
        for task in [{"map": [name]} for name in shared.get("map", [])] or [{}]:
            grid = {key: values for key, values in (shared | task | choice).items() if is_for(algo, key)}
            [run] = plan_runs(grid | {"algo": [algo]})
            budgets[task_named({key: values[0] for key, values in grid.items()})].add(run.spec.learner.steps)
    if not (unequal := {task: max(steps) for task, steps in budgets.items() if len(steps) > 1}):
        return {}
    return {"steps": [unequal if len(budgets) > 1 else max(unequal.values())]}


def searches_for(shared: Grid, asked: Space, trials: int, seeds: int) -> list[Search]:
    """`shared` names the tasks and the methods, and the settings that stay fixed."""
    refuse_secrets_in(shared, {key: values.extremes for key, values in asked.items()})
    for key, values in shared.items():
        if our_name(key) in map(our_name, asked):
            raise UsageError(f"{key} is both fixed and searched")
        if key in ("seed", "seeds", "first_seed"):
            raise UsageError("tuning takes seeds of its own; --seeds says how many each trial gets")
        if key not in ("map", "algo", NOT_SECRET) and len(values) > 1:
            raise UsageError(f"{key} has several values; to choose among them, give them to --search")
    shared = shared | _equal_steps(shared, asked)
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


def _as_written(grid: Grid) -> Layer:
    """Paths become whole ones, since the study lies in another folder. A list would be read as an axis."""
    grid = with_paths(grid, Path.cwd())
    is_axis = {key: key in ("map", NOT_SECRET) or isinstance(values[0], list) for key, values in grid.items()}
    return {key: values if is_axis[key] else values[0] for key, values in grid.items()}


def study_of(searches: list[Search], shared: Grid) -> Layer:
    """The winners, as a study file, with the budget that they were tuned for."""
    budget = {key: values for key, values in searches[0].grid.items() if key == "steps"}
    kept = {key: shared[key] for key in shared if key == NOT_SECRET or key not in ("algo", *OPERATIONAL_KEYS)}
    titles = [search.title for search in searches]
    winners = {
        f"{search.title if titles.count(search.title) == 1 else search.algo}"[:72] + ", tuned": {"algo": search.algo}
        | _as_written({key: [value] for key, value in search.best.settings.items()})
        for search in searches
    }
    return _as_written(kept | budget) | {"seeds": SEEDS_TO_COMPARE, CONFIGURATIONS: winners}
