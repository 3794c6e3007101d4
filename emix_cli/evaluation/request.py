"""What a command or a call asks of stored policies: which ones play, on which task, and how they are disturbed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from emix_cli.base.status import note
from emix_cli.play.noise import Noise
from emix_cli.spec.presets import Layer
from emix_cli.storage.folder import find_checkpoint

if TYPE_CHECKING:
    from emix_cli.envs.task import Task
    from emix_cli.storage.checkpoint import Checkpoint


class PlayRequest(NamedTuple):
    """It is checked without torch, so that a mistake is refused at once."""

    paths: list[Path]
    changes: Sequence[Layer]  # to the first checkpoint's task
    noise: Noise
    algos: Sequence[object]  # the user vouches for these methods and agents, and with `trust` for any
    agents: Sequence[object]
    trust: bool

    @classmethod
    def of(
        cls,
        paths: Sequence[str | Path | None],
        changes: Sequence[Layer],
        noise: tuple[float, float, int],
        algos: Sequence[object] | None,
        agents: Sequence[object] | None,
        trust: bool,
    ) -> "PlayRequest":
        """`noise` has a level for each of `Noise`'s fields, in their order. An empty path or name is left out."""
        files = [find_checkpoint(Path(path)) for path in paths if path]
        levels = Noise.checked(dict(zip(Noise.model_fields, noise, strict=True)))
        return cls(files, changes, levels, [*filter(None, algos or ())], [*filter(None, agents or ())], trust)

    def load(self) -> tuple["list[Checkpoint]", "Task"]:
        """Anything that may make their scores mislead is noted."""
        from emix_cli.evaluation.company import refuse_an_empty_battle
        from emix_cli.evaluation.player import task_for, warnings_about
        from emix_cli.storage.checkpoint import load_checkpoints

        checkpoints = load_checkpoints(self.paths, self.algos, self.trust, self.agents)
        task = task_for(checkpoints[0], *self.changes, trust=self.trust)
        refuse_an_empty_battle(task, self.noise.drop_agents)
        for checkpoint in checkpoints:
            for warning in warnings_about(checkpoint, task):
                note(warning)
        return checkpoints, task
