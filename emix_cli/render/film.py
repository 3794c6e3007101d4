"""Filmed episodes to captioned frames."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from PIL import Image, ImageDraw, ImageOps

from emix_cli.base.status import count
from emix_cli.envs.scenes import BattleScene, GridScene, PictureScene
from emix_cli.render.battle import BattlePainter
from emix_cli.render.grid import GridPainter
from emix_cli.render.recordings import Recording, RecordingsByPolicy, scales_of
from emix_cli.render.style import BACKDROP, BACKEND_TITLES, FAINT_INK, INK, SIDE, TRAIL, Colour, font
from emix_cli.render.surprise import Scales, surprise_strip

CAPTION_HEIGHT = 68
# A long episode drops frames and plays faster, to keep the file small.
MOST_FRAMES = 220
STEP_MS, SHORTEST_FRAME_MS, FINAL_PAUSE_MS = 200, 40, 1800
GUTTER = 8


class Frame(NamedTuple):
    image: Image.Image
    milliseconds: int


class Painter(Protocol):
    def paint(self, index: int, tints: Sequence[Colour] = ()) -> Image.Image: ...


class PicturePainter:
    """An environment's own frames, scaled to the width of the caption."""

    def __init__(self, scenes: Sequence[PictureScene]) -> None:
        self.scenes = scenes

    def paint(self, index: int, tints: Sequence[Colour] = ()) -> Image.Image:
        picture = Image.fromarray(self.scenes[index].pixels)
        size = SIDE, min(max(round(SIDE * picture.height / picture.width), 1), 2 * SIDE)
        method = Image.Resampling.NEAREST if picture.width < SIDE else Image.Resampling.BOX
        return ImageOps.pad(picture, size, method, BACKDROP)


PAINTERS: dict[type, Any] = {BattleScene: BattlePainter, GridScene: GridPainter, PictureScene: PicturePainter}


@lru_cache(maxsize=4)
def _caption(width: int, title: str, subtitle: str, status: str, ending: str, source: str) -> Image.Image:
    image = Image.new("RGB", (width, CAPTION_HEIGHT), BACKDROP)
    draw = ImageDraw.Draw(image)
    while font(17, bold=True).getlength(title) > width - 140 and len(title) > 2:
        title = title[:-2] + "…"
    draw.text((14, 19), title, INK, font(17, bold=True), "lm")
    draw.text((14, 41), subtitle, FAINT_INK, font(13), "lm")
    draw.text((width - 14, 19), ending, TRAIL, font(17, bold=True), "rm")
    draw.text((width - 14, 41), status, INK, font(13), "rm")
    # A path tells most at its end.
    while font(11).getlength(source) > width - 28:
        source = "…" + source[2:]
    draw.text((14, 59), source, FAINT_INK, font(11), "lm")
    return image


def _joined(rows: Sequence[Sequence[Image.Image]], gap: int = 0) -> Image.Image:
    heights = [max(image.height for image in row) for row in rows]
    whole = Image.new("RGB", (len(rows[0]) * (SIDE + gap) - gap, sum(heights)), BACKDROP)
    for number, row in enumerate(rows):
        for column, image in enumerate(row):
            whole.paste(image, (column * (SIDE + gap), sum(heights[:number])))
    return whole


class _Panel:
    """A recording under its caption, and above any plot of its surprise."""

    def __init__(self, recording: Recording, scales: Scales) -> None:
        self.scales = scales
        self.recording, self.last = recording, len(recording.shots) - 1
        scenes = [shot.scene for shot in recording.shots]
        self.painter: Painter = PAINTERS[type(scenes[0])](scenes)

    def paint(self, index: int) -> Image.Image:
        """One that has ended keeps its last picture."""
        recording, index = self.recording, min(index, self.last)
        shot, trace = recording.shots[index], recording.surprise
        subtitle = f"{recording.method} · {BACKEND_TITLES[recording.backend]}"
        # A shot of step 1 shows step 0 being played, until its last one. A trace and the viewer count likewise.
        step = shot.step - (index < self.last and recording.shots[index + 1].step == shot.step > 0)
        status = f"episode {recording.number}   step {step}   return {shot.total_reward:z.1f}"
        caption = _caption(
            SIDE, recording.task, subtitle, status, recording.ending if index == self.last else "", recording.source
        )
        picture = self.painter.paint(index, trace.tints(shot.step - 1, self.scales) if trace else ())
        return _joined(
            [[caption], [picture], *([[surprise_strip(trace, shot.step - 1, self.scales)]] if trace else [])]
        )


def _panels(by_policy: RecordingsByPolicy) -> Iterator[list[_Panel]]:
    scales = scales_of(by_policy)
    for recordings in zip(*by_policy, strict=True):
        yield [_Panel(recording, scales) for recording in recordings]


def frames_of(*by_policy: Sequence[Recording]) -> Iterator[Frame]:
    for panels in _panels(by_policy):
        longest = max(panels, key=lambda panel: panel.last)
        last = longest.last
        per_step = max(last, 1) / max(longest.recording.shots[-1].step, 1)
        stride = max(math.ceil((last + 1) / MOST_FRAMES), math.ceil(per_step * SHORTEST_FRAME_MS / STEP_MS))
        milliseconds = int(round(min(max(STEP_MS * stride / per_step, SHORTEST_FRAME_MS), STEP_MS / 2), -1))
        for index in [*range(0, last, stride), last]:
            image = _joined([[panel.paint(index) for panel in panels]], GUTTER)
            count(frames=1)
            yield Frame(image, FINAL_PAUSE_MS if index == last else milliseconds)
