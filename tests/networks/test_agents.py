"""Choosing an agent, writing one, and checking it."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import emix_cli
from emix_cli import Batch, GruAgent, Inputs
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.learner.explorer import Explorer
from emix_cli.networks.fused_agent import FusedGruAgent
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.studies import read_study
from emix_cli.training.trainer import Trainer
from tests.networks import agents
from tests.support import CPU, EXAMPLES, QUICK, SHAPES, TINY, collect, learner_of, random_episodes, spec_of

OURS = "tests.networks.agents:"
NEW_EXAMPLES = "messages:MessageQmix", "maven:Maven", "prioritised:PrioritisedQmix", "weighted_qmix:WeightedQmix"
NEW_EXAMPLES += ("augmented:AugmentedQmix",)


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.parametrize(("algo", "agent"), [("qmix", "mlp"), ("coma", "Relay"), ("mappo", "Moody"), ("iql", "ByName")])
def test_any_agent_trains_under_any_method_and_plays_once_it_is_trusted(emix, refused, algo, agent):
    name = agent if agent.islower() else OURS + agent
    trained = emix("train", "--map", "2s3z", "--algo", algo, "--agent", name, *QUICK, "--out", "run")
    assert trained.status == 0 and "played through Python, since only the shared gru" in trained.err
    if ":" in name:
        for command in ["evaluate"], ["replay"], ["train", "--resume"]:
            assert f"add --agent {name} or --trust" in refused(*command, "run")
        assert "--trust" in refused("train", "--config", "run/spec.yaml")
    assert json.loads(emix("evaluate", "run", "--agent", name, "--episodes", 2, "--json").out)["agent"] == name
    assert emix("train", "--resume", "run", "--agent", name, "--steps", 1200).status == 0


def test_a_run_says_that_it_is_compiled(tiny_run):
    assert json.loads(tiny_run.starts.read_text())[0]["play"] == "in compiled code"


def test_a_forged_checkpoint_imports_no_agent(refused, tiny_run):
    Path("theirs.py").write_text("open('imported', 'w').close()")
    content = torch.load(tiny_run.latest)
    content["spec"]["agent"] = "theirs:Agent"
    torch.save(content, "c.pt")
    assert "marked as a built-in one" in refused("evaluate", "c.pt") and not Path("imported").exists()


def test_a_method_that_builds_its_agent_says_so_and_takes_no_other(refused):
    assert spec_of(map="protoss_5_vs_5", algo="lstm_agent:LstmQmix").learner.agent == "own"
    assert "builds its own agent" in refused("train", "--map", "3m", "--algo", "lstm_agent:LstmQmix", "--agent", "set")
    runs = plan_runs({"map": ["3m"], "algo": ["qmix", "lstm_agent:LstmQmix"], "agent": ["gru", "set"]})
    assert [run.place.parts[1] for run in runs] == ["qmix-agent=gru", "qmix-agent=set", "lstm_agent.LstmQmix"]


def test_the_booleans_of_older_files_become_an_agent(refused):
    for line, agent in ("set_agent: true", "set"), ("recurrent: false", "mlp"), ("recurrent: true", "gru"):
        Path("c.yaml").write_text(f"map: 3m\n{line}")
        assert emix_cli.make_spec("c.yaml").learner.agent == agent
    Path("study.yaml").write_text("map: 3m\nset_agent: [false, true]")
    assert read_study("study.yaml")["agent"] == ["gru", "set"]
    assert "set_agent" in refused("train", "--map", "3m", "--set", "set_agent=true")


def test_the_fused_gru_agent_computes_what_the_plain_one_does():
    fused, plain, results = FusedGruAgent(SHAPES, 16), GruAgent(SHAPES, 16), []
    plain.load_state_dict(fused.state_dict())
    for agent in fused, plain:
        outputs = agent.unroll(Batch(random_episodes(), True, CPU)).now
        results.append((outputs, torch.autograd.grad((30 * outputs).sin().sum(), list(agent.parameters()))))
    assert fused.kernel_weights() and not hasattr(plain, "kernel_weights")
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


def test_inputs_by_name_are_what_the_battle_shows():
    env = spec_of(map="2s3z").task.open(1)
    timestep, shapes = env.reset([0]), env.shapes
    while not timestep.avail[0, 0, 6:].any():
        timestep = env.step(np.full((1, 5), 4))
    obs = torch.from_numpy(timestep.obs[0])
    seen = Inputs(torch.cat([obs, torch.eye(shapes.n_actions)[[7] * 5], torch.eye(5)], 1), shapes)
    assert torch.equal(seen.enemies[..., 0] > 0, torch.from_numpy(timestep.avail[0, :, 6:]))
    assert torch.equal(seen.own[:, :4] > 0, torch.from_numpy(timestep.avail[0, :, 2:6]))
    # Agent 0 sees agent 1 just where agent 1 sees agent 0, but the other way round.
    assert seen.allies_in_sight[0, 0] and torch.allclose(seen.allies[0, 0, 2:4], -seen.allies[1, 0, 2:4])
    assert seen.last_target[0].tolist() == [0, 1, 0, 0, 0] and not seen.last_move.any()
    assert (seen.own.shape[1], seen.allies.shape[2], seen.enemies.shape[2]) == (shapes.own_size, 8, shapes.enemy_size)


@pytest.mark.parametrize("skip_dead_agents", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        *({"agent": agent} for agent in (agents.Relay, "messages:MessageAgent")),
        {"agent": agents.Moody, "share_parameters": False},
        {"agent": agents.Relay, "agent_id": False, "map": "3m+8m"},
    ],
)
def test_teams_and_episode_states_are_the_same_in_acting_and_in_learning(settings, skip_dead_agents):
    env = spec_of(map=settings.get("map", "3m")).task.open(5)
    learner = learner_of("vdn", env.shapes, **settings)
    learner.record = lambda turn, actions: {"outputs": turn.outputs} | turn.episode
    episodes = [episode for episode, _ in collect(env, Explorer(learner, np.random.default_rng(0)), range(5), True)]
    batch = Batch(episodes, skip_dead_agents, CPU)
    living = batch.alive.unsqueeze(2)
    expected = {name: values.unsqueeze(1) * living for name, values in batch.episode_state.items()}
    torch.testing.assert_close(batch.recorded, {"outputs": learner.agent.unroll(batch).now * living} | expected)
    assert not batch.alive.all() and ("mood" in expected) == isinstance(settings["agent"], type)


def test_an_episodes_state_follows_its_seed_in_evaluations_and_films(emix):
    emix_cli.train(spec_of(agent=agents.Moody, **TINY), "run")
    line = "evaluate", "run", "--trust", "--episodes", 6, "--json", "--envs"
    together, alone = (json.loads(emix(*line, envs).out)["episodes"] for envs in (6, 1))
    assert together == alone and len({episode["length"] for episode in alone}) > 1
    filmed = emix("replay", "run", "--trust", "--episodes", 3, "--out", "paths.png").out
    assert [int(part.split()[0]) for part in filmed.split(" after ")[1:]] == [e["length"] for e in alone[:3]]
    policy, env = emix_cli.load_policy("run", trust=True), spec_of().task.open(1)
    [(_, outcome)] = collect(env, policy, episode_seeds(0, Purpose.EVALUATION, 5, 1), True)
    assert outcome.length == alone[5]["length"]


def test_a_method_picks_and_weighs_its_episodes(monkeypatch):
    spec = spec_of(algo=agents.Picky, envs=4, batch_episodes=4, buffer_episodes=6)
    trainer = Trainer(spec, spec.task.open(4), CPU)
    trainer.play_and_learn()
    trainer.play_and_learn()
    batch, newest = trainer._next_batch(None), trainer.store.episodes[-1]
    assert batch.episode_numbers == [7, 2, 7] and len(batch) == 2 * newest.steps + trainer.store.episodes[0].steps
    assert batch.mean(batch.reward + 1) == pytest.approx(3 * (newest.reward + 1).sum() / len(batch))
    assert batch.episode_means(batch.reward)[0] == pytest.approx(newest.reward.mean())
    for picks, fault in [
        (([0], None), "from 2 to 7"),
        (([2, 3], [1]), "one finite weight"),
        (([2], [-1]), "0 or more"),
    ]:
        monkeypatch.setattr(agents.Picky, "picks", staticmethod(lambda _, picks=picks: picks))
        with pytest.raises(emix_cli.EmixError, match=fault):
            trainer._next_batch(None)


@pytest.mark.parametrize(
    "settings",
    [*({"algo": algo} for algo in NEW_EXAMPLES), *({"algo": "vdn", "agent": a} for a in (agents.Relay, agents.Noisy))],
)
def test_sound_agents_and_the_examples_pass_the_check(settings):
    assert emix_cli.check_method(steps=600, **settings) is None


@pytest.mark.parametrize(
    ("agent", "fault"),
    [
        (agents.AttendsAcrossRows, "Nothing leaks across episodes.*Nothing leaks from the future"),
        (agents.NormalisesTheBatch, "Nothing leaks across episodes"),
        (agents.TwoFaced, r"check\. It acts as it learns: its outputs differ by up to [^N]*$"),
        (agents.SkipsTheMemory, "It acts as it learns"),
    ],
)
def test_the_check_names_an_unsound_agent(agent, fault):
    with pytest.raises(emix_cli.EmixError, match=fault):
        emix_cli.check_method("vdn", agent=agent, steps=400)


def test_messages_solve_a_task_that_cannot_be_solved_without_them():
    game = {"env": "tests.networks.signal_game:SignalGame", "steps": 2500, "epsilon_steps": 1000, "envs": 16}
    game |= {"hidden_size": 32, "learning_rate": 5e-3, "test_every": 2500, "test_episodes": 96}
    returns = []
    for algo in "messages:MessageQmix", "qmix":
        folder = emix_cli.train(spec_of(algo=algo, **game), algo[:4])
        returns.append(json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])["mean_return"])
    # Without messages the runner can only guess one door of three.
    assert returns[0] == 1 and returns[1] < 0.5


@pytest.mark.parametrize(
    "settings",
    [
        *(pytest.param({"algo": algo}, marks=pytest.mark.long) for algo in NEW_EXAMPLES),
        pytest.param({"agent": "set"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_the_examples_and_the_set_agent_learn_3m(settings):
    folder = emix_cli.train(spec_of(steps=160_000, epsilon_steps=25_000, test_every=160_000, **settings), "run")
    assert load_checkpoint(folder).step >= 160_000 and emix_cli.evaluate(folder, 200, trust=True).win_rate >= 0.9
