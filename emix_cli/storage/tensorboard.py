"""A run's metrics as TensorBoard event files."""

import time
from pathlib import Path

from emix_cli.storage.folder import Row


class EventLog:
    def __init__(self, folder: Path, earlier: list[Row]) -> None:
        from tensorboardX.event_file_writer import EventsWriter

        folder.mkdir(exist_ok=True)
        # A killed run may have logged past its snapshot, so a resumed one writes its history afresh.
        for stale in folder.glob("events.out.tfevents.*"):
            stale.unlink()
        # Absolute, since tensorboardX reads a prefix such as "s3:" as a remote address.
        # Its SummaryWriter writes in a thread, whose death on a full disk would hang the run.
        self.writer = EventsWriter(str(folder.resolve() / "events"))
        for row in earlier:
            self.add(row)

    def add(self, row: Row) -> None:
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.summary import scalar

        for name, value in row.items():
            if name != "step" and value is not None:
                self.writer.write_event(Event(wall_time=time.time(), step=row["step"], summary=scalar(name, value)))
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()
