"""A model and a policy from outside the package: which face does a loaded die favour?

ahtenv train --env dice:Dice-v0
ahtenv evaluate --env dice:Dice-v0 --policy ejs dice:BetOnLeader
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import ahtenv
from ahtenv.models.base import DiscreteModel
from ahtenv.objectives.losses import Penalty
from ahtenv.objectives.stopping import Stopping
from ahtenv.problem import Problem


@dataclass(frozen=True, eq=False, kw_only=True)
class LoadedDie(DiscreteModel):
    """Experiment k bets on face k, and its outcome is whether the bet won."""

    bias: float  # the probability of the favoured face

    @cached_property
    def log_branches(self):  # [experiment][hypothesis][outcome]
        face_count = len(self.hypotheses)
        win_probabilities = np.where(np.eye(face_count), self.bias, (1 - self.bias) / (face_count - 1))
        return np.log(np.stack([1 - win_probabilities, win_probabilities], axis=-1))


def dice(*, faces=4, bias=0.6):
    """Find the face that a die favours."""
    names = tuple(f"face {face + 1}" for face in range(faces))
    shared = {"prior": np.full(faces, 1 / faces), "costs": np.ones(faces), "outcomes": ("lost", "won")}
    model = LoadedDie(hypotheses=names, experiments=names, bias=bias, **shared)
    return Problem(model, Stopping(horizon=200, loss=Penalty(100.0)))


ahtenv.register("Dice-v0", ahtenv.Family(f"{__name__}:dice"))


class BetOnLeader:
    """Bets on the most probable face, and stops once the error probability is below 0.03."""

    def __init__(self, problem):
        self.stop_action = len(problem.actions) - 1

    def act(self, state, rng):
        return np.where(state.error < 0.03, self.stop_action, state.leader)
