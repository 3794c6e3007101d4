import numpy as np
import pytest

from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.render.curve import figure_bytes
from emix_cli.render.film import frames_of
from emix_cli.render.recordings import Survey
from emix_cli.render.stills.episodes import PATH_COLOURS, paths, strip
from emix_cli.render.stills.heat import heat_maps, heat_of
from emix_cli.render.stills.page import Page
from emix_cli.render.style import AGENT
from emix_cli.render.surprise import SURPRISED, OwnSurprise, SurpriseTrace, common_scales
from tests.envs.battle.test_env import FirstChoice
from tests.render.test_film import pixels_of, recording_of


def test_both_sides_of_a_comparison_share_one_scale():
    calm, wild = SurpriseTrace(np.full((9, 2), 2.0), None), SurpriseTrace(np.full((9, 2), 20.0), None)
    scales = common_scales([calm, wild])
    assert scales == (20, 40) and wild.tints(0, scales) == [SURPRISED] * 2
    assert calm.tints(0, scales)[0] == pytest.approx(np.add(AGENT, 0.1 * np.subtract(SURPRISED, AGENT)), abs=0.6)


@pytest.mark.parametrize("size", [0, 1e-4])
def test_a_range_of_nothing_is_not_stretched(size):
    recording = recording_of("3m", FirstChoice())
    measured = size * np.random.default_rng(0).random((recording.shots[-1].step, 3))
    trace = SurpriseTrace(measured, OwnSurprise(measured, np.append(5 + measured[:, 0], 5)))
    assert {tint for step in range(len(measured)) for tint in trace.tints(step, common_scales([trace]))} == {AGENT}
    by_policy = [[recording._replace(surprise=trace)]]
    assert all(np.ptp(axes.get_ylim()) >= 1 for axes in paths(by_policy, Page()).axes)
    assert not any(pixels_of(np.asarray(frame.image)[52:-130], SURPRISED) for frame in frames_of(*by_policy))


def test_an_agent_is_tinted_through_the_step_in_which_it_is_surprised():
    recording = recording_of("3m", FirstChoice())
    measured = np.zeros((recording.shots[-1].step, 3))
    measured[2, 1] = 9
    frames = list(frames_of([recording._replace(surprise=SurpriseTrace(measured, None))]))
    tinted = [n for n, frame in enumerate(frames) if pixels_of(np.asarray(frame.image)[52:-130], SURPRISED) > 20]
    # Every second loop is a frame.
    assert {recording.shots[2 * n].step for n in tinted} == {3}


def test_each_agents_path_has_a_colour_and_runs_from_its_start_to_its_end():
    recording = recording_of("3m", FirstChoice())
    lines = {
        line.get_color(): line.get_xydata()
        for line in paths([[recording]], Page()).axes[0].lines
        if len(line.get_xdata()) > 1
    }
    for agent, colour in enumerate(PATH_COLOURS[:3]):
        ends = [shot.scene.units[["x", "y"]][agent].tolist() for shot in (recording.shots[0], recording.shots[-1])]
        np.testing.assert_allclose(lines[colour][[0, -1]], ends)


def test_a_strip_shows_the_chosen_moments_and_keeps_names_as_text():
    recording = recording_of("3m", FirstChoice())._replace(task=r"$\oops$", method=r"$\nor$")
    figure = strip([[recording]], Page(), [4, 0, last := recording.shots[-1].step])
    assert [axes.get_title() for axes in figure.axes] == ["step 4", "step 0", f"step {last}: defeat"]
    assert figure_bytes(figure, "pdf").startswith(b"%PDF")


def test_heat_is_an_amount_in_a_mean_episode_and_no_deaths_draw_nothing():
    trace = {"x": [3.2, 3.9, 20.5], "y": [15.1, 15.5, 17.0], "surprise": [1.0, 2, 8], "died": [0, 0, 0]}
    survey = Survey("3m", "QMIX", "sim", smac_map("3m").grid, 2, {k: np.array(v) for k, v in trace.items()})
    assert heat_of(survey, None)[[15, 17], [3, 20]].tolist() == [1, 0.5]
    assert heat_of(survey, "surprise")[[15, 17], [3, 20]].tolist() == [1.5, 4]
    assert heat_maps([survey], Page()).axes[1].images[1].get_array().mask.all()
