"""Putting the page together, from its source files and the episodes' records."""

import html
import json
import re
from pathlib import Path
from string import Template
from typing import NamedTuple

from emix_cli.base.outputs import Output
from emix_cli.base.redaction import redacted
from emix_cli.render.glyphs import OUTLINES
from emix_cli.render.style import BACKEND_TITLES, THEME
from emix_cli.render.viewer.records import Record

SOURCES = Path(__file__).with_name("sources")
# Each after those that it imports.
MODULES = (
    *("elements", "episodes", "camera", "pen", "field", "key", "timeline"),
    *("story", "inspector", "panel", "lists", "address", "controls", "main"),
)
NOTEBOOK_HEIGHT = 760


class Viewer(NamedTuple):
    """A page that needs no server. As the value of a notebook's cell, it shows itself."""

    html: str
    endings: list[list[str]]  # [policy][episode]

    def save(self, path: str | Path, force: bool = False) -> None:
        Output(Path(path), force).write(self.html.encode())

    def _repr_html_(self) -> str:
        frame = f'title="emix" sandbox="allow-scripts" style="width: 100%; height: {NOTEBOOK_HEIGHT}px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        return f"Viewer({len(self.endings[0])} episodes, {len(self.html) / 1e6:.1f} MB)"


def _script() -> str:
    """The modules in one scope, since a page that is opened from a file can't import its neighbours."""
    joined = "".join((SOURCES / f"{name}.js").read_text("utf-8") for name in MODULES)
    return re.sub(r"^import [^;]*;\n|^export ", "", joined, flags=re.MULTILINE)


def page_of(title: str, backend: str, remarks: list[str], by_policy: list[list[Record]]) -> Viewer:
    """`by_policy` holds each policy's records of the same episodes."""
    for recording in (recording for recordings in by_policy for recording in recordings):
        recording |= {key: redacted(recording[key]) for key in ("title", "method", "source")}
    data = {
        "remarks": [BACKEND_TITLES[backend], *remarks],
        "outlines": OUTLINES,
        "episodes": [*zip(*by_policy, strict=True)],
    }
    page = Template((SOURCES / "page.html").read_text("utf-8")).substitute(
        title=html.escape(redacted(title)),
        styles=THEME.read_text("utf-8") + (SOURCES / "viewer.css").read_text("utf-8"),
        script=_script(),
        # With no "<" in it, no name can end its element.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
    return Viewer(page, [[recording["ending"] for recording in recordings] for recordings in by_policy])
