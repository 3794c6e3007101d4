"""A run's metrics as TensorBoard event files."""

from pathlib import Path

from emix_cli.storage.folder import Row


class EventLog:
    def __init__(self, folder: Path, earlier: list[Row]) -> None:
        from tensorboardX import SummaryWriter

        # A killed run may have logged past its snapshot, so a resumed one writes its history afresh.
        for stale in folder.glob("events.out.tfevents.*"):
            stale.unlink()
        # Absolute, since tensorboardX reads a prefix such as "s3:" as a remote address.
        self.writer = SummaryWriter(str(folder.resolve()), flush_secs=10)
        for row in earlier:
            self.add(row)

    def add(self, row: Row) -> None:
        for name, value in row.items():
            if name != "step" and value is not None:
                self.writer.add_scalar(name, value, row["step"])

    def close(self) -> None:
        self.writer.close()
