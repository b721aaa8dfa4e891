import numpy as np
import pytest

import ahtenv
from ahtenv.fitting.sensors import fit_sensors
from ahtenv.models.replay import Recordings, Replay
from ahtenv_agents import evaluate

MEANS = np.array([[0, 0], [1.5, 0], [0, 1.5]])


def sample_recordings(seed, subject_count, subject_sd, step_count=400):
    """Recordings of a chain that stays with probability 0.9. Subjects' means deviate by about `subject_sd`."""
    rng = np.random.default_rng(seed)
    increments = (rng.random((subject_count, step_count)) > 0.9) * rng.integers(1, 3, (subject_count, step_count))
    activities, subjects = increments.cumsum(axis=1).ravel() % 3, np.arange(subject_count).repeat(step_count)
    means = MEANS + subject_sd * rng.normal(size=(subject_count, 3, 2))
    values = means[subjects, activities] + 0.6 * rng.normal(size=(subject_count * step_count, 2))
    return Recordings(values, activities, subjects, np.tile(np.arange(step_count), subject_count))


def measure_overconfidence(arguments, held_out):
    network = ahtenv.make_problem("WBAN-v0", **arguments | {"tempering": 1, "forgetting": 0}).model
    problem = ahtenv.make_problem("WBAN-v0", **arguments, true_model=Replay(network, held_out))
    results = evaluate(problem, ["all-sensors", "round-robin", "best-single"], episodes=500)
    return np.array([result.error_rate - result.claimed_error_rate for result in results])


def test_beliefs_are_calibrated_on_new_subjects():
    arguments, held_out = fit_sensors(sample_recordings(0, 24, 0.6), activities="abc"), sample_recordings(1, 200, 0.6)
    assert np.abs(measure_overconfidence(arguments, held_out)).max() < 0.05
    assert measure_overconfidence(arguments | {"tempering": 1, "forgetting": 0}, held_out).min() > 0.07


@pytest.mark.parametrize(("subject_count", "step_count"), [(1, 4000), (6, 400)])
def test_well_specified_data_needs_little_tempering(subject_count, step_count):
    arguments = fit_sensors(sample_recordings(2, subject_count, 0, step_count), activities="abc")
    np.testing.assert_allclose(arguments["means"], MEANS, atol=0.15)
    np.testing.assert_allclose(np.diag(arguments["transition"]), 0.9, atol=0.06)
    assert arguments["forgetting"] == 0
    assert min(arguments["tempering"]) > 0.6
