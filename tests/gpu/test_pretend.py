"""CUDA's rules about devices, on a CPU."""

import pytest
import torch

import emix_cli
from emix_cli.networks.operations import plain_torch
from emix_cli.storage.checkpoint import load_checkpoint
from tests.gpu import plugins
from tests.methods.test_graphs import ReadsBack
from tests.pretend_gpu import GpusWithGraphs
from tests.support import EXAMPLES, TINY, spec_of, stop_halfway

SHORT = TINY | {"steps": 600, "updates_per_episode": 0.5, "hidden_size": 8, "optimiser": "rmsprop"}


@pytest.fixture(autouse=True)
def plain_layers():
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        yield


@pytest.mark.parametrize(
    ("method", "keeps_its_graph"),
    [
        (plugins.Ucb, True),
        (plugins.RecordsValue, True),
        (plugins.PlainTensors, True),
        (plugins.Undeclared, False),
        *((example, True) for example in ("messages:MessageQmix", "maven:Maven")),
        (plugins.Weighs, True),
        ("emix", True),
    ],
)
def test_a_method_trains_and_resumes_on_the_second_gpu_to_the_same_weights(
    monkeypatch, recwarn, method, keeps_its_graph
):
    monkeypatch.syspath_prepend(EXAMPLES)
    with plain_torch():
        on_the_cpu = load_checkpoint(emix_cli.train(spec_of(algo=method, **SHORT), "cpu"))
        with (gpus := GpusWithGraphs()).installed():
            stop_halfway(spec_of(algo=method, **SHORT | {"device": "cuda:1"}), "gpu")
            folder = emix_cli.resume("gpu", algo=method)
    notes = [str(warning.message) for warning in recwarn if "CUDA graph" in str(warning.message)]
    assert (notes, gpus.replays > 0) == ([], keeps_its_graph)
    torch.testing.assert_close(load_checkpoint(folder).networks, on_the_cpu.networks, rtol=0, atol=2e-3)


def test_a_failed_capture_leaves_the_generator_usable():
    with (gpus := GpusWithGraphs()).installed(), pytest.warns(UserWarning, match="without a CUDA graph"):
        gpus.generators[1].is_capturing = True
        emix_cli.train(spec_of(algo=ReadsBack, **SHORT | {"device": "cuda:1"}), "run")
    assert not gpus.generators[1].is_capturing
