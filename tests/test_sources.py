"""Which edits to a user's files make other code of them."""

import subprocess
import sys
from pathlib import Path

import pytest

from emix_cli.plugins.digest import code_digest

MINE = """
import math
from kit import parts
import helper

SCALE = 2


def shaped(x):
    from . import nothing
    import late

    return helper.bonus(x) + SCALE


class Mine:
    def loss(self, x):
        return -shaped(x, "a")


class Other:
    sign = 1


if __name__ == "__main__":
    print(1)
"""
FILES = {
    "mine.py": MINE + "register(entry_point='world:Make')\nimportlib.import_module(f'kit.plug.{name}')\n",
    **dict.fromkeys(["helper.py", "late.py", "world.py", "unused.py", "kit/__init__.py", "kit/deep.py"], "x = 1\n"),
    "kit/parts.py": "from .deep import x\n",
    "kit/plug/a.py": "x = 1\n",
}


def digest_after(file, old, new):
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    before = code_digest("mine:Mine")
    assert old in FILES[file]
    Path(file).write_bytes(FILES[file].replace(old, new).encode())
    return before, code_digest("mine:Mine")


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("mine.py", "-shaped", "+shaped"),
        ("mine.py", "SCALE = 2", "SCALE = 2.0"),
        ("mine.py", "+ SCALE", "- SCALE"),
        ("mine.py", '"a"', '"b"'),
        *((name, "1", "0") for name in FILES if name not in ("mine.py", "unused.py", "kit/parts.py")),
    ],
)
def test_an_edit_that_can_change_a_result_changes_the_digest(file, old, new):
    before, after = digest_after(file, old, new)
    assert before != after


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("mine.py", "SCALE = 2", "# Why two?\nSCALE = (\n    2\n)"),
        ("mine.py", "class Mine:", 'class Mine:\n    """Mine."""\n'),
        ("mine.py", '(x, "a")', "(\n x,\n 'a',\n)"),
        ("mine.py", "\n", "\r\n"),
        ("mine.py", "    ", "\t"),
        (
            "mine.py",
            "import math\nfrom kit import parts\nimport helper",
            "import helper, math\n\nfrom kit import parts",
        ),
        ("mine.py", "sign = 1", "sign = -1"),
        ("mine.py", "print(1)", "print(2)"),
        ("helper.py", "x = 1", "\ufeffx=1  # é"),
        ("unused.py", "1", "0"),
    ],
)
def test_comments_formatting_and_unused_code_do_not(file, old, new):
    before, after = digest_after(file, old, new)
    assert before == after


def test_a_module_in_a_folder_that_the_code_adds_to_the_path_counts():
    Path("lib").mkdir()
    Path("world.py").write_text("import sys\nsys.path.insert(0, 'lib')\nimport rules\n")
    digests = set()
    for text in "x = 1", "x = 20":
        Path("lib/rules.py").write_text(text)
        digests.add(code_digest("world:make"))
    assert len(digests) == 2


def test_a_scripts_method_is_told_apart_from_its_experiment():
    script = (
        "from emix_cli.plugins.digest import code_digest\nK = {}\nclass Mine:\n  def f(self): return {}K\nseed = {}\n"
    )
    script += "print(code_digest('__main__:Mine'))"
    first, reseeded, *others = (
        subprocess.check_output([sys.executable, "-c", script.format(*values)])
        for values in [(1, "-", 0), (1, " - ", 5), (1, "+", 0), (2, "-", 0)]
    )
    assert first == reseeded and len({first, *others}) == 3
