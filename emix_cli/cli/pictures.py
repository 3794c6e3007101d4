"""The options of `emix replay` that describe a still figure."""

import re
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from emix_cli.base.errors import UsageError

if TYPE_CHECKING:
    from emix_cli.render.stills.page import Page

MOST_MOMENTS = 12
LEAST_INCHES, MOST_INCHES = 2, 40

FigureKind = Annotated[
    Literal["paths", "strip", "heat"] | None,
    Option("--figure", help="For a .png or .pdf: whole paths (the default), a strip of moments, or heat maps."),
]
Moments = Annotated[
    str | None, Option(metavar="STEP,STEP", help="The steps that a strip shows. Default: five, evenly spaced.")
]
ThemeName = Annotated[Literal["dark", "light"] | None, Option(help="The colours of a .png or .pdf. Default: dark.")]
Size = Annotated[
    str | None, Option(metavar="WIDTH[xHEIGHT]", help="The size of a .png or .pdf in inches, as in 5.5 or 7x3.")
]


def parse_moments(text: str | None) -> list[int]:
    parts = [] if text is None else [part.strip() for part in text.split(",")]
    if len(parts) > MOST_MOMENTS or not all(re.fullmatch("[0-9]{1,6}", part) for part in parts):
        raise UsageError(f"--moments takes up to {MOST_MOMENTS} steps, as in 0,5,10, not {text!r}")
    return [int(part) for part in parts]


def page_of(theme: str | None, size: str | None) -> "Page":
    from emix_cli.render.stills.page import THEMES, Page

    parts = [] if size is None else [part.strip() for part in size.lower().split("x")]
    is_valid = (re.fullmatch(r"[0-9]+(\.[0-9]*)?", part) and 1 <= float(part) <= MOST_INCHES for part in parts)
    if len(parts) > 2 or not all(is_valid) or (parts and float(parts[0]) < LEAST_INCHES):
        raise UsageError(
            f"--size is in inches, {LEAST_INCHES} to {MOST_INCHES} wide and 1 to {MOST_INCHES} high, "
            f"as in 5.5 or 7x3, not {size!r}"
        )
    return Page(THEMES[theme or "dark"], *map(float, parts))
