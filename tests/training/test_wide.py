"""Wide training, against the episodes that it stands for, and what it asks of a device."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import emix_cli
from emix_cli.checks.capture import Tape
from emix_cli.experience.batch import Batch
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.experience.window_batch import WindowBatch
from emix_cli.kernels import threads
from emix_cli.networks.operations import plain_torch
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import read_tests
from emix_cli.training.trainer import Trainer
from emix_cli.training.wide import WideTrainer
from tests.device_rules import gpu_of
from tests.gpu import plugins
from tests.methods.test_compiled_play import Scripted
from tests.pretend_gpu import GpusWithGraphs
from tests.support import CPU, EXAMPLES, TINY, collect, spec_of, stop_halfway, unsettle

SMALL = TINY | {"preset": "wide", "window_steps": 8, "hidden_size": 16, "envs": 6, "batch_episodes": 3}
REPLAYING = SMALL | {"updates_per_episode": 0.4, "buffer_episodes": 12, "target_every": 3}
SAME_FIELDS = "obs", "state", "avail", "alive", "actions"


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


def trainer_of(on=CPU, **settings):
    spec = spec_of(**settings)
    return WideTrainer(spec, spec.task.open(spec.envs), on)


def played(rounds, **settings):
    """By weights that never change."""
    trainer = trainer_of(**SMALL | {"epsilon_start": 0.5, "buffer_episodes": 6 * rounds} | settings)
    unsettle(trainer.learner)
    for _ in range(rounds):
        list(trainer.play.round(trainer._way, trainer.stopwatch))
        trainer._count_in()
    return trainer


def later_episodes(trainer, place):
    """Its second and third, played again from their seeds and actions, by the loop that all other training uses."""
    spec, store = trainer.spec, trainer.play.store
    ends = np.flatnonzero(store.rows[:, place, -2]) + 1
    seeds = episode_seeds(spec.seed, Purpose.TRAINING, spec.envs + place, spec.envs + 1)[:: spec.envs]
    scripts = [
        type("Script", (), {"actions": store.actions[first:end, place].numpy(), "steps": end - first - 1})
        for first, end in (ends[:2], ends[1:3])
    ]
    return [episode for episode, _ in collect(spec.task.open(2), Scripted(scripts), seeds, spec.time_limit_is_terminal)]


@pytest.mark.parametrize(
    "settings",
    [
        {"map": "3m", "agent": "gru", "time_limit": "bootstrap"},
        {"map": "3m+5m_vs_6m", "opponent": "kite+focus"},
        {"map": "3m", "agent": "gru", "skip_dead_agents": False, "env_args": {"obs_last_action": True}},
        {"map": "3m", "algo": "messages:MessageQmix"},
        {"map": "3m", "algo": "tests.gpu.plugins:Weighs", "agent": "lstm_agent:LstmAgent"},
    ],
)
@pytest.mark.parametrize("kernels", [nullcontext, plain_torch])
def test_windows_hold_the_episodes_that_were_played_and_give_the_same_outputs(settings, kernels):
    with kernels():
        trainer = played(18, **settings)
        skips, agent = trainer.replay.skip_dead_agents, trainer.learner.agent
        whole, windows = Batch(later_episodes(trainer, 4), skips, CPU), trainer._batch_of(list(range(4, 108, 6)))
        steps = windows.real.nonzero()[5 : 5 + len(whole), 0]
        # The first episode of this place is cut after five steps, and is bootstrapped there.
        assert windows.last[4] and not windows.terminal[4] and not windows.real[5]
        for name in "reward", "terminal", *SAME_FIELDS, *(f"next_{name}" for name in SAME_FIELDS):
            torch.testing.assert_close(getattr(windows, name)[steps], getattr(whole, name), msg=name)
        assert torch.equal(windows.first[steps], whole.first | (steps % 8 == 0))
        assert torch.equal(windows.last[steps], whole.last | (steps % 8 == 7))
        ours, theirs = agent.unroll(windows), agent.unroll(whole)
        torch.testing.assert_close((ours.now[steps], ours.next[steps]), (theirs.now, theirs.next), atol=1e-4, rtol=1e-4)
    filler = ~windows.real
    assert filler.any() and windows.terminal[filler].all() and windows.last[filler].all()
    assert not (windows.alive[filler].any() or windows.next_alive[filler].any() or windows.reward[filler].any())
    everything = trainer._batch_of(list(range(108)))
    assert trainer.step == everything.real.sum() and trainer.episodes == everything._seen.ends[1:].sum() - 6


@pytest.mark.parametrize("settings", [{"agent": "gru"}, {"agent": "set"}, {"normalised_agent": True}, {"agent": "mlp"}])
def test_the_kernels_give_the_gradient_of_the_plain_grid(settings):
    trainer, results = played(6, map="2s3z", algo="qmix", **settings), []
    for kernels in nullcontext, plain_torch:
        with kernels():
            loss = trainer.learner.loss(trainer._batch_of(list(range(1, 36, 2))))
            results.append((loss, torch.autograd.grad(loss, list(trainer.learner.agent.parameters()))))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("settings", [{}, {"preset": "fast", "normalised_agent": False}, {"preset": "fast"}])
def test_pqn_takes_its_targets_from_the_best_values_at_the_time_of_acting(settings):
    if settings:
        spec = spec_of(algo="pqn", envs=4, batch_episodes=4, **settings)
        trainer = Trainer(spec, spec.task.open(4), CPU)
        unsettle(trainer.learner)
        batch = Batch([each.episode for each in trainer.play()()], True, CPU)
    else:
        trainer = trainer_of(**SMALL | {"algo": "pqn"})
        unsettle(trainer.learner)
        list(trainer.play.round(trainer._way, trainer.stopwatch))
        batch = trainer._batch_of(list(range(6)))
    learner, settings = trainer.learner, trainer.spec.learner
    outputs = learner.agent.unroll(batch)
    best, errors = torch.where(batch.next_avail, outputs.next, -torch.inf).amax(2).sum(1), []
    for step in reversed(batch.real.nonzero()[:, 0].tolist()):
        later = best[step] if batch.last[step] else torch.lerp(best[step], errors[-1][0], settings.td_lambda)
        target = batch.reward[step] + settings.discount * later * ~batch.terminal[step]
        errors.append((target, target - outputs.now[step].gather(1, batch.actions[step, :, None]).sum()))
    expected = torch.stack([error for _, error in errors]).square().mean()
    torch.testing.assert_close(learner.loss(batch), expected, rtol=1e-4, atol=1e-5)


def test_exploration_is_legal_and_ppo_gets_the_chances_of_what_it_played():
    trainer = trainer_of(**SMALL | {"algo": "mappo", "envs": 300})
    unsettle(trainer.learner)
    list(trainer.play.round(trainer._way, trainer.stopwatch))
    batch = trainer._batch_of(list(range(300)))
    chances = emix_cli.log_policy(trainer.learner.agent.unroll(batch).now, batch.avail)
    torch.testing.assert_close(batch.recorded["log_probability"], emix_cli.of_actions(chances, batch.actions))
    shares = torch.nn.functional.one_hot(batch.actions, chances.shape[2]).float().mean((0, 1))
    torch.testing.assert_close(shares, chances.exp().mean((0, 1)), atol=0.02, rtol=0)
    greedy = played(10, epsilon_start=0.3, epsilon_end=0.3, envs=40, buffer_episodes=400)
    batch = greedy._batch_of(list(range(400)))
    best = torch.where(batch.avail, greedy.learner.agent.unroll(batch).now, -torch.inf).argmax(2)
    assert emix_cli.of_actions(batch.avail, batch.actions).all()
    expected = 0.3 * (1 - 1 / batch.avail.sum(2))[batch.alive].mean()
    assert (best != batch.actions)[batch.alive].float().mean() == pytest.approx(float(expected), abs=0.02)


@pytest.mark.parametrize(
    "settings",
    [
        REPLAYING | {"steps": 1500, "opponent": "mixed", "standardise_rewards": True},
        REPLAYING | {"steps": 3000, "map": "predator_prey", "algo": "vdn", "updates_per_episode": 0.1},
        SMALL | {"algo": "mappo"},
        SMALL | {"algo": "pqn", "map": "3m+8m"},
    ],
)
def test_a_run_resumes_exactly_with_any_number_of_threads(settings):
    whole = emix_cli.train(spec_of(**settings), "whole")
    stop_halfway(spec_of(**settings), "halves")
    halves = emix_cli.resume("halves", threads=2)
    threads.set_helpers(0)
    torch.testing.assert_close(load_checkpoint(halves).networks, load_checkpoint(whole).networks, rtol=0, atol=0)
    ours, theirs = ([row | {"seconds": 0} for row in read_tests(RunFolder(each))] for each in (halves, whole))
    assert ours == theirs and ours[-1]["updates"] > 10


@pytest.mark.parametrize("algo", ["emix", "mappo", "pqn", plugins.Weighs])
def test_graphs_train_as_the_cpu_does_and_a_run_moves_between_devices(algo, recwarn):
    settings = (SMALL if algo in ("mappo", "pqn") else REPLAYING) | {"algo": algo, "optimiser": "rmsprop"}
    with plain_torch():
        on_the_cpu = load_checkpoint(emix_cli.train(spec_of(**settings), "cpu"))
        with (gpus := GpusWithGraphs()).installed():
            stop_halfway(spec_of(**settings | {"device": "cuda:1"}), "gpu")
        moved = load_checkpoint(emix_cli.resume("gpu", device="cpu", algo=algo))
    assert gpus.replays > 60 and not [note for note in recwarn if "CUDA graph" in str(note.message)]
    torch.testing.assert_close(moved.networks, on_the_cpu.networks, rtol=0, atol=2e-3)


class ReadBacks(TorchFunctionMode):
    """Counts the calls that would make the host wait for a GPU."""

    count = 0

    def __torch_function__(self, function, types, arguments=(), named=None):
        name, named = getattr(function, "__name__", ""), named or {}
        on_gpu = [gpu_of(each) is not None for each in arguments[:2] if isinstance(each, torch.Tensor)]
        reads = name in ("item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__float__", "__int__") and on_gpu[0]
        self.count += reads or (name == "copy_" and len(set(on_gpu)) > 1 and not named.get("non_blocking"))
        return function(*arguments, **named)


@pytest.mark.parametrize("algo", ["emix", "qmix", "vdn", "pqn", "mappo", "ippo"])
def test_a_group_waits_once_a_step_and_an_update_never_and_no_size_follows_the_data(algo, monkeypatch):
    settings = (REPLAYING | {"updates_per_episode": 0.5} if algo in ("emix", "qmix", "vdn") else SMALL) | {"algo": algo}
    with plain_torch(), (gpus := GpusWithGraphs()).installed():
        trainer = trainer_of(torch.device("cuda", 0), **settings | {"steps": 10**6, "optimiser": "rmsprop"})
        for _ in range(2):
            trainer.advance(nullcontext)
        # The round's figures are read once, at its end.
        monkeypatch.setattr(trainer.updater, "read", lambda *_: None)
        sizes = []
        for _ in range(3):
            gpus.waits, gpus.replays, updates = 0, 0, trainer.updates
            with ReadBacks() as reads, Tape() as tape:
                trainer.advance(nullcontext)
            assert (gpus.waits, reads.count) == (2 * 8, 0)
            assert gpus.replays == 2 * 8 + trainer.updates - updates > 2 * 8
            made = [output for *_, output in tape.calls if isinstance(output, torch.Tensor)]
            sizes.append([tuple(output.shape) for output in made])
    assert sizes[0] == sizes[1] == sizes[2] and trainer.episodes


def test_an_on_policy_method_goes_over_each_window_equally_often(monkeypatch):
    trainer, seen = trainer_of(**SMALL | {"algo": "pqn", "window_passes": 3}), []
    monkeypatch.setattr(trainer.updater, "update", lambda batch, _: seen.extend(batch.episode_numbers) or {})
    for _ in range(2):
        trainer.advance(nullcontext)
    assert sorted(seen[:18]) == sorted([*range(6)] * 3) and sorted(seen[18:]) == sorted([*range(6, 12)] * 3)


def test_the_store_keeps_its_oldest_windows_whole_while_the_next_round_is_played():
    trainer = played(5, buffer_episodes=12)

    def oldest():
        batch = WindowBatch(trainer.play.store, range(18, 24), True)
        return batch.rows.inputs, batch.memories, batch.reward

    assert trainer._stored == range(18, 30)
    before = oldest()
    list(trainer.play.round(trainer._way, trainer.stopwatch))
    torch.testing.assert_close(oldest(), before, rtol=0, atol=0)


def test_a_wide_run_takes_over_another_methods_policy_and_passes_the_checks():
    start = emix_cli.train(spec_of(**TINY, algo="qmix", agent="set", hidden_size=16), "start")
    folder = emix_cli.train(emix_cli.make_spec(map="3m", **REPLAYING, algo="vdn", init=str(start / "ckpt.pt")), "wide")
    assert load_checkpoint(folder).spec.learner.imitation_steps and read_tests(RunFolder(folder))[-1]["updates"]
    emix_cli.check_method(plugins.Weighs, preset="wide", steps=600, hidden_size=16)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--algo", "coma"], "coma with this agent is not marked as capturable"),
        (["--opponent", "self"], "its opponent is a policy"),
        (["--set", "share_parameters=false"], "don't share one network"),
        (["--algo", "tests.gpu.plugins:Ucb"], "explores or records in its own way"),
        (["--backend", "sc2"], "only a run on a built-in task"),
        (["--set", "window_passes=2"], "window_passes is only for an on-policy method"),
        (["--algo", "pqn", "--set", "batch_episodes=100"], "batch_episodes must divide envs"),
        (["--algo", "pqn", "--agent", "lstm_agent:LstmAgent"], "--set normalised_agent=false"),
    ],
)
def test_what_cannot_train_wide_is_refused_by_name(refused, flags, cause):
    assert cause in refused("train", "--map", "3m", "--preset", "wide", *flags)
