"""`emix import`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emix_cli.base.errors import UsageError, command
from emix_cli.base.outputs import Output
from emix_cli.cli.console import say
from emix_cli.cli.options import Env, Force, given


def import_agent(
    file: Annotated[Path, Argument(help="PyMARL's agent.th under any suffix, an .npz of it, or a model's folder.")],
    out: Annotated[Path, Option(metavar="CKPT", help="The checkpoint to write.")],
    map_name: Annotated[str | None, Option("--map", metavar="TASK", help="The map that it was trained on.")] = None,
    env: Env = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A task's setting, or obs_last_action=false.")
    ] = None,
    force: Force = False,
) -> None:
    """Turn an agent of PyMARL, PyMARL2 or EPyMARL into a checkpoint. No code in the file is run."""
    from emix_cli.spec.layers import merge_layers, parse_assignments

    if not (task := given(map=map_name, env=env)):
        raise UsageError("name the task that it was trained on, with --map or --env")
    merge_layers(task)
    # This refuses a bad name before torch is imported.
    Output(out, force, file, is_precious=True)

    from emix_cli.storage import pymarl

    output = Output(out, force, file := pymarl.find_agent(file), is_precious=True)
    output.write(pymarl.import_agent(file, task, parse_assignments(assignments or [])).as_bytes())
    say(f"Wrote {out}. Next:")
    say("  " + command("evaluate", out, *(["--env", env] if env else [])))
