"""The boundary with an outside environment: whatever its `reset` and `step` give becomes `Results`, or is refused."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from emix_cli.envs.zoo.actions import Actions
from emix_cli.envs.zoo.forms import ByAgent, Misfit, as_numbers, is_listed, quoted, read_flag, read_reward
from emix_cli.envs.zoo.masks import MASK_KEYS, Mask, read_mask
from emix_cli.envs.zoo.observations import Observations
from emix_cli.envs.zoo.wrappers import can_call, getters_named, methods_named

# RLlib's keys for the whole team, among flags and among infos.
EVERYONE, COMMON = "__all__", "__common__"
# Where an older `step`, which has one flag, says that the time limit raised it.
_CUT_KEYS = "TimeLimit.truncated", "episode_limit"
# In SMAC, agents go by number and share one set of actions, so these overrule a space that is declared too small.
_SMACS_MASK_METHODS = "get_avail_actions", "get_avail_agent_actions"
_MASK_METHODS = (
    *_SMACS_MASK_METHODS,
    *("action_masks", "action_mask", "get_action_masks", "get_action_mask", "valid_action_mask", "avail_actions"),
)


class Results(NamedTuple):
    """Each dict has only the agents that the environment mentioned."""

    observations: ByAgent
    infos: dict[Any, Mapping[Any, Any]]
    rewards: dict[Any, float] | float  # one number is the team's
    terminated: dict[Any, bool]
    truncated: dict[Any, bool]

    def is_flagged(self, agent: Any) -> bool:
        return self.terminated.get(agent, False) or self.truncated.get(agent, False)

    def plays_on(self, agent: Any) -> bool:
        """Whether the environment says so. Leaving an agent out says nothing."""
        return agent in self.terminated and not self.is_flagged(agent) and self.observations.get(agent) is not None


class _MaskMethod(NamedTuple):
    call: Callable[..., Any]
    is_of_team: bool  # or else it takes one agent
    is_smacs: bool


def _is_info(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) and all(isinstance(part, Mapping) for part in value)
    return value is None or isinstance(value, Mapping) or is_list


class Interface(ABC):
    """A library's conventions. `agents` are in the order of their seats."""

    sums_rewards: bool  # unless the user says otherwise
    lists_results: bool  # whether a list of results has a known order

    def __init__(self, env: Any) -> None:
        self.env = env
        self._takes_seed = can_call(env.reset, seed=0)
        self._mask_methods = [
            _MaskMethod(method, can_call(method), name in _SMACS_MASK_METHODS)
            for name in _MASK_METHODS
            for method in getters_named(env, name)
        ]
        # Some environments have no spaces until they are reset.
        self._start(0)
        self.keys = self._keys()  # the environment's own name for each agent
        self.agents = list(self.keys)
        self.agent_of = {key: agent for agent, key in self.keys.items()} | self._other_keys()
        self.observations = {agent: Observations(agent, self._space("observation", agent)) for agent in self.agents}
        self.actions = {agent: Actions(agent, self._space("action", agent)) for agent in self.agents}
        self.playing: list[Any] = []  # those whose next actions are sent
        self.done: set[Any] = set()  # those who need no observation

    @abstractmethod
    def _keys(self) -> ByAgent: ...

    def _other_keys(self) -> ByAgent:
        """The agent that each further key of a dict of results stands for."""
        return {}

    @abstractmethod
    def _space(self, kind: str, agent: Any) -> Any:
        """Of the agent's "observation" or "action"."""

    @abstractmethod
    def _joint_action(self, numbers: ByAgent) -> Any: ...

    @abstractmethod
    def _follow_agents(self, results: Results) -> None:
        """Bring `playing` and `done` up to date."""

    @property
    @abstractmethod
    def departed(self) -> set[Any]:
        """Those who can never act again in this episode."""

    @property
    @abstractmethod
    def askable(self) -> list[Any]:
        """Those whom the environment still knows, so that it can be asked for their masks."""

    @property
    @abstractmethod
    def version(self) -> str: ...

    def render(self) -> Any:
        return self.env.render()

    def _start(self, seed: int) -> Any:
        if self._takes_seed:
            return self.env.reset(seed=seed)
        for seed_method in list(methods_named(self.env, "seed"))[:1]:
            seed_method(seed)
        return self.env.reset()

    def reset(self, seed: int) -> Results:
        given = self._start(seed)
        for agent, actions in self.actions.items():
            if (space := self._space("action", agent)) is not actions.space and space != actions.space:
                raise Misfit(f"{agent}'s action space changed from {quoted(actions.space)} to {quoted(space)}")
        # An older `reset` gives the observations alone.
        has_info = isinstance(given, tuple | list) and len(given) == 2 and _is_info(given[1])
        observations, info = given if has_info else (given, None)
        results = Results(self._by_agent(observations, "observations"), self._infos(info), 0.0, {}, {})
        self.playing, self.done = [], set()
        self._follow_agents(results)
        if not self.playing:
            raise Misfit("the environment lists no agents")
        return results

    def step(self, numbers: ByAgent) -> Results:
        """`numbers` holds each agent's numbered action."""
        given = self.env.step(self._joint_action(numbers))
        if not (isinstance(given, tuple | list) and len(given) in (4, 5)):
            found = f"{len(given)} values" if isinstance(given, tuple | list) else quoted(given)
            raise Misfit(f"step() gave {found}", "it must give observations, rewards, terminated, truncated and infos")
        infos = self._infos(given[-1])
        if len(given) == 5:
            flags = self._flags(given[2], "terminated"), self._flags(given[3], "truncated")
        else:
            flags = self._split_flags(self._flags(given[2], "done"), infos)
        observations = {} if given[0] is None else self._by_agent(given[0], "observations")
        results = Results(observations, infos, self._rewards(given[1]), *flags)
        self._follow_agents(results)
        return results

    def _in_order(self, values: Any, what: str) -> ByAgent:
        if len(values) != len(self.agents):
            raise Misfit(f"the environment gave {len(values)} {what} for its {len(self.agents)} agents")
        return dict(zip(self.agents, values, strict=True))

    def _by_agent(self, values: Any, what: str) -> ByAgent:
        if self.lists_results and is_listed(values):
            return self._in_order(values, what)
        if not isinstance(values, Mapping):
            form = "a list, or a dict by agent" if self.lists_results else "a dict by agent"
            raise Misfit(f"the environment gave {quoted(values)} for its {what}", f"they must be {form}")
        try:
            by_agent = {self.agent_of[key]: value for key, value in values.items()}
        except KeyError as error:
            known = f"its agents are {quoted(list(self.keys.values()))}"
            raise Misfit(f"the environment gave {what} for {quoted(error.args[0])}", known) from None
        if len(by_agent) < len(values):
            raise Misfit(f"the environment gave {what} for {quoted(list(values))}", "that names one agent twice")
        return by_agent

    def _rewards(self, rewards: Any) -> dict[Any, float] | float:
        if is_listed(rewards) or isinstance(rewards, Mapping):
            return {agent: read_reward(value) for agent, value in self._by_agent(rewards, "rewards").items()}
        return read_reward(rewards)

    def _flags(self, flags: Any, name: str) -> dict[Any, bool]:
        if type(flags) is bool or not (is_listed(flags) or isinstance(flags, Mapping)):
            return dict.fromkeys(self.agents, read_flag(flags, name))
        is_everyones = False
        if isinstance(flags, Mapping) and EVERYONE in flags:
            is_everyones = read_flag(flags[EVERYONE], name)
            flags = {key: flag for key, flag in flags.items() if key != EVERYONE}
        each = {agent: read_flag(flag, name) for agent, flag in self._by_agent(flags, f"{name} flags").items()}
        return dict.fromkeys(self.agents, True) if is_everyones else each

    def _split_flags(self, done: dict[Any, bool], infos: ByAgent) -> tuple[dict[Any, bool], dict[Any, bool]]:
        truncated = {
            agent: flag and any(read_flag(infos.get(agent, {}).get(key, False), key) for key in _CUT_KEYS)
            for agent, flag in done.items()
        }
        return {agent: flag and not truncated[agent] for agent, flag in done.items()}, truncated

    def _infos(self, info: Any) -> dict[Any, Mapping[Any, Any]]:
        """What is said of the whole team goes into each agent's info, and a mask of the team is dealt out."""
        if not _is_info(info):
            raise Misfit(f"the environment gave the info {quoted(info)}", "it must be a dict")
        if not info:
            return {}
        if not isinstance(info, Mapping):
            return self._by_agent(info, "infos")
        own = {self.agent_of[k]: part for k, part in info.items() if k in self.agent_of and isinstance(part, Mapping)}
        if len(own) == len(info):
            return own
        shared = {key: value for key, value in info.items() if key not in self.agent_of}
        shared |= shared[COMMON] if isinstance(shared.get(COMMON), Mapping) else {}
        masks = {key: self._team_masks(shared[key]) for key in MASK_KEYS if shared.get(key) is not None}
        return {
            agent: {**shared, **{key: each.get(agent) for key, each in masks.items()}, **own.get(agent, {})}
            for agent in self.agents
        }

    def _team_masks(self, masks: Any) -> ByAgent:
        if not is_listed(masks):
            return self._by_agent(masks, "masks")
        sizes = [sum(actions.parts) for actions in self.actions.values()]
        if len(masks) == sum(sizes) and (flat := as_numbers(masks)) is not None and flat.ndim == 1:
            # MaskablePPO lays all the masks end to end.
            masks = np.split(flat, np.cumsum(sizes)[:-1])
        return self._in_order(masks, "masks")

    def asked_masks(self, agents: list[Any], widest: int) -> dict[Any, Mask]:
        """The masks that a method of the environment gives for these agents, if it has such a method."""
        while self._mask_methods:
            method = self._mask_methods[0]
            try:
                if method.is_of_team:
                    given = {} if (masks := method.call()) is None else self._team_masks(masks)
                else:
                    given = {a: method.call(self.agents.index(a) if method.is_smacs else self.keys[a]) for a in agents}
            except NotImplementedError:
                del self._mask_methods[0]
            else:
                return {a: read_mask(self.actions[a], given[a], widest, method.is_smacs) for a in agents if a in given}
        return {}
