import os

import pytest
lazy import numpy as np  # after the thread limits are set

lazy from ahtenv.models import sensors

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # the test processes already run in parallel
    os.environ.setdefault(variable, "1")
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(autouse=True, scope="session")
def shorten_tuning():
    """Tune the baselines on fewer episodes and values, since each training run tunes its reference policies."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ahtenv_agents.baselines.selection.ROUND_BUDGET", 3e7)
        patch.setattr("ahtenv_agents.families.tracking.gate.PRICES", (0.02, 0.1))
        yield


@pytest.fixture(autouse=True, scope="session")
def share_cubatures():
    """Build each sensor network's cubature once. Networks are equal if they simulate equal log-likelihoods."""
    build_cubature, tables = sensors.build_cubature, {}

    def get_cubature(simulate, experiment_count, dimension, transition):
        states = np.arange(len(transition)).repeat(4)
        normals = np.random.default_rng(0).normal(size=(len(states), dimension))
        samples = np.array([simulate(experiment, states, normals) for experiment in range(experiment_count)])
        if (key := (samples.tobytes(), transition.tobytes())) not in tables:
            tables[key] = build_cubature(simulate, experiment_count, dimension, transition)
        return tables[key].copy()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sensors, "build_cubature", get_cubature)
        yield


@pytest.fixture
def shorten_pilots(monkeypatch):
    """Use few episodes for thresholds, scales and potentials, in tests that do not depend on their precision."""
    monkeypatch.setattr("ahtenv.shaping.PILOT_SIZE", 0)
    monkeypatch.setattr("ahtenv_agents.dqn.settings.PILOT_EPISODE_COUNT", 8)
    monkeypatch.setattr("ahtenv_agents.baselines.selection.ROUND_BUDGET", 0)
    monkeypatch.setattr("ahtenv_agents.baselines.base.SWITCH_WEIGHTS", (0.3, 0.65))
    monkeypatch.setattr("ahtenv_agents.baselines.tuning.get_default_batch_size", lambda problem: 0)
    monkeypatch.setattr("ahtenv_agents.baselines.tuning.MIN_BATCH_SIZE", 128)
    monkeypatch.setattr("ahtenv_agents.baselines.tuning.MAX_BATCHES", 2)
