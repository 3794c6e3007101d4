"""A report as one page, with no script and nothing to fetch. All text is escaped, since names come from users."""

import base64
import html
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path

from emix_cli.base.errors import printable
from emix_cli.render.style import THEME
from emix_cli.report.answers import Answer, Findings
from emix_cli.report.documents import TITLE, Markup, Part, Picture
from emix_cli.report.tables import Table

STYLES = THEME, Path(__file__).with_name("page.css")


def _text(text: str) -> str:
    return html.escape(printable(text))


_HTML = Markup(_text, "<strong>{}</strong>", "{}<br><small>{}</small>")


def _answer(answer: Answer) -> str:
    bars = "".join(
        f'<li style="--share: {share:.1%}"><span>{_text(method)}</span><b>{score}</b></li>'
        for method, score, share in answer.standings
    )
    heading = f'<h3>{_text(answer.task)}</h3><span class="verdict {answer.verdict}">{answer.verdict}</span>'
    return f"<article><header>{heading}</header><p>{_text(answer.text)}</p><ol>{bars}</ol></article>"


def _findings(findings: Findings) -> str:
    heading = f'<h2>{_text(findings.title)}</h2><p class="summary">{_text(findings.overview)}</p>'
    return f'{heading}\n<div class="answers">{"".join(map(_answer, findings.answers))}</div>'


def _row(table: Table, row: Sequence[str], tag: str) -> str:
    cells = enumerate(_HTML.cells(table, row))
    kinds = ["", ' class="number"']
    return "<tr>" + "".join(f"<{tag}{kinds[n >= table.text_columns]}>{text}</{tag}>" for n, text in cells) + "</tr>"


def _part(number: int, part: Part) -> str:
    if isinstance(part, Picture):
        source, caption = base64.b64encode(part.png).decode(), _text(part.caption)
        image = f'<div class="wide"><img src="data:image/png;base64,{source}" alt="{caption}"></div>'
        return f'<figure id="part{number}">{image}<figcaption>{caption}</figcaption></figure>'
    rows = "\n".join([_row(part, part.header, "th"), *(_row(part, row, "td") for row in part.rows)])
    table = f'<div class="wide"><table>\n{rows}\n</table></div>'
    return f'<section id="part{number}"><h2>{_text(part.title)}</h2>\n{table}\n<p>{_text(part.note)}</p></section>'


def _contents(parts: Sequence[Part]) -> str:
    titles = [part.title if isinstance(part, Table) else f"Figure: {part.caption.partition('. ')[0]}" for part in parts]
    links = "".join(f'<li><a href="#part{number}">{_text(title)}</a></li>' for number, title in enumerate(titles))
    return f"<nav><h2>Contents</h2><ul>{links}</ul></nav>"


def as_html(parts: Sequence[Part], findings: Sequence[Findings] = (), left_out: int = 0) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    styles = "".join(path.read_text("utf-8") for path in STYLES)
    lines = ["<!DOCTYPE html>", f'<html lang="en"><head>{head}<title>{TITLE}</title><style>{styles}</style></head>']
    lines += [f"<body><h1>{TITLE}</h1>", *map(_findings, findings)]
    lines += [f'<p class="summary">Runs left out: {left_out:,}. The last tables say why.</p>'] * bool(left_out)
    return "\n".join([*lines, _contents(parts), *starmap(_part, enumerate(parts)), "</body></html>\n"])
