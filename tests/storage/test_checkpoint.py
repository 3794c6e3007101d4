import zipfile
from pathlib import Path

import pytest
import torch

from emix_cli.base.errors import EmixError
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.storage.checkpoint import load_checkpoint
from tests.support import Hostile, learner_of


def test_it_holds_the_spec_the_versions_and_every_network(tiny_run):
    content = torch.load(tiny_run.latest, weights_only=True)
    assert (content["format_version"], content["backend_version"]) == (4, SIMULATOR_VERSION)
    assert content["spec"]["map"] == "3m" and content["spec"]["beta"] == 0.01
    checkpoint = load_checkpoint(tiny_run.path)
    learner_of("emix", checkpoint.shapes).load_state_dict(checkpoint.networks, strict=True)


def test_a_failed_write_keeps_the_old_file(tiny_run, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    Path("ckpt.pt").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(EmixError, match=r"can't write ckpt\.pt: No space left"):
        load_checkpoint(tiny_run.path).save(Path("ckpt.pt"))
    assert Path("ckpt.pt").read_bytes() == b"old" and len(list(Path().iterdir())) == 1


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_cut_off_file(refused, tiny_run, share):
    content = tiny_run.latest.read_bytes()
    Path("cut.pt").write_bytes(content[: int(share * len(content))])
    assert "cut.pt is not a checkpoint" in refused("evaluate", "cut.pt")


def billion_laughs():
    nest = ["lol"]
    for _ in range(15):
        nest = [nest] * 9
    return nest


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c.update(format_version=99), "has format 99, but this emix reads up to 4; upgrade"),
        (lambda c: c.pop("format_version"), "is not an emix checkpoint"),
        (lambda c: c.update(step=Hostile()), "holds more than tensors and data"),
        (lambda c: c.pop("shapes"), "shapes: this key is required"),
        (lambda c: c["shapes"].update(obs_size=10**12), "don't fit together"),
        (lambda c: c["shapes"].update(obs_size=10**30), "don't fit together"),
        (lambda c: c["spec"].update(hidden_size=10**9), "hidden_size"),
        (lambda c: c["spec"].update(map="/etc/other.yaml"), "unknown map"),
        (lambda c: c["spec"].update(map=billion_laughs()), "expands past"),
        (lambda c: c["networks"].pop("agent.fc1.bias"), "don't fit together"),
        (lambda c: c["networks"].update(huge=torch.zeros(1).expand(10**6, 10**6)), "not plain tensors"),
        (lambda c: c["networks"]["agent.fc1.bias"].fill_(torch.inf), "not finite"),
    ],
)
def test_a_damaged_or_hostile_checkpoint(refused, tiny_run, change, cause):
    content = torch.load(tiny_run.latest, weights_only=True)
    change(content)
    torch.save(content, "bad.pt")
    assert cause in refused("evaluate", "bad.pt")
    assert list(Path().iterdir()) == [Path("bad.pt")]


def test_a_bare_state_dict_is_pointed_to_import(refused):
    torch.save({"fc1.weight": torch.ones(2, 2)}, "agent.th")
    assert "emix import" in refused("evaluate", "agent.th")


def test_an_archive_that_unpacks_past_the_limit(refused):
    with zipfile.ZipFile("bomb.pt", "w") as archive:
        archive.writestr("data.pkl", b"")
        archive.getinfo("data.pkl").file_size = 2**40
    assert "over the limit" in refused("evaluate", "bomb.pt")
