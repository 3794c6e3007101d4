"""The agent, budget and earlier stages that runs had, and the sentences that say so."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from emix_cli.networks.agent_names import OWN_AGENT
from emix_cli.report.rounding import short_count


def budget_text(updates: int | None, steps: int, as_text: Callable[[int], str] = "{:,}".format) -> str:
    counts = {"updates": updates, "steps": steps}
    return " and then ".join(f"{as_text(count)} {unit}" for unit, count in counts.items() if count)


class Conditions(NamedTuple):
    """What decides a score besides the method. The fields have the names of their settings."""

    agent: str
    steps: int
    warm_up_map: str | None
    warm_up_map_steps: int
    init: str | None
    updates: int | None = None  # on datasets

    @property
    def phrases(self) -> tuple[str, str, str]:
        stages = [f"starting weights from {self.init}"] if self.init else []
        if self.warm_up_map:
            stages.append(f"a warm-up on {self.warm_up_map} for the first {short_count(self.warm_up_map_steps)} steps")
        agent = "an agent of its own" if self.agent == OWN_AGENT else f"the {self.agent} agent"
        agent = agent.replace(f"or {OWN_AGENT} agent", "agent or one of its own")
        return (
            agent,
            f"a budget of {budget_text(self.updates, self.steps, short_count)}",
            " and ".join(stages) or "no earlier stage",
        )


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if items[1:] else items[0]


def _shared(everyone: Iterable[Conditions]) -> list[str]:
    return [aspect[0] for aspect in zip(*(each.phrases for each in everyone), strict=True) if len(set(aspect)) == 1]


def _besides(conditions: Conditions, shared: list[str]) -> list[str]:
    return [phrase for phrase in conditions.phrases if phrase not in shared]


def contrasted(sides: dict[str, Conditions]) -> str:
    """What sets some methods apart, as a clause. It is empty where nothing does."""
    shared = _shared(sides.values())
    own = {name: _besides(conditions, shared) for name, conditions in sides.items()}
    return ", while ".join(f"{name} had {listed(phrases)}" for name, phrases in own.items() if phrases)


def described(cells: dict[tuple[str, str], Conditions]) -> str:
    """One sentence for what all `cells` share, and the rest by task and method."""
    shared = _shared(cells.values())
    methods: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (task, method), conditions in cells.items():
        if own := _besides(conditions, shared):
            methods[task][listed(own)].append(method)
    tasks = defaultdict(list)
    for task, by_phrase in methods.items():
        for phrase, names in by_phrase.items():
            tasks[listed(names) if len(by_phrase) > 1 else "every run", phrase].append(task)
    sentences = [f"Every run had {listed(shared)}."] if shared else []
    return " ".join(sentences + [f"On {listed(where)}, {who} had {what}." for (who, what), where in tasks.items()])
