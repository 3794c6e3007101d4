import json
import shutil
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from emix_cli.storage.checkpoint import load_checkpoint
from tests import real_game
from tests.support import CPU, QUICK, Hostile, needs_real_game


class CellAgent(nn.Module):
    """The layers, under the names, that PyMARL's agent has."""

    def __init__(self, inputs=42, actions=9, hidden=64):
        super().__init__()
        self.fc1, self.rnn, self.fc2 = (
            nn.Linear(inputs, hidden),
            nn.GRUCell(hidden, hidden),
            nn.Linear(hidden, actions),
        )

    def forward(self, inputs, hidden):
        return self.fc2(self.rnn(self.fc1(inputs).relu(), hidden))


def assert_same_outputs(theirs, checkpoint):
    inputs, hidden = torch.randn(5, 42), torch.randn(5, theirs.rnn.hidden_size)
    torch.testing.assert_close(
        load_checkpoint(Path(checkpoint)).agent(CPU).step(inputs, hidden)[0], theirs(inputs, hidden)
    )


def save_as_if_on_a_gpu(weights, path):
    torch.save(weights, path, _use_new_zipfile_serialization=False)
    content = path.read_bytes()
    assert b"X\x03\x00\x00\x00cpu" in content
    path.write_bytes(content.replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:1"))


SAVERS = {
    "agent.th": torch.save,
    "old_rnn_net_params.pkl": lambda weights, path: torch.save(weights, path, _use_new_zipfile_serialization=False),
    "gpu.th": save_as_if_on_a_gpu,
    "doubles.pt": lambda weights, path: torch.save({name: w.double() for name, w in weights.items()}, path),
    "agent.npz": lambda weights, path: np.savez(path, **{name: w.numpy() for name, w in weights.items()}),
}


@pytest.mark.parametrize("name", SAVERS)
def test_an_imported_agent_computes_the_same(emix, name):
    agent = CellAgent(hidden=64 if name != "agent.npz" else 50)
    SAVERS[name](agent.state_dict(), Path(name))
    assert emix("import", name, "--map", "3m", "--out", "agent.pt").status == 0
    assert_same_outputs(agent, "agent.pt")
    assert json.loads(emix("evaluate", "agent.pt", "--episodes", 2, "--json").out)["algo"] is None


def test_an_exported_agent_loads_strictly_and_computes_the_same(emix, tiny_run):
    assert emix("export", tiny_run.path, "--out", "agent.th").status == 0
    agent = CellAgent()
    agent.load_state_dict(torch.load("agent.th", weights_only=True))
    assert_same_outputs(agent, tiny_run.latest)


def test_a_wrong_map_gets_both_sets_of_sizes(refused):
    torch.save(CellAgent().state_dict(), "agent.th")
    line = refused("import", "agent.th", "--map", "8m", "--out", "agent.pt")
    assert all(part in line for part in ("42 inputs and 9 actions", "8m needs 102 inputs", "14 actions", "it fits 3m"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fc2.bias": None}, "has no fc2.bias"),
        ({"norm.weight": torch.ones(3)}, "also has 'norm.weight'"),
        ({"rnn.weight_hh": torch.ones(3, 3)}, "don't fit together"),
        ({"fc1.weight": torch.ones(3)}, "must be matrices"),
        ({"fc1.bias": torch.full((64,), torch.nan)}, "not finite"),
        ({"fc1.bias": Hostile()}, "holds more than tensors"),
    ],
)
def test_a_foreign_file_is_refused_and_runs_no_code(refused, change, cause):
    torch.save(OrderedDict((k, v) for k, v in (CellAgent().state_dict() | change).items() if v is not None), "a.th")
    assert cause in refused("import", "a.th", "--map", "3m", "--out", "agent.pt")
    assert list(Path().iterdir()) == [Path("a.th")]


def test_an_npz_with_a_pickle_runs_no_code(refused):
    np.savez("a.npz", **{"fc1.weight": np.array([Hostile()])})
    assert "holds more than arrays" in refused("import", "a.npz", "--map", "3m", "--out", "agent.pt")
    assert list(Path().iterdir()) == [Path("a.npz")]


def test_the_input_is_never_overwritten(refused, tiny_run):
    assert "also the input" in refused("export", tiny_run.path, "--out", tiny_run.latest)


@needs_real_game
@pytest.mark.parametrize("run", ["3s5z__qmix__jon3", "3s_vs_4z__qmix__hier208", "5m_vs_6m__qmix__zju_a"])
def test_untouched_files_from_the_real_game_import_and_replay(emix, run):
    sources = (real_game.folder() / "originals" / run / "agent.th", real_game.folder() / "policies" / f"{run}.npz")
    for source, out in zip(sources, ("th.pt", "npz.pt"), strict=True):
        assert emix("import", source, "--map", run.split("__")[0], "--out", out).status == 0
    torch.testing.assert_close(load_checkpoint(Path("th.pt")).networks, load_checkpoint(Path("npz.pt")).networks)
    assert emix("replay", "th.pt").status == 0 and Path("video.gif").stat().st_size < 5e6


class FlatAgent(nn.Module):
    """EPyMARL's layers without `use_rnn`."""

    def __init__(self, inputs):
        super().__init__()
        self.fc1, self.rnn, self.fc2 = nn.Linear(inputs, 64), nn.Linear(64, 64), nn.Linear(64, 9)

    def forward(self, inputs, hidden):
        return self.fc2(self.rnn(self.fc1(inputs).relu()).relu())


@pytest.mark.parametrize("kind", [CellAgent, FlatAgent])
@pytest.mark.parametrize("columns", [[*range(30)], [*range(39)], [*range(30), 39, 40, 41]])
@pytest.mark.parametrize("is_shared", [True, False])
def test_agents_with_fewer_inputs_no_memory_or_a_network_each(emix, kind, columns, is_shared):
    agents = [kind(len(columns)) for _ in range(3)]
    torch.save((agents[0] if is_shared else nn.ModuleDict({"agents": nn.ModuleList(agents)})).state_dict(), "agent.th")
    assert emix("import", "agent.th", "--map", "3m", "--out", "agent.pt").status == 0
    ours, inputs = load_checkpoint(Path("agent.pt")).agent(CPU), torch.cat([torch.randn(3, 39), torch.eye(3)], 1)
    hidden = torch.randn(3, ours.memory_size)
    theirs = [agents[0 if is_shared else seat](inputs[seat, columns], hidden[seat]) for seat in range(3)]
    torch.testing.assert_close(ours.step(inputs, hidden)[0], torch.stack(theirs))
    assert emix("evaluate", "agent.pt", "--episodes", 1).status == 0


def test_a_models_folder_gives_its_latest_step(emix, refused):
    for step in 90, 100:
        Path(f"models/qmix/{step}").mkdir(parents=True)
        torch.save((agent := CellAgent()).state_dict(), f"models/qmix/{step}/agent.th")
    assert emix("import", "models", "--map", "3m", "--out", "agent.pt").status == 0
    assert_same_outputs(agent, "agent.pt")
    shutil.copytree("models/qmix", "models/vdn")
    assert "holds 2 models" in refused("import", "models", "--map", "3m", "--out", "other.pt")


def test_inputs_that_could_be_either_must_be_named(emix, refused):
    torch.save(CellAgent(50 + 6, 6).state_dict(), "agent.th")
    line = "import", "agent.th", "--map", "predator_prey", "--set", "env_args.predators=6", "--out", "agent.pt"
    assert "either its last action or its id" in refused(*line)
    assert emix(*line, "--set", "obs_last_action=false").status == 0
    assert load_checkpoint(Path("agent.pt")).spec.learner.agent_id


def test_an_agent_without_memory_or_id_trains_and_exports(emix):
    emix("train", "--map", "3m", *QUICK, "--agent", "mlp", "--set", "agent_id=false", "--out", "run")
    assert emix("export", "run").status == 0
    (theirs := FlatAgent(42)).load_state_dict(torch.load("agent.th"))
    ours, inputs = load_checkpoint(Path("run")).agent(CPU), torch.randn(5, 42)
    torch.testing.assert_close(ours.step(inputs, torch.zeros(5, 0))[0], theirs(inputs, None))
