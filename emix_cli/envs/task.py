"""What every kind of task has. A kind overrides what is particular to it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import Settings
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import members_of, opponent_title
from emix_cli.envs.layout import Layout
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.team_settings import TeamSettings

if TYPE_CHECKING:
    from emix_cli.envs.battle.scenario.scenario import Scenario


class Task:
    name: str
    settings: Settings  # that it was found by
    backend: str
    has_wins: bool
    time_limit_is_terminal: bool
    evaluation_envs: int  # how many episodes an evaluation plays at once
    opponent: str | None = None  # in command of a battle's enemy; None is the map's own
    team: TeamSettings = TeamSettings()
    stride: int = 1  # in a set, a battle gets every seed of this many, and still meets every member of a pool
    action_names: tuple[str, ...] = ()  # of its first actions, where they are known
    idle_action: int | None = None  # by which a living agent does nothing, where that is known

    # Which of the run's keys for tasks it uses. Each sets the attribute of that name.
    options: ClassVar[tuple[str, ...]] = ()
    # The name and the version of its rules, where those are emix's own.
    rules: ClassVar[str | None] = None
    rules_version: ClassVar[str | None] = None
    # Whether its environments have `accounts`.
    keeps_accounts: ClassVar[bool] = False
    # Whether its armies are filled up with units that are never there.
    is_padded: ClassVar[bool] = False

    @property
    def title(self) -> str:
        return self._against(self.opponent)

    def _against(self, opponent: str | None) -> str:
        against = [f"against {opponent_title(opponent)}"] if self.opponent and opponent else []
        return " ".join([self.name, *against, *self.team.phrases])

    def member_of(self, seed: int) -> str:
        """The opponent in this seed's episode. Consecutive seeds take the members of a pool in turn."""
        members = members_of(self.opponent)
        return members[seed // self.stride % len(members)]

    def title_for(self, seed: int) -> str:
        return self._against(self.member_of(seed))

    def face(self, opponent: str) -> None:
        raise UsageError(f"only a battle in the simulator takes an opponent, and {self.name} is none")

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        """`processes` is a hint, for environments that run in workers."""
        raise NotImplementedError

    @property
    def checked_arguments(self) -> Settings | None:
        """Its `env_args` with their defaults. An outside environment's are its own affair."""
        return None

    @property
    def battle(self) -> "Scenario | None":
        """The scenario of a battle whose observations and state have their usual features."""
        return None

    @property
    def layout(self) -> Layout | None:
        return self.battle.layout if self.battle else None

    def battle_of(self, seed: int) -> "Scenario | None":
        """The scenario of this seed's episode, where the state tells about its units as `layout` says."""
        return self.battle

    def maps_of(self, seeds: Sequence[int]) -> list[str] | None:
        """In a set, the battle of each seed's episode."""
        return None

    def without_state(self) -> Self:
        """For those who never read it. Only an outside environment's state can be large enough to matter."""
        return self

    def as_trained(self, shapes: Shapes) -> Self:
        """For a stored run with these shapes. An outside environment may have a state that the run didn't use."""
        return self

    def warnings(self, trained_under: str | None = None) -> list[str]:
        """What makes results on it mean less than they seem to. `trained_under` is a version of its rules."""
        if trained_under and self.rules_version not in (None, trained_under):
            return [f"the rules have changed: trained on simulator {trained_under}; this is {self.rules_version}."]
        return []


class NamedTask(Task):
    """A task that can describe itself without being opened."""

    def shapes(self) -> Shapes:
        raise NotImplementedError

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        """How many of each kind the agents are, and are up against."""
        raise NotImplementedError
