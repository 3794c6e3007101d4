"""The viewer's size, the time that it takes to open, and its frame rate, in headless Chromium without a GPU.

python -m benchmarks.viewer CKPT [CKPT ...]
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

import emix_cli
from benchmarks.printing import heading, row

FIRST_PICTURE = (
    "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"
)
FRAMES_A_SECOND = """new Promise((done) => {
  const [start, seconds] = [performance.now(), 4];
  const isOver = () => performance.now() - start > 1000 * seconds;
  const count = (frames) => (isOver() ? done(frames / seconds) : requestAnimationFrame(() => count(frames + 1)));
  count(0);
})"""

if __name__ == "__main__":
    heading("Checkpoint", "MB for 32 episodes", "Seconds to the first picture", "Frames a second")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser, file = playwright.chromium.launch(executable_path=shutil.which("chromium")), Path(scratch, "page.html")
        for checkpoint in sys.argv[1:]:
            emix_cli.replay(checkpoint, episodes=32).save(file)
            times = []
            for _ in range(5):
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.goto(f"{file.as_uri()}#step=10&agent=0")
                times.append(page.evaluate(FIRST_PICTURE) / 1000)
            page.click("#play")
            row(
                checkpoint,
                f"{file.stat().st_size / 1e6:.1f}",
                f"{median(times):.2f}",
                f"{page.evaluate(FRAMES_A_SECOND):.0f}",
            )
