"""Reading a folder of runs, each scored on the same number of episodes where it can be played."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from emix_cli.base.errors import EmixError, UsageError, command, known_name
from emix_cli.base.status import count, doing, note
from emix_cli.evaluation.summaries import default_episodes, summarise
from emix_cli.networks.agent_names import AGENTS, OWN_AGENT
from emix_cli.report.results import FOR_TUNING, LeftOut, Result, StoredSpec, in_brief
from emix_cli.spec.origin import has_changed_code
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.spec.seeds import is_tuning_seed
from emix_cli.spec.trust import Trust, asking_for_trust
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import History, read_history, stored_spec
from emix_cli.storage.migrations.folders import is_an_old_warm_up
from emix_cli.storage.summary import Summary, stored_summary
from emix_cli.study.disturbing import others_obstacle


def _has_own_agent(folder: RunFolder) -> bool:
    from emix_cli.storage.checkpoint import load_checkpoint

    return load_checkpoint(folder.latest).own_agent


def _checked(settings: Layer, folder: RunFolder) -> StoredSpec:
    """A spec with no record of its method's code may name a stock agent that the method replaced."""
    spec = StoredSpec.checked(settings, folder.path)
    if ":" not in spec.algo or spec.agent not in AGENTS or "algo" in spec.origin.made_from:
        return spec
    if not folder.latest.exists():
        return spec.model_copy(update={"is_agent_in_doubt": True})
    return spec.model_copy(update={"agent": OWN_AGENT}) if _has_own_agent(folder) else spec


class _Scoring(NamedTuple):
    episodes: int | None  # as the user asked
    usual: dict[str, int]  # for each back end, the most episodes that a stored score has
    trust: Trust

    def episodes_on(self, backend: str) -> int:
        return self.episodes or self.usual.get(backend) or default_episodes(backend)

    def obstacle(self, folder: RunFolder, spec: RunSpec, trained_on: str) -> str | None:
        """Why the run can't be played here and now as it was trained."""
        if not folder.latest.exists():
            return "some runs have no checkpoint"
        if spec.backend == "sc2":
            return "a report doesn't start the game; a sweep scores its runs there"
        if spec.task.rules_version not in (None, trained_on):
            return f"this is not simulator {trained_on}"
        if spec.env and not self.trust.covers(spec.env):
            return str(asking_for_trust("a run's", "env", spec.env, spec.env_args, "--map"))
        if spec.env and has_changed_code(spec.origin, "env", spec.env):
            return f"the code of {spec.env} has changed since some runs were trained in it"
        if obstacle := others_obstacle(vars(spec), spec.origin, folder, self.trust):
            return obstacle
        untrusted = [(key, name) for key, name in spec.own_code.items() if not self.trust.covers(name)]
        return str(asking_for_trust("a run's", *untrusted[0])) if untrusted and _has_own_agent(folder) else None

    def summary(self, folder: RunFolder, stored: Summary | None) -> tuple[Summary, bool]:
        """With scores on the report's number of episodes where it can be played, and whether they are fresh ones."""
        if stored and stored.last.episodes == self.episodes_on(stored.spec["backend"]):
            return stored, True
        if stored and not folder.holds_a_run:
            note("some runs have only their summaries, and keep the scores in them, in a table of their own.")
            return stored, True
        history = read_history(folder)
        spec = RunSpec.from_flat(history.spec)
        if not stored:
            _refuse_unfinished(folder, spec, history)
        if obstacle := self.obstacle(folder, spec, history.trained_on):
            note(f"runs that can't be played are scored apart from those that can: {obstacle}.")
            return (stored, True) if stored else (summarise(folder, spec, None, []), False)
        algos = [*spec.own_code.values()] if _has_own_agent(folder) else []
        return summarise(folder, spec, self.episodes_on(spec.backend), algos, keeps_scores=True), True


def _refuse_unfinished(folder: RunFolder, spec: RunSpec, history: History) -> None:
    if (step := history.tests[-1]["step"] if history.tests else 0) < spec.budget:
        cause = f"; it failed: {folder.failure.read_text('utf-8', 'replace')}" if folder.failure.exists() else ""
        raise EmixError(f"unfinished, at step {step:,} of {spec.budget:,}{cause}")
    if not history.starts:
        raise EmixError(f"it has no {folder.starts.name}, which names the version that it was trained on")
    if folder.snapshot.exists() and not folder.latest.exists():
        raise EmixError(f"it has no {folder.latest.name}; {command('train', '--resume', folder.path)} restores it")


class Filter:
    """Keeps the runs of some methods, tasks and agents. An empty list keeps all."""

    def __init__(
        self,
        methods: Sequence[str] = (),
        tasks: Sequence[str] = (),
        agents: Sequence[str] = (),
        named: Sequence[str] = (),
    ) -> None:
        """What is `named` elsewhere in the command is trusted too."""
        self._named = named
        self.wanted = {"method": methods, "task": tasks, "agent": agents}
        self.seen: dict[str, dict[str, None]] = {what: {} for what in self.wanted}

    def keeps(self, spec: StoredSpec) -> bool:
        names = {"method": (spec.algo, spec.origin.title), "task": (spec.task_name,), "agent": (spec.agent,)}
        for what in names:
            self.seen[what] |= dict.fromkeys(names[what])
        return all(
            not wanted or {name.lower() for name in wanted} & {name.lower() for name in names[what]}
            for what, wanted in self.wanted.items()
        )

    def trust(self, everything: bool) -> Trust:
        """Naming a method, a task or an agent vouches for its code."""
        return Trust(tuple(name for names in (*self.wanted.values(), self._named) for name in names), everything)

    def refuse_unseen(self) -> None:
        for what, wanted in self.wanted.items():
            for name in wanted if self.seen[what] else ():
                known_name(what, name, self.seen[what])


def read_results(
    root: Path, best: bool, episodes: int | None, chosen: Filter | None = None, trust: bool = False
) -> tuple[list[Result], list[LeftOut]]:
    """Every run at or below `root`. With `best`, scores are of each run's best.pt, not of its last checkpoint."""
    if not root.is_dir():
        raise UsageError(f"there is no folder {root}")
    names = RunFolder(root).spec.name, RunFolder(root).summary.name, RunFolder(root).snapshot.name
    paths = sorted({file.parent for name in names for file in root.rglob(name)})
    paths = [path for path in paths if path == root or not is_an_old_warm_up(path)]
    if not paths:
        raise UsageError(f"there are no runs in {root}")
    results, left_out, found, chosen = [], [], [], chosen or Filter()
    for path in paths:
        name, folder = path.relative_to(root).as_posix() if path != root else root.resolve().name, RunFolder(path)
        try:
            summary = stored_summary(folder)
            if chosen.keeps(spec := _checked(summary.spec if summary else stored_spec(folder), folder)):
                if is_tuning_seed(spec.seed):
                    raise EmixError(FOR_TUNING)
                found.append((name, folder, spec, summary))
        except (EmixError, OSError) as error:
            left_out.append(LeftOut(name, str(error)))
    usual = dict[str, int](sorted((spec.backend, summary.last.episodes) for *_, spec, summary in found if summary))
    scoring = _Scoring(episodes, usual, chosen.trust(trust))
    with doing("Reading", runs=len(found)):
        for name, folder, spec, stored in found:
            try:
                summary, is_fresh = scoring.summary(folder, stored)
                if (score := summary.best if best else summary.last) is None:
                    raise EmixError("its best.pt has no score on fresh episodes")
                spec = spec if summary is stored else _checked(summary.spec, folder)
                results.append(Result(name, spec, summary, score, folder.path, is_fresh))
            except (EmixError, OSError) as error:
                left_out.append(LeftOut(name, str(error)))
            count(runs=1)
    chosen.refuse_unseen()
    if not results:
        why = ": ".join(in_brief(left_out)[0]) if left_out else "none is of those methods on those tasks"
        raise UsageError(f"no run in {root} can be reported; {why}")
    return results, left_out
