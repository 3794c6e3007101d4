"""Whom the others are tested against, and which runs count."""

import pytest

from emix_cli.report.comparisons import compare
from tests.report.made_up import HIGH, LOW, grids, store


def printed(emix, *options):
    result = emix("report", "s", *options)
    assert result.status == 0, result.err
    return " ".join(result.out.split())


@pytest.mark.parametrize(
    ("algos", "asked", "expected"),
    [
        (["vdn", "qmix", "emix"], None, "EMIX"),
        (["twinqmix", "qmix", "mappo"], None, "QMIX"),
        (["mappo", "coma", "vdn"], None, "VDN"),
        (["mappo", "qmix", "emix"], "mappo", "MAPPO"),
        (["smirl-qmix", "qmix", "emix"], "SMiRL-QMIX", "SMiRL-QMIX"),
    ],
)
def test_the_reference(algos, asked, expected):
    for algo in algos:
        store(LOW, algo=algo)
    assert [comparison.method for comparison in compare(grids()[0], asked)] == [expected] * 2


def test_one_column_can_be_the_reference():
    store(LOW), store(HIGH, beta=0.1), store(LOW, algo="qmix")
    pairs = [(c.method, c.other) for c in compare(grids()[0], "EMIX (beta=0.1)")]
    assert pairs == [("EMIX (beta=0.1)", "EMIX"), ("EMIX (beta=0.1)", "QMIX")]


def test_a_report_says_why_it_has_no_test(emix):
    store(LOW)
    assert "Nothing is tested, since EMIX is the only method." in printed(emix)
    (
        store(LOW, algo="qmix", discount=0.5),
        store(LOW, algo="vdn", map="8m"),
        store([None], algo="iql", map="predator_prey"),
    )
    assert "QMIX (discount=0.5) is not tested, since it differs from EMIX in discount." in printed(emix)
    assert "VDN is not tested, since it shares no task with EMIX." in printed(emix)
    assert "Nothing is tested, since these runs have no iql." in printed(emix, "--reference", "iql")


def test_filters(emix, refused):
    store(LOW), store(LOW, algo="vdn"), store(LOW, algo="coma"), store(LOW, algo="vdn", map="8m")
    shown = printed(emix, "--algo", "vdn, COMA", "--map", "3M")
    assert "VDN" in shown and "COMA" in shown and "EMIX" not in shown and "8m" not in shown
    assert "unknown method 'vdm'; did you mean" in refused("report", "s", "--algo", "vdm")
    assert "unknown task 'corridor'" in refused("report", "s", "--map", "3m,corridor")
    assert "none is of those methods on those tasks" in refused("report", "s", "--algo", "coma", "--map", "8m")
    assert "unknown reference 'mappo'" in refused("report", "s", "--reference", "mappo")
