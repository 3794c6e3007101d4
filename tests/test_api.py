import re
from pathlib import Path

import pytest

import emix_cli
from tests.support import TINY

DOCS = Path(__file__).parents[1] / "docs"


def test_the_documented_example_runs(capsys):
    example = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)[0]
    names = {}
    exec(example.replace("steps=50_000", f"**{TINY}"), names)
    assert names["timestep"].over.all() and len(names["result"].episodes) == 100
    assert capsys.readouterr().out.startswith(f"{names['result'].win_rate}")


def test_every_public_name_loads_and_is_documented():
    page = (DOCS / "python.md").read_text()
    assert all(getattr(emix_cli, name) and f"`{name}" in page for name in emix_cli.__all__)


def test_bad_input_raises_the_public_error():
    with pytest.raises(emix_cli.EmixError, match="did you mean 'beta'"):
        emix_cli.make_spec(map="3m", bta=1)
    with pytest.raises(emix_cli.EmixError, match=r"no checkpoint at nowhere\.pt"):
        emix_cli.load_policy("nowhere.pt")
