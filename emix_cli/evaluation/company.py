"""From a task's settings to its teammates and its attacker."""

from emix_cli.base.errors import UsageError
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.advice import Battles
from emix_cli.envs.battle.opponents.names import SCRIPTS, is_checkpoint, is_class
from emix_cli.envs.battle.several import SeveralBattles
from emix_cli.envs.task import Task
from emix_cli.envs.team_names import IDLE, RANDOM, WORST
from emix_cli.evaluation.opponents import stored_policy
from emix_cli.evaluation.scores import evaluate_policy
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.play.attacks import Attack, OwnAttack, RandomAttack, WorstAttack
from emix_cli.play.company import Actor, Company
from emix_cli.play.policy import Policy
from emix_cli.play.teammates import Idlers, OwnTeammates, RandomTeammates, ScriptedTeammates
from emix_cli.spec.run_spec import RunSpec

REHEARSALS = 16


def _teammate(name: str, task: Task, env: BatchedEnv, spec: RunSpec) -> Actor:
    if is_class(name):
        return OwnTeammates(name)
    if is_checkpoint(name):
        return stored_policy(name, "be a teammate", task, env, spec)
    if name in SCRIPTS:
        if not isinstance(env, Battles):
            raise UsageError(f"{name} can be a teammate only in a simulated battle whose enemy is not a policy")
        return ScriptedTeammates(name, env)
    if name == RANDOM:
        return RandomTeammates()
    if task.idle_action is None:
        raise UsageError(f"no agent of {task.name} can be dropped, since emix knows no action that does nothing")
    return Idlers(task.idle_action)


def _attack(name: str, budget: int, env: BatchedEnv) -> Attack:
    return (
        OwnAttack(budget, env.shapes, name)
        if is_class(name)
        else (WorstAttack if name == WORST else RandomAttack)(budget, env.shapes)
    )


def _refuse_an_empty_team(task: Task, name: str, n_agents: int, dropped: int) -> None:
    if dropped + (task.team.seats or 0) >= n_agents:
        fate = "go to teammates or be dropped" if task.team.teammates else "be dropped"
        raise UsageError(f"{name} has {n_agents} agents, so at most {n_agents - 1} can {fate}")


def refuse_an_empty_battle(task: Task, dropped: int) -> None:
    """Of a set, before any of its battles is played."""
    if isinstance(task, SeveralBattles):
        n_agents, name = min((battle.shapes().n_agents, battle.name) for battle in task.battles)
        _refuse_an_empty_team(task, name, n_agents, dropped)


def company_for(task: Task, env: BatchedEnv, spec: RunSpec, dropped: int = 0) -> Company | None:
    """Of the policy of `spec`, where it has any. The `dropped` agents are idle teammates."""
    settings = task.team
    if not (settings.teammates or settings.attack or dropped):
        return None
    idlers = (_teammate(IDLE, task, env, spec), dropped) if dropped else None
    refuse_an_empty_battle(task, dropped)
    _refuse_an_empty_team(task, task.name, env.shapes.n_agents, dropped)
    pool = [_teammate(each, task, env, spec) for each in settings.teammates]
    attack = _attack(settings.attack, settings.attack_budget or 0, env) if settings.attack else None
    has_own_agents = spec.own_code and any(isinstance(member, Policy) for member in pool)
    is_ours = not (has_own_agents or any(map(is_class, [*settings.teammates, settings.attack])))
    return Company(pool, settings.seats or 0, attack, idlers, is_ours)


def rehearsed(policy: Policy, env: BatchedEnv) -> Policy:
    """The worst attack first watches the policy play, in episodes that are the same for every evaluation."""
    if isinstance(attack := policy.company and policy.company.attack, WorstAttack):
        attack.forget()
        with seeded(0):
            evaluate_policy(env, policy, episode_seeds(0, Purpose.FITTING, 0, REHEARSALS), has_wins=False)
        attack.calibrate()
    return policy
