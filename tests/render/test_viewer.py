"""The viewer, in headless Chromium."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import emix_cli
from emix_cli.envs.battle.scenario.catalogue import DATA
from tests.support import TINY, spec_of, train

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = "</script><img src=x onerror=alert(1)> $data &amp; <!--"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a page offline. The test fails if its console gets an error, or if it asks for anything but itself."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1366, "height": 768}), []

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


def picture(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.evaluate("document.querySelector('canvas').toDataURL()")


def test_its_numbers_are_the_traces(visit, shown):
    html, evaluation = shown
    page, trace = visit(html), evaluation.trace
    listed = [entry.split() for entry in page.locator(".episode").all_inner_texts()]
    assert listed == [
        [str(number), *(["✓", "won"] if won else ["✗", "lost"]), f"{total:.1f}", str(length), "steps"]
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
        assert page.locator(f"{played} .action").inner_text() == row["action_name"]
        team = sum(each["surprise"] for each in rows_where(trace, **moment))
        readings = [page.locator(f'[data-reading="{key}"]').inner_text() for key in ("reward", "value", "surprise")]
        readings += [page.locator(f"{played} .output").inner_text(), fact(page, "Surprise")]
        wanted = row["reward"], row["team_value"], team, row["q_value"], row["surprise"]
        assert list(map(float, readings)) == pytest.approx(wanted, rel=1e-3, abs=1e-6)
        assert list(map(float, fact(page, "Place").split(","))) == pytest.approx([row["x"], row["y"]], abs=0.006)
        assert fact(page, "Health") == f"{round(45 * row['health'])} of 45"
        if row["action"] >= 6:
            [enemy] = rows_where(evaluation.enemy_trace, **moment, enemy=row["action"] - 6)
            assert row["action_name"] == f"attack {fact(page, 'Target')}" == f"attack marine {enemy['enemy']}"
            assert str(enemy["enemy"]) in fact(page, "Reaches") and str(enemy["enemy"]) in fact(page, "Sees")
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
    for key in "]]]":
        page.keyboard.press(key)
    assert page.input_value("#speed") == "4"
    page.keyboard.press(" ")
    expect(clock).to_have_text(f"step {length} of {length}", timeout=30_000)
    expect(page.locator("#play")).to_have_text("Play")
    page.select_option("#speed", "0.25")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Pause")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Play")
    page.locator(".episode").nth(1).click()
    for key in "ArrowDown", "ArrowRight", ".", ".":
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("#episode=2&step=1&agent=1$"))
    page.reload()
    assert (clock.inner_text().split()[1], page.locator("h3").inner_text()) == ("1", "Agent: marine 1")
    assert page.locator('.episode[aria-pressed="true"] .number').inner_text() == "2"


def test_the_view_zooms_pans_picks_and_follows_in_both_themes_and_on_a_phone(visit, shown):
    page = visit(shown[0], "episode=x&step=-3&agent=99")
    first, box = picture(page), page.locator("canvas").bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag():
        page.mouse.down()
        page.mouse.move(centre[0] + 50, centre[1], steps=3)
        page.mouse.up()

    for act in (
        lambda: page.click("#zoom-in"),
        lambda: page.keyboard.press("Shift+ArrowUp"),
        drag,
        lambda: page.mouse.wheel(0, 99),
    ):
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
    page.keyboard.press("Escape")
    page.click("#theme")
    assert page.get_attribute("html", "data-theme") == "dark" and picture(page) != first
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("#roster button").first.click()
    assert (
        page.evaluate("document.documentElement.scrollWidth") == 360
        and page.locator("canvas").bounding_box()["height"] > 200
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
    assert "<b>&run" in page.locator(".source").last.inner_text() and page.locator("canvas").count() == 2
    page.click("#difference")
    assert (
        page.locator("#clock").inner_text().split()[1] == str(min(differing))
        and page.locator(".first-difference").count()
    )
    assert page.locator("th.output").all_inner_texts() == ["Value", "Probability"]
    assert sum(map(float, page.locator(".card").last.locator("td.output").all_inner_texts())) == pytest.approx(
        1, abs=1e-3
    )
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
