import json
import struct
import sys
from pathlib import Path

import pytest

import emix_cli
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import read_tests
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


def test_wandb_gets_every_row_once_in_one_run_and_no_command_line(monkeypatch, emix):
    import wandb

    for name in "CONFIG", "CACHE", "DATA":
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(Path("home").resolve()))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setattr(sys, "argv", ["emix", "env_args.api_key=very-secret-word"])
    spec = spec_of(**TINY, use_wandb=True, wandb_mode="offline", wandb_project="mine")
    try:
        stop_halfway(spec, "run")
        result = emix("train", "--resume", "run", "--wandb")
    finally:
        wandb.teardown()
    assert result.status == 0 and "wandb sync" in result.err
    records = [record for path in sorted(Path("run").glob("wandb/offline-*/*.wandb")) for record in records_in(path)]
    assert len({(r.run.run_id, r.run.project) for r in records if r.run.project == "mine"}) == 1
    logged = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
        for record in records
        if record.HasField("history")
    ]
    expected = [(row["step"], row["mean_return"]) for row in read_tests(RunFolder(Path("run")))]
    assert [(row["_step"], row["mean_return"]) for row in logged] == expected
    assert not any(b"very-secret-word" in path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
