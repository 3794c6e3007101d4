"""Scoring a study's checkpoints under noise, against another opponent, or in another battle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.envs.battle.opponents.names import is_class
from emix_cli.evaluation.summaries import default_episodes, played_score
from emix_cli.report.disturbances import Disturbance
from emix_cli.report.results import Result
from emix_cli.spec.origin import Origin, has_changed_code
from emix_cli.spec.trust import Trust, asking_for_trust
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.kept_scores import Trial, is_kept, kept_or_played
from emix_cli.storage.made_from import has_changed_opponent, opponent_as_trained, opponent_version, scored_opponent
from emix_cli.storage.summary import Score


def opponent_obstacle(opponent: str | None, origin: Origin, folder: RunFolder, trust: Trust) -> str | None:
    """Why a run can't meet its own opponent here and now."""
    if opponent and is_class(opponent) and not trust.covers(opponent):
        return str(asking_for_trust("a run's", "opponent", opponent))
    try:
        has_changed = has_changed_opponent(opponent_as_trained(opponent, origin, folder), origin)
        return f"the opponent {opponent} has changed" if has_changed else None
    except UsageError as error:
        return f"the opponent can't be read: {error}"


@dataclass(frozen=True)
class Scorer:
    best: bool
    trust: Trust
    announce: Callable[[str], None] = lambda _: None

    def __call__(self, result: Result, disturbance: Disturbance) -> Score:
        folder, spec = RunFolder(result.path), result.spec
        trial = Trial(
            checkpoint="best" if self.best else "last",
            steps=spec.budget,
            backend_version=result.summary.backend_version,
            episodes=result.score.episodes,
            other_task=disturbance.other_task,
            opponent=disturbance.opponent and (opponent_version(disturbance.opponent) or disturbance.opponent),
            **disturbance.noise.model_dump(),
        )
        path = folder.best if self.best else folder.latest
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
        obstacle = opponent_obstacle(spec.opponent, spec.origin, RunFolder(result.path), self.trust)
        if obstacle and not disturbance.opponent:
            raise UsageError(obstacle)
        opponent = {"opponent": disturbance.opponent or scored_opponent(checkpoint)}
        task = task_for(checkpoint, disturbance.task or ({"env": spec.env} if spec.env else {}), opponent)
        if (rules := task.rules_version) not in (None, trial.backend_version):
            raise EmixError(f"its final score is from simulator {trial.backend_version}, and this is {rules}")
        self.announce(f"Scoring {result.name}: {disturbance.title}")
        return played_score(checkpoint, task, trial.episodes, disturbance.noise)
