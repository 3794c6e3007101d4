"""A run's metrics in Weights & Biases."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from emix_cli.base.errors import EmixError
from emix_cli.base.files import write_atomically
from emix_cli.base.status import note
from emix_cli.spec.origin import as_assignments, task_options, varied_settings
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import Row, RunFolder

# The client would otherwise send the command line, which may hold a secret, and the user's code and terminal.
PRIVATE: dict[str, Any] = {"x_disable_meta": True, "disable_git": True, "save_code": False, "console": "off"}
LONGEST_GROUP = 100
# The client's own exit code for a Ctrl-C.
STOPPED = 255


def _kept(folder: RunFolder) -> Row | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(folder.wandb_run.read_bytes())
        return {"id": str(kept["id"]), "step": int(kept["step"])}
    return None


def _group_of(spec: RunSpec) -> str:
    """Runs share one if they differ only in their seeds. A digest keeps apart what the words don't."""
    flat = spec.flat()
    words = [f"{spec.method_title} on {spec.task.title} ({spec.backend})", spec.origin.configuration]
    words += [*[spec.preset] * (spec.preset != "fast"), *as_assignments(task_options(flat) | varied_settings(flat))]
    group, unsaid = ", ".join(filter(None, words)), [flat.get("scenario"), spec.own_code, spec.origin.made_from]
    if len(group) <= LONGEST_GROUP and not any(unsaid):
        return group
    return f"{group[:LONGEST_GROUP]}, {hashlib.sha256(json.dumps([group, unsaid]).encode()).hexdigest()[:8]}"


def _claim_agents_id() -> str | None:
    """An agent of W&B gives one id to all that it starts. The first run to leave a mark for it reports to the agent."""
    import wandb

    given = os.environ.get("WANDB_RUN_ID")
    if given and _is_under_an_agent() and not (wandb.run and wandb.run.id == given):
        marks = Path(os.environ.get("WANDB_DIR", ""), "wandb", "emix")
        with suppress(OSError):
            marks.mkdir(parents=True, exist_ok=True)
            (marks / given).touch(exist_ok=False)
            return given
    return None


def _is_under_an_agent() -> bool:
    return bool(os.environ.get("WANDB_SWEEP_ID") or os.environ.get("WANDB_LAUNCH"))


@contextmanager
def _keeping_its_id(run_id: str) -> Iterator[None]:
    """Under an agent, the client drops the id and the project that it is asked for."""
    import wandb

    if not _is_under_an_agent() or run_id == os.environ.get("WANDB_RUN_ID"):
        yield
        return
    client = wandb.setup().settings
    before, client.sweep_id, client.launch = (client.sweep_id, client.launch), None, False
    try:
        yield
    finally:
        client.sweep_id, client.launch = before


class WandbLog:
    """The folder keeps the run's id and its last step there, so that a resumed run goes on where that one ended."""

    def __init__(self, folder: RunFolder, spec: RunSpec, earlier: list[Row]) -> None:
        self._folder, self._spec, self._earlier = folder, spec, earlier
        self._state = _kept(folder) or {"id": _claim_agents_id() or secrets.token_hex(8), "step": -1}

    def _start(self) -> Any:
        import wandb

        spec, run_id, group = self._spec, self._state["id"], _group_of(self._spec)
        try:
            with _keeping_its_id(run_id):
                return wandb.init(
                    id=run_id,
                    resume="allow",
                    # Any run that the user's own code has open stays theirs.
                    reinit="create_new",
                    dir=str(self._folder.path.resolve()),
                    project=spec.wandb_project,
                    entity=spec.wandb_team,
                    mode=spec.wandb_mode,
                    group=group,
                    name=f"{group}, seed {spec.seed} ({run_id[-4:]})",
                    settings=wandb.Settings(silent=True, **PRIVATE),
                )
        except wandb.Error as error:
            remedy = "Run 'wandb login', or log to the run's folder with --set wandb_mode=offline"
            raise EmixError(f"Weights & Biases can't be started: {str(error).rstrip('.')}. {remedy}") from None

    def __enter__(self) -> Self:
        self._run = self._start()
        try:
            if self._run.id != self._state["id"]:
                self._state = {"id": self._run.id, "step": -1}
            self._keep()
            self._run.config.update(self._spec.flat(), allow_val_change=True)
            place = f"{self._folder.path / 'wandb'}, for 'wandb sync'" if self._run.offline else self._run.url
            note(f"Weights & Biases logs to {place}.")
            for row in self._earlier:
                self.add(row)
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._run.finish(exit_code=STOPPED if isinstance(error, KeyboardInterrupt) else int(error is not None))

    def _keep(self) -> None:
        write_atomically(self._folder.wandb_run, json.dumps(self._state).encode())

    def add(self, row: Row) -> None:
        """A killed run may repeat steps that were sent already."""
        if row["step"] > self._state["step"]:
            values = {name: value for name, value in row.items() if value is not None}
            self._run.log(values, step=row["step"], commit=True)
            self._state["step"] = row["step"]
            self._keep()
