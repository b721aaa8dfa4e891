"""The value-of-information rule, which also stops where no remaining test is worth its cost."""

from typing import Any

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats
from ahtenv.core.validation import check_number
from ahtenv.objectives.stopping import Stopping, select_by_value
from ahtenv.problem import Problem

from ..policy import Policy, check_requirement, to_one_hot


class ValueOfInformation(Policy):
    """Runs the test with the largest estimated saving for its cost, while that is above `price` × its cost.

    A threshold on the belief would run every once-only test on a case that stays in doubt. Raises `InputError` unless
    `problem` is a stopping problem.
    """

    is_baseline = True
    problem: Problem[Any, Stopping]

    def __init__(self, problem: Problem, price: float = 1.0) -> None:
        super().__init__(problem)
        check_requirement(isinstance(problem.objective, Stopping), "voi", "a stopping problem, such as AHTStopping-v0")
        self.price = check_number("price", price, 0)

    def probabilities(self, state: State) -> Floats:
        problem = self.problem
        actions, rates = select_by_value(problem.objective.compute_value_rates(problem.model, problem.context, state))
        if problem.objective.has_stop_action:
            actions = np.where(rates > self.price, actions, len(problem.model.experiments))
        return to_one_hot(actions, len(problem.actions))
