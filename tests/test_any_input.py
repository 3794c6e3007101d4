"""Any input to a reader gives a result or an EmixError."""

import io
import os
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import emix_cli
from emix_cli.base.errors import EmixError, UsageError
from emix_cli.envs.battle.scenario.scenario import read_scenario
from emix_cli.spec import pymarl_keys
from emix_cli.spec.run_spec import all_keys
from emix_cli.storage.checkpoint import load_checkpoint

pytestmark = pytest.mark.filterwarnings("ignore:read PyMARL")
quick = settings(
    max_examples=int(os.environ.get("EMIX_EXAMPLES", 150)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
MAPS = Path(emix_cli.__file__).parent / "envs" / "battle" / "data"
WORDS = st.sampled_from(
    ["3m", "qmix", "mappo", "sc2", "gymma", "~nobody/a.yaml", "a\0.yaml", "60k", "marine", "paper", ""]
)
NUMBERS = st.integers(-2, 40) | st.integers() | st.floats() | st.just(10**400)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | WORDS | st.text("ab1 .,-~/\0\n\ud800é", max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS | st.integers(0, 2), inner, max_size=3),
    max_leaves=5,
)
TAGS = (
    "!!timestamp ",
    "!!bool ",
    "!!float ",
    "!!int ",
    "!!binary ",
    "!!set ",
    "!!omap ",
    "!!map ",
    "!!seq ",
    "&a ",
    "*a",
    "<<: ",
)
YAML_TEXT = st.lists(
    st.sampled_from([*TAGS, "seed: ", "7", "x", '""', "[", "]", "{", "}", "\n", "? ", "- ", "2020-13-01", "="])
)


def spoil(data, content):
    """Replace or remove one part of nested data, at any depth."""
    key = data.draw(st.sampled_from(list(content) if isinstance(content, dict) else range(len(content))))
    if isinstance(content[key], dict | list) and content[key] and data.draw(st.integers(0, 3)):
        spoil(data, content[key])
    elif data.draw(st.integers(0, 5)):
        content[key] = data.draw(VALUES)
    else:
        del content[key]


def read_config(content):
    Path("c.yaml").write_bytes(content)
    spec = emix_cli.make_spec("c.yaml")
    assert emix_cli.RunSpec.from_flat(spec.flat()).flat() == spec.flat()


def taken_or_refused(*strategies):
    """A test of drawn inputs, which fails unless some are taken and some are refused."""

    def as_a_test(read):
        def test(tiny_run):
            taken = set()

            @quick
            @given(st.tuples(*strategies))
            def attempt(inputs):
                try:
                    read(tiny_run, *inputs)
                except EmixError:
                    taken.add(False)
                else:
                    taken.add(True)

            attempt()
            assert taken == {True, False}

        return test

    return as_a_test


@taken_or_refused(
    st.dictionaries(st.sampled_from([*all_keys(), *sorted(pymarl_keys.ALL_KEYS)]), VALUES, min_size=1, max_size=2)
)
def test_any_settings(_, values):
    read_config(yaml.safe_dump({"map": "3m"} | values).encode())


@taken_or_refused(st.binary(max_size=40) | YAML_TEXT.map(lambda parts: ("map: 3m\nseed: " + "".join(parts)).encode()))
def test_any_config_file(_, content):
    read_config(content)


@taken_or_refused(st.sampled_from(["maps/MMM2", "maps/corridor", "smacv2/terran_5_vs_5"]), st.data())
def test_any_scenario(_, name, data):
    spoil(data, content := yaml.safe_load((MAPS / f"{name}.yaml").read_text()))
    Path("s.yaml").write_text(yaml.safe_dump(content))
    assert read_scenario(Path("s.yaml")).shapes.n_agents > 0


@taken_or_refused(st.data())
def test_any_checkpoint(tiny_run, data):
    spoil(data, content := torch.load(tiny_run.latest, weights_only=True))
    torch.save(content, "c.pt")
    assert emix_cli.load_policy("c.pt").agent.shapes.n_agents == 3


@taken_or_refused(st.integers(-6000, 6000), st.integers(0, 7))
def test_a_changed_bit_near_the_ends_of_a_checkpoint_is_found_or_changes_nothing(tiny_run, place, bit):
    content = bytearray(whole := tiny_run.latest.read_bytes())
    content[place] ^= 1 << bit
    Path("c.pt").write_bytes(content)
    networks, right = load_checkpoint(Path("c.pt")).networks, torch.load(io.BytesIO(whole))["networks"]
    assert networks.keys() == right.keys() and all(torch.equal(networks[name], right[name]) for name in right)


@pytest.mark.parametrize(
    "line", ["map: ~nobody/a.yaml", "seed: !!timestamp x", "seed: !!bool maybe", 'beta: !!float ""', 'map: "a\\0.yaml"']
)
def test_inputs_that_python_itself_stumbles_on(line):
    Path("c.yaml").write_text(line)
    with pytest.raises(UsageError, match=r"\.yaml"):
        emix_cli.make_spec("c.yaml")
