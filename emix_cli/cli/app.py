"""The `emix` command. Commands import torch and numba only when they have work to do."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from emix_cli import __version__
from emix_cli.base.errors import EmixError, UsageError
from emix_cli.cli.activity import showing_activity
from emix_cli.cli.check import check
from emix_cli.cli.collect import collect
from emix_cli.cli.console import notify, say
from emix_cli.cli.doctor import doctor
from emix_cli.cli.evaluate import evaluate
from emix_cli.cli.export_agent import export_agent
from emix_cli.cli.import_agent import import_agent
from emix_cli.cli.maps import maps
from emix_cli.cli.option_groups import with_groups_spread
from emix_cli.cli.replay import replay
from emix_cli.cli.report import report
from emix_cli.cli.run_script import run_script
from emix_cli.cli.settings import settings
from emix_cli.cli.sweep import sweep
from emix_cli.cli.train import train
from emix_cli.cli.tune import tune

EXAMPLES: dict[str, tuple[Callable[..., None], list[str]]] = {
    "train": (train, ["--map so_many_baneling --beta 0.01", "--map 2s3z --algo qmix --steps 200k --set td_lambda=0.8"]),
    "evaluate": (evaluate, ["ckpt.pt --episodes 32", "ckpt.pt --surprise --action-noise 0.1 --json"]),
    "replay": (
        replay,
        ["ckpt.pt --out video.gif", "ckpt.pt --lost --out battle.html", "ckpt.pt --figure heat --out heat.pdf"],
    ),
    "sweep": (sweep, ["--map 3m,8m --algo emix,qmix --seeds 5 --out study"]),
    "tune": (
        tune,
        ["--map 2s3z --algo qmix,my_file:MyMethod --out tuning", "--map 3m --search beta=0.001..0.1 --out tuning"],
    ),
    "report": (report, ["study --out study/report", "study --obs-noise 0.05,0.1"]),
    "run": (
        run_script,
        [
            "src/main.py --config=qmix --env-config=sc2 with env_args.map_name=3m",
            "--python old/bin/python -u -m lab.train",
        ],
    ),
    "collect": (collect, ["ckpt.pt --episodes 2000 --out data.h5"]),
    "settings": (settings, ["--algo mappo --map protoss_5_vs_5"]),
    "check": (check, ["my_file:MyMethod"]),
    "import": (import_agent, ["agent.th --map 5m_vs_6m --out ckpt.pt"]),
    "export": (export_agent, ["ckpt.pt --out agent.th"]),
    "maps": (maps, ["--json"]),
    "doctor": (doctor, ["--benchmark"]),
}


def _epilog(lines: list[str]) -> str:
    return "\n\n".join([f"Example{'s' * (len(lines) > 1)}:", *(f"emix {line}" for line in lines)])


def _shown(function: Callable[..., None]) -> Callable[..., None]:
    @wraps(function)
    def command(**options: Any) -> None:
        with showing_activity():
            function(**options)

    return command


def _without_types_on_flags(parameters: list[Any]) -> list[Any]:
    """Some releases of typer show a flag as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = " "
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_on_flags(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_on_flags(super().get_params(ctx))


app = typer.Typer(
    cls=_Group,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_epilog([f"{name} {EXAMPLES[name][1][0]}" for name in ("train", "evaluate", "replay")]),
)
for _name, (_function, _examples) in EXAMPLES.items():
    app.command(
        _name,
        cls=_Command,
        epilog=_epilog([f"{_name} {example}" for example in _examples]),
        # Every word after a script's name is the script's.
        context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True}
        if _function is run_script
        else {},
    )(_shown(with_groups_spread(_function)))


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
    except MemoryError:
        status, message = 1, "the machine ran out of memory"
    notify(f"error: {message}", "red")
    return status


# Typer exports this class only through its subclass.
_PARSER_ERROR: type[typer.BadParameter] = typer.BadParameter.__base__  # type: ignore[assignment]


def main() -> None:
    """Without the process's own care of signals and streams, which is in `emix_cli.__main__`."""
    sys.exit(run(sys.argv[1:]))
