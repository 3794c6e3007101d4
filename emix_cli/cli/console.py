"""Results go to standard output, progress and errors to standard error. Users' text is never markup."""

from rich.console import Console

from emix_cli.errors import printable

results = Console(markup=False, highlight=False, emoji=False)
notices = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str) -> None:
    results.print(printable(text), soft_wrap=True)


def notify(text: str, style: str | None = None) -> None:
    notices.print(printable(text), style=style, soft_wrap=True)
