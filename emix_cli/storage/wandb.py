"""A run's metrics in Weights & Biases."""

import json
import secrets
from contextlib import suppress
from typing import Any

from emix_cli.errors import EmixError
from emix_cli.files import write_atomically
from emix_cli.spec.run_spec import RunSpec
from emix_cli.status import note
from emix_cli.storage.folder import Row, RunFolder

# The client would otherwise send the command line, which may hold a secret, and the user's code and terminal.
PRIVATE: dict[str, Any] = {"x_disable_meta": True, "disable_git": True, "save_code": False, "console": "off"}


def _kept(folder: RunFolder) -> Row:
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(folder.wandb_run.read_bytes())
        return {"id": str(kept["id"]), "step": int(kept["step"])}
    return {"id": secrets.token_hex(8), "step": -1}


class WandbLog:
    """The folder keeps the run's id and its last step there, so that a resumed run goes on where that one ended."""

    def __init__(self, folder: RunFolder, spec: RunSpec, earlier: list[Row]) -> None:
        import wandb

        self._folder, self._state = folder, _kept(folder)
        name = f"{spec.method_title} on {spec.task.title} ({spec.backend})"
        try:
            self._run = wandb.init(
                id=self._state["id"],
                resume="allow",
                # Any run that the user's own code has open stays theirs.
                reinit="create_new",
                dir=str(folder.path.resolve()),
                project=spec.wandb_project,
                entity=spec.wandb_team,
                mode=spec.wandb_mode,
                group=name,
                name=f"{name}, seed {spec.seed}",
                settings=wandb.Settings(silent=True, **PRIVATE),
            )
        except wandb.Error as error:
            remedy = "Run 'wandb login', or log to the run's folder with --set wandb_mode=offline"
            raise EmixError(f"Weights & Biases can't be started: {str(error).rstrip('.')}. {remedy}") from None
        self._run.config.update(spec.flat(), allow_val_change=True)
        self._keep()
        place = f"{folder.path / 'wandb'}, for 'wandb sync'" if self._run.offline else self._run.url
        note(f"Weights & Biases logs to {place}.")
        for row in earlier:
            self.add(row)

    def _keep(self) -> None:
        write_atomically(self._folder.wandb_run, json.dumps(self._state).encode())

    def add(self, row: Row) -> None:
        """A killed run may repeat steps that were sent already."""
        if row["step"] > self._state["step"]:
            values = {name: value for name, value in row.items() if value is not None}
            self._run.log(values, step=row["step"], commit=True)
            self._state["step"] = row["step"]
            self._keep()

    def close(self) -> None:
        self._run.finish()
