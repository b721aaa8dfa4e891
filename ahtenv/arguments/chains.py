"""The arguments that every tracking family takes: the chain, the distortion and the criterion."""

from math import ceil, log
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.errors import InputError
from ..core.validation import MAX_STEPS, check_choice, check_distribution, check_integer, check_number, check_size
from ..objectives.distortions import Detection, Distortion, MeanSquare
from ..objectives.tracking import CRITERIA, Tracking

DISTORTIONS: dict[str, type[Detection | MeanSquare]] = {"error": Detection, "mse": MeanSquare}
DEFAULT_HORIZONS = {"finite": 50, "average": 500}
DEFAULT_DISCOUNT = 0.95
TAIL_WEIGHT = 1e-3  # by default, a discounted episode ends when this fraction of the total weight remains


def build_transition(transition: Any, state_count: int) -> Floats:
    """Return the (M, M) matrix `transition`. A number is the self-transition probability, with the rest uniform."""
    if not np.isscalar(transition):
        return check_distribution("transition", transition, state=state_count, next_state=state_count)
    probability = check_number("A scalar transition", transition, 0, 1)
    check_size("The transition matrix", state_count, state_count)
    return np.where(np.eye(state_count, dtype=bool), probability, (1 - probability) / (state_count - 1))


def build_named_distortion(name: Any) -> Distortion:
    """Return the distortion for `name`, a key of `DISTORTIONS`."""
    return DISTORTIONS[check_choice("distortion", name, DISTORTIONS)]()


def build_tracking(loss: Distortion, energy_weight: Any, criterion: Any, discount: Any, horizon: Any) -> Tracking:
    """Return the tracking objective. `criterion` defaults to "finite", or to "discounted" if `discount` is set."""
    if criterion is None:
        criterion = "finite" if discount is None else "discounted"
    if check_choice("criterion", criterion, CRITERIA) == "discounted":
        discount_factor = check_number("discount", DEFAULT_DISCOUNT if discount is None else discount, 0.01, 0.99999)
        default_horizon = ceil(log(TAIL_WEIGHT) / log(discount_factor))
    elif discount is None:
        discount_factor, default_horizon = 1.0, DEFAULT_HORIZONS[criterion]
    else:
        raise InputError(f"discount goes with criterion='discounted', not with {criterion!r}.")
    return Tracking(
        horizon=check_integer("horizon", default_horizon if horizon is None else horizon, 1, MAX_STEPS),
        loss=loss,
        energy_weight=check_number("energy_weight", energy_weight, 0),
        criterion=criterion,
        discount=discount_factor,
    )
