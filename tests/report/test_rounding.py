import pytest

from emix_cli.report.rounding import rounded
from emix_cli.report.statistics import Estimate, adjusted
from emix_cli.report.tables import NO_GAIN, estimate_texts, p_text
from tests.report.made_up import store


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (-0.04, "+z.1f", "-0.04"),
        (0.0004, "+.1f", "+0.0004"),
        (-0.26, "+.1f", "-0.3"),
        (-0.0, "+.1f", "0.0"),
        (0.3 - 0.2 - 0.1, "+.1f", "0.0"),
        (-1234.56, ",.1f", "-1,234.6"),
        (-3e-20, "z.4g", "-3e-20"),
    ],
)
def test_a_figure_keeps_its_sign(value, form, text):
    assert rounded(value, form) == text


def test_a_figure_stays_on_its_side_of_a_threshold():
    texts = [p_text(p) for p in (0.04996, 0.05, 0.0504, 0.0079, 0.00096)]
    assert texts == ["0.04996", "0.050", "0.0504", "0.008", "< 0.001"]
    assert estimate_texts(Estimate(0.503, (0.4996, 0.7)), ".2f", NO_GAIN) == ["0.503", "0.4996 to 0.70"]
    assert adjusted([0.15 / 3 - 1e-17]) == [0.05]


def test_a_reports_interval_shows_that_it_includes_zero(emix, tmp_path):
    store([0.5, 0.501, 0.502, 0.503]), store([0.4998] * 4, algo="qmix")
    emix("report", "s", "--out", "out")
    assert "| -0.04 to +0.4 |" in (tmp_path / "out/report.md").read_text("utf-8")
