from itertools import pairwise

import pytest

from emix_cli.report.cross_play import CrossPlay
from emix_cli.report.look import Look
from tests.report.made_up import grids, store


@pytest.mark.parametrize(
    ("runs", "width", "cell"),
    [(4, "column", "100\n72-100"), (10, "column", "100"), (30, "column", None), (10, None, "100\n72-100")],
)
def test_the_figure_writes_in_its_cells_only_what_fits(runs, width, cell):
    store([1.0] * runs)
    [grid] = grids()
    look = Look(width=width)
    with look.styled():
        plot = CrossPlay(grid, grid.tasks[0], None, 10, lambda result, _: result.score).plot(look)
        plot.figure.draw_without_rendering()
    axes = plot.figure.axes[0]
    assert [text.get_text() for text in axes.texts] == ([cell] * runs**2 if cell else [])
    assert ("95% interval" in plot.caption) == ("\n" in (cell or ""))
    for texts in axes.texts[:runs], axes.get_yticklabels():
        assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(texts))
