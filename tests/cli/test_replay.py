import importlib.util
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
import torch

from emix_cli.evaluation.surprise import SurpriseTracer
from emix_cli.experience.batch import Batch
from emix_cli.experience.collector import collect
from emix_cli.methods.method import make_learner
from emix_cli.methods.policy import Policy
from emix_cli.render.film import CAPTION_HEIGHT, GUTTER
from emix_cli.render.style import SIDE, TRAIL
from emix_cli.render.surprise import HEIGHT, SURPRISED
from emix_cli.storage.checkpoint import load_checkpoint
from tests.render.test_film import pixels_of
from tests.support import CPU, TINY, spec_of, train


@pytest.fixture(scope="module")
def qmix_run(tmp_path_factory):
    return train(spec_of(**TINY, algo="qmix", seed=5, threads=1), tmp_path_factory.mktemp("qmix") / "run")


def test_two_policies_play_from_one_seed_each_as_it_would_alone(emix, tiny_run, qmix_run):
    both = emix("replay", tiny_run.path, qmix_run.path, "--out", "both.png", "--seed", 3)
    assert both.status == 0 and "EMIX: " in both.out and "QMIX: " in both.out
    for run, left in (tiny_run, 0), (qmix_run, SIDE + GUTTER):
        emix("replay", run.path, "--out", "alone.png", "--seed", 3)
        alone = imageio.imread("alone.png")
        assert np.array_equal(imageio.imread("both.png")[: len(alone), left : left + SIDE], alone)
        assert pixels_of(alone[CAPTION_HEIGHT:], TRAIL) > 50


def test_only_emix_is_tinted_and_plotted(emix, tiny_run, qmix_run):
    assert emix("replay", tiny_run.path, qmix_run.path, "--surprise", "--out", "both.gif").status == 0
    film = imageio.imread("both.gif", index=None, mode="RGB")
    field, strip = film[:, CAPTION_HEIGHT:-HEIGHT], film[-1, -HEIGHT:]
    assert max(pixels_of(frame[:, :SIDE], SURPRISED) for frame in field) > 20
    assert max(pixels_of(frame[:, SIDE:], SURPRISED) for frame in film) == 0 < pixels_of(strip[:, :SIDE], SURPRISED)


def test_the_plotted_energy_is_the_learners_without_its_noise(tiny_run, monkeypatch):
    checkpoint = load_checkpoint(tiny_run.path)
    [(episode, _)] = collect(checkpoint.spec.task.open(1), Policy(checkpoint.agent(CPU)), [0], False)
    learner = make_learner(checkpoint.spec.method, checkpoint.shapes, checkpoint.spec.learner, 0, CPU)
    learner.load_state_dict(checkpoint.networks)
    trace = SurpriseTracer(checkpoint, checkpoint.shapes)(episode)
    monkeypatch.setattr(torch, "randn", lambda *shape, **_: torch.zeros(shape))
    learner.loss(Batch([episode._replace(terminal=False)], True, CPU))
    logged = learner.take_figures()["free_energy"]
    assert trace.free_energy[:-1].mean() == pytest.approx(logged.item(), rel=1e-5)
    np.testing.assert_allclose(trace.shares.sum(1), 1, rtol=1e-5)


def test_paths_and_surprise_on_the_grid(emix):
    run = train(spec_of(**TINY, map="predator_prey"), Path("run"))
    assert emix("replay", run.path, "--surprise", "--episodes", 2, "--out", "paths.png").status == 0
    picture = imageio.imread("paths.png")
    assert len(picture) > 2 * (SIDE + HEIGHT) and pixels_of(picture[CAPTION_HEIGHT:SIDE], TRAIL) > 50


def test_an_mp4_lasts_as_long_as_the_gif(emix, tiny_run):
    for name in "film.MP4", "film.gif":
        assert emix("replay", tiny_run.path, "--out", name).status == 0
    with imageio.imopen("film.gif", "r") as gif:
        milliseconds = sum(gif.metadata(index=n)["duration"] for n in range(gif.properties(index=...).n_images))
    assert imageio.immeta("film.MP4", plugin="FFMPEG")["duration"] == pytest.approx(milliseconds / 1000, abs=0.1)


def test_refusals(refused, monkeypatch, tiny_run, qmix_run):
    assert "but this is QMIX" in refused("replay", qmix_run.path, "--surprise")
    assert "one policy's episodes" in refused("replay", tiny_run.path, qmix_run.path, "--out", "a.SC2Replay")
    assert "no checkpoint at gone.pt" in refused("replay", tiny_run.path, "gone.pt")
    other = train(spec_of(**TINY, map="2s3z"), Path("other"))
    assert "the policy is for 5 agents" in refused("replay", tiny_run.path, other.path)
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "pip install imageio-ffmpeg" in refused("replay", tiny_run.path, "--out", "film.mp4")
