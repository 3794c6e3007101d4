"""Frames to a GIF."""

from collections.abc import Iterable

import imageio.v3 as imageio
import numpy as np
from PIL import Image, ImageOps

from emix_cli.render.film import Frame
from emix_cli.render.style import BACKDROP

PALETTE_SAMPLES = 8
WIDE_COLOURS = 32


def gif_bytes(frames: Iterable[Frame]) -> bytes:
    """One palette serves all frames, so colours don't flicker and only what changes is stored."""
    images, durations = zip(*frames, strict=True)
    size = images[0].size
    images = tuple(image if image.size == size else ImageOps.pad(image, size, color=BACKDROP) for image in images)
    samples = [np.asarray(images[index]) for index in np.linspace(0, len(images) - 1, PALETTE_SAMPLES, dtype=int)]
    # Median cut is exact on wide areas, such as the floor. Coverage keeps rare colours, such as a caption's.
    sheet, methods = Image.fromarray(np.concatenate(samples)), (Image.Quantize.MEDIANCUT, Image.Quantize.MAXCOVERAGE)
    shares = zip(methods, (WIDE_COLOURS, 255 - WIDE_COLOURS), strict=True)
    palette = Image.new("P", (1, 1))
    palette.putpalette(
        [part for method, n in shares for part in (sheet.quantize(n, method).getpalette() or [])[: 3 * n]]
    )
    indexed = np.stack([np.asarray(image.quantize(palette=palette, dither=Image.Dither.NONE)) for image in images])
    return imageio.imwrite(
        "<bytes>",
        indexed,
        extension=".gif",
        is_batch=True,
        palette=bytes(palette.getpalette() or []),
        duration=list(durations),
        loop=0,
    )
