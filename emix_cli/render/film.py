"""Filmed episodes to captioned frames."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from PIL import Image, ImageDraw, ImageOps

from emix_cli.envs.scenes import BattleScene, GridScene, PictureScene, Scene
from emix_cli.render.battle import BattlePainter
from emix_cli.render.grid import GridPainter
from emix_cli.render.style import BACKDROP, BACKEND_TITLES, FAINT_INK, INK, SIDE, TRAIL, font

CAPTION_HEIGHT = 52
# A long episode drops frames and plays faster, to keep the file small.
MOST_FRAMES = 220
STEP_MS, SHORTEST_FRAME_MS, FINAL_PAUSE_MS = 200, 40, 1800


class Shot(NamedTuple):
    scene: Scene
    step: int
    total_reward: float


class Take(NamedTuple):
    """One filmed episode."""

    task: str
    method: str
    backend: str
    ending: str
    shots: list[Shot]


class Frame(NamedTuple):
    image: Image.Image
    milliseconds: int


class Painter(Protocol):
    def paint(self, index: int) -> Image.Image: ...


class PicturePainter:
    """An environment's own frames, scaled to the width of the caption."""

    def __init__(self, scenes: Sequence[PictureScene]) -> None:
        self.scenes = scenes

    def paint(self, index: int) -> Image.Image:
        picture = Image.fromarray(self.scenes[index].pixels)
        size = SIDE, min(max(round(SIDE * picture.height / picture.width), 1), 2 * SIDE)
        method = Image.Resampling.NEAREST if picture.width < SIDE else Image.Resampling.BOX
        return ImageOps.pad(picture, size, method, BACKDROP)


PAINTERS: dict[type, Any] = {BattleScene: BattlePainter, GridScene: GridPainter, PictureScene: PicturePainter}


@lru_cache(maxsize=2)
def _caption(width: int, title: str, subtitle: str, status: str, ending: str) -> Image.Image:
    image = Image.new("RGB", (width, CAPTION_HEIGHT), BACKDROP)
    draw = ImageDraw.Draw(image)
    while font(17, bold=True).getlength(title) > width - 140 and len(title) > 2:
        title = title[:-2] + "…"
    draw.text((14, 19), title, INK, font(17, bold=True), "lm")
    draw.text((14, 41), subtitle, FAINT_INK, font(13), "lm")
    draw.text((width - 14, 19), ending, TRAIL, font(17, bold=True), "rm")
    draw.text((width - 14, 41), status, INK, font(13), "rm")
    return image


def frames_of(takes: Sequence[Take]) -> Iterator[Frame]:
    for number, take in enumerate(takes, 1):
        scenes = [shot.scene for shot in take.shots]
        painter: Painter = PAINTERS[type(scenes[0])](scenes)
        per_step = max(len(scenes) - 1, 1) / max(take.shots[-1].step, 1)
        stride = max(math.ceil(len(scenes) / MOST_FRAMES), math.ceil(per_step * SHORTEST_FRAME_MS / STEP_MS))
        milliseconds = int(round(min(max(STEP_MS * stride / per_step, SHORTEST_FRAME_MS), STEP_MS / 2), -1))
        subtitle = f"{take.method} · {BACKEND_TITLES[take.backend]}"
        episode = f"episode {number}   " if len(takes) > 1 else ""
        last = len(scenes) - 1
        for index in [*range(0, last, stride), last]:
            picture, shot = painter.paint(index), take.shots[index]
            status = f"{episode}step {shot.step}   return {shot.total_reward:.1f}"
            image = Image.new("RGB", (picture.width, picture.height + CAPTION_HEIGHT))
            image.paste(_caption(picture.width, take.task, subtitle, status, take.ending if index == last else ""))
            image.paste(picture, (0, CAPTION_HEIGHT))
            yield Frame(image, FINAL_PAUSE_MS if index == last else milliseconds)
