"""Frames to an MP4."""

import importlib.util
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.files import scratch_beside
from emix_cli.render.film import SHORTEST_FRAME_MS, Frame
from emix_cli.render.style import BACKDROP

# Players want sides that are multiples of this.
MACROBLOCK = 16
ENCODING = "-i - -vcodec libx264 -pix_fmt yuv420p -crf 25 -v error -xerror -f mp4"


def refuse_missing_encoder() -> None:
    if not importlib.util.find_spec("imageio_ffmpeg"):
        raise UsageError("an .mp4 needs the mp4 extra: pip install imageio-ffmpeg")


def mp4_bytes(frames: Iterable[Frame]) -> bytes:
    """The frame rate is fixed, so a frame is repeated for as long as it lasts."""
    from imageio_ffmpeg import get_ffmpeg_exe  # type: ignore[import-untyped]

    images, durations = zip(*frames, strict=True)
    width, height = (-(-max(sides) // MACROBLOCK) * MACROBLOCK for sides in zip(*(i.size for i in images), strict=True))
    ticks = np.round(np.cumsum([0, *durations]) / SHORTEST_FRAME_MS).astype(int)
    options = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {1000 / SHORTEST_FRAME_MS} {ENCODING}".split()
    # ffmpeg needs a file that it can seek in. imageio would leave that behind at a stop, and overlook a failure.
    with scratch_beside(Path(tempfile.gettempdir(), "film.mp4")) as film:
        with subprocess.Popen(
            [get_ffmpeg_exe(), *options, film], stdin=subprocess.PIPE, stderr=subprocess.PIPE
        ) as coder:
            assert coder.stdin
            with suppress(OSError):
                for image, repeats in zip(images, np.diff(ticks), strict=True):
                    padded = Image.new("RGB", (width, height), BACKDROP)
                    padded.paste(image)
                    coder.stdin.writelines([padded.tobytes()] * repeats)
            complaint = coder.communicate()[1].decode(errors="replace").strip()
        if coder.returncode or complaint:
            cause = complaint.partition("\n")[0] or f"it ended with status {coder.returncode}"
            raise EmixError(f"ffmpeg can't write the film in {film.parent}: {cause}")
        return film.read_bytes()
