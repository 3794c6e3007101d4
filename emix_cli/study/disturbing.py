"""Scoring a study's checkpoints under a disturbance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.envs.team_names import OTHERS, described
from emix_cli.evaluation.summaries import default_episodes, played_score
from emix_cli.plugins.digest import DIGITS
from emix_cli.report.disturbances import HALF, Disturbance
from emix_cli.report.results import Result
from emix_cli.spec.origin import Origin, has_changed_code
from emix_cli.spec.presets import Layer, digest
from emix_cli.spec.trust import Trust, asking_for_trust, refuse_untrusted_others
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.kept_scores import Trial, is_kept, kept_or_played
from emix_cli.storage.made_from import as_trained, has_changed_other, version_of
from emix_cli.storage.summary import Score


def others_obstacle(settings: Layer, origin: Origin, folder: RunFolder, trust: Trust) -> str | None:
    """Why a run can't meet the opponent, the teammates and the attacker of its `settings` here and now."""
    try:
        refuse_untrusted_others(settings, trust, "a run's")
    except UsageError as error:
        return str(error)
    for key in (key for key in OTHERS if key in settings):
        try:
            if has_changed_other(key, as_trained(key, settings[key], origin, folder), origin):
                return f"{described(key, settings[key])} has changed"
        except UsageError as error:
            return f"the {key} can't be read: {error}"
    return None


@dataclass(frozen=True)
class Scorer:
    best: bool
    trust: Trust
    announce: Callable[[str], None] = lambda _: None

    def _checkpoint_of(self, result: Result) -> Path:
        return RunFolder(result.path).best if self.best else RunFolder(result.path).latest

    def _team(self, disturbance: Disturbance) -> Layer:
        partner = (
            {"teammates": [str(self._checkpoint_of(disturbance.partner).resolve())]} if disturbance.partner else {}
        )
        return (disturbance.team or {}) | partner

    def _version_of_the_team(self, disturbance: Disturbance) -> str | None:
        team = self._team(disturbance)
        return (
            digest(team | {key: version_of(key, team[key]) or team[key] for key in OTHERS if key in team}, DIGITS)
            if team
            else None
        )

    def __call__(self, result: Result, disturbance: Disturbance) -> Score:
        folder, spec = RunFolder(result.path), result.spec
        trial = Trial(
            checkpoint="best" if self.best else "last",
            steps=spec.budget,
            backend_version=result.summary.backend_version,
            episodes=result.score.episodes,
            other_task=disturbance.other_task,
            opponent=disturbance.opponent and (version_of("opponent", disturbance.opponent) or disturbance.opponent),
            team=self._version_of_the_team(disturbance),
            **disturbance.noise.model_dump(),
        )
        path = self._checkpoint_of(result)
        if not path.exists() and not is_kept(folder, trial):
            # Nothing can be played, so a kept score of the default number of episodes will do.
            trial = trial.model_copy(update={"episodes": default_episodes(spec.backend)})
        return kept_or_played(folder, trial, partial(self._play, path, result, trial, disturbance))

    def _play(self, path: Path, result: Result, trial: Trial, disturbance: Disturbance) -> Score:
        from emix_cli.evaluation.player import task_for
        from emix_cli.storage.checkpoint import load_checkpoint

        spec = result.spec
        checkpoint = load_checkpoint(path)
        if checkpoint.own_agent:
            checkpoint = checkpoint.trusting(filter(self.trust.covers, checkpoint.spec.own_code.values()))
        if spec.env and not disturbance.task:
            if not self.trust.covers(spec.env):
                raise asking_for_trust("its", "env", spec.env, spec.env_args, "--map")
            if has_changed_code(spec.origin, "env", spec.env):
                raise UsageError(f"the code of {spec.env} has changed since it was trained")
        others = self._team(disturbance) | ({"opponent": disturbance.opponent} if disturbance.opponent else {})
        others |= {"seats": max(checkpoint.shapes.n_agents // 2, 1)} if others.get("seats") == HALF else {}
        kept = {key: getattr(spec, key) for key in OTHERS if key not in others}
        if obstacle := others_obstacle(kept, spec.origin, RunFolder(result.path), self.trust):
            raise UsageError(obstacle)
        task = task_for(checkpoint, disturbance.task or ({"env": spec.env} if spec.env else {}), others, trust=True)
        if (rules := task.rules_version) not in (None, trial.backend_version):
            raise EmixError(f"its final score is from simulator {trial.backend_version}, and this is {rules}")
        self.announce(f"Scoring {result.name}: {disturbance.title}")
        return played_score(checkpoint, task, trial.episodes, disturbance.noise)
