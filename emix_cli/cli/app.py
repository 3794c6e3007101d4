"""The `emix` command. Commands import torch and numba only when they have work to do."""

import sys
from typing import Annotated

import typer

from emix_cli import __version__
from emix_cli.cli.check import check
from emix_cli.cli.console import notify, say
from emix_cli.cli.doctor import doctor
from emix_cli.cli.evaluate import evaluate
from emix_cli.cli.export_agent import export_agent
from emix_cli.cli.import_agent import import_agent
from emix_cli.cli.maps import maps
from emix_cli.cli.replay import replay
from emix_cli.cli.report import report
from emix_cli.cli.sweep import sweep
from emix_cli.cli.train import train
from emix_cli.errors import EmixError, UsageError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(train)
app.command()(evaluate)
app.command()(replay)
app.command()(sweep)
app.command()(report)
app.command()(check)
app.command("import")(import_agent)
app.command("export")(export_agent)
app.command()(maps)
app.command()(doctor)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Train, evaluate and watch EMIX and its baselines on cooperative multi-agent tasks."""
    if version:
        say(f"emix {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise UsageError("name a command; 'emix --help' lists them")


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status. Every refusal is one line."""
    try:
        return int(app(arguments, prog_name="emix", standalone_mode=False) or 0)
    except _PARSER_ERROR as error:
        status, message = 2, " ".join(error.format_message().split())
    except EmixError as error:
        status, message = 2 if isinstance(error, UsageError) else 1, str(error)
    except OSError as error:
        status, message = 1, f"{error.filename}: {error.strerror}" if error.filename else str(error)
    notify(f"error: {message}", "red")
    return status


# Typer exports this class only through its subclass.
_PARSER_ERROR: type[typer.BadParameter] = typer.BadParameter.__base__  # type: ignore[assignment]


def main() -> None:
    sys.exit(run(sys.argv[1:]))
