import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure

import ahtenv
from ahtenv.rendering.scene import Scene


def test_subpixel_bars_are_visible():
    prevalence = np.full(960, 1e-4)
    prevalence[50::101] = 0.99
    env = gym.make("GroupTestingPlate-v0", people=960, prevalence=prevalence, render_mode="rgb_array")
    env.reset(seed=0)
    red, _, blue = env.render()[75].astype(int).T  # a row of pixels through the bars
    is_orange = red - blue > 100
    assert np.count_nonzero(is_orange[1:] & ~is_orange[:-1]) == 10


@pytest.mark.parametrize(
    ("env_id", "argument"), [("AHT-v0", "hypotheses"), ("Tracking-v0", "hypotheses"), ("GroupTesting-v0", "people")]
)
def test_long_names_remain_distinct(env_id, argument):
    problem = ahtenv.make_problem(env_id, **{argument: [f"a_name_with_no_space_in_it_{suffix}" for suffix in "XYZ"]})
    figure = Figure()
    Scene(problem, problem.start(), 0, []).draw_figure(figure)
    labels = [text.get_text() for axes in figure.axes for text in axes.get_xticklabels() + axes.get_yticklabels()]
    assert all(any(f"it_{suffix}" in label for label in labels) for suffix in "XYZ")
