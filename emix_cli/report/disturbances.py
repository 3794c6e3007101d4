"""Scoring a study's checkpoints under noise, or in another battle."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from emix_cli.envs.battle.scenario import battle_names
from emix_cli.envs.tasks import map_settings, rules_version
from emix_cli.errors import EmixError, UsageError
from emix_cli.evaluation.noise import NO_NOISE, Noise
from emix_cli.evaluation.summaries import default_episodes, played_score
from emix_cli.report.boards import Board, Cell
from emix_cli.report.results import LeftOut, Result
from emix_cli.spec.origin import has_changed_code
from emix_cli.spec.presets import Layer, digest
from emix_cli.spec.trust import Trust, asking_for_trust
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.kept_scores import Trial, is_kept, kept_or_played
from emix_cli.storage.summary import Score

MOST_LEVELS = 20
NOISE_TITLES = {"action_noise": "Action noise", "obs_noise": "Observation noise"}
OTHER_BATTLE = "Other battle"


class Disturbance(NamedTuple):
    family: str
    level: float | str
    noise: Noise = NO_NOISE
    task: Layer | None = None

    @property
    def title(self) -> str:
        return f"On {self.level}" if self.task else f"{self.family} {self.level:g}"

    @property
    def other_task(self) -> str | None:
        if not self.task:
            return None
        return str(self.task["map"] or digest(self.task["scenario"].model_dump(mode="json")))


def disturbances_of(levels: dict[str, Sequence[str]], battles: Sequence[str]) -> list[Disturbance]:
    """`levels` are as typed, under the fields of `Noise`. A level of zero is the final score, which is always shown."""
    if sum(map(len, levels.values())) + len(battles) > MOST_LEVELS:
        raise UsageError(f"a report takes up to {MOST_LEVELS} levels of noise and other battles")
    found = []
    for key, texts in levels.items():
        values = {getattr(Noise.checked({key: text}), key) for text in texts} - {0}
        found += [Disturbance(NOISE_TITLES[key], value, Noise(**{key: value})) for value in sorted(values)]
    for name in dict.fromkeys(battles):
        task = map_settings(name)
        if task["map"] not in (None, *battle_names()):
            raise UsageError(f"--on takes battles, and {task['map']} is none")
        found.append(Disturbance(OTHER_BATTLE, task["map"] or name, task=task))
    return found


class Scorer(NamedTuple):
    best: bool
    trust: Trust
    announce: Callable[[str], None] = lambda _: None

    def __call__(self, result: Result, disturbance: Disturbance) -> Score:
        folder, spec = RunFolder(result.path), result.spec
        trial = Trial(
            checkpoint="best" if self.best else "last",
            steps=spec.steps,
            backend_version=result.summary.backend_version,
            episodes=result.score.episodes,
            other_task=disturbance.other_task,
            **disturbance.noise.model_dump(),
        )
        path = folder.best if self.best else folder.latest
        if not path.exists() and not is_kept(folder, trial):
            # Format 2 played the default number here, whatever the final score had.
            trial = trial.model_copy(update={"episodes": default_episodes(spec.backend)})
        return kept_or_played(folder, trial, partial(self._play, path, result, trial, disturbance))

    def _play(self, path: Path, result: Result, trial: Trial, disturbance: Disturbance) -> Score:
        from emix_cli.evaluation.play import task_for
        from emix_cli.storage.checkpoint import load_checkpoint

        spec = result.spec
        checkpoint = load_checkpoint(path).trusting([spec.algo] * self.trust.covers(spec.algo))
        if spec.env and not disturbance.task:
            if not self.trust.covers(spec.env):
                raise asking_for_trust("its", "env", spec.env, spec.env_args, "--map")
            if has_changed_code(spec.origin, "env", spec.env):
                raise UsageError(f"the code of {spec.env} has changed since it was trained")
        task = task_for(checkpoint, disturbance.task or ({"env": spec.env} if spec.env else {}))
        if (rules := rules_version(task)) not in (None, trial.backend_version):
            raise EmixError(f"its final score is from simulator {trial.backend_version}, and this is {rules}")
        self.announce(f"Scoring {result.name}: {disturbance.title}")
        return played_score(checkpoint, task, trial.episodes, disturbance.noise)


def disturbed_boards(
    boards: list[Board], disturbances: list[Disturbance], scorer: Scorer, unscored: list[LeftOut]
) -> list[list[tuple[Disturbance, Board]]]:
    """For each board, its twins with other scores. Runs that can't be played are added to `unscored`."""
    twins: list[list[tuple[Disturbance, Board]]] = [[] for _ in boards]
    for disturbance in disturbances:
        for board, own in zip(boards, twins, strict=True):
            cells: dict[tuple[str, str], Cell] = {}
            for place, result in ((place, result) for place, cell in board.cells.items() for result in cell.results):
                try:
                    scored = result._replace(score=scorer(result, disturbance))
                    cells.setdefault(place, Cell()).results.append(scored)
                except (EmixError, OSError) as error:
                    unscored.append(LeftOut(result.name, f"{disturbance.title}: {error}"))
            own += [(disturbance, replace(board, cells=cells))] * bool(cells)
        if not any(own and own[-1][0] is disturbance for own in twins):
            raise UsageError(f"no run can be scored; {unscored[-1].name}: {unscored[-1].reason}")
    return twins
