"""Every kind of picture draws the simulator's own shots, hits and heals."""

import copy
from pathlib import Path

import numpy as np
import pytest
from matplotlib.patches import FancyArrowPatch

from emix_cli import make_env, make_spec
from emix_cli.envs.battle.rules.records import HEAL, NOBODY
from emix_cli.evaluation.filming import Selection, film_each, told_apart
from emix_cli.render import battle
from emix_cli.render.events import events_in
from emix_cli.render.stills.episodes import strip
from emix_cli.render.stills.page import THEMES, Page
from emix_cli.storage.checkpoint import load_checkpoint
from tests.envs.battle.fight import STOP, Fight
from tests.envs.battle.test_env import FirstChoice
from tests.render.test_film import recording_of
from tests.support import RandomActor, play_round


def assert_the_blows_add_up(scenes):
    """The scenes are those of one step, over which each unit keeps its own accounts."""
    units, sums = scenes[-1].units, {name: np.zeros(len(scenes[-1].units)) for name in ("dealt", "taken", "healed")}
    events = events_in(scenes)
    for kind, source, target, amount in events:
        is_friend = units["is_agent"][source] == units["is_agent"][target]
        assert (kind == "heal") == is_friend == (units["effect"][source] == HEAL) and (kind == "shot") == (amount == 0)
        sums["healed" if is_friend else "dealt"][source] += amount
        sums["taken"][target] += amount * (not is_friend)
    for name, values in sums.items():
        np.testing.assert_allclose(values, units[name], atol=1e-3)
    for victim in np.flatnonzero(~units["alive"] & (units["taken"] > 0) & (units["killed_by"] != NOBODY)):
        assert ("hit", units["killed_by"][victim], victim) in [event[:3] for event in events]
    return {event.kind for event in events}


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({"map": "MMM2"}, {"hit", "heal", "shot"}),
        ({"map": "1c3s5z"}, {"hit", "shot"}),
        ({"map": "so_many_baneling"}, {"hit"}),
        ({"map": "2s3z", "opponent": "kite"}, {"hit", "shot"}),
        ({"map": "3m+8m", "own_sizes": False}, {"hit"}),
    ],
)
def test_events_add_up_to_what_each_unit_dealt_took_and_healed(settings, kinds):
    env, seen = make_spec(**settings).task.open(1, filmed=True), set()
    for seed in 0, 1:
        play_round(env, RandomActor(), [seed], lambda *_: seen.update(assert_the_blows_add_up(env.scenes(0))))
    assert seen >= kinds


def test_they_do_so_on_either_side_of_a_mirror():
    checkpoint = load_checkpoint(Path("pretrained:generalist"))
    task = make_spec(map="2s3z", opponent="pretrained:generalist").task
    seen = set()
    for recording in film_each([checkpoint], task, Selection([0, 1]), False, lambda each: each)[0]:
        for step in range(recording.shots[-1].step):
            kinds = assert_the_blows_add_up([shot.scene for shot in recording.shots if shot.step == step + 1])
            seen |= {recording.number % 2} if kinds else set()
    assert seen == {0, 1}


def test_an_order_that_the_rules_reject_draws_nothing():
    fight = Fight([("medivac", 10, 10), ("marauder", 12, 10)], [("medivac", 14, 10), ("marine", 28, 28)])
    fight.freeze(3).step(fight.attack(1), fight.attack(2))
    assert not events_in(fight.env.scenes(0))
    fight[1]["health"] = 50
    fight.step(fight.attack(1), STOP, times=2)
    assert [event[:3] for event in events_in(fight.env.scenes(0))] == [("heal", *fight.seats[:2])]


def test_filming_changes_no_battle_and_a_copy_keeps_its_own_ledger():
    spec = make_spec(map="MMM")
    plain, filmed = make_env(spec), spec.task.open(1, filmed=True)
    for env in plain, filmed:
        env.reset([3])
    twin = copy.deepcopy(filmed)
    for env in plain, filmed:
        play_round(env, FirstChoice(), [3], None)
    assert plain.units.tolist() == filmed.units.tolist()
    twin.reset([3])
    assert twin.battles["ledger"] != filmed.battles["ledger"]


def test_a_film_draws_every_event_and_a_strip_those_of_each_moments_step(monkeypatch):
    recording, drawn = recording_of("MMM2", RandomActor()), []
    step = next(step for step in range(99) if {"hit", "heal"} <= {event.kind for event in recording.events(step)})
    events, first = recording.events(step), 8 * step + 1
    monkeypatch.setattr(battle, "draw_event", lambda _, event, *__: drawn.append(event[1:3]))
    painter = battle.BattlePainter([shot.scene for shot in recording.shots])
    for index in first + 3, first + 7:
        painter.paint(index)
    assert set(drawn) == {event[1:3] for event in events}
    [axes] = strip([[recording]], Page(THEMES["light"], None), [step]).axes
    places = recording.shots[first - 1].scene.units[["x", "y"]].tolist()
    arrows = [tuple(each._posA_posB) for each in axes.get_children() if isinstance(each, FancyArrowPatch)]
    wanted = [(places[event.source], places[event.target]) for event in events]
    np.testing.assert_allclose(arrows, wanted, atol=0.301)


def test_long_names_are_told_apart_by_what_differs(tiny_run):
    checkpoint = load_checkpoint(tiny_run.path)
    pair = [copy.copy(checkpoint) for _ in range(2)]
    for each, rate in zip(pair, ("0.0005", "0.0010"), strict=True):
        object.__setattr__(each, "path", tiny_run.path.with_name(f"emix-lr{rate}-2s3z-250k-seed0") / "ckpt.pt")
    assert told_apart(pair) == ["EMIX (lr0.0005)", "EMIX (lr0.0010)"]
