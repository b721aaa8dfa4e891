"""The slides' two strategies for verifying one hypothesis ("Two Experiment Selection Strategies")."""

from typing import Any

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.objectives.verification import Verification, compute_coverage, focus_on_hypothesis
from ahtenv.problem import Problem

from ...baselines import designs
from ...baselines.base import Baseline
from ...policy import check_requirement


class VerificationBaseline(Baseline):
    """A baseline for the objective's `target` hypothesis. Raises `InputError` if the objective has none."""

    def __init__(self, problem: Problem[Any, Any]) -> None:
        has_target = isinstance(problem.objective, Verification)
        check_requirement(has_target, type(self).__name__.lower(), "a hypothesis to verify=")
        self.target: int = problem.objective.target
        super().__init__(problem)


class ORS(VerificationBaseline):
    """Open-loop randomized selection: draw every experiment from α* of the target."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return np.broadcast_to(designs.solve_verification_design(self.model, self.target), action_mask.shape)


class DAS(VerificationBaseline):
    """Deterministic adaptive selection: read the component j with the least Z(j) − log ρ̃₁(j).

    That is the most probable alternative. If experiments test several alternatives, as groups do, it selects the
    one with the largest `compute_coverage`.
    """

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return self.select_greedy(
            compute_coverage(self.model, focus_on_hypothesis(forecast, self.target)), action_mask, forecast
        )
