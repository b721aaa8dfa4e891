"""The registry of environment ids, and the construction of problems from it."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium

from .core.errors import InputError
from .core.validation import check_choice
lazy from .models.base import Model
lazy from .models.world import World
lazy from .objectives.fixed_confidence import build_fixed_confidence
lazy from .observations import OBSERVATION_MODES
lazy from .problem import Problem

SHARED_ARGUMENTS = ("observation", "reward_shaping", "max_error", "true_model")
_AXES = ("hypotheses", "experiments", "outcomes", "readings")  # sequences that a world may define


class Family(NamedTuple):
    """The entry points of an id. Each is a "module:function" string, so that registration imports nothing."""

    build: str  # keyword arguments → Problem
    draw: str = "ahtenv.rendering.beliefs:draw_scene"  # (matplotlib figure, Scene) → None


FAMILIES = {
    "AHT-v0": Family("ahtenv.families.aht.confidence:build_aht"),
    "AHTStopping-v0": Family("ahtenv.families.aht.stopping:build_aht_stopping"),
    "AHTSwitching-v0": Family(
        "ahtenv.families.aht.switching:build_aht_switching", "ahtenv.families.aht.render:draw_scene"
    ),
    "NoisySearch-v0": Family(
        "ahtenv.families.search.builder:build_noisy_search", "ahtenv.families.search.render:draw_scene"
    ),
    "AnomalyDetection-v0": Family(
        "ahtenv.families.anomaly.builder:build_anomaly_detection", "ahtenv.families.anomaly.render:draw_scene"
    ),
    "ActiveLearning-v0": Family(
        "ahtenv.families.learning.builder:build_active_learning", "ahtenv.families.learning.render:draw_scene"
    ),
    "GroupTesting-v0": Family(
        "ahtenv.families.pooling.builder:build_group_testing", "ahtenv.families.pooling.render:draw_scene"
    ),
    "GroupTestingPlate-v0": Family(
        "ahtenv.families.pooling.plate_builder:build_group_testing_plate", "ahtenv.families.pooling.render:draw_scene"
    ),
    "Tracking-v0": Family(
        "ahtenv.families.tracking.builder:build_tracking_problem", "ahtenv.rendering.tracking:draw_scene"
    ),
    "WBAN-v0": Family("ahtenv.families.wban.builder:build_wban", "ahtenv.rendering.tracking:draw_scene"),
    "WBANDaily-v0": Family("ahtenv.families.wban.daily:build_wban_daily", "ahtenv.rendering.tracking:draw_scene"),
    "SourceLocalization-v0": Family(
        "ahtenv.families.localization.builder:build_source_localization",
        "ahtenv.families.localization.render:draw_scene",
    ),
    "BoundaryDetection-v0": Family(
        "ahtenv.families.boundary.builder:build_boundary_detection", "ahtenv.families.boundary.render:draw_scene"
    ),
    "PlumeSearch-v0": Family(
        "ahtenv.families.plume.builder:build_plume_search", "ahtenv.families.plume.render:draw_scene"
    ),
}


def register(env: str, family: Family) -> None:
    """Make `family` available to `make_problem`, `gym.make` and `gym.make_vec` under the id `env`."""
    FAMILIES[env] = family
    gymnasium.register(
        env,
        entry_point="ahtenv.envs.single:BeliefEnv",
        vector_entry_point="ahtenv.envs.vector:BeliefVectorEnv",
        kwargs={"problem": env},
        order_enforce=False,  # the envs validate their input, so the wrappers would only cost time
        disable_env_checker=True,
    )


def make_problem(env: str, /, **arguments: Any) -> Problem:
    """Return the problem of `gym.make(env, **arguments)`. Raises `InputError` for an invalid `env` or argument.

    Every id also takes the `SHARED_ARGUMENTS`. `true_model` is a `World`, or the arguments in which the world differs
    from the belief's model.
    """
    problem = _build_problem(env, arguments)
    problem.model.check_fields()
    problem.objective.check_model(problem.model)
    if arguments.get("true_model") is None:
        return problem
    world = _build_true_model(problem, arguments)
    _check_compatibility(world, problem.model)
    objective = replace(problem.objective, loss=problem.objective.loss.bind_world(world))
    return replace(problem, objective=objective, true_model=world)


def _build_problem(env: str, arguments: dict[str, Any]) -> Problem:
    env = check_choice("env", env.removeprefix("ahtenv:") if isinstance(env, str) else env, FAMILIES)
    build: Callable[..., Problem] = pkgutil.resolve_name(FAMILIES[env].build)
    arguments.pop("render_mode", None)
    for name in arguments:
        check_choice(f"{env} argument", name, [*inspect.signature(build).parameters, *SHARED_ARGUMENTS])
    observation = check_choice("observation", arguments.get("observation", "full"), OBSERVATION_MODES)
    problem = build(**{name: value for name, value in arguments.items() if name not in SHARED_ARGUMENTS})
    if not isinstance(problem, Problem):
        raise InputError(f"{FAMILIES[env].build} must return a Problem, not {problem!r}.")
    if (max_error := arguments.get("max_error")) is not None:
        objective = build_fixed_confidence(problem.objective, problem.model, problem.start(), max_error)
        problem = replace(problem, objective=objective)
    if not isinstance(reward_shaping := arguments.get("reward_shaping", False), bool):
        raise InputError(f"reward_shaping must be true or false, not {reward_shaping!r}.")
    stored_arguments = deepcopy(arguments | problem.arguments)  # as JSON-like data, which a run can store
    return replace(problem, observation=observation, reward_shaping=reward_shaping, env=env, arguments=stored_arguments)


def _build_true_model(problem: Problem, arguments: dict[str, Any]) -> World:
    if isinstance(overrides := arguments["true_model"], World):
        return overrides
    if not isinstance(overrides, Mapping):
        raise InputError(f"true_model must be a table of the arguments that differ in the world, not {overrides!r}.")
    if "max_error" in overrides:
        raise InputError("true_model cannot set max_error, which is a limit on the belief. Pass it to the env.")
    inherited = arguments | problem.model.get_derived_defaults() | {"max_error": None}
    try:
        true_problem = _build_problem(problem.env, inherited | dict(overrides))
    except InputError as error:
        raise InputError(f"true_model: {error}") from None
    return true_problem.true_model or true_problem.model


def _check_compatibility(world: World, model: Model) -> None:
    """Compare the outcome type and the `_AXES`. A world that lists no experiments, such as a replay, is exempt."""
    if isinstance(world, Model) and world.is_discrete != model.is_discrete:
        raise InputError("true_model and the belief's model must both have discrete outcomes, or both continuous.")
    actual, expected = ({axis: len(getattr(source, axis, ())) for axis in _AXES} for source in (world, model))
    for axis in _AXES:
        if actual["experiments"] and actual[axis] != expected[axis]:
            raise InputError(f"true_model has {actual[axis]} {axis}, but the belief's model has {expected[axis]}.")
