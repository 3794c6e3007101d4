"""The viewer, in headless Chromium."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import emix_cli
from emix_cli.envs.battle.scenario.catalogue import DATA
from emix_cli.evaluation.filming import Selection, film_each
from emix_cli.evaluation.viewing import view
from emix_cli.play.noise import Noise
from emix_cli.storage.checkpoint import load_checkpoint
from tests.render.browsers import chromium
from tests.support import TINY, spec_of, train

HOSTILE = "</script><img src=x onerror=alert(1)> $data &amp; <!--"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    """Opens a page offline. The test fails if its console gets an error, or if it asks for anything but itself."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1366, "height": 650}), []

    def open_page(html, link=""):
        Path("page.html").write_text(html, "utf-8")
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: "page.html" in request.url or faults.append(request.url))
        page.goto(f"{Path('page.html').resolve().as_uri()}#{link}")
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def shown(tiny_run):
    """Noise makes an untrained policy wander into a fight."""
    options = {"episodes": 3, "seed": 4, "action_noise": 0.7}
    return emix_cli.replay(tiny_run.path, **options).html, emix_cli.evaluate(tiny_run.path, trace=True, **options)


def data_of(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


def rows_where(trace, **values):
    chosen = np.logical_and.reduce([trace[key] == value for key, value in values.items()])
    return [{key: column[row] for key, column in trace.items()} for row in np.flatnonzero(chosen)]


def fact(page, name):
    return page.locator(f'[data-fact="{name}"]').inner_text()


def enemies_in(text):
    runs = re.findall(r"(\d+)(?:\N{EN DASH}(\d+))?", text.partition("agents")[0])
    return {number for first, last in runs for number in range(int(first), int(last or first) + 1)}


def picture(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.evaluate("document.querySelector('.stage canvas').toDataURL()")


def test_its_numbers_are_the_traces(visit, shown):
    html, evaluation = shown
    page, trace = visit(html), evaluation.trace
    assert [entry.get_attribute("title") for entry in page.locator(".episode").all()] == [
        f"Episode {number}\nEMIX: {'won' if won else 'lost'}, return {total:.1f}, {length} steps"
        for number, (won, total, length) in enumerate(evaluation.episodes)
    ]
    attacks = np.flatnonzero(trace["action"] >= 6)
    for place in attacks[0], attacks[-1], np.flatnonzero(trace["died"])[0]:
        row = {key: column[place] for key, column in trace.items()}
        moment = {"episode": row["episode"], "step": row["step"]}
        page.evaluate("(link) => { location.hash = link }", "episode={episode}&step={step}&agent={agent}".format(**row))
        expect(page.locator("#clock")).to_contain_text(f"step {row['step']} of")
        expect(page.locator("h3")).to_have_text(f"Agent: marine {row['agent']}")
        played = ".chosen" if row["chosen_by"] == "policy" else ".forced"
        assert page.locator(f"tr:has({played}) .action").inner_text() == row["action_name"] == fact(page, "Action")
        team = sum(each["surprise"] for each in rows_where(trace, **moment))
        readings = [page.locator(f'[data-reading="{key}"]').inner_text() for key in ("reward", "value", "surprise")]
        readings += [page.locator(f"{played} .output").inner_text(), fact(page, "Surprise")]
        wanted = row["reward"], row["team_value"], team, row["q_value"], row["surprise"]
        assert list(map(float, readings)) == pytest.approx(wanted, rel=1e-3, abs=1e-6)
        assert list(map(float, fact(page, "Place").split(","))) == pytest.approx([row["x"], row["y"]], abs=0.006)
        assert fact(page, "Health") == f"{round(45 * row['health'])} of 45"
        if row["action"] >= 6:
            [enemy] = rows_where(evaluation.enemy_trace, **moment, enemy=row["action"] - 6)
            assert enemy["enemy"] in enemies_in(fact(page, "Reaches")) & enemies_in(fact(page, "Sees"))
            page.evaluate(
                "(link) => { location.hash = link }", "episode={episode}&step={step}&enemy={enemy}".format(**enemy)
            )
            expect(page.locator("h3")).to_have_text(f"Enemy: marine {enemy['enemy']}")
            assert list(map(float, fact(page, "Place").split(","))) == pytest.approx(
                [enemy["x"], enemy["y"]], abs=0.006
            )
    deaths = [len(rows_where(table, episode=row["episode"], died=1)) for table in (trace, evaluation.enemy_trace)]
    assert [page.locator(f".death.{side}").count() for side in ("agent", "enemy")] == deaths


def test_the_clock_follows_the_mouse_and_the_keys_and_a_link_keeps_it(visit, shown):
    page, length = visit(shown[0]), shown[1].episodes[0].length
    clock = page.locator("#clock")
    for act, step in [
        (lambda: page.click("#forward"), 1),
        (lambda: page.keyboard.press("ArrowRight"), 2),
        (lambda: page.keyboard.press("ArrowLeft"), 1),
        (lambda: page.click("#back"), 0),
        (lambda: page.keyboard.press("End"), length),
        (lambda: page.locator("#scrubber").fill("7"), 7),
        (lambda: page.locator(".chart").first.click(position={"x": 1, "y": 5}), 0),
        (lambda: page.locator(".chart").first.click(), pytest.approx(length / 2, abs=0.5)),
    ]:
        act()
        assert int(clock.inner_text().split()[1]) == step
    page.click("#speed")
    for key in "]", "Control+Alt+]":
        page.keyboard.press(key)
    page.locator(".chart").first.click(button="right", position={"x": 1, "y": 5})
    assert page.inner_text("#speed")[:-1] == "4" and int(clock.inner_text().split()[1]) > 0
    page.keyboard.press(" ")
    expect(clock).to_have_text(f"step {length} of {length}", timeout=30_000)
    expect(page.locator("#play")).to_have_text("Play")
    page.click("#speed")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Pause")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Play")
    page.locator(".episode").nth(1).click()
    for key in "ArrowDown", "ArrowRight", ".", ".":
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("#episode=2&step=1&agent=1$"))
    page.click("#help")
    page.keyboard.press("Escape")
    expect(page.locator("#keys")).to_be_hidden()
    page.reload()
    assert (clock.inner_text().split()[1], page.locator("h3").inner_text()) == ("1", "Agent: marine 1")
    assert page.locator('.episode[aria-pressed="true"] .number').inner_text() == "2"


def test_the_view_zooms_pans_picks_and_follows_in_both_themes_and_on_a_phone(visit, shown):
    page = visit(shown[0])
    first, box = picture(page), page.locator(".stage").bounding_box()
    assert box["width"] * box["height"] > 1366 * 650 / 2
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag():
        page.mouse.down()
        page.mouse.move(centre[0] + 50, centre[1], steps=3)
        page.mouse.up()

    for act, undo in (lambda: page.click("#zoom-in"), "-"), (lambda: page.keyboard.press("-"), "+"):
        act()
        assert picture(page) != first and page.get_attribute("#follow", "aria-pressed") == "true"
        page.keyboard.press(undo)
    first = picture(page)
    for act in lambda: page.keyboard.press("Shift+ArrowUp"), drag:
        page.mouse.move(*centre)
        act()
        expect(page.locator("#follow")).to_have_attribute("aria-pressed", "false")
        assert picture(page) != first
        page.keyboard.press("f")
        assert picture(page) == first
    # The agents start on the middle line, at the left of the view.
    for share in np.arange(0.04, 0.3, 0.02):
        if not page.locator("h3").count():
            page.mouse.click(box["x"] + share * box["width"], centre[1])
    assert "Agent: marine" in page.locator("h3").inner_text()
    page.keyboard.press("u")
    picture(page)
    page.keyboard.press("Escape")
    page.keyboard.press(".")
    picture(page)
    page.mouse.click(*centre)
    assert page.inner_text("h3") == "Agent: marine 0"
    page.keyboard.press("Escape")
    page.click("#theme")
    assert page.get_attribute("html", "data-theme") == "dark" and picture(page) != first
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("#agent-roster button").first.click()
    assert (
        page.evaluate("document.documentElement.scrollWidth") == 360
        and page.locator(".stage").bounding_box()["height"] > 200
    )


def test_two_policies_share_a_clock_and_names_stay_text(visit, tiny_run):
    Path("own.yaml").write_text(f"name: {json.dumps(HOSTILE)}\n" + (DATA / "maps" / "3m.yaml").read_text())
    other = train(spec_of(**TINY, algo="mappo"), Path("<b>&run")).path
    viewer = emix_cli.replay(tiny_run.path, other, episode=5, map="own.yaml")
    [[left, right]] = data_of(viewer.html)["episodes"]
    actions = ([[turn["action"] for turn in agent["turns"]] for agent in take["units"][:3]] for take in (left, right))
    differing = [
        next((n for n, (a, b) in enumerate(zip(*pair, strict=False)) if a != b), 99)
        for pair in zip(*actions, strict=True)
    ]
    page = visit(viewer.html, "step=9&agent=0")
    assert page.locator("h1").inner_text() == HOSTILE and not page.locator("img").count()
    assert "<b>&run" in page.locator(".source").last.inner_text() and page.locator(".stage").count() == 2
    page.click("#difference")
    assert (
        page.locator("#clock").inner_text().split()[1] == str(min(differing))
        and page.locator(".first-difference").count()
    )
    assert page.inner_text("h3") == f"Agent: marine {differing.index(min(differing))}"
    assert page.locator(".actions tr").first.inner_text().split() == ["Action", "Value", "Probability"]
    chances = page.locator(".actions td:last-child .output").all_inner_texts()
    assert sum(float(text) for text in chances if text[0].isdigit()) == pytest.approx(1, abs=1e-3)
    assert page.locator(".chosen").count() == 2
    notebook = visit(f"<!doctype html><meta charset=utf-8>{viewer._repr_html_()}").frame_locator("iframe")
    notebook.locator("#forward").click()
    expect(notebook.locator("#clock")).to_contain_text("step 1 of")


@pytest.mark.parametrize(
    ("settings", "unit", "action"),
    [
        ({"map": "predator_prey", "env_args": {"limit": 12}}, "predator 1", "stay"),
        ({"map": "3m+5m_vs_6m", "algo": "coma"}, "marine 1", "move north"),
    ],
)
def test_other_tasks(visit, settings, unit, action):
    page = visit(emix_cli.replay(train(spec_of(**TINY, **settings), "run").path, episodes=2).html, "agent=1")
    for _ in range(2):
        assert (
            page.locator("h3").inner_text() == f"Agent: {unit}" and action in page.locator(".action").all_inner_texts()
        )
        assert len(picture(page)) > 5000 and page.locator('[data-reading="value"]').count() == 1
        for key in "End", "ArrowDown":
            page.keyboard.press(key)


# The field draws each line along an axis that it has turned towards the target.
NOTING_ANGLES = """(() => {
  const { rotate, clearRect } = CanvasRenderingContext2D.prototype;
  Object.assign(CanvasRenderingContext2D.prototype, {
    clearRect(...box) { this.canvas.angles = []; clearRect.apply(this, box); },
    rotate(angle) { this.canvas.angles.push(angle); rotate.call(this, angle); },
  });
})()"""


@pytest.mark.parametrize("settings", [{"map": "MMM2"}, {"map": "2s3z", "opponent": "kite"}])
def test_the_lines_are_the_simulators_events(visit, settings):
    task, noise = emix_cli.make_spec(**settings).task, Noise(action_noise=0.3)
    checkpoints, episode = [load_checkpoint(Path("pretrained:generalist"))], Selection([0], 0, noise)
    [[recording]] = film_each(checkpoints, task, episode, False, lambda each: each)
    page, sides = visit(view(checkpoints, task, episode).html), set()
    page.evaluate(NOTING_ANGLES)
    for step in range(1, 25):
        page.keyboard.press("ArrowRight")
        page.evaluate("new Promise((done) => requestAnimationFrame(done))")
        units = next(shot.scene.units for shot in reversed(recording.shots) if shot.step == step)
        places, events = units["x"] - 1j * units["y"], recording.events(step)
        wanted = np.array([places[event.target] - places[event.source] for event in events])
        drawn = np.exp(1j * np.array(page.evaluate("document.querySelector('.stage canvas').angles")))
        np.testing.assert_allclose(drawn * abs(wanted), wanted, atol=0.02)
        sides |= {bool(units["is_agent"][event.source]) for event in events}
    assert sides == {False, True}


def test_the_page_says_why_an_episode_was_lost_and_who_killed_whom(visit, shown):
    html, evaluation = shown
    page, length = visit(html), evaluation.episodes[0].length
    deaths = rows_where(evaluation.trace, episode=0, died=1)
    taken = sum(row["damage_taken"] for row in rows_where(evaluation.trace, episode=0))
    story = page.inner_text(".story")
    assert f"Lost after {length} steps" in story and "No agent was left." in story and f"took {taken:.0f}." in story
    assert page.locator(".deaths button", has_text="killed by enemy").count() == len(deaths) == 3
    for act in lambda: page.locator(".deaths button").first.click(), lambda: page.keyboard.press("n"):
        for key in "Escape", "Home":
            page.keyboard.press(key)
        act()
        assert page.inner_text("h3") == f"Agent: marine {deaths[0]['agent']}"
        step, killer = re.match(r"Step (\d+): killed by enemy (marine \d)", page.inner_text(".life")).groups()
        assert int(step) == deaths[0]["step"] == int(page.inner_text("#clock").split()[1])
        assert killer in fact(page, "Hit by")
    top = page.locator(".actions").bounding_box()
    page.keyboard.press("Home")
    assert page.locator(".actions").bounding_box() == top
    page.keyboard.press(">")
    assert page.inner_text("h3") == "Enemy: marine 0"
