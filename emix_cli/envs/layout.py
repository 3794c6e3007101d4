"""Which feature of a battle's observation and state is which. Sizes, kernels and the set agent all read this."""

from dataclasses import dataclass, field
from typing import NamedTuple

PLAIN_ACTIONS = "no-op", "stop", "move north", "move south", "move east", "move west"
ACTIONS_BEFORE_ATTACKS, STOP = len(PLAIN_ACTIONS), PLAIN_ACTIONS.index("stop")
# `flag` says that an enemy may be attacked, or that an ally is in sight.
SEEN = "flag", "distance", "dx", "dy", "health"


class Block(NamedTuple):
    """Rows of like columns, one row after another."""

    start: int
    rows: int
    columns: tuple[str, ...]

    @property
    def size(self) -> int:
        return self.rows * len(self.columns)

    @property
    def end(self) -> int:
        return self.start + self.size


def _in_turn(**parts: tuple[int, tuple[str, ...]]) -> dict[str, Block]:
    blocks, start = {}, 0
    for name, (rows, columns) in parts.items():
        blocks[name] = Block(start, rows, columns)
        start = blocks[name].end
    return blocks


class Setting(NamedTuple):
    """What a map's description tells of a battle, and its observations don't."""

    allies: tuple[tuple[str, float], ...]  # how many there are of each kind, on average over the draws
    enemies: tuple[tuple[str, float], ...]
    ranges: tuple[tuple[str, float, float], ...]  # how far each kind of agent sees, and may aim
    open_share: float  # of the terrain's cells
    enemy_hunts: bool  # it goes for the agents, and not for a point


@dataclass(frozen=True)
class Layout:
    n_agents: int
    n_enemies: int
    n_actions: int
    ally_shields: bool
    enemy_shields: bool
    ally_kinds: tuple[str, ...]  # that the one-hot bits stand for, in order; empty where both armies are uniform
    enemy_kinds: tuple[str, ...]
    own_position: bool
    has_healers: bool  # among the agents; their actions aim at allies
    setting: Setting | None = field(default=None, compare=False)  # armies that are filled up have none

    @property
    def type_bits(self) -> int:
        return len(self.ally_kinds)

    def _descriptions(self) -> list[str]:
        """Everything about what a unit's features mean."""
        shields = {"allies": self.ally_shields, "enemies": self.enemy_shields}
        told_apart = (
            f"tells apart {', '.join(self.ally_kinds)}" if self.ally_kinds else "doesn't tell kinds of unit apart"
        )
        return [
            told_apart,
            *(f"has {side} {'with' if shielded else 'without'} shields" for side, shielded in shields.items()),
            "shows agents their position" if self.own_position else "hides agents' own position",
            "has healers among its agents" if self.has_healers else "has no healers among its agents",
            f"numbers its enemies' kinds as {', '.join(self.enemy_kinds)}",
        ]

    def why_unlike(self, other: "Layout", our_name: str, other_name: str) -> str | None:
        """None where the two differ only in how many units they have."""
        pairs = zip(self._descriptions(), other._descriptions(), strict=True)
        return next((f"{our_name} {ours}, but {other_name} {theirs}" for ours, theirs in pairs if ours != theirs), None)

    def named_columns(self, part: str) -> tuple[str, ...]:
        """Of a row of the observation, with each one-hot bit named after its kind."""
        kinds = iter(self.enemy_kinds if part == "enemies" else self.ally_kinds)
        return tuple(next(kinds) if name == "kind" else name for name in self.observation[part].columns)

    def _traits(self, shields: bool, *between: str) -> tuple[str, ...]:
        return *(["shield"] if shields else []), *between, *["kind"] * self.type_bits

    @property
    def observation(self) -> dict[str, Block]:
        return _in_turn(
            moves=(4, ("flag",)),
            enemies=(self.n_enemies, (*SEEN, *self._traits(self.enemy_shields))),
            allies=(self.n_agents - 1, (*SEEN, *self._traits(self.ally_shields))),
            own=(1, ("health", *self._traits(self.ally_shields, *("x", "y") * self.own_position))),
        )

    @property
    def state(self) -> dict[str, Block]:
        return _in_turn(
            allies=(self.n_agents, ("health", "cooldown", "x", "y", *self._traits(self.ally_shields))),
            enemies=(self.n_enemies, ("health", "x", "y", *self._traits(self.enemy_shields))),
            last_actions=(self.n_agents, ("action",) * self.n_actions),
        )

    @property
    def obs_size(self) -> int:
        return max(block.end for block in self.observation.values())

    @property
    def state_size(self) -> int:
        return max(block.end for block in self.state.values())
