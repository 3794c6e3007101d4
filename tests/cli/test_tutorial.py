import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")
# Only the budgets are smaller than on the page.
SMALLER = {
    "--steps 40k": "--steps 1500",
    "--trials 6": "--trials 2 --episodes 8",
    "--trust": "--trust --seeds 1 --episodes 8",
}


@pytest.mark.slow
def test_the_tutorials_commands_end_in_a_comparison(emix):
    Path("careful.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    for usual, smaller in SMALLER.items():
        assert usual in lines
        lines = lines.replace(usual, smaller)
    for line in lines.splitlines():
        result = emix(*shlex.split(line)[1:])
        assert result.status == 0, (line, result.err)
    assert "Task & Ours & QMIX" in Path("paper/report.tex").read_text("utf-8")
    assert "QMIX,Ours" in Path("paper/comparisons.csv").read_text() and "emix sweep --like" in result.out
