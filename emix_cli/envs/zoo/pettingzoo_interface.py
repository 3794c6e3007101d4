"""PettingZoo's parallel environments, whose results are dicts and whose agents come and go."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from emix_cli.base.errors import UsageError
from emix_cli.envs.zoo.actions import Actions
from emix_cli.envs.zoo.forms import ByAgent, Misfit, quoted
from emix_cli.envs.zoo.interface import Interface, Results

_CANNOT_RETURN = "an agent that has left a PettingZoo episode can't play in it again"


class _JointAction(dict[Any, Any]):
    """An environment that still lists an agent that is done may ask for its action."""

    actions: dict[Any, Actions]

    def __missing__(self, agent: Any) -> Any:
        return self.actions[agent].member(0)


class PettingZooInterface(Interface):
    sums_rewards = lists_results = False

    def _keys(self) -> ByAgent:
        agents = getattr(self.env, "possible_agents", None)
        if agents is None or not len(agents):
            raise UsageError("the environment must list its possible_agents")
        if len(set(agents)) < len(agents):
            raise UsageError(f"the environment's possible_agents, {quoted(agents)}, name one agent twice")
        return {agent: agent for agent in (sorted(agents, key=str) if isinstance(agents, set | frozenset) else agents)}

    def _space(self, kind: str, agent: Any) -> Any:
        if callable(given := getattr(self.env, f"{kind}_space", None)):
            return given(agent)
        # RLlib's environments, and PettingZoo's older ones, keep their spaces in a dict.
        for spaces in getattr(self.env, f"{kind}_spaces", None), given:
            if isinstance(spaces, Mapping) and agent in list(spaces):
                return spaces[agent]
        raise UsageError(f"the environment has no {kind} space for {agent}")

    def _joint_action(self, numbers: ByAgent) -> Any:
        joint = _JointAction({agent: self.actions[agent].member(numbers[agent]) for agent in self.playing})
        joint.actions = self.actions
        return joint

    def _follow_agents(self, results: Results) -> None:
        """An agent's flags end its episode, even if `agents` still lists it."""
        if (listed := getattr(self.env, "agents", None)) is None:
            raise Misfit("the environment has no list of agents")
        for agent in listed:
            if agent not in self.keys:
                raise Misfit(f"the environment lists {agent}", "it is not among its possible_agents")
            if agent in self.done and (agent in self._unlisted or results.plays_on(agent)):
                raise Misfit(f"{agent} came back", _CANNOT_RETURN)
        acting = self.playing
        self.playing = [agent for agent in listed if not (agent in self.done or results.is_flagged(agent))]
        self.done.update(agent for agent in acting if agent not in self.playing)
        self._unlisted: set[Any] = self.done.difference(listed)

    @property
    def departed(self) -> set[Any]:
        return self.done

    @property
    def askable(self) -> list[Any]:
        return [agent for agent in self.agents if agent in self.env.agents]

    @property
    def version(self) -> str:
        return version("pettingzoo")
