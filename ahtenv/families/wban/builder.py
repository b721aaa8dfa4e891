"""WBAN-v0: the wireless body-area network of Mitra's slides."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments.chains import build_named_distortion, build_tracking, build_transition
from ...arguments.tables import Names
from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ...core.validation import (
    check_array,
    check_broadcast,
    check_choice,
    check_distribution,
    check_entries,
    check_integer,
    check_names,
    check_number,
    check_size,
)
from ...models.contexts import Context
from ...models.sensors import SensorNetwork
from ...models.setups import SetupCosts
from ...models.transitions import MarkovChain, add_forgetting
from ...models.updaters import BeliefUpdater
from ...problem import Problem
from .codec import SensorCodec
from .context import LastSensors
from .kalman import KalmanUpdater

MAX_ACTIONS = 4096
MAX_ACTIVITIES = 128
MAX_BUDGET = 256
ESTIMATORS: dict[str, BeliefUpdater[Any]] = {"bayes": BeliefUpdater(), "kalman": KalmanUpdater()}

# The slides give the model but no parameters, so these are synthetic.
_MEANS = [[0, 0, 0], [3, 0.2, -0.3], [2.5, 4, -3.5], [2.6, 2.5, -1]]
_DEFAULTS: dict[str, Any] = {
    "activities": ("sit", "stand", "run", "walk"),
    "sensors": ("acc mean", "acc variance", "ECG period"),
    "sds": [[1, 0.8, 1], [1, 0.8, 1], [1.5, 1.5, 1], [1.2, 1.2, 1]],
    "costs": [0.6, 0.8, 1.0],
    "transition": [[0.9, 0.06, 0, 0.04], [0.04, 0.9, 0.01, 0.05], [0, 0.02, 0.9, 0.08], [0.02, 0.05, 0.03, 0.9]],
}


def build_wban(
    *,
    means: ArrayLike | None = None,
    sds: ArrayLike | None = None,
    covariances: ArrayLike | None = None,
    correlation: ArrayLike = 0.0,
    features_per_sensor: ArrayLike = 1,
    transition: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    activities: Names = None,
    sensors: Names = None,
    costs: ArrayLike | None = None,
    wake_cost: ArrayLike = 0.0,
    budget: int = 6,
    max_samples: int | None = None,
    energy_weight: float = 0.03,
    distortion: str = "mse",
    estimator: str = "bayes",
    tempering: ArrayLike = 1.0,
    novelty: float = 1.0,
    forgetting: float = 0.0,
    criterion: str | None = None,
    discount: float | None = None,
    horizon: int | None = None,
) -> Problem:
    """Return the problem of tracking an activity by allocating up to `budget` samples per step to `sensors`.

    docs/envs/wban.md defines the arguments. Invalid ones raise `InputError`.
    """
    objective = build_tracking(build_named_distortion(distortion), energy_weight, criterion, discount, horizon)
    means = check_array("means", _MEANS if means is None else means, activity=None, feature=None)
    state_count = check_integer("The number of activities in means[activity][feature]", len(means), 2, MAX_ACTIVITIES)
    check_entries("means", means, np.abs(means) <= 1e30, "must be from −1e30 to 1e30")
    check_size("The table of covariances (activities × features²)", *means.shape, means.shape[1])
    feature_sensors = _assign_features(features_per_sensor, means.shape[1])
    sensor_count = int(feature_sensors[-1]) + 1
    defaults = _DEFAULTS
    if (*means.shape, sensor_count) != (4, 3, 3):
        defaults = {"sds": 1.0, "costs": 1.0, "transition": 0.9, "activities": [f"h{i}" for i in range(state_count)]}
        defaults["sensors"] = [f"s{i + 1}" for i in range(sensor_count)]
    samples = _enumerate_allocations(sensor_count, budget, max_samples)
    width = int(samples[:, feature_sensors].sum(axis=1).max())
    check_size("The table of covariances (actions × activities × readings²)", len(samples), state_count, width, width)
    check_size("The table of branches (actions × activities × branches)", len(samples), state_count, state_count + 64)

    if "skip" in (sensor_names := check_names("sensors", sensors, defaults["sensors"])):
        raise InputError("sensors cannot contain 'skip', which names the action that reads no sensor.")
    prior = np.full(state_count, 1 / state_count) if prior is None else prior
    costs = check_broadcast("costs", defaults["costs"] if costs is None else costs, sensor=sensor_count)
    check_entries("costs", costs, costs >= 0, "cannot be negative")
    correlations = check_broadcast("correlation", correlation, sensor=sensor_count)
    check_entries("correlation", correlations, np.abs(correlations) <= 0.999, "must be from −0.999 to 0.999")
    if sds is not None and covariances is not None:
        raise InputError("Give either sds or covariances, not both.")
    transition = defaults["transition"] if transition is None else transition
    world = SensorNetwork(
        hypotheses=check_names("activities", activities, defaults["activities"]),
        experiments=tuple(_format_allocation(counts, sensor_names) for counts in samples),
        prior=check_distribution("prior", prior, activity=state_count),
        costs=samples @ costs,
        transition_model=MarkovChain(build_transition(transition, state_count)),
        skip=0,
        sensor_names=sensor_names,
        samples=samples,
        feature_sensors=feature_sensors,
        means=means,
        covariances=_build_covariances(defaults["sds"] if sds is None else sds, covariances, *means.shape),
        correlations=correlations,
        tempering=np.ones(len(samples)),
    )
    updater = ESTIMATORS[check_choice("estimator", estimator, ESTIMATORS)]
    model = _build_belief_model(world, updater.is_approximate, tempering, novelty, forgetting)
    # If the belief is not the exact posterior, errors must be measured against the world, not read from the belief.
    true_model = None if model is world else world
    context = _build_context(model, wake_cost)
    codec = SensorCodec(model, skip=model.skip)
    return Problem(model, objective, context=context, updater=updater, codec=codec, true_model=true_model)


def _build_context(model: SensorNetwork, wake_cost: Any) -> Context:
    """Return the context of `model`. If it has a record, that flags the sensors of the previous step."""
    if np.isscalar(wake_cost):
        check_number("wake_cost", wake_cost, 0)
    wake_costs = check_broadcast("wake_cost", wake_cost, sensor=len(model.sensors))
    check_entries("wake_cost", wake_costs, wake_costs >= 0, "cannot be negative")
    if not wake_costs.any():
        return Context() if model.novelty == 1 else LastSensors(model=model)
    is_read = model.samples > 0
    return SetupCosts(
        sets_flag=is_read,
        keeps_flag=np.zeros_like(is_read),
        switching_costs=np.zeros(is_read.T.shape),
        setup_costs=(is_read * wake_costs).T,
    )


def _build_belief_model(
    world: SensorNetwork, is_linear: bool, tempering: Any, novelty: Any, forgetting: Any
) -> SensorNetwork:
    """Return the model that the belief assumes. It is `world` unless the filter is linear, tempered or forgetting."""
    exponents = check_broadcast("tempering", tempering, sensor=len(world.sensors))
    check_entries("tempering", exponents, (exponents > 0) & (exponents <= 1), "must be above 0, and at most 1")
    novelty, forgetting = check_number("novelty", novelty, 1), check_number("forgetting", forgetting, 0, 1)
    if (is_tempered := (exponents < 1).any()) and is_linear:
        raise InputError(f"estimator='kalman' has no likelihood to temper, so tempering must be 1, not {tempering}.")
    if not (is_linear or is_tempered or forgetting):
        return world
    chain = MarkovChain(add_forgetting(world.transition_model.transition_matrix, forgetting))
    exponents = np.append(1, exponents)[np.count_nonzero(world.samples, axis=1)]  # by the number of sensors read
    return replace(world, tempering=exponents, transition_model=chain, novelty=novelty if is_tempered else 1.0)


def _assign_features(features_per_sensor: Any, feature_count: int) -> Ints:
    """Return the (`feature_count`,) sensor index of each feature."""
    if np.isscalar(features_per_sensor):
        count = check_integer("features_per_sensor", features_per_sensor, 1, feature_count)
        features_per_sensor = [count] * (feature_count // count)
    values = check_array("features_per_sensor", features_per_sensor, sensor=None)
    counts = [check_integer("features_per_sensor", value) for value in values]
    if sum(counts) != feature_count:
        raise InputError(f"features_per_sensor accounts for {sum(counts)} features, but means has {feature_count}.")
    return np.arange(len(counts)).repeat(counts)


def _enumerate_allocations(sensor_count: int, budget: Any, max_samples: Any) -> Ints:
    """Return the (K, S) allocations of at most `budget` samples in lexicographic order, so row 0 is "skip"."""
    budget = check_integer("budget", budget, 1, MAX_BUDGET)
    max_count = budget if max_samples is None else min(check_integer("max_samples", max_samples), budget)
    totals, levels = np.zeros(1, np.int64), []  # a tree with one level per sensor, whose leaves are the allocations
    for _ in range(sensor_count):
        parents, counts = np.nonzero(totals[:, None] + np.arange(max_count + 1) <= budget)
        if len(parents) > MAX_ACTIONS:
            cause = f"budget={budget} with {sensor_count} sensors"
            raise InputError(f"{cause} gives more than {MAX_ACTIONS:,} actions. Lower budget or max_samples.")
        totals = totals[parents] + counts
        levels.append((parents, counts))
    ancestors, columns = np.arange(len(totals)), []
    for parents, counts in reversed(levels):
        columns.append(counts[ancestors])
        ancestors = parents[ancestors]
    return np.column_stack(columns[::-1])


def _format_allocation(counts: Ints, sensor_names: tuple[str, ...]) -> str:
    return " + ".join(f"{n}×" * int(n > 1) + name for n, name in zip(counts, sensor_names, strict=True) if n) or "skip"


def _build_covariances(sds: Any, covariances: Any, state_count: int, feature_count: int) -> Floats:
    if covariances is None:
        sds = check_broadcast("sds", sds, activity=state_count, feature=feature_count)
        check_entries("sds", sds, (sds >= 1e-30) & (sds <= 1e30), "must be from 1e-30 to 1e30")
        return sds[:, :, None] ** 2 * np.eye(feature_count)
    matrices = check_array("covariances", covariances, activity=state_count, row=feature_count, column=feature_count)
    for activity, matrix in enumerate(matrices):
        variances = np.diag(matrix)
        correlations = matrix / np.sqrt(np.outer(variances, variances)) if variances.min() > 0 else 0 * matrix
        if not np.allclose(correlations, correlations.T, atol=1e-6) or np.linalg.eigvalsh(correlations)[0] < 1e-9:
            raise InputError(f"covariances[{activity}] must be symmetric and positive definite.")
    return (matrices + matrices.transpose(0, 2, 1)) / 2
