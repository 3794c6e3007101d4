import copy
import io
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import pytest

from emix_cli.cli.app import run
from emix_cli.evaluation import surprise
from emix_cli.render.curve import draw_curve
from emix_cli.spec.presets import PRESET_NAMES, read_preset
from emix_cli.training.hardware import use_threads
from tests.rough_job import ROUGH
from tests.support import TINY, spec_of, train


@pytest.fixture(autouse=True)
def one_thread_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("COLUMNS", "120")
    use_threads(1)


@pytest.fixture(scope="session", autouse=True)
def rough_surprise():
    """Fitting the real model takes seconds, for every score of every report. Most tests need only some model."""
    real = {name: getattr(surprise, name) for name in ROUGH}
    with mock.patch.multiple(surprise, **ROUGH), mock.patch("emix_cli.sweep.local.JOB_MODULE", "tests.rough_job"):
        yield real


@pytest.fixture(scope="module")
def real_surprise(rough_surprise):
    with mock.patch.multiple(surprise, **rough_surprise):
        yield


@pytest.fixture(scope="session", autouse=True)
def no_curves():
    """Drawing its curve takes longer than the rest of a tiny run."""
    with mock.patch("emix_cli.training.loop.draw_curve", lambda *_: None):
        yield


@pytest.fixture
def real_curves(monkeypatch):
    monkeypatch.setattr("emix_cli.training.loop.draw_curve", draw_curve)


@pytest.fixture
def jobs_in_this_process(monkeypatch):
    """For tests of what a sweep stores. A process of its own would cost each job seconds of importing."""

    def start(launcher, slot, run):
        status = int(not run.job(launcher.episodes, threads=1).run())
        return SimpleNamespace(poll=lambda: status, wait=lambda: status, stdin=io.BytesIO())

    monkeypatch.setattr("emix_cli.sweep.local.LocalLauncher._start", start)


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def emix(capfd):
    """Runs a command line in this process."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return Result(status, *capfd.readouterr())

    return call


@pytest.fixture
def refused(emix):
    """Runs a command line that must be refused, and gives its one line."""

    def call(*arguments, status=2):
        result = emix(*arguments)
        # Whatever is slow says that it is under way.
        lines = [line for line in result.err.splitlines(keepends=True) if not line.endswith("…\n")]
        assert (result.status, result.out, len(lines)) == (status, "", 1), result
        return lines[0]

    return call


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run of EMIX on 3m. Tests must not change it."""
    return train(spec_of(**TINY, threads=1), tmp_path_factory.mktemp("tiny") / "run")


@pytest.fixture
def presets(monkeypatch):
    """Copies of the presets, which a test may retune."""
    copies = {name: copy.deepcopy(read_preset(name)) for name in PRESET_NAMES}
    monkeypatch.setattr("emix_cli.spec.layers.read_preset", copies.get)
    return copies
