import os
import subprocess
import sys
from pathlib import Path

import pytest

from emix_cli.base import files
from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.outputs import Output
from emix_cli.storage.folder import RunFolder, link_latest


@pytest.mark.parametrize(("refusals", "on_windows"), [(2, True), (1000, True), (1, False)])
def test_a_reader_that_blocks_a_rename_ends_no_run(monkeypatch, refusals, on_windows):
    path, replace, tries = Path("metrics.jsonl"), Path.replace, []
    path.write_text("a longer, older text")

    def blocked(source, target):
        tries.append(source)
        if len(tries) <= refusals:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", blocked)
    monkeypatch.setattr(files, "READERS_BLOCK_RENAMES", on_windows)
    monkeypatch.setattr(files, "SECONDS_BETWEEN_TRIES", 0)
    if on_windows:
        files.write_atomically(path, b"new")
    else:
        with pytest.raises(EmixError, match="Access is denied"):
            files.write_atomically(path, b"new")
    assert path.read_text() == ("new" if on_windows else "a longer, older text") and list(Path().iterdir()) == [path]


def names():
    return {path.name for path in Path().iterdir()}


def test_two_writers_of_one_file_never_mix():
    path = Path("a")
    with files.writing_atomically(path) as slow:
        slow.write(b"slow")
        files.write_atomically(path, b"quick")
        assert path.read_bytes() == b"quick"
    assert path.read_bytes() == b"slow" and names() == {"a"}


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("is_precious", [False, True])
def test_an_output_is_refused_to_a_second_command_before_its_work(force, is_precious):
    first = Output(Path("a"), force, is_precious=is_precious)
    files.write_atomically(Path("b"), b"")
    with pytest.raises(UsageError, match="another command is writing"):
        Output(Path("a").absolute(), force, is_precious=is_precious)
    first.write(b"first")
    assert Path("a").read_bytes() == b"first"
    Output(Path("a"), force=True)
    assert names() - {".emix-made"} == {"a", "b"}


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_after_the_last_check_is_not_replaced(monkeypatch, has_links):
    def refuse(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    Output(Path("free"), False, is_precious=True).write(b"ours")
    monkeypatch.setattr("os.fsync", lambda _: Path("a").write_text("theirs"))
    with pytest.raises(UsageError, match="a appeared"):
        Output(Path("a"), False, is_precious=True).write(b"ours")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"free": "ours", "a": "theirs"}


WRITER = """
import pathlib, sys
from emix_cli.base.outputs import Output
with Output(pathlib.Path("a"), False, is_precious=True).writing():
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("next_name", ["a", "b"])
def test_the_next_writer_clears_the_litter_of_a_killed_one_only(next_name):
    with subprocess.Popen([sys.executable, "-c", WRITER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        at_work = names()
        files.write_atomically(Path("c"), b"")
        assert names() == at_work | {"c"} and any(name.endswith(".partial") for name in at_work)
        writer.kill()
    Output(Path(next_name), False, is_precious=True).write(b"")
    assert names() == {next_name, "c"}


def test_a_missing_folder_is_not_made():
    with pytest.raises(EmixError, match="can't write"):
        files.write_atomically(Path("gone/a"), b"")
    assert not names()


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_the_latest_link_replaces_no_file_that_appears_meanwhile(monkeypatch):
    monkeypatch.setattr("emix_cli.storage.folder.note_as_made", lambda _: Path("ckpt.pt").write_text("theirs"))
    assert not link_latest(RunFolder(Path("run")))
    assert names() == {"ckpt.pt"} and Path("ckpt.pt").read_text() == "theirs"
