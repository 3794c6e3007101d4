import importlib.util
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

import emix_cli
from emix_cli.evaluation.filming import Selection, film_each
from emix_cli.render.film import GUTTER
from emix_cli.render.style import BACKDROP, SIDE
from emix_cli.render.surprise import HEIGHT, OWN, SURPRISED
from emix_cli.storage.checkpoint import load_checkpoint
from tests.render.test_film import pixels_of
from tests.support import TINY, spec_of, train


@pytest.fixture(scope="module")
def qmix_run(tmp_path_factory):
    return train(spec_of(**TINY, algo="qmix", seed=5, threads=1), tmp_path_factory.mktemp("qmix") / "run")


def test_two_policies_play_from_one_seed_each_as_it_would_alone(emix, tiny_run, qmix_run):
    both = emix("replay", tiny_run.path, qmix_run.path, "--out", "both.gif", "--seed", 3)
    assert both.status == 0 and "EMIX: " in both.out and "QMIX: " in both.out
    for run, left in (tiny_run, 0), (qmix_run, SIDE + GUTTER):
        emix("replay", run.path, "--out", "alone.gif", "--seed", 3)
        alone, beside = (imageio.imread(name, index=None, mode="RGB")[-1] for name in ("alone.gif", "both.gif"))
        assert (np.abs(beside[: len(alone), left : left + SIDE].astype(int) - alone) > 40).mean() < 1e-3


def test_every_method_is_tinted_and_plotted_and_emix_has_its_own_curve_too(emix, tiny_run, qmix_run):
    assert emix("replay", tiny_run.path, qmix_run.path, "--surprise", "--out", "both.gif").status == 0
    strip = imageio.imread("both.gif", index=None, mode="RGB")[-1, -HEIGHT:]
    assert [pixels_of(half, SURPRISED) > 100 for half in np.split(strip, 2, 1)] == [True, True]
    assert [pixels_of(half, OWN) > 50 for half in np.split(strip, 2, 1)] == [True, False]


def test_a_film_shows_the_surprise_that_a_trace_holds(qmix_run):
    checkpoint = load_checkpoint(qmix_run.path)
    [[_, take]] = film_each([checkpoint], checkpoint.spec.task, Selection(range(2), 7), True, lambda take: take)
    trace = emix_cli.evaluate(qmix_run.path, 2, 7, trace=True).trace
    second = trace["episode"] == 1
    shown = take.surprise.measured[trace["step"][second], trace["agent"][second]]
    np.testing.assert_allclose(shown, trace["surprise"][second], rtol=1e-4)


@pytest.mark.parametrize("figure", ["paths", "strip", "heat"])
def test_a_figure_has_the_size_and_the_theme_that_were_asked_for(emix, tiny_run, qmix_run, figure):
    options = "--figure", figure, "--episodes", 2, "--size", "6x4"
    assert emix("replay", tiny_run.path, qmix_run.path, *options, "--theme", "light", "--out", "a.png").status == 0
    picture = imageio.imread("a.png", mode="RGB")
    assert picture.shape == (1000, 1500, 3) and picture[0, 0].tolist() == [255] * 3
    assert emix("replay", qmix_run.path, *options, "--out", "a.PDF").status == 0
    assert b"/MediaBox [ 0 0 432 288 ]" in Path("a.PDF").read_bytes()


def test_figures_of_the_grid_and_of_an_environments_own_frames(emix, refused):
    grid, world = (train(spec_of(**TINY, map=name), Path(name)).path for name in ("predator_prey", "particle_world"))
    assert emix("replay", grid, "--surprise", "--episodes", 2, "--out", "paths.png").status == 0
    picture = imageio.imread("paths.png", mode="RGB")
    assert pixels_of(picture, SURPRISED) > 200 and tuple(picture[0, 0]) == BACKDROP
    assert all(emix("replay", run, "--moments", "0, 5", "--out", "strip.png").status == 0 for run in (grid, world))
    assert "heat maps are of one battle" in refused("replay", grid, "--figure", "heat", "--out", "a.png")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--theme light", "--theme is for a still figure"),
        ("--out a.png --size 800x600", "--size is in inches"),
        ("--out a.png --size nan", "--size is in inches"),
        ("--out a.png --moments 1,-2", "--moments takes up to 12 steps"),
        ("--out a.png --moments 61", "asks for step 61, but the longest episode has"),
        ("--out a.png --moments 1 --figure heat", "--moments is for --figure strip"),
        ("--episodes 11", "at most 10"),
    ],
)
def test_options_that_do_not_fit_are_refused(refused, tiny_run, options, message):
    assert message in refused("replay", tiny_run.path, *options.split()) and not list(Path().iterdir())


def test_an_mp4_lasts_as_long_as_the_gif(emix, tiny_run):
    for name in "film.MP4", "film.gif":
        assert emix("replay", tiny_run.path, "--out", name).status == 0
    with imageio.imopen("film.gif", "r") as gif:
        milliseconds = sum(gif.metadata(index=n)["duration"] for n in range(gif.properties(index=...).n_images))
    assert imageio.immeta("film.MP4", plugin="FFMPEG")["duration"] == pytest.approx(milliseconds / 1000, abs=0.1)


def test_refusals(refused, monkeypatch, tiny_run, qmix_run):
    assert "one policy's episodes" in refused("replay", tiny_run.path, qmix_run.path, "--out", "a.SC2Replay")
    assert "no checkpoint at gone.pt" in refused("replay", tiny_run.path, "gone.pt")
    other = train(spec_of(**TINY, map="2s3z", agent="gru"), Path("other"))
    assert "the policy is for 5 agents" in refused("replay", tiny_run.path, other.path)
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "pip install imageio-ffmpeg" in refused("replay", tiny_run.path, "--out", "film.mp4")
