from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
from PIL import Image, ImageSequence

from emix_cli.base.errors import EmixError
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.render.film import MOST_FRAMES, frames_of
from emix_cli.render.gif import gif_bytes
from emix_cli.render.glyphs import OUTLINES
from emix_cli.render.recordings import Recording, Shot
from emix_cli.render.style import AGENT, ENEMY, TRAIL
from emix_cli.render.video import mp4_bytes
from tests.envs.battle.test_env import FirstChoice
from tests.support import RandomActor, play_round


def recording_of(name, actor):
    env, shots = BattleEnv(smac_map(name), 1, filmed=True), []
    play_round(env, actor, [0], lambda *_: shots.extend(Shot(s, (s.loop + 6) // 8, 0) for s in env.scenes(0)))
    return Recording(name, "EMIX", "sim", "Defeat", shots)


def pixels_of(image, colour):
    return (np.abs(np.asarray(image, int) - colour).max(2) < 25).sum()


def test_every_kind_has_a_shape_of_its_own():
    assert set(OUTLINES) == set(unit_kinds()) and len({tuple(outline) for outline in OUTLINES.values()}) == len(
        OUTLINES
    )


@pytest.mark.parametrize("name", ["MMM2", "1c3s5z", "bane_vs_bane"])
def test_the_gif_shows_both_sides_and_the_outcome_in_true_colours(name):
    frames = list(frames_of([recording_of(name, FirstChoice())]))
    Path("film.gif").write_bytes(gif_bytes(frames))
    written = imageio.imread("film.gif", index=None, mode="RGB")
    assert pixels_of(written[0][52:-80], AGENT) > 200 and pixels_of(written[0][52:-80], ENEMY) > 200
    assert pixels_of(written[0][:52], TRAIL) == 0 < pixels_of(written[-1][:52], TRAIL)
    assert np.abs(written[-1].astype(int) - np.asarray(frames[-1].image)).mean() < 3
    with Image.open("film.gif") as gif:
        assert min(frame.info["duration"] for frame in ImageSequence.Iterator(gif)) == frames[0].milliseconds
    assert 50 <= frames[0].milliseconds <= 100


def test_a_long_episode_is_thinned():
    recording = recording_of("2s_vs_1sc", RandomActor())
    assert len(recording.shots) > 2 * MOST_FRAMES and len(list(frames_of([recording]))) <= MOST_FRAMES + 1


def test_a_film_that_ffmpeg_cannot_write_is_an_error(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    frames = [(Image.effect_noise((256, 256), 64).convert("RGB"), 100) for _ in range(20)]
    assert imageio.imread(mp4_bytes(frames), extension=".mp4", plugin="FFMPEG", index=0).shape == (256, 256, 3)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(EmixError, match="ffmpeg can't write the film"):
            mp4_bytes(frames)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(Path().iterdir())
