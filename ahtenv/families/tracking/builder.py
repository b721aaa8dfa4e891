"""Tracking-v0: the information acquisition and utilization problem of Javidi's tutorial, section II."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments.chains import build_named_distortion, build_tracking, build_transition
from ...arguments.mixtures import Components, build_class_model, expand_rows, expand_transition
from ...arguments.setups import SharedCosts, SwitchingCosts, build_cost_context
from ...arguments.tables import Cuts, Names, Outcomes, build_costs
from ...core.arrays import Floats
from ...core.errors import InputError
from ...core.validation import check_array, check_choice, check_names, check_nonnegative, check_number
from ...models.base import Model
from ...models.mixture import Mixture
from ...models.tracking import TrackingModel
from ...models.transitions import MarkovChain
from ...objectives.distortions import Distortion, Utilization
from ...problem import Problem
from .model import GaussianTrackingModel, MixtureTrackingModel, TableTrackingModel

# The default problem: a target in one of three zones, each with a detector. P(hit | detector, zone).
_HIT_RATES = np.array([[0.95, 0.10, 0.02], [0.15, 0.85, 0.15], [0.02, 0.10, 0.70]])
_ZONES = ("left", "middle", "right")


def build_tracking_problem(
    *,
    likelihoods: ArrayLike | None = None,
    means: ArrayLike | None = None,
    sds: ArrayLike | None = None,
    transition: ArrayLike = 0.95,
    prior: ArrayLike | None = None,
    components: Components = None,
    persistence: float = 0.0,
    hypotheses: Names = None,
    experiments: Names = None,
    outcomes: Outcomes = None,
    cuts: Cuts = None,
    costs: ArrayLike = 1.0,
    switching_costs: SwitchingCosts = None,
    shared_costs: SharedCosts = None,
    skip: bool = True,
    energy_weight: float = 0.1,
    distortion: str | ArrayLike | None = None,
    reward: ArrayLike | None = None,
    utilizations: Names = None,
    criterion: str | None = None,
    discount: float | None = None,
    horizon: int | None = None,
) -> Problem:
    """Return the problem of tracking a Markov chain at the minimal total of distortion + `energy_weight` × cost.

    docs/envs/tracking.md defines the arguments. Invalid ones raise `InputError`.
    """
    if likelihoods is None and means is None and sds is None and components is None:
        likelihoods = np.stack([1 - _HIT_RATES, _HIT_RATES], axis=-1)
        hypotheses = _ZONES if hypotheses is None else hypotheses
        experiments = [f"look {zone}" for zone in _ZONES] if experiments is None else experiments
        outcomes = ("miss", "hit") if outcomes is None else outcomes
    if not isinstance(skip, bool):
        raise InputError(f"skip must be true or false, not {skip!r}.")
    static_model, codec = build_class_model(
        components, likelihoods, means, sds, prior, hypotheses, experiments, outcomes, cuts
    )
    static_model = replace(static_model, costs=build_costs(costs, len(static_model.experiments)))
    matrix, persistence = (
        build_transition(transition, len(static_model.class_names)),
        check_number("persistence", persistence, 0, 1),
    )
    if isinstance(static_model, Mixture):
        matrix = expand_transition(static_model, components, matrix, persistence)
    elif persistence:
        raise InputError(f"persistence={persistence} is that of the components of a mixture, so give components.")
    model = _to_tracking_model(static_model, matrix, skip)
    cuts, outcome_names = codec.cuts and (*codec.cuts, ()), codec.outcome_names and (*codec.outcome_names, ("nothing",))
    codec = replace(codec, model=model, outcome_names=outcome_names, cuts=cuts, skip=model.skip)
    loss = _build_distortion(distortion, reward, model)
    if isinstance(loss, Utilization):
        names, decision_count = model.class_names, loss.loss.shape[1]
        default = names if decision_count == len(names) else [f"use{u + 1}" for u in range(decision_count)]
        codec = replace(codec, decision_names=check_names("utilizations", utilizations, default))
    elif utilizations is not None:
        raise InputError("utilizations names the columns of a distortion or reward matrix. Give one.")
    context = build_cost_context(switching_costs, shared_costs, model.experiments, skip=model.skip)
    objective = build_tracking(loss, energy_weight, criterion, discount, horizon)
    return Problem(model, objective, context=context, codec=codec)


def _to_tracking_model(model: Model, transition_matrix: Floats, has_skip: bool) -> TrackingModel:
    values: dict[str, Any] = {field.name: getattr(model, field.name) for field in fields(model)}
    values["transition_model"] = MarkovChain(transition_matrix)
    if has_skip:
        if "skip" in model.experiments:
            raise InputError("An experiment is already named 'skip'. Rename it, or set skip=false.")
        values.update(skip=len(model.costs), experiments=(*model.experiments, "skip"), costs=np.append(model.costs, 0))
        for name in {"likelihoods", "means", "sds"} & values.keys():  # skipping adds a state-independent row
            table = values[name]
            skip_row = np.arange(table.shape[2]) == 0 if name == "likelihoods" else table.mean()
            values[name] = np.concatenate([table, np.broadcast_to(skip_row, table[:1].shape)])
    if isinstance(model, Mixture):
        return MixtureTrackingModel(**values)
    return (TableTrackingModel if model.is_discrete else GaussianTrackingModel)(**values)


def _build_distortion(distortion: Any, reward: Any, model: Model) -> Distortion:
    state_count = len(model.class_names)
    if reward is not None:
        if distortion is not None:
            raise InputError("Give either a distortion or a reward matrix, not both.")
        rewards = check_array("reward", reward, state=state_count, utilization=None)
        matrix = rewards.max(axis=1, keepdims=True) - rewards  # the tutorial's section III-A
    elif distortion is None or isinstance(distortion, str):
        if model.class_masks is None:
            return build_named_distortion("error" if distortion is None else distortion)
        check_choice("distortion of a mixture", distortion or "error", ["error"])
        matrix = 1 - np.eye(state_count)
    else:
        matrix = check_nonnegative("distortion", distortion, state=state_count, utilization=None)
    if not np.ptp(matrix, axis=1).any():
        raise InputError("Every row of the distortion or reward matrix is constant, so there is nothing to track.")
    return Utilization(expand_rows(model, matrix))
