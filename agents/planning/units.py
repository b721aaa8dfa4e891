"""Normalised rewards, so that results do not depend on the unit of the costs and losses."""

from dataclasses import replace

import numpy as np

from ahtenv.models.contexts import Context
from ahtenv.objectives.base import round_mantissa
from ahtenv.objectives.fixed_confidence import FixedConfidence
from ahtenv.objectives.losses import Loss
from ahtenv.objectives.stopping import Stopping
from ahtenv.objectives.tracking import Tracking
from ahtenv.problem import Problem

from ..baselines.designs import replace_costs


def normalise_units(problem: Problem) -> tuple[Problem, float]:
    """Return `problem` with its rewards divided by `Objective.get_reward_unit`, and that unit.

    Problems that differ by one factor give bit-identical results, so they also break ties identically. A
    problem with a user-defined objective, or with a loss or extra costs that declare no `proportional_fields`, is
    returned unchanged, with unit 1.
    """
    objective, loss, context = problem.objective, problem.objective.loss, problem.context
    unit, cost_weight = objective.get_reward_unit(problem.model), 1.0
    has_fixed_loss = unit != 1 and not _get_proportional_fields(loss)
    has_fixed_costs = context.has_extra_costs and not _get_proportional_fields(context)
    if type(objective) not in (Stopping, FixedConfidence, Tracking) or has_fixed_loss or has_fixed_costs:
        return problem, 1.0
    if isinstance(objective, Tracking):
        cost_weight, objective = objective.energy_weight, replace(objective, energy_weight=1.0)
    objective = replace(objective, loss=scale_fields(loss, 1.0, unit))
    model = replace_costs(problem.model, round_mantissa(cost_weight * problem.model.costs / unit))
    return replace(problem, model=model, objective=objective, context=scale_fields(context, cost_weight, unit)), unit


def _get_proportional_fields(part: Loss | Context) -> tuple[str, ...]:
    """Return the fields that the class of `part` declares itself, because a subclass may add other terms."""
    return tuple(vars(type(part)).get("proportional_fields", ()))


def scale_fields[T: (Loss, Context)](part: T, weight: float, unit: float) -> T:
    """Return `part` with its `proportional_fields` multiplied by `weight` / `unit`."""
    names = _get_proportional_fields(part)
    values = {name: round_mantissa(np.multiply(weight, getattr(part, name)) / unit) for name in names}
    return replace(part, **values) if values else part  # type: ignore[type-var, arg-type]
