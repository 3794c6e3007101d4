"""Tables and pictures as Markdown and LaTeX. Each escapes all text, since names come from users."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from emix_cli.base.errors import printable
from emix_cli.report.remarks import Remarked
from emix_cli.report.tables import Bold, Table

TITLE = "emix report"


class Picture(NamedTuple):
    path: str  # within the report's folder, with no suffix
    caption: str
    png: bytes


Part = Table | Picture


class Markup(NamedTuple):
    escape: Callable[[str], str]
    bold: str
    stacked: str  # a number or method over its bracketed remark, so that seven methods fit across a page

    def cells(self, table: Table, row: Sequence[str]) -> list[str]:
        return [self._cell(text, column >= table.text_columns) for column, text in enumerate(row)]

    def _cell(self, text: str, may_stack: bool) -> str:
        shown = self.escape(text)
        if may_stack and isinstance(text, Remarked) and text.remark:
            shown = self.stacked.format(self.escape(text.main), self.escape(f"({text.remark})"))
        return self.bold.format(shown) if isinstance(text, Bold) else shown


def _markdown_text(text: str) -> str:
    """An underscore inside a word is no emphasis, and is left readable."""
    return re.sub(r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", html.escape(printable(text), quote=False))


_MARKDOWN = Markup(_markdown_text, "**{}**", "{} {}")


def markdown_table(table: Table) -> str:
    rule = ["---" if column < table.text_columns else "---:" for column in range(len(table.header))]
    header, *rows = (_MARKDOWN.cells(table, row) for row in [table.header, *table.rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def as_markdown(parts: Sequence[Part]) -> str:
    blocks = [
        f"## {_markdown_text(part.title)}\n\n{_markdown_text(part.note)}\n\n{markdown_table(part)}"
        if isinstance(part, Table)
        else f"![{_markdown_text(part.caption)}]({part.path}.png)\n\n{_markdown_text(part.caption)}"
        for part in parts
    ]
    return "\n\n".join([f"# {TITLE}", *blocks]) + "\n"


_LATEX_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$", "\N{MULTIPLICATION SIGN}": r"$\times$"}
)

_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_LATEX_PREAMBLE = r"""% Needs \usepackage{booktabs,adjustbox}.
\providecommand{\emixchar}[2]{\ifdefined\Umathchar #1\else{[}U+#2{]}\fi}"""


def _latex_character(found: re.Match[str]) -> str:
    """pdfLaTeX stops at a character that it doesn't know, so such a one is shown by its number there."""
    char, name = found[0], unicodedata.name(found[0], "")
    if greek := re.fullmatch(r"GREEK SMALL LETTER ([A-Z]+)", name.replace("LAMDA", "LAMBDA")):
        return "o" if greek[1] == "OMICRON" else f"$\\{greek[1].lower()}$"
    parts = unicodedata.normalize("NFD", char)
    if parts[0].isascii() and parts[1:] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return char if char in "ßæÆøØłŁ–—‘’“”…°" else f"\\emixchar{{{char}}}{{{ord(char):04X}}}"  # noqa: RUF001


def _latex_text(text: str) -> str:
    return re.sub(r"[^\x00-\x7f]", _latex_character, printable(text).translate(_LATEX_ESCAPES))


_LATEX = Markup(_latex_text, r"\textbf{{{}}}", r"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{}\\\footnotesize{}\end{{tabular}}")


_LATEX_LINES_A_PAGE = 36
# LaTeX gives up when too many floats wait for a page.
_LATEX_FLOATS_AT_ONCE = 16


def _latex_floats(table: Table, label: str) -> Iterator[str]:
    """A float can't break across pages, and would lose its last rows, so a long table becomes several."""
    header, *rows = (" & ".join(_LATEX.cells(table, row)) for row in [table.header, *table.rows])
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    rows_a_page = _LATEX_LINES_A_PAGE // (2 if any(r"\\" in row for row in rows) else 1)
    for start in range(0, max(len(rows), 1), rows_a_page):
        caption = f"{table.title}{', continued' * bool(start)}. {table.note}"
        lines = [r"\begin{table}[htbp]", r"\centering", f"\\caption{{{_latex_text(caption)}}}"]
        lines += [] if start else [f"\\label{{{label}}}"]
        lines += [r"\begin{adjustbox}{max width=\linewidth}", f"\\begin{{tabular}}{{{columns}}}", r"\toprule"]
        lines += [rf"{header} \\", r"\midrule", *(rf"{row} \\" for row in rows[start : start + rows_a_page])]
        yield "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"])


def as_latex(parts: Sequence[Part]) -> str:
    """Tables to `\\input` into a paper."""
    floats, seen = list[str](), Counter[str]()
    for table in (part for part in parts if isinstance(part, Table)):
        name = "-".join(re.findall("[a-z0-9]+", table.title.partition(":")[0].lower())) or "table"
        seen[name] += 1
        floats += _latex_floats(table, f"tab:{name}" + (f"-{seen[name]}" if seen[name] > 1 else ""))
    paged = [text + "\n\\clearpage" * (n % _LATEX_FLOATS_AT_ONCE == 0) for n, text in enumerate(floats, 1)]
    return "\n\n".join([_LATEX_PREAMBLE, *paged]) + "\n"
