"""The run spec: everything that decides a run, validated before any work."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator

from emix_cli.base.errors import UsageError, known_name, unknown_name
from emix_cli.envs.battle.opponents.names import SELF
from emix_cli.envs.battle.scenario.finding import weights_in
from emix_cli.envs.battle.scenario.scenario import battle_names
from emix_cli.envs.battle.scenario.spelled import is_battle_name
from emix_cli.envs.battle.several import SeveralBattles, why_unlike
from emix_cli.envs.task import Task
from emix_cli.envs.tasks import TaskSettings, find_task
from emix_cli.learner.registry import BUILT_IN, load_method, method_name
from emix_cli.methods.settings import Count, MethodSettings, UncheckedSettings
from emix_cli.spec.config_files import dataset_paths
from emix_cli.spec.origin import WANDB_KEYS, Origin
from emix_cli.spec.trust import Trust, asking_for_trust

if TYPE_CHECKING:
    from emix_cli.methods.method import Method

MAX_SEED = 2**63 - 1
MAX_THREADS = 1024
MAX_GAMES = 64

WandbName = Annotated[str, Field(min_length=1, max_length=128, coerce_numbers_to_str=True)]


def checked_device(device: str) -> str:
    if re.fullmatch(r"cuda:[0-9]{1,2}", device.lower()):
        return device.lower()
    return known_name("device", device, ["auto", "cpu", "cuda", "mps"])


class RunSpec(TaskSettings):
    algo: str = Field(description="The method: the name of a built-in one, or your own as MODULE:CLASS")
    preset: Literal["fast", "paper", "wide"] = Field(
        description="The defaults: fast gives the best result per minute, paper is as published, and wide is for a GPU"
    )
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = Field(
        description="The seed of the weights, the episodes and every random draw"
    )
    device: str = Field(description="Where the networks learn: auto, cpu, cuda, cuda:N or mps")
    threads: Annotated[int, Field(ge=1, le=MAX_THREADS)] | None = Field(
        description="The number of threads; null means OMP_NUM_THREADS, or else one a core, up to 8 unless it is wide"
    )
    envs: Annotated[int, Field(ge=1, le=4096)] = Field(description="How many episodes are played side by side")
    test_every: Count | None = Field(
        description="The steps between evaluations during training; null means 20 evaluations a run"
    )
    test_episodes: Annotated[int, Field(ge=1, le=100_000)] = Field(
        description="How many episodes each evaluation during training plays"
    )
    time_limit: Literal["auto", "terminal", "bootstrap"] = Field(
        description="Whether targets treat the time limit as a true end; auto does so only on battles"
    )
    init: str | None = Field(default=None, description="The checkpoint from which the run takes its first weights")
    dataset: Annotated[list[str], BeforeValidator(dataset_paths)] = Field(
        default=[], description="The files of episodes that the run learns from, before any steps of its own"
    )
    updates: Count | None = Field(default=None, description="How many updates learn from the datasets")
    keep_replay: bool = Field(default=False, description="Keep the replay store when the run ends")
    tensorboard: bool = Field(default=False, description="Also write TensorBoard event files")
    wandb: bool = Field(default=False, description="Also log to Weights & Biases")
    wandb_project: WandbName | None = Field(
        default=None, description="The project in Weights & Biases; null leaves the choice to its client"
    )
    wandb_team: WandbName | None = Field(
        default=None, description="The team in Weights & Biases; null leaves the choice to its client"
    )
    wandb_mode: Literal["online", "offline"] | None = Field(
        default=None,
        description="With offline, Weights & Biases logs to the run's folder; null leaves it to its client",
    )
    cuda_graphs: bool = Field(default=True, description="On CUDA, replay each update as a graph")
    learner: SerializeAsAny[MethodSettings]
    origin: Origin

    _distrusts_its_agent: bool = False
    _check_device = field_validator("device")(checked_device)

    @classmethod
    def from_flat(cls, values: dict[str, Any], trusted: bool | Trust = False) -> Self:
        """From one whole flat mapping, in which the method's settings sit beside the rest.

        A method or an agent that is not built in is imported only if it is `trusted`. Such a method's settings go
        unchecked until then.
        """
        algo = method_name(values.get("algo"))
        own = {key: value for key, value in values.items() if key not in RUN_KEYS}
        trust = trusted if isinstance(trusted, Trust) else Trust(everything=trusted)
        method = load_method(algo) if trust.covers(algo) or algo in BUILT_IN else None
        if method:
            refuse_unused_keys(own, algo)
        learner = (
            method.Settings.checked(method.Settings.former_values() | own) if method else UncheckedSettings.checked(own)
        )
        spec = cls.checked({key: values[key] for key in values if key in RUN_KEYS} | {"algo": algo, "learner": learner})
        spec._distrusts_its_agent = ":" in learner.agent and not trust.covers(learner.agent)
        spec._refuse_unfit_set(find_task(spec))
        spec._refuse_unfit_datasets()
        if learner.warm_up_map and not is_battle_name(learner.warm_up_map):
            raise unknown_name("battle to warm up on", learner.warm_up_map, battle_names())
        if learner.warm_up_map and spec.env:
            raise UsageError("only a run on a battle can warm up on a smaller one; set warm_up_map=null")
        if learner.imitation_steps and not spec.init:
            raise UsageError("imitation_steps needs a policy to imitate; name one with --init")
        if learner.warm_up_map and spec.init:
            raise UsageError("a run starts either from --init or with a warm-up; set warm_up_map=null")
        if method and method.on_policy and spec.dataset:
            raise UsageError(f"{algo} learns on-policy, so it can't learn from a dataset")
        if method:
            spec._refuse_unfit_batches(method.on_policy)
        if spec.backend == "sc2" and spec.envs > MAX_GAMES:
            raise UsageError(f"envs is {spec.envs}, over the limit of {MAX_GAMES} real games")
        return spec

    def _refuse_unfit_set(self, task: Task) -> None:
        learner = self.learner
        if self.test_map and (self.backend != "sim" or not task.has_wins or task.rules != "battle"):
            raise UsageError("test_map is for a run on simulated battles")
        if not isinstance(task, SeveralBattles):
            return
        unlike = why_unlike([battle.scenario for battle in task.battles])
        if unlike and (learner.agent == "set" or not learner.own_sizes):
            remedy = "--agent general" if learner.agent != "general" else "each battle at its own size"
            raise UsageError(f"one agent can't read all of these battles: {unlike}. They need {remedy}")
        if learner.own_sizes and (learner.window_steps or learner.warm_up_map or not learner.share_parameters):
            raise UsageError("a set with own_sizes can't train wide, warm up, or have a network for each agent")
        if not learner.own_sizes and (learner.agent == "general" or set(self.weights.values()) != {1}):
            raise UsageError(
                "weights and the general agent need each battle at its own size. That takes a shared set or general "
                "agent, in a run that isn't wide and has no warm-up"
            )

    def _refuse_unfit_datasets(self) -> None:
        if bool(self.dataset) != bool(self.updates):
            raise UsageError("give --dataset and --updates together")
        if not self.budget:
            raise UsageError("steps: input should be greater than or equal to 1, unless the run has a --dataset")
        if self.dataset and (self.learner.warm_up_map or self.learner.imitation_steps or self.opponent == SELF):
            raise UsageError("a run on datasets has no warm-up, imitation or self-play; train on from it with --init")

    def _refuse_unfit_batches(self, on_policy: bool) -> None:
        learner = self.learner
        if self.teammates and not getattr(learner, "skip_dead_agents", True):
            raise UsageError("with teammates, skip_dead_agents must be true, so that their seats stay out of the loss")
        if learner.window_passes > 1 and not (on_policy and learner.window_steps):
            raise UsageError("window_passes is only for an on-policy method that trains wide")
        if learner.window_steps and (self.dataset or self.env or self.backend == "sc2"):
            raise UsageError("only a run on a built-in task, with no dataset, can train wide; use --preset fast")
        if on_policy and learner.window_steps and self.envs % learner.batch_episodes:
            raise UsageError(f"{self.algo} learns on-policy, so batch_episodes must divide envs ({self.envs})")
        if on_policy and not learner.window_steps and learner.batch_episodes % self.envs:
            raise UsageError(f"{self.algo} learns on-policy, so envs ({self.envs}) must divide batch_episodes")

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        return self.flat().items()

    def flat(self) -> dict[str, Any]:
        """Plain values that `from_flat` turns back into this spec."""
        values = self.model_dump(mode="json", exclude={"learner", "origin"})
        # These say nothing while they are unset, and would only crowd spec.yaml.
        optional = *TaskSettings.model_fields, *WANDB_KEYS, "dataset", "updates"
        values = {key: value for key, value in values.items() if value or key not in optional}
        if self.scenario:
            values["scenario"] = self.scenario.model_dump(mode="json", exclude_none=True)
        if self.scenarios:
            values["scenarios"] = [each.model_dump(mode="json", exclude_none=True) for each in self.scenarios]
        origin = self.origin.model_dump(mode="json", exclude_defaults=True)
        return values | self.learner.model_dump(mode="json") | {"origin": origin}

    def after_break(self, what: str) -> Self:
        """For a run that is no longer like one trained straight through, so that it is never pooled with those."""
        return self.model_copy(
            update={"origin": self.origin.model_copy(update={"breaks": (*self.origin.breaks, what)})}
        )

    @property
    def budget(self) -> int:
        """Where its curve ends. That counts any updates on datasets, and then environment steps."""
        return (self.updates or 0) + self.learner.steps

    def why_untrained(self, updates: int) -> str | None:
        """For a finished run that made this many updates."""
        settings, task = self.learner, self.task.name
        if not updates:
            return (
                f"the run made no update on {task}: it ended before it had a batch of "
                f"{settings.batch_episodes:,} episodes there. Raise steps, or lower batch_episodes."
            )
        if settings.steps and not settings.agent_share(settings.steps):
            cause = "agent_hold_steps outlasts the run" if settings.agent_rate_share else "agent_rate_share is 0"
            return f"the agent learnt nothing on {task}, since {cause}."
        return None

    @property
    def stages(self) -> list[Self]:
        """What trains in turn, each up to its own `steps`: any datasets or warm-up, and then its own play."""
        learner, plain = self.learner, {"warm_up_map": None, "warm_up_map_steps": 0, "agent_hold_steps": 0}
        if self.dataset:
            share = learner.agent_rate_share if self.init or not learner.steps else 1
            offline = learner.model_copy(update=plain | {"steps": self.updates, "agent_rate_share": share})
            online = self.model_copy(update={"dataset": [], "updates": None})
            return [self.model_copy(update={"learner": offline}), *[online] * bool(learner.steps)]
        if not learner.warm_up_map:
            return [self]
        plain |= {"agent_rate_share": 1}
        first = learner.model_copy(update=plain | {"steps": learner.warm_up_map_steps})
        smaller = {"map": learner.warm_up_map, "scenario": None, "scenarios": None}
        return [self.model_copy(update=smaller | {"learner": first}), self]

    @property
    def weights(self) -> dict[str, float]:
        """Of the battles of its set."""
        return weights_in(self.map)

    @property
    def parts(self) -> list[Self]:
        """What trains side by side: each battle of a set that keeps its own size, or else the whole task."""
        if not (self.learner.own_sizes and len(names := self.weights) > 1):
            return [self]
        files, room = {each.name: each for each in self.scenarios or ()}, getattr(self.learner, "buffer_gb", None)
        shared = {
            "scenarios": None,
            "test_episodes": -(-self.test_episodes // len(names)),
            "learner": self.learner.model_copy(update={"buffer_gb": room / len(names)} if room else {}),
        }
        return [
            self.model_copy(update=shared | {"map": None if name in files else name, "scenario": files.get(name)})
            for name in names
        ]

    @property
    def task(self) -> Task:
        return find_task(self)

    @property
    def time_limit_is_terminal(self) -> bool:
        return self.task.time_limit_is_terminal if self.time_limit == "auto" else self.time_limit == "terminal"

    @property
    def scored_task(self) -> Task:
        """A policy wins half its games against itself however well it plays, so it is scored on the map's own enemy."""
        return find_task(self.model_copy(update={"opponent": None})) if self.opponent == SELF else self.task

    @property
    def reads_state(self) -> bool:
        """A method doesn't inherit this, since a subclass may well read the state."""
        return bool(vars(self.method).get("reads_state", True))

    @property
    def training_task(self) -> Task:
        """Of a set with own sizes, its first battle."""
        task = self.parts[0].task
        return task if self.reads_state else task.without_state()

    @property
    def is_trusted(self) -> bool:
        return not (isinstance(self.learner, UncheckedSettings) or self._distrusts_its_agent)

    @property
    def own_code(self) -> dict[str, str]:
        """The method and the agent, under "algo" and "agent", where they are the user's."""
        return {key: name for key, name in {"algo": self.algo, "agent": self.learner.agent}.items() if ":" in name}

    @property
    def method(self) -> "type[Method]":
        """Something stored may have come from a stranger, so it never causes an import by itself."""
        if isinstance(self.learner, UncheckedSettings):
            raise asking_for_trust("this run's", "algo", self.algo)
        if self._distrusts_its_agent:
            raise asking_for_trust("this run's", "agent", self.learner.agent)
        return load_method(self.algo)

    @property
    def method_title(self) -> str:
        return self.origin.title


RUN_KEYS = [key for key in RunSpec.model_fields if key != "learner"]


def refuse_untrusted_env(spec: RunSpec, repeated: str | None) -> None:
    """As for a method."""
    if spec.env and not repeated:
        raise asking_for_trust("this run's", "env", spec.env, spec.env_args)


def keys_used_by(algo: str) -> list[str]:
    own = load_method(algo).Settings.model_fields
    # The last three are the sweep's.
    if taken := own.keys() & {*RunSpec.model_fields, "seeds", "first_seed", "configurations"}:
        raise UsageError(f"{algo} has a setting named {min(taken)}, which is one of emix's own; rename it")
    return [*RUN_KEYS, *own]


def all_keys(*algos: str) -> list[str]:
    """Those of `algos`, and of every built-in method."""
    return list(dict.fromkeys(key for algo in (*algos, *BUILT_IN) for key in keys_used_by(algo)))


def refuse_unused_keys(values: dict[str, Any], algo: str) -> None:
    used = keys_used_by(algo)
    for key in values:
        if key not in used:
            if users := [name for name in BUILT_IN if key in keys_used_by(name)]:
                raise UsageError(f"{algo} doesn't use {key}; it is a setting of {', '.join(users)}")
            raise unknown_name("key", str(key), all_keys(algo))
