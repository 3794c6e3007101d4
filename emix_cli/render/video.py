"""Frames to an MP4."""

import importlib.util
from collections.abc import Iterable

import imageio.v3 as imageio
import numpy as np
from PIL import Image

from emix_cli.errors import UsageError
from emix_cli.render.film import SHORTEST_FRAME_MS, Frame
from emix_cli.render.style import BACKDROP

# Players want sides that are multiples of this.
MACROBLOCK = 16


def refuse_missing_encoder() -> None:
    if not importlib.util.find_spec("imageio_ffmpeg"):
        raise UsageError("an .mp4 needs the mp4 extra: pip install imageio-ffmpeg")


def mp4_bytes(frames: Iterable[Frame]) -> bytes:
    """The frame rate is fixed, so a frame is repeated for as long as it lasts."""
    images, durations = zip(*frames, strict=True)
    width, height = (-(-max(sides) // MACROBLOCK) * MACROBLOCK for sides in zip(*(i.size for i in images), strict=True))
    ticks = np.round(np.cumsum([0, *durations]) / SHORTEST_FRAME_MS).astype(int)
    shown = []
    for image, repeats in zip(images, np.diff(ticks), strict=True):
        padded = Image.new("RGB", (width, height), BACKDROP)
        padded.paste(image)
        shown += [np.asarray(padded)] * repeats
    return imageio.imwrite("<bytes>", shown, extension=".mp4", plugin="FFMPEG", fps=1000 / SHORTEST_FRAME_MS)
