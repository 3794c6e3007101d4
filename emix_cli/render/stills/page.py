"""A figure's colours, size and frame."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from emix_cli.render import style
from emix_cli.render.recordings import Recording, Survey
from emix_cli.render.style import BACKEND_TITLES, Colour

LEAST_DPI, LEAST_PIXELS = 150, 1500
# In inches, without a chosen size
PANEL_WIDTH, WIDEST = 3.2, 12.0
# Of the small print that names the checkpoints
LINE_HEIGHT, LETTERS_AN_INCH = 0.1, 22


def as_hex(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


class Theme(NamedTuple):
    backdrop: str
    ink: str
    floor: str
    high_ground: str
    heat: str  # a colour map that starts near the floor's brightness


THEMES = {
    "dark": Theme(as_hex(style.BACKDROP), as_hex(style.INK), as_hex(style.FLOOR), "#485262", "inferno"),
    "light": Theme("#ffffff", "#1c2330", "#e9ecf1", "#d3d9e2", "inferno_r"),
}


class Page(NamedTuple):
    theme: Theme = THEMES["dark"]
    width: float | None = None  # in inches
    height: float | None = None

    @contextmanager
    def figure(
        self, title: str, shown: Sequence[Recording | Survey], columns: int, rows: float, margin: float
    ) -> Iterator[Figure]:
        """`rows` is the panels' height in panel widths, and `margin` what text needs above and below, in inches."""
        width = self.width or min(PANEL_WIDTH * max(columns, 1.5), WIDEST)
        sources = list(dict.fromkeys(each.source for each in shown))
        strip = LINE_HEIGHT * len(sources)
        height = self.height or rows * max(width - 0.4, width / 2) / columns + margin + strip
        inked = "text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"
        settings = dict.fromkeys(inked, self.theme.ink) | dict.fromkeys(
            ("figure.facecolor", "axes.facecolor"), self.theme.backdrop
        )
        type_settings = {"font.size": 8, "axes.titlesize": 8, "text.parse_math": False, "legend.frameon": False}
        with rc_context(settings), rc_context(type_settings):  # type: ignore[arg-type]
            figure = Figure((width, height), max(LEAST_DPI, LEAST_PIXELS / max(width, height)), layout="compressed")
            figure.suptitle(f"{title} ({BACKEND_TITLES[shown[0].backend]})", fontweight="bold")
            # In a strip of its own below the layout, so that it can be cropped for print.
            figure.get_layout_engine().set(rect=(0, strip / height, 1, 1 - strip / height))  # type: ignore[union-attr, call-arg]
            most = int(width * LETTERS_AN_INCH)
            lines = (source if len(source) <= most else f"…{source[1 - most :]}" for source in sources)
            figure.text(0.01, 0.02 / height, "\n".join(lines), fontsize=5, alpha=0.7, va="bottom")
            yield figure
