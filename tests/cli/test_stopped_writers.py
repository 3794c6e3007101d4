"""Commands in processes of their own, under a rival, a full disk and a signal."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import wait_until

resource = pytest.importorskip("resource")

# It stands in for a command that writes, and does what the test asks in the middle.
COMMAND = """
import hashlib, os, pathlib, signal, time
import emix_cli.cli.app as app, emix_cli.__main__ as process
from emix_cli.base.outputs import Output

class Swallows:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def run(_):
    with Output(pathlib.Path("a"), False).writing():
        print(flush=True)
        {}
        for _ in range(3000):
            time.sleep(0.01)
    return 0

app.run = run
process.main()
"""


def start(*words, **options):
    return subprocess.Popen(
        [sys.executable, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    )


def ending(process):
    complaint = process.communicate(timeout=300)[1].decode()
    return (
        process.returncode,
        [line for line in complaint.splitlines() if not line.endswith("…")],
        list(Path().iterdir()),
    )


@pytest.mark.parametrize(
    ("middle", "name"),
    [
        *((f"signal.raise_signal(signal.{name})", name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1")),
        ("Swallows()", "SIGINT"),
        ("exec('try: signal.raise_signal(signal.SIGTERM)\\nexcept BaseException: pass')", "SIGTERM"),
        ("__import__('stops')", "SIGTERM"),
    ],
)
def test_a_signal_stops_any_command_and_leaves_nothing(tmp_path_factory, middle, name):
    (modules := tmp_path_factory.mktemp("modules")).joinpath("stops.py").write_text(
        "import signal; signal.raise_signal(15)"
    )
    code = f"import sys; sys.path.append({str(modules)!r})" + COMMAND.format(middle)
    assert ending(start("-c", code)) == (128 + signal.Signals[name], [], [])


def test_a_second_ctrl_c_leaves_nothing():
    process = start("-c", COMMAND.format("hashlib.pbkdf2_hmac('sha256', b'', b'', 2 * 10**9)"))
    process.stdout.readline()
    for _ in range(2):
        assert not wait_until(process.poll, 0.5)
        process.send_signal(signal.SIGINT)
    assert ending(process) == (130, ["Stopped at once. What was saved earlier stays."], [])


def test_a_rival_is_refused_and_a_stopped_collect_leaves_nothing(refused, tiny_run):
    line = "collect", tiny_run.path, "--out", "data.h5"
    process = start("-m", "emix_cli", *line, "--episodes", 100_000)
    try:
        assert wait_until(lambda: any(path.stat().st_size > 50_000 for path in Path().glob("*.partial")), 300)
        assert "another command is writing data.h5" in refused(*line, "--force")
    finally:
        process.terminate()
    assert ending(process) == (143, [], [])


def test_collect_on_a_full_disk_names_the_cause(emix, tiny_run):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    line = "collect", tiny_run.path, "--out", "data.h5"
    # What it compiles is cached first, while there is room.
    assert emix(*line, "--episodes", 1).status == 0
    Path("data.h5").unlink()
    process = start("-m", "emix_cli", *line, preexec_fn=small_files)
    assert ending(process) == (1, ["error: can't write data.h5: File too large"], [])
