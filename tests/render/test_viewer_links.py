"""The viewer's links, history and touch, on a phone's screen in Chromium and in Firefox."""

import time

import pytest

import emix_cli
from tests.render.browsers import PHONE, Chromium, chromium, firefox

SHOWN = "[document.querySelector('.episode[aria-pressed=true] .number')?.textContent, clock.value.split(' ')[1]]"


@pytest.fixture(scope="module", params=["Chromium", "Firefox"])
def browser(request, tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("profile")) if request.param == "Firefox" else chromium() as started:
        is_firefox = request.param == "Firefox"
        yield started if is_firefox else Chromium(started.new_page(viewport=PHONE, has_touch=True))


@pytest.fixture(scope="module")
def address(tiny_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "page.html"
    emix_cli.replay(tiny_run.path, episodes=32, action_noise=0.7).save(path)
    return path.as_uri()


def visit(browser, url):
    browser.goto("about:blank")
    browser.goto(url)


def eventually(browser, code, wanted):
    for _ in range(200):
        if browser.run(code) == wanted:
            break
        time.sleep(0.05)
    assert browser.run(code) == wanted


def test_a_link_to_what_the_page_lacks_says_so_and_stays(browser, address):
    for link, lack, shown in [
        ("#episode=77&step=3", "This page has no episode 77. Choose one from the list.", None),
        ("#episode=2&step=999", "Episode 2 has no step 999.", "2"),
        ("#episode=2&enemy=9", "Episode 2 has no enemy 9.", "2"),
    ]:
        visit(browser, address + link)
        browser.run("new Promise((done) => setTimeout(done, 300))")
        assert browser.run(f"[notice.textContent, location.hash, {SHOWN}[0] ?? null]") == [lack, link, shown]
    browser.press("ArrowDown")
    eventually(browser, "[notice.textContent, location.hash]", ["", "#episode=3&step=0"])


def test_back_and_forward_go_through_the_episodes_that_were_opened(browser, address):
    visit(browser, f"{address}#episode=4&step=2")
    for key in "ArrowRight", "ArrowDown", "ArrowDown", "ArrowRight":
        browser.press(key)
    eventually(browser, "location.hash", "#episode=6&step=1")
    for way, shown in ("back", ["5", "0"]), ("back", ["4", "3"]), ("forward", ["5", "0"]):
        browser.run(f"history.{way}()")
        eventually(browser, SHOWN, shown)


def test_a_link_that_is_opened_during_play_is_followed(browser, address):
    visit(browser, address)
    for number in range(1, 6):
        # The page is busy until its own note of the step is due, so the two race.
        hold = "for (const until = performance.now() + 150; performance.now() < until; );"
        browser.run(f"(() => {{ play.click(); location.hash = 'episode={number}&step=4'; {hold} }})()")
        eventually(browser, SHOWN, [str(number), "4"])


def test_a_swipe_scrolls_and_only_a_tap_seeks(browser, address):
    for selector in ".stage", ".chart":
        visit(browser, address)
        assert browser.run("play.getBoundingClientRect().bottom") < PHONE["height"]
        assert browser.run("document.documentElement.scrollWidth") <= PHONE["width"]
        middle = f"(({{x, y, width, height}}) => [x + width / 2, y + height / 2])(document.querySelector('{selector}').getBoundingClientRect())"  # noqa: E501
        x, y = browser.run(middle)
        browser.touch([(x, y - 20 * move) for move in range(7)])
        if isinstance(browser, Chromium):
            # Firefox hands a test's touches to the page, but never scrolls for them.
            eventually(browser, "scrollY > 0", True)
        assert browser.run(f"[{SHOWN}, follow.ariaPressed]") == [["0", "0"], "true"]
    visit(browser, address)
    browser.touch([browser.run(middle)])
    eventually(browser, f"{SHOWN}[1] > 0", True)
