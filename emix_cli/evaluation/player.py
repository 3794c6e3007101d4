"""Putting a checkpoint's policy on a task to score it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from emix_cli.base.errors import UsageError
from emix_cli.base.secrets import refuse_literal_secrets
from emix_cli.base.status import doing
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import SELF, members_of
from emix_cli.envs.task import NamedTask, Task
from emix_cli.envs.tasks import TaskSettings, find_task
from emix_cli.envs.team_names import AMOUNTS, NONE, OTHERS, described
from emix_cli.envs.workers import WorkerEnv
from emix_cli.evaluation.company import company_for, rehearsed
from emix_cli.evaluation.estimates import Estimates, gives_logits, has_its_method
from emix_cli.evaluation.opponents import seat, seat_checkpoint
from emix_cli.evaluation.scores import Evaluation, LossWatch, evaluate_policy
from emix_cli.evaluation.surprise import SurpriseMeter, fitting_episodes
from emix_cli.evaluation.traces import ACCOUNTS, enemy_trace_of, joined, refuse_long_trace, trace_of
from emix_cli.evaluation.watched_policy import WatchedPolicy
from emix_cli.experience.armies import Army, action_names, armies_in
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.seeds import Purpose, episode_seeds, evaluation_seeds
from emix_cli.kernels.threads import helpers
from emix_cli.play.noise import NO_NOISE, Noise
from emix_cli.play.outcomes import Outcome
from emix_cli.play.policy import Policy
from emix_cli.play.rounds import Rounds
from emix_cli.render.recordings import Analysis
from emix_cli.render.surprise import SurpriseTrace
from emix_cli.spec.layers import merge, merge_layers, without_fixed_backend
from emix_cli.spec.origin import has_changed_code
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import refuse_untrusted_env
from emix_cli.spec.trust import Trust, refuse_untrusted_others
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.made_from import has_changed_other, scored_others
from emix_cli.storage.other_armies import agent_for, fitted_to

COLLECTED_AT_ONCE = 32


def task_for(checkpoint: Checkpoint, *changes: Layer, trust: bool = False) -> Task:
    """The checkpoint's own task, with `changes`. A module that it names needs `trust`, or to be named again."""
    own = without_fixed_backend({name: getattr(checkpoint.spec, name) for name in TaskSettings.model_fields})
    refuse_literal_secrets({"not_secret": own["not_secret"]}, *changes)
    changed = merge_layers(*changes)
    changed |= {key: NONE for key in AMOUNTS if not changed.get(key, True)}
    if not (trust or changed.get("map") or changed.get("scenario")):
        refuse_untrusted_env(checkpoint.spec, changed.get("env"))
    refuse_untrusted_others({key: own[key] for key in OTHERS if key not in changed}, Trust(everything=trust))
    own |= scored_others(checkpoint, but=changed)
    if str(changed.get("backend")).lower() == "sim":
        # These describe an installation of the game, not the battle.
        own["env_args"] = {key: value for key, value in own["env_args"].items() if key != "game_version"}
        own["worker_timeout"] = own["worker_timeout"] if own.get("backend") != "sc2" else None
    return find_task(TaskSettings.checked(merge(own, changed)))


def warnings_about(checkpoint: Checkpoint, task: Task) -> list[str]:
    spec, warnings = checkpoint.spec, task.warnings(checkpoint.rules_like(task))
    if spec.env == task.name and has_changed_code(spec.origin, "env", task.name):
        warnings.append(f"the code of {spec.env} has changed since this policy was trained in it.")
    for key in OTHERS:
        if (name := getattr(spec, key)) == getattr(task.settings, key) and has_changed_other(key, name, spec.origin):
            warnings.append(f"{described(key, name)} has changed since this policy was trained with it.")
    return warnings


def policy_of(checkpoint: Checkpoint, device: torch.device, map_name: str | None = None) -> Policy:
    """For the battle of this name, or else for its own task."""
    spec, sampled = checkpoint.spec, checkpoint.spec.learner.sampled_evaluation
    if not map_name and len(spec.parts) == 1:
        return Policy(checkpoint.agent(device), sampled)
    task = task_for(checkpoint, {"map": map_name}) if map_name else spec.task
    if not isinstance(task, NamedTask):
        raise UsageError(f"a policy is loaded for one simulated battle at a time, as with map='3m', not {task.name}")
    return Policy(agent_for(checkpoint, task, task.shapes(), device), sampled)


@dataclass(frozen=True)
class Player:
    checkpoint: Checkpoint
    task: Task
    env: BatchedEnv
    policy: Policy

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(fitted_to(self.checkpoint, self.task, self.env.shapes), self.env.shapes)

    def study(self, episode: Episode, armies: tuple[Army, Army] | None) -> Analysis:
        """Of an episode that a `watched` policy played."""
        outputs, names = episode.by_moment(episode.records["outputs"]), action_names(episode, self.task, armies)
        value = self.estimates.team_value(episode)
        return Analysis(episode, self.env.shapes.layout, outputs, gives_logits(self.checkpoint), names, value)

    def watched(self, noise: Noise) -> WatchedPolicy:
        company = self.policy.company
        if noise.drop_agents and (company := company_for(self.task, self.env, self.checkpoint.spec, noise.drop_agents)):
            # This one has been rehearsed.
            company.attack = self.policy.company.attack if self.policy.company else None
        return WatchedPolicy(self.policy.agent, noise, self.policy.sampled, company)

    def evaluate(
        self, numbers: Sequence[int], seed: int, noise: Noise = NO_NOISE, surprise: bool = False, trace: bool = False
    ) -> Evaluation:
        """Play the episodes with these `numbers`. A trace holds surprise, so it measures that too."""
        if trace:
            refuse_long_trace(self.env.shapes, len(numbers))
        seeds = evaluation_seeds(seed, numbers)
        # An agent of the user's may draw random numbers as it acts.
        with seeded(seed % 2**63):
            if surprise or trace:
                evaluation = self._measure(numbers, seeds, self.surprise_meter(seed, noise), noise, trace)
            else:
                with doing("Scoring", episodes=len(seeds)):
                    policy = self.watched(noise) if noise else self.policy
                    evaluation = evaluate_policy(self.env, policy, seeds, self.task.has_wins)
        opponents = list(map(self.task.member_of, seeds)) if members_of(self.task.opponent)[1:] else None
        evaluation = replace(evaluation, opponents=opponents, maps=self.task.maps_of(seeds))
        return replace(
            evaluation, checkpoint=self.checkpoint.run_name, step=self.checkpoint.step, backend_version=self.env.version
        )

    def _measure(
        self, numbers: Sequence[int], seeds: list[int], meter: SurpriseMeter, noise: Noise, trace: bool
    ) -> Evaluation:
        totals, of_agents, of_enemies = np.zeros(len(seeds)), {}, {}

        def measure(place: int, episode: Episode) -> None:
            measured = meter(episode)
            totals[place] = measured.sum(dtype=np.float64)
            if trace:
                armies, own = armies_in(episode, self.task, seeds[place]), self.estimates.surprise(episode)
                study, surprise = self.study(episode, armies), SurpriseTrace(measured, own)
                of_agents[place] = trace_of(numbers[place], study, surprise, armies[0] if armies else None)
                if armies:
                    of_enemies[place] = enemy_trace_of(numbers[place], armies[1])

        with doing("Scoring", episodes=len(seeds)):
            evaluation = evaluate_policy(
                self.env,
                self.watched(noise),
                seeds,
                self.task.has_wins,
                measure,
                accounts=ACCOUNTS if trace and self.task.keeps_accounts else (),
            )
        agents, enemies = (
            joined([each[n] for n in sorted(each)]) if each else None for each in (of_agents, of_enemies)
        )
        return replace(evaluation, surprise_per_episode=float(totals.mean()), trace=agents, enemy_trace=enemies)

    def surprise_meter(self, seed: int, noise: Noise = NO_NOISE) -> SurpriseMeter:
        """Fitted to episodes that no evaluation plays."""
        meter = SurpriseMeter(self.env.shapes, seed)
        seeds = episode_seeds(seed, Purpose.FITTING, 0, fitting_episodes(self.task.backend))
        with doing("Fitting the model of surprise", episodes=len(seeds)):
            evaluate_policy(self.env, self.watched(noise), seeds, False, meter.add)
            meter.fit()
        return meter

    def game_replay(self, numbers: Sequence[int], seed: int, noise: Noise = NO_NOISE) -> tuple[bytes, list[Outcome]]:
        """StarCraft II's own replay file. A crash takes the earlier episodes with it, so all are played again."""
        assert isinstance(self.env, WorkerEnv)
        seeds, watch = evaluation_seeds(seed, numbers), LossWatch()
        outcomes: list[Outcome] = []
        # The file holds all that was played since the game's launch, which may include an attack's rehearsals.
        self.env.call("close", {0: ()})
        while len(outcomes) < len(seeds):
            [played] = Rounds(self.env, keeps_episodes=False).play(self.watched(noise), [seeds[len(outcomes)]])
            if played is None:
                watch.note_round(0)
            outcomes = [] if played is None else [*outcomes, played.outcome]
        return self.env.call("replay", {0: ()})[0], outcomes


def as_played_by(checkpoints: Sequence[Checkpoint], task: Task, is_studied: bool) -> Task:
    """A policy reads no state. Only a method's own estimates do."""
    reader = next((c for c in checkpoints if is_studied and has_its_method(c) and c.spec.reads_state), None)
    return task.as_trained(reader.shapes) if reader else task.without_state()


def player_of(checkpoint: Checkpoint, task: Task, env: BatchedEnv, device: torch.device) -> Player:
    """It also takes its opponent's seat in `env`, so only the latest player of an environment may play."""
    agent, sampled = agent_for(checkpoint, task, env.shapes, device), checkpoint.spec.learner.sampled_evaluation
    seat_checkpoint(env, task, checkpoint.spec)
    if task.opponent == SELF:
        seat(env, Policy(agent, sampled))
    return Player(
        checkpoint, task, env, rehearsed(Policy(agent, sampled, company_for(task, env, checkpoint.spec)), env)
    )


@contextmanager
def open_player(
    checkpoint: Checkpoint, task: Task, size: int, device: torch.device, filmed: bool = False, traced: bool = False
) -> Iterator[Player]:
    # This refuses an agent that isn't trusted before any environment starts.
    checkpoint.refuse_untrusted_agent()
    with closing(
        as_played_by([checkpoint], task, traced).open(size, filmed, torch.get_num_threads() + helpers())
    ) as env:
        yield player_of(checkpoint, task, env, device)


@contextmanager
def open_collector(checkpoint: Checkpoint, task: Task, episodes: int) -> Iterator[Player]:
    """A dataset holds the task's state, whether or not the policy's method reads it."""
    checkpoint.refuse_untrusted_agent()
    size = min(episodes, task.evaluation_envs, COLLECTED_AT_ONCE)
    with closing(task.open(size, processes=torch.get_num_threads() + helpers())) as env:
        yield player_of(checkpoint, task, env, torch.device("cpu"))


def envs_for(task: Task, episodes: int, measures_surprise: bool, most: int | None = None) -> int:
    """How many episodes to play at once."""
    return min(max(episodes, fitting_episodes(task.backend) * measures_surprise), most or task.evaluation_envs)
