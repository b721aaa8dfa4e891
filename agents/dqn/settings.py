"""Training settings: those of settings.toml, then the user's.

"auto" values come from pilot episodes of a baseline. Budgets count operations and never read a clock, so the same
seed gives the same weights under any system load.
"""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from ahtenv import InputError
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.core.validation import check_choice
from ahtenv.problem import Problem

from ..estimation.rollouts import run_rollouts
from ..family_spec import get_family_spec
from ..registry import make_policy
from ..runs.lookahead import Lookahead
from ..schemas import TrainingSettings

type Settings = dict[str, Any]

DEFAULTS: dict[str, dict[str, Settings]] = tomllib.loads(
    (files(__package__) / "settings.toml").read_text(encoding="utf-8")
)
LEARNING_AIDS = ("observation", "reward_shaping")  # settings that are also arguments of the env
MAX_PLAIN_SIZE = 16  # hypotheses × experiments: up to here, a network learns better without action features
PILOT_EPISODE_COUNT = 128
MAX_REPLAY_BYTES = 400_000_000
ROLLOUT_COUNT = 100  # per run
MIN_AUTO_STEPS = 20_000
LOOKAHEAD_BUDGET = 50e6  # per run, in units of about a microsecond


class PilotStatistics(NamedTuple):
    """The mean episode length, and the centre and scale of the values that the network has to learn."""

    episode_length: float
    centre: float
    scale: float


def resolve_settings(agent: str, problem: Problem, overrides: Mapping[str, Any]) -> Settings:
    """Return the settings of `agent` on `problem`, some still "auto". Raises `InputError` for invalid `overrides`.

    `LEARNING_AIDS` that are arguments of `problem` count as overrides.
    """
    tables = DEFAULTS[check_choice("agent", agent, DEFAULTS)]
    if reason := get_family_spec(problem).refused_agents.get(agent):
        raise InputError(f"{agent} cannot learn this problem: {reason}.")
    layers = [tables["default"], tables.get(problem.env, {})]
    defaults = _merge_layers(layers)
    automatic = {name for name, value in [*defaults.items(), *layers[0].get("unshaped", {}).items()] if value == "auto"}
    chosen = {name: getattr(problem, name) for name in LEARNING_AIDS if name in defaults and name in problem.arguments}
    if problem.observation == "history" or (agent == "dqn" and problem.observation != "full"):
        raise InputError(f"{agent} cannot learn from observation={problem.observation!r}. Omit that argument.")
    for name, value in overrides.items():
        check_choice(f"{agent} setting", name, defaults)
        value = value if value == "auto" and name in automatic else TrainingSettings.check_setting(name, value)
        if chosen.setdefault(name, value) != value:
            raise InputError(f"The setting {name}={value!r} contradicts the env argument {name}={chosen[name]!r}.")
    settings = defaults | chosen
    if settings.get("observation") == "auto":
        is_small = len(problem.model.hypotheses) * len(problem.model.experiments) <= MAX_PLAIN_SIZE
        chosen["observation"] = "full" if is_small else "action_features"
    variants = ["plain"] * (chosen.get("observation", settings.get("observation")) != "action_features")
    variants += ["unshaped"] * (not settings.get("reward_shaping"))
    return _merge_layers([defaults, *(layer.get(variant, {}) for variant in variants for layer in layers), chosen])


def list_setting_names(agent: str) -> list[str]:
    """Return the names of the settings of the built-in `agent`."""
    return list(_merge_layers([DEFAULTS[agent]["default"]]))


def _merge_layers(layers: list[Settings]) -> Settings:
    return {name: value for layer in layers for name, value in layer.items() if not isinstance(value, dict)}


def run_pilot(problem: Problem, gamma: float) -> PilotStatistics:
    """Run the first reference policy of `problem`, and summarise its detrended returns-to-go under `gamma`."""
    policy = make_policy(get_family_spec(problem).reference_policies[0], problem)
    objective, lookahead = problem.objective, Lookahead(problem, gamma)
    steps = [
        (step.rows, step.rewards, lookahead.compute_trend(step.before), objective.get_value_scale(step.before))
        for step in run_rollouts(policy, make_episode_keys(2, PILOT_EPISODE_COUNT, Purpose.TUNING))
    ]
    returns_to_go, step_values = np.zeros(PILOT_EPISODE_COUNT), []
    for rows, rewards, trend, value_scale in reversed(steps):
        returns_to_go[rows] = rewards + gamma * returns_to_go[rows]
        step_values.append((returns_to_go[rows] - trend) / value_scale)
    values = np.concatenate(step_values)
    spread = abs(values.mean()) if objective.is_sequential else values.std()
    scale = float(spread / 2) or objective.get_reward_unit(problem.model)
    return PilotStatistics(len(values) / PILOT_EPISODE_COUNT, float(values.mean()), scale)


def fill_auto_settings(settings: Settings, problem: Problem, pilot: PilotStatistics) -> Settings:
    """Return `settings` with each "auto" replaced by a number that suits `problem` and its `pilot`."""
    settings, is_sequential, episode_length = dict(settings), problem.objective.is_sequential, pilot.episode_length

    def set_if_auto(name: str, value: float) -> float:
        if settings.get(name) == "auto":
            settings[name] = value
        return settings.get(name, value)

    # Long episodes need more steps, and targets that span more of them.
    target_span = float(np.clip(episode_length / 4, 16, 64)) if is_sequential else 16
    budget_factor = get_family_spec(problem).budget_factor
    max_steps = 409_600 * (target_span / 16) ** 1.5 * max(budget_factor, 1)
    budgeted_steps = LOOKAHEAD_BUDGET * budget_factor / _estimate_lookahead_cost(problem)
    steps = set_if_auto("steps", int(np.clip(budgeted_steps, MIN_AUTO_STEPS, max_steps)))
    rollout = set_if_auto("rollout", round(target_span))
    set_if_auto("trace", round(1 - 1.6 / target_span, 3))
    set_if_auto("envs", int(np.clip(steps // (ROLLOUT_COUNT * rollout), 8, 256)))
    set_if_auto("buffer_size", int(np.clip(MAX_REPLAY_BYTES // (8 * problem.observation_size), 256, 100_000)))
    set_if_auto("gamma", 1.0 if is_sequential else 0.9)
    # If the objective is sequential, 2 × scale is a typical cost-to-go.
    set_if_auto("reward_unit", 2 * pilot.scale if is_sequential else problem.objective.get_reward_unit(problem.model))
    # Validation takes an eighth of the steps, or 32 episodes per validation if those are not too long.
    steps_per_episode = settings["validations"] * episode_length  # over all validations
    min_episodes = np.clip(max(steps, MIN_AUTO_STEPS) / steps_per_episode, 4, 32)
    set_if_auto("validation_episodes", int(np.clip(steps / 8 / steps_per_episode, min_episodes, 1024)))
    return settings


def _estimate_lookahead_cost(problem: Problem) -> float:
    """Return the cost of the Q-values of one state, in the units of `LOOKAHEAD_BUDGET`."""
    start = problem.start()
    forecast = problem.model.forecast(start)
    candidates = problem.objective.get_candidates(problem.model, problem.context, forecast)
    probabilities, _ = problem.branch(forecast, candidates[:, :1])
    return candidates.size * probabilities.size * (0.5 + 0.03 * start.belief.size)
