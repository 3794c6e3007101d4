"""Gymnasium's multi-agent environments, whose spaces are tuples or dicts with a part for each agent."""

from importlib.metadata import packages_distributions, version
from typing import Any

from gymnasium import spaces

from emix_cli.base.errors import UsageError
from emix_cli.envs.zoo.forms import ByAgent, Misfit, quoted
from emix_cli.envs.zoo.interface import Interface, Results
from emix_cli.envs.zoo.pictures import PAINTERS

LISTED_SPACES = spaces.Tuple, list, tuple
_KEYED_SPACES = spaces.Dict, dict
# Where an environment with tuples of spaces may name its agents.
_NAME_LISTS = "possible_agents", "agent_ids", "agent_names", "agents"


class GymnasiumInterface(Interface):
    """Every agent acts until all are done at once, as in EPyMARL. So an agent's flag may clear again."""

    sums_rewards = True

    def __init__(self, name: str, env: Any) -> None:
        self.name, self.core = name, getattr(env, "unwrapped", env)
        self.package = type(self.core).__module__.partition(".")[0]
        super().__init__(env)

    def _keys(self) -> ByAgent:
        both = acted, observed = [getattr(self.env, f"{kind}_space", None) for kind in ("action", "observation")]
        self.lists_results = all(isinstance(space, LISTED_SPACES) for space in both)
        if not (self.lists_results or all(isinstance(space, _KEYED_SPACES) for space in both)):
            raise UsageError(
                f"{self.name} is not multi-agent: its observation and action spaces must be tuples or dicts of spaces, "
                f"with one for each agent, and they are {quoted(observed)} and {quoted(acted)}"
            )
        acting, observing = (list(range(len(space)) if self.lists_results else space) for space in both)  # type: ignore[arg-type]
        if not acting or set(acting) != set(observing):
            raise UsageError(
                f"{self.name} has action spaces for {quoted(acting)}, but observation spaces for {quoted(observing)}"
            )
        return {key if isinstance(key, str) else f"agent {key}": key for key in acting}

    def _other_keys(self) -> ByAgent:
        if not self.lists_results:
            return {}
        for names in (getattr(self.core, place, None) for place in _NAME_LISTS):
            is_list = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
            if is_list and len(set(names)) == len(names) == len(self.agents):  # type: ignore[arg-type]
                return dict(zip(names, self.agents, strict=True))  # type: ignore[arg-type]
        return {f"{start}{key}": agent for agent, key in self.keys.items() for start in ("", "agent", "agent_")}

    def _space(self, kind: str, agent: Any) -> Any:
        if len(team := getattr(self.env, f"{kind}_space")) != len(self.keys):
            raise Misfit(f"the environment went from {len(self.keys)} agents to {len(team)}")
        return team[self.keys[agent]]

    def _start(self, seed: int) -> Any:
        if self.package == "lbforaging":
            # It would keep new players off the cells where the last episode ended.
            for player in self.core.players:
                player.position = None
        elif self.package == "smaclite":
            # Its first state would hold the last actions of the episode before.
            self.core.last_actions = 0 * self.core.last_actions
        return super()._start(seed)

    def _joint_action(self, numbers: ByAgent) -> Any:
        """In the container that the space's own `sample()` gives."""
        members = [actions.member(numbers[agent]) for agent, actions in self.actions.items()]
        if not self.lists_results:
            return dict(zip(self.keys.values(), members, strict=True))
        return members if isinstance(self.env.action_space, list) else tuple(members)

    def _follow_agents(self, results: Results) -> None:
        for agent in self.agents:
            if results.is_flagged(agent):
                self.done.add(agent)
            elif agent in self.done and results.plays_on(agent):
                self.done.remove(agent)
        self.playing = [] if len(self.done) == len(self.agents) else self.agents

    @property
    def departed(self) -> set[Any]:
        return set() if self.playing else self.done

    @property
    def askable(self) -> list[Any]:
        return self.agents

    @property
    def version(self) -> str:
        own = [f"{name} {version(name)}" for name in packages_distributions().get(self.package, [])[:1]]
        versions = ", ".join([version("gymnasium"), *own])
        return versions if "-" in self.name else f"interface to Gymnasium {versions}"

    def render(self) -> Any:
        if self.package in PAINTERS:
            return PAINTERS[self.package](self.core)
        pixels, viewer = self.env.render(), getattr(self.core, "viewer", None)
        if viewer and type(viewer).__module__.startswith("highway_env.") and not viewer.enabled:
            # Without a display it switches itself off and gives black frames, though it draws off the screen.
            viewer.enabled = True
            return self.env.render()
        return pixels
