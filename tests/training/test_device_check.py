import json

import pytest

from emix_cli.checks import devices as device_check
from emix_cli.checks.devices import Setup
from emix_cli.training.trainer import Trainer


@pytest.fixture
def setups(monkeypatch):
    chosen = [Setup("cpu", 1)]
    monkeypatch.setattr(device_check, "usable_setups", lambda threads: chosen)
    for name, value in {"SECONDS": 0, "WARM_UPDATES": 3, "MAP": "3m"}.items():
        monkeypatch.setattr(device_check, name, value)
    return chosen


def test_one_thread_and_two_agree_exactly(emix, setups):
    setups.append(Setup("cpu", 2))
    rows = json.loads(emix("doctor", "--benchmark", "--json").out)
    assert [(row["algo"], row["agent"]) for row in rows[::2]] == [("emix", "gru"), ("emix", "set"), ("mappo", "gru")]
    for one, two in zip(rows[::2], rows[1::2], strict=True):
        assert (one["speed_up"], two["threads"], two["difference"], two["agrees"]) == (1, 2, 0, True)
        assert two["speed_up"] == two["steps_per_second"] / one["steps_per_second"]


def test_a_device_that_learns_something_else_or_fails_is_named(emix, setups, monkeypatch):
    setups += Setup("cpu", 1, cuda_graphs=True), Setup("cuda:63", 1)
    count_in = Trainer._count_in

    def corrupt(trainer, episode, outcome):
        count_in(trainer, episode._replace(reward=episode.reward + trainer.spec.cuda_graphs), outcome)

    monkeypatch.setattr(Trainer, "_count_in", corrupt)
    result = emix("doctor", "--benchmark")
    assert result.status == 1 and "failed" in result.out and "training on cpu and cuda:63 doesn't agree" in result.err
