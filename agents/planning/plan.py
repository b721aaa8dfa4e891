"""The interface of the approximate planners, and of bounds."""

from abc import abstractmethod

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints

from ..bellman import back_up, select_best_actions
from ..policy import Bound, Policy, to_one_hot


class Plan(Policy):
    """A deterministic policy with a value function and a bound."""

    @abstractmethod
    def values(self, state: State) -> Floats: ...

    @property
    @abstractmethod
    def upper_bound(self) -> Bound | None:
        """The bound on the return from the prior, or None if there is none."""

    def select_actions(self, state: State) -> Ints:
        """Return the (n,) actions in `state`. By default they are greedy in one backup of `values`."""
        return select_best_actions(self.problem, back_up(self.problem, state, self.values))

    def probabilities(self, state: State) -> Floats:
        return to_one_hot(self.select_actions(state), len(self.problem.actions))
