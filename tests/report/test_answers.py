"""The sentences with which a report's page opens."""

from pathlib import Path

import pytest

from emix_cli.report.answers import findings_of
from emix_cli.report.assembly import Report
from emix_cli.study.reading import read_results
from tests.report.made_up import store

FIVE = [0.8, 0.82, 0.84, 0.86, 0.88]


def answer():
    report = Report(*read_results(Path("s"), False, None), False)
    return findings_of(report.grids[0], report.comparisons[0]).answers[0]


@pytest.mark.parametrize(
    ("others", "verdict", "text"),
    [
        ({}, "untested", "EMIX wins 84.0%, over 5 seeds. No other method has this task."),
        (
            {"qmix": 0.1},
            "clear lead",
            "QMIX wins 94.0% and leads EMIX by 10.0 points, over 5 seeds each. "
            "That lead is significant: the 95% interval is +5.4 to +14.6, and the adjusted p is 0.008.",
        ),
        ({"qmix": 0}, "undecided", "EMIX wins 84.0% and is level with QMIX, over 5 seeds each."),
        (
            {"qmix": 0.11, "vdn": 0.1},
            "untested",
            "QMIX wins 95.0% and leads VDN by 1.0 points, over 5 seeds each. No test compares those two. "
            "QMIX is significantly ahead of EMIX. VDN is significantly ahead of EMIX.",
        ),
    ],
)
def test_it_says_who_leads_by_how_much_and_how_surely(others, verdict, text):
    for algo, gain in ({"emix": 0} | others).items():
        store([rate + gain for rate in FIVE], algo=algo)
    assert answer()[1:3] == (verdict, text)


@pytest.mark.parametrize("seeds", [3, 5])
def test_a_small_lead_is_undecided_and_only_few_seeds_are_called_too_few(emix, seeds):
    store(FIVE[:seeds]), store([rate - 0.01 for rate in FIVE[:seeds]], algo="qmix")
    assert answer().verdict == "undecided" and "Chance could explain that" in answer().text
    emix("report", "s", "--out", "out")
    assert ("Three seeds" in Path("out/report.md").read_text("utf-8")) == (seeds == 3)
