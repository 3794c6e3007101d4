"""The GPU path. `pytest tests/gpu -s` also prints its speed beside the plain learner's."""

from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

import emix_cli
from benchmarks.printing import heading, row
from benchmarks.speed import UPDATE_MAPS, interleaved, played_episodes, seconds_per_step, trainer_of
from benchmarks.wide import wide_trainer
from emix_cli.experience.batch import Batch
from emix_cli.storage.checkpoint import load_checkpoint
from tests.methods.test_against_oracle import assert_same_update
from tests.plain_learner import PlainLearner, pad
from tests.support import (
    CPU,
    PLAYING_METHODS,
    Q_METHODS,
    TINY,
    learner_of,
    random_episodes,
    refreshing_every,
    spec_of,
    stop_halfway,
    stored,
    train,
    unsettle,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
CUDA = torch.device("cuda")


@pytest.fixture
def full_precision():
    """cuDNN's recurrence may otherwise round to TensorFloat-32."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def resident_batch(learner, episodes, device):
    return Batch(
        stored(episodes, device),
        learner.replay(learner.settings).skip_dead_agents,
        device,
    )


@pytest.mark.parametrize("algo", Q_METHODS)
def test_an_update_agrees_with_the_oracle(algo, full_precision):
    assert_same_update(algo, device=CUDA, tolerance=1e-4)


@pytest.mark.parametrize("algo", PLAYING_METHODS)
def test_an_update_agrees_with_the_cpus(algo, full_precision):
    learners = [unsettle(learner_of(algo, device=device)) for device in (CPU, CUDA)]
    figures = [
        ours.learn(resident_batch(ours, random_episodes(), next(ours.parameters()).device), 0) for ours in learners
    ]
    torch.testing.assert_close(*figures, check_device=False, rtol=1e-3, atol=1e-4)
    gradients = [[weight.grad for weight in learner.agent.parameters()] for learner in learners]
    torch.testing.assert_close(*gradients, check_device=False, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("algo", PLAYING_METHODS)
def test_an_update_never_makes_the_host_wait(algo):
    learner = learner_of(algo, device=CUDA, **refreshing_every(1, algo))
    learner.learn(resident_batch(learner, random_episodes(), CUDA), 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        figures = learner.learn(resident_batch(learner, random_episodes(), CUDA), 0)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert figures["loss"].is_cuda and figures["loss"].isfinite()


@pytest.mark.parametrize("algo", Q_METHODS)
def test_training_replays_graphs_that_pass_their_checks(algo):
    trainer = trainer_of(CUDA, algo=algo)
    while trainer.updates < 40:
        trainer.play_and_learn()
    assert trainer.updater.graphs.failure is None and trainer.updater.graphs.replays > 20


@pytest.mark.parametrize("algo", ["emix", "pqn", "mappo"])
@pytest.mark.parametrize("agent", ["gru", "set"])
def test_a_wide_round_replays_its_graphs_and_waits_only_for_its_groups(algo, agent, monkeypatch, recwarn):
    trainer = wide_trainer(CUDA, algo=algo, agent=agent, envs=256)
    for _ in range(3):
        trainer.advance(nullcontext)
    replays = trainer.updater.graphs.replays
    monkeypatch.setattr(trainer.updater, "read", lambda *_: None)
    # This forbids every wait but those for an event.
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.advance(nullcontext)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.updater.graphs.failure is None and trainer.updater.graphs.replays > replays
    assert not [note for note in recwarn if "CUDA graph" in str(note.message)]


def test_a_wide_run_resumes_on_cuda():
    spec = spec_of(preset="wide", device="cuda", envs=64, steps=20_000, test_episodes=4)
    stop_halfway(spec, "halves")
    folders = emix_cli.train(spec, "whole"), emix_cli.resume("halves")
    # A resumed run captures its graphs again, so a few of its updates are eager and may round otherwise.
    torch.testing.assert_close(*(load_checkpoint(folder).networks for folder in folders), rtol=0, atol=1e-3)


def test_every_device_agrees_with_one_thread(emix):
    result = emix("doctor", "--benchmark")
    assert result.status == 0 and "with graphs" in result.out and "without a CUDA graph" not in result.err, result


def test_a_default_run_learns_on_cuda():
    folder = emix_cli.train(spec_of(device="cuda"), "run")
    assert torch.cuda.get_device_name() in (folder / "provenance.json").read_text()
    assert emix_cli.evaluate(folder, 256).win_rate >= 0.85


@pytest.mark.parametrize(("source", "target"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_checkpoints_and_runs_move_between_devices(source, target):
    folder = train(spec_of(**TINY | {"device": source, "keep_replay": True}), Path("run"))
    there, here = (emix_cli.evaluate(folder.latest, 64, device=device).mean_return for device in (source, target))
    assert here == pytest.approx(there, abs=0.5)
    emix_cli.resume(folder.path, device=target, steps=800)
    assert torch.load(folder.latest, weights_only=True)["step"] >= 800


def test_print_speeds():
    heading("Map", "Update, ms", "Plain learner on the GPU, ms", "Speed-up", "Steps/s on the GPU", "On the CPU")
    for name in UPDATE_MAPS:
        shapes, episodes = played_episodes(name)
        learner = learner_of("qmix", shapes, device=CUDA, preset="paper")
        plain, padded = PlainLearner(learner, "qmix"), pad(episodes, CUDA)
        resident = stored(episodes, CUDA)
        ours, theirs = interleaved(
            lambda tuned=learner, kept=resident: tuned.learn(Batch(kept, False, CUDA), 0)["loss"].item(),
            lambda slow=plain, batch=padded: slow.update(batch).item(),
        )
        trainers = [trainer_of(device, map=name) for device in (CUDA, CPU)]
        rates = [1 / [seconds_per_step(trainer, 5) for _ in range(2)][-1] for trainer in trainers]
        row(name, f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{theirs / ours:.1f}", *(f"{r:,.0f}" for r in rates))
        assert trainers[0].store.device == CUDA and trainers[0].updates > 0
