import json
import struct
import sys
from contextlib import closing
from pathlib import Path

import pytest

import emix_cli
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import read_tests
from emix_cli.storage.tensorboard import EventLog
from emix_cli.storage.wandb import WandbLog
from tests.support import TINY, spec_of, stop_halfway


def test_a_callback_gets_each_row_once_and_may_stop_the_run():
    rows = []

    def stop_after_two(row):
        rows.append(row)
        if len(rows) == 2:
            raise LookupError("enough")

    with pytest.raises(LookupError, match="enough"):
        emix_cli.train(spec_of(**TINY), "run", callback=stop_after_two)
    emix_cli.resume("run", callback=rows.append)
    assert len(rows) > 2 and rows == read_tests(RunFolder(Path("run")))


def records_in(path):
    """A .wandb file is a LevelDB log: after its header, pieces of records that each stay within a block."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, pieces, block = path.read_bytes(), 7, b"", 32768
    while place + 7 <= len(content):
        _, size, kind = struct.unpack_from("<IHB", content, place)
        pieces, place = pieces + content[place + 7 : place + 7 + size], place + 7 + size
        place += -place % block if -place % block < 7 else 0
        if kind in (1, 4):
            yield Record.FromString(pieces)
            pieces = b""


@pytest.fixture
def wandb(monkeypatch):
    import wandb

    for name in "CONFIG", "CACHE", "DATA":
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(Path("home").resolve()))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_MODE", "offline")
    yield wandb
    wandb.teardown()


def test_wandb_gets_every_row_once_in_one_run_and_no_command_line(monkeypatch, emix, wandb):
    monkeypatch.setattr(sys, "argv", ["my_script.py", "--token=very-secret-word"])
    spec = spec_of(**TINY, use_wandb=True, wandb_mode="offline", wandb_project="mine")
    stop_halfway(spec, "run")
    result = emix("train", "--resume", "run", "--wandb")
    wandb.teardown()
    assert result.status == 0 and "wandb sync" in result.err
    records = [record for path in sorted(Path("run").glob("wandb/offline-*/*.wandb")) for record in records_in(path)]
    assert len({(r.run.run_id, r.run.project) for r in records if r.run.project == "mine"}) == 1
    assert [record.exit.exit_code for record in records if record.HasField("exit")] == [255, 0]
    logged = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
        for record in records
        if record.HasField("history")
    ]
    expected = [(row["step"], row["mean_return"]) for row in read_tests(RunFolder(Path("run")))]
    assert [(row["_step"], row["mean_return"]) for row in logged] == expected
    assert not any(b"very-secret-word" in path.read_bytes() for path in Path("run").rglob("*") if path.is_file())


def logged(folder, **settings):
    """What the client wrote of a run: its id, group, name and sweep."""
    (folder := RunFolder(Path(folder))).path.mkdir(exist_ok=True)
    with WandbLog(folder, spec_of(**settings, wandb=True), []):
        pass
    run = next(r.run for r in records_in(max(folder.path.glob("wandb/offline-*/*.wandb"))) if r.HasField("run"))
    assert json.loads(folder.wandb_run.read_text())["id"] == run.run_id
    return run


def test_each_variant_has_its_group_and_each_run_its_name(wandb):
    variants = [{}, {"learning_rate": 0.1}, {"preset": "paper"}, {"env_args": {"reward_sparse": True}}]
    runs = [logged(f"run{n}", **settings) for n, settings in enumerate([*variants, {"seed": 1}])]
    assert len({run.run_group for run in runs}) == 4 and runs[0].run_group == runs[-1].run_group
    assert len({run.display_name for run in runs}) == 5 and "learning_rate=0.1" in runs[1].display_name


def test_under_an_agent_one_run_has_its_id_and_the_others_their_own(monkeypatch, wandb):
    monkeypatch.setenv("WANDB_SWEEP_ID", "search")
    monkeypatch.setenv("WANDB_RUN_ID", "trial1")
    runs = [logged(f"run{seed}", seed=seed) for seed in range(3)]
    assert [run.sweep_id for run in runs] == ["search", "", ""]
    assert runs[0].run_id == "trial1" and len({run.run_id for run in runs}) == 3
    wandb.teardown()
    monkeypatch.setenv("WANDB_RUN_ID", "trial2")
    assert [logged(f"run{seed}", seed=seed).run_id for seed in (0, 1)] == [run.run_id for run in runs[:2]]


def test_a_crashed_run_has_failed(wandb):
    with pytest.raises(ZeroDivisionError):
        emix_cli.train(spec_of(**TINY, wandb=True), "run", callback=lambda row: row["step"] and 1 / 0)
    [path] = Path("run").glob("wandb/offline-*/*.wandb")
    assert [record.exit.exit_code for record in records_in(path) if record.HasField("exit")] == [1]


def test_a_full_disk_reaches_the_run_from_tensorboard(monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    with closing(EventLog(Path("events"), [])) as log, monkeypatch.context() as patch:
        patch.setattr("tensorboardX.record_writer.RecordWriter.write", disk_full)
        with pytest.raises(OSError, match="No space"):
            log.add({"step": 0, "loss": 1.0})
