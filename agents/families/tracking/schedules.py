"""Fixed sensor schedules, which do not depend on the belief."""

from dataclasses import replace
from typing import Any

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats, Ints
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.core.validation import check_integer, find_name_index
from ahtenv.models.tracking import TrackingModel
from ahtenv.problem import Problem

from ...baselines.base import Baseline
from ...estimation.rollouts import run_rollouts
from ...policy import check_requirement, to_one_hot

TUNING_STEPS = 25_000  # per sensor
MAX_SAMPLES = 1 << 20


class Schedule(Baseline):
    """Repeats the (steps, sensors) sample counts `cycle`. Raises `InputError` if no action matches a row."""

    def __init__(self, problem: Problem[TrackingModel], name: str, cycle: Ints) -> None:
        super().__init__(problem)
        matches = (cycle[:, None] == problem.model.allocations).all(axis=2)
        has_action = matches.any(axis=1)
        requirement = f"an action that takes {cycle[has_action.argmin()].tolist()} samples from the sensors in one step"
        check_requirement(has_action.all(), name, requirement)
        self.cycle = matches.argmax(axis=1)

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return to_one_hot(self.cycle[forecast.step % len(self.cycle)], action_mask.shape[1])


class Equal(Schedule):
    """The equal allocation of Mitra's slides: `samples` from each sensor at every step."""

    def __init__(self, problem: Problem[TrackingModel], samples: int = 1) -> None:
        shape = (1, len(problem.model.sensors))
        super().__init__(problem, "equal", np.full(shape, check_integer("samples", samples, 0, MAX_SAMPLES)))


class AllSensors(Schedule):
    """Every sensor at every step, with as many samples each as the budget allows."""

    def __init__(self, problem: Problem[TrackingModel]) -> None:
        allocations = problem.model.allocations
        super().__init__(problem, "all-sensors", np.full_like(allocations[:1], max(allocations.min(axis=1).max(), 1)))


class RoundRobin(Schedule):
    """The sensors in cyclic order: `sensors` of them at each step, with `samples` each."""

    def __init__(self, problem: Problem[TrackingModel], sensors: int = 1, samples: int = 1) -> None:
        indices = np.arange(len(problem.model.sensors))
        sensors = check_integer("sensors", sensors, 1, len(indices))
        is_read = (indices - sensors * indices[:, None]) % len(indices) < sensors
        super().__init__(problem, "round-robin", is_read * check_integer("samples", samples, 1, MAX_SAMPLES))


class BestSingle(Schedule):
    """`samples` from the named `sensor` at every step. The default sensor has the highest return under the model."""

    def __init__(self, problem: Problem[TrackingModel], sensor: Any = None, samples: int = 1) -> None:
        names = problem.model.sensors
        if sensor is None:
            keys = make_episode_keys(0, 1 + TUNING_STEPS // problem.objective.horizon, Purpose.TUNING)
            policies = (BestSingle(replace(problem, true_model=None), name, samples) for name in names)
            returns = [sum(step.rewards.sum() for step in run_rollouts(policy, keys)) for policy in policies]
            sensor = names[np.argmax(returns)]
        is_read = np.arange(len(names)) == find_name_index("sensor", str(sensor), names)
        super().__init__(problem, "best-single", is_read[None] * check_integer("samples", samples, 1, MAX_SAMPLES))
