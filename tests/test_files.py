from pathlib import Path

import pytest

from emix_cli import files
from emix_cli.errors import EmixError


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
