"""Refusing a run that can't fit in memory, before it allocates anything."""

import torch

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import NamedTask
from emix_cli.experience.devices import SHARE_OF_FREE_MEMORY
from emix_cli.experience.episode import bytes_per_moment
from emix_cli.experience.windows import bytes_per_window
from emix_cli.learner.building import build_method
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.dataset_reading import parts_with_their_data, size_in_memory
from emix_cli.training.allowance import memory_allowance

GB = 1e9
USABLE_SHARE = 0.8
# What a process takes once torch and the kernels are loaded.
LIBRARY_BYTES = 0.5 * GB
DATASETS, STORE = "the datasets", "the replay store; lower buffer_episodes, or cap it with --set buffer_gb=N"
UPDATE, NETWORKS = "an update; lower batch_episodes or the widths", "the networks; lower their widths"


def store_moments(spec: RunSpec, shapes: Shapes) -> int:
    """What the replay store is given room for. Room that is never used takes none of the host's memory."""
    replay, longest, size = spec.method.replay(spec.learner), shapes.episode_limit + 1, bytes_per_moment(shapes)
    full = min(replay.max_episodes * longest, replay.max_bytes / size + spec.learner.batch_episodes * longest)
    # A snapshot's mark holds on to episodes that have left the store.
    return int(min(2 * full, 2 * spec.learner.steps + spec.envs * longest, memory_allowance()[0] / size))


def rounds_of_windows(spec: RunSpec, shapes: Shapes) -> int:
    """How many a wide run's store holds. An on-policy method needs only the latest."""
    settings, replay = spec.learner, spec.method.replay(spec.learner)
    most = min(replay.max_episodes, replay.max_bytes / bytes_per_window(shapes, settings.window_steps or 1))
    return max(int(most // spec.envs), -(-settings.batch_episodes // spec.envs))


def store_bytes(spec: RunSpec, shapes: Shapes) -> float:
    """The most that the replay store can come to hold."""
    if length := spec.learner.window_steps:
        return (rounds_of_windows(spec, shapes) + 1) * spec.envs * bytes_per_window(shapes, length)
    replay = spec.method.replay(spec.learner)
    longest = shapes.episode_limit + 1
    moments = min(replay.max_episodes * longest, 2 * spec.learner.steps + spec.envs * longest)
    return min(moments * bytes_per_moment(shapes), replay.max_bytes)


def datasets_size(spec: RunSpec, shapes: Shapes) -> tuple[int, float]:
    """Their episodes, and their bytes in memory."""
    sizes = [size_in_memory(path, spec.task, shapes, spec.reads_state) for path in spec.dataset]
    return sum(episodes for episodes, _ in sizes), sum(size for _, size in sizes)


def _needs(spec: RunSpec, shapes: Shapes) -> dict[str, float]:
    """Of a set with own sizes, the `shapes` are its first battle's. Only one battle makes an update at a time."""
    first, *others = parts_with_their_data(spec)
    each = [_needs_of_a_part(first, shapes)]
    each += [_needs_of_a_part(part, task.shapes()) for part in others if isinstance(task := part.task, NamedTask)]
    return {key: (max if key == UPDATE else sum)([own[key] for own in each]) for key in each[0]}


def _needs_of_a_part(spec: RunSpec, shapes: Shapes) -> dict[str, float]:
    """Bytes for each large part of a run whose episodes all reach the limit, keyed by how to shrink it."""
    try:
        with torch.device("meta"):
            learner = build_method(spec.method, shapes, spec.learner)
    except (RuntimeError, TypeError):
        # A method may read its weights while it makes them, which sizes alone don't allow.
        learner = build_method(spec.method, shapes, spec.learner)
    trained = [weight for weight in learner.parameters() if weight.requires_grad]
    longest = (spec.learner.window_steps or shapes.episode_limit) + 1
    # Every layer's outputs, one for each bias, are kept for the backward pass. Most layers run once per agent.
    outputs = sum(len(weight) for weight in trained if weight.dim() == 1)
    if not spec.learner.share_parameters:
        outputs -= int(sum(len(w) for w in learner.agent.parameters() if w.dim() == 1) * (1 - 1 / shapes.n_agents))
    per_moment = shapes.n_agents * (shapes.input_size + outputs)
    return {
        STORE: store_bytes(spec, shapes),
        DATASETS: datasets_size(spec, shapes)[1],
        "a round of episodes; lower envs": 2 * spec.envs * longest * bytes_per_moment(shapes),
        UPDATE: 4 * spec.learner.batch_episodes * longest * per_moment,
        NETWORKS: sum(w.nbytes for w in [*learner.parameters(), *trained * 3]),
    }


def runs_that_fit(spec: RunSpec, shapes: Shapes) -> int:
    """At once, each in a process of its own."""
    return int(USABLE_SHARE * memory_allowance()[0] / (sum(_needs(spec, shapes).values()) + LIBRARY_BYTES))


def runs_that_fit_on(gpu: int, spec: RunSpec, shapes: Shapes) -> int:
    """Stored episodes that don't fit stay on the host, so only what they leave counts. Windows are always there."""
    needs, free = _needs(spec, shapes), torch.cuda.mem_get_info(gpu)[0]
    size = needs[UPDATE] + needs[NETWORKS] + LIBRARY_BYTES
    if spec.learner.window_steps:
        return int(USABLE_SHARE * free / (size + needs[STORE]))
    return int((1 - SHARE_OF_FREE_MEMORY) * free / size)


def _about_the_state(spec: RunSpec, shapes: Shapes) -> str:
    if spec.env and not spec.ignore_state and 4 * shapes.state_size > 0.6 * bytes_per_moment(shapes):
        return f". Most of it is the state, of {shapes.state_size:,} numbers; --set ignore_state=true does without it"
    return ""


def refuse_what_cannot_fit(spec: RunSpec, shapes: Shapes) -> None:
    (memory, owner), needs = memory_allowance(), _needs(spec, shapes)
    size = needs[DATASETS]
    if 0 < (room := USABLE_SHARE * memory - sum(needs.values()) + size) < size and len(spec.parts) == 1:
        episodes = datasets_size(spec, shapes)[0]
        raise UsageError(
            f"the data's {episodes:,} episodes need {size / GB:.1f} GB, and {owner} has {memory / GB:.1f} GB; "
            f"about {int(episodes * room / size):,} of them would fit"
        )
    if sum(needs.values()) > USABLE_SHARE * memory:
        largest = max(needs, key=needs.__getitem__)
        raise UsageError(
            f"this run could need {sum(needs.values()) / GB:.1f} GB and {owner} has {memory / GB:.1f} GB, "
            f"with {needs[largest] / GB:.1f} GB for {largest}{_about_the_state(spec, shapes)}"
        )
