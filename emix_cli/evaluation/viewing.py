"""Playing episodes for the viewer."""

from collections.abc import Sequence

from emix_cli.base.errors import UsageError
from emix_cli.envs.predator_prey.task import PredatorPrey
from emix_cli.envs.task import Task
from emix_cli.evaluation.filming import Selection, film_each
from emix_cli.play.noise import NOISE_TITLES
from emix_cli.render.viewer.page import Viewer, page_of
from emix_cli.render.viewer.records import record_of
from emix_cli.storage.checkpoint import Checkpoint

USUAL_EPISODES, MOST_EPISODES = 32, 256
# Units times steps, in episodes that all reach their limit.
MOST_UNIT_STEPS = 2_000_000


def most_episodes(task: Task, n_policies: int) -> int:
    """That one page can hold."""
    if task.backend not in ("sim", "sc2"):
        raise UsageError(f"the viewer shows battles and predator-prey grids, but not {task.name}; write a .gif")
    if battles := [battle for seed in range(MOST_EPISODES) if (battle := task.battle_of(seed))]:
        size = max(len(battle.slots) * battle.limit for battle in battles)
    elif isinstance(task, PredatorPrey):
        size = sum(sum(side.values()) for side in task.sides()) * task.shapes().episode_limit
    else:
        raise UsageError("the viewer needs SMAC's default observations and state; write a .gif")
    return min(MOST_UNIT_STEPS // (size * n_policies), MOST_EPISODES)


def viewer_episodes(task: Task, n_policies: int, asked: int | None) -> int:
    most = most_episodes(task, n_policies)
    if asked and asked > most:
        raise UsageError(
            f"the viewer holds up to {MOST_EPISODES} episodes and {MOST_UNIT_STEPS:,} steps of units, "
            f"so at most {most} episodes here"
        )
    return asked or min(USUAL_EPISODES, most)


def view(checkpoints: Sequence[Checkpoint], task: Task, shown: Selection) -> Viewer:
    # Each recording is boiled down as it comes, since its scenes are a hundred times the size of its record.
    by_policy = film_each(checkpoints, task, shown, True, record_of)
    noises = [f"{NOISE_TITLES[key].lower()} {level:g}" for key, level in shown.noise if level]
    return page_of(task.title, task.backend, [f"seed {shown.seed}", *noises], by_policy)
