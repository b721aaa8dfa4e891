"""Classical tests: Wald's SPRT, its multi-hypothesis form, and fixed-sample tests."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from ahtenv import information
from ahtenv.belief import State, safe_log
from ahtenv.core.arrays import Array, Bools, Floats, Ints
from ahtenv.core.streams import Keys
from ahtenv.core.validation import check_integer, check_positive, find_name_index
from ahtenv.models.gaussian import Gaussian
from ahtenv.objectives.base import get_relative_costs
from ahtenv.objectives.losses import LossMatrix, Penalty
from ahtenv.problem import Problem

from ..estimation.rollouts import run_rollouts
from ..policy import Policy, check_requirement, check_stop_action, to_one_hot
from .greedy import EJS

UNDECIDED = -1


class ClassicalTest(Policy):
    """A rule for stopping and deciding, which repeats the named `experiment` or else selects as `ejs` does.

    If it is undecided at the horizon, it makes the Bayes decision. Raises `InputError` for an unsupported `problem`.
    """

    is_baseline = True
    name: ClassVar[str]

    def __init__(self, problem: Problem, experiment: str | None) -> None:
        super().__init__(problem)
        objective, names = problem.objective, problem.model.experiments
        check_stop_action(problem, self.name)
        requirement = "a problem that stops and names one hypothesis, such as AHTStopping-v0"
        is_supported = isinstance(objective.loss, Penalty | LossMatrix)
        has_other_decisions = problem.codec.decision_names not in ((), problem.model.hypotheses)
        check_requirement(is_supported and not has_other_decisions, self.name, requirement)
        self._experiment_policy = EJS(problem).replace_stopping_risk(-1.0)
        self.experiment = None if experiment is None else find_name_index("experiment", str(experiment), names)

    @abstractmethod
    def get_test_decisions(self, state: State) -> Ints:
        """Return the (n,) hypotheses that the test declares in `state`, or `UNDECIDED` where it needs more samples."""

    def probabilities(self, state: State) -> Floats:
        stop, is_stop = len(self.problem.actions) - 1, self.get_test_decisions(state) != UNDECIDED
        if self.experiment is None:
            return np.where(is_stop[:, None], np.arange(stop + 1) == stop, self._experiment_policy.probabilities(state))
        is_stop |= ~self.problem.get_action_mask(state)[:, self.experiment]
        return to_one_hot(np.where(is_stop, stop, self.experiment), stop + 1)

    def decide(self, state: State) -> Array:
        decisions = self.get_test_decisions(state)
        return np.where(decisions == UNDECIDED, self.problem.objective.loss.decide(state), decisions)

    def compute_metrics(self, keys: Keys) -> dict[str, float]:
        """Return the frequency of each result of the test. With two hypotheses, the first is the null."""
        is_undecided, (decisions, truth) = np.zeros(len(keys), bool), np.zeros((2, len(keys)), np.int64)
        for step in run_rollouts(self, keys):
            if len(rows := step.rows[step.done]):
                final_state = step.after[step.done]
                is_undecided[rows] = self.get_test_decisions(final_state) == UNDECIDED
                decisions[rows], truth[rows] = self.decide(final_state), step.truth[step.done]
        events: dict[str, Bools] = {"undecided": is_undecided}
        if len(self.problem.model.hypotheses) == 2:
            events |= {"accepts": ~is_undecided & (decisions == 0), "rejects": ~is_undecided & (decisions == 1)}
            events |= {"false_alarm": decisions[truth == 0] == 1, "detection": decisions[truth == 1] == 1}
        return {name: float(indicators.mean()) for name, indicators in events.items() if len(indicators)}

    def _get_log_likelihoods(self, state: State) -> Floats:
        """Return the (n, M) cumulative log-likelihoods, up to a constant in each row; −∞ where the prior is 0."""
        prior = self.problem.model.prior
        return state.log_belief - safe_log(np.where(prior > 0, prior, 1))

    def _get_log_ratios(self, state: State) -> Floats:
        return np.diff(self._get_log_likelihoods(state))[:, 0]

    def _check_binary(self) -> None:
        prior, requirement = self.problem.model.prior, "two hypotheses, each with a prior above 0 (see msprt)"
        check_requirement(len(prior) == 2 and bool(prior.all()), self.name, requirement)


class SPRT(ClassicalTest):
    """Wald (1945): continue while log(β / (1 − α)) < log(p₁ / p₀) < log((1 − β) / α).

    `alpha` is the probability of rejecting a true null, and `beta` that of accepting a false one.
    """

    name = "sprt"

    def __init__(
        self, problem: Problem, alpha: float = 0.05, beta: float = 0.05, experiment: str | None = None
    ) -> None:
        super().__init__(problem, experiment)
        self._check_binary()
        alpha, beta = check_positive("alpha", alpha), check_positive("beta", beta)
        check_requirement(alpha + beta < 1, self.name, f"alpha + beta below 1, not {alpha + beta:g}")
        self.lower, self.upper = float(np.log(beta / (1 - alpha))), float(np.log((1 - beta) / alpha))

    def get_test_decisions(self, state: State) -> Ints:
        log_ratios = self._get_log_ratios(state)
        return np.select([log_ratios >= self.upper - 1e-10, log_ratios <= self.lower + 1e-10], [1, 0], UNDECIDED)


class MSPRT(ClassicalTest):
    """Declare i once its likelihood is (M − 1) / `alpha` times every other's, so that P(error | any j) ≤ `alpha`."""

    name = "msprt"

    def __init__(self, problem: Problem, alpha: float = 0.05, experiment: str | None = None) -> None:
        super().__init__(problem, experiment)
        check_requirement(check_positive("alpha", alpha) < 1, self.name, f"alpha below 1, not {alpha}")
        self.threshold = float(np.log(max(int(problem.model.support.sum()) - 1, 1) / alpha))

    def get_test_decisions(self, state: State) -> Ints:
        log_likelihoods = self._get_log_likelihoods(state)
        second, first = np.partition(log_likelihoods, -2, axis=1)[:, -2:].T
        return np.where(first - second >= self.threshold - 1e-10, log_likelihoods.argmax(axis=1), UNDECIDED)


class FixedSample(ClassicalTest):
    """Run `samples` experiments, then make the Bayes decision."""

    name = "bayes"

    def __init__(self, problem: Problem, samples: int = 10, experiment: str | None = None) -> None:
        super().__init__(problem, experiment)
        self.samples = check_integer("samples", samples, 1, problem.objective.horizon)

    def get_test_decisions(self, state: State) -> Ints:
        return np.where(state.step >= self.samples, self.problem.objective.loss.decide(state), UNDECIDED)


class NeymanPearson(FixedSample):
    """Repeat `experiment` `samples` times, then test at a false-alarm probability of `alpha`.

    The default experiment has the largest D(p₀ ‖ p₁) for its cost. `decide` is randomised at the threshold, so
    that the level is exactly `alpha`.
    """

    name = "neyman-pearson"
    is_enumerable = False  # equal beliefs can give different decisions

    def __init__(self, problem: Problem, samples: int = 10, alpha: float = 0.05, experiment: str | None = None) -> None:
        super().__init__(problem, samples, experiment)
        self._check_binary()
        model = problem.model
        if self.experiment is None:
            self.experiment = int((model.compute_divergences(0)[:, 1] / get_relative_costs(model.costs)).argmax())
        a = self.experiment
        is_repeatable = self.samples == 1 or a not in problem.context.once
        check_requirement(is_repeatable, self.name, "an experiment that can be repeated")
        if model.is_discrete:
            self.rule = information.neyman_pearson(model.branches[a, 0], model.branches[a, 1], self.samples, alpha)
            return
        has_equal_variances = isinstance(model, Gaussian) and model.sds[a, 0] == model.sds[a, 1]
        check_requirement(has_equal_variances, self.name, "discrete outcomes, or Gaussian ones with one variance")
        separation = float(np.sqrt(2 * model.compute_divergences(0)[a, 1]))
        self.rule = information.neyman_pearson_gaussian(separation, self.samples, alpha)

    def decide(self, state: State) -> Array:
        return self.rule.decide(self._get_log_ratios(state), self._rng)


CLASSICAL_TESTS = {test.name: test for test in (SPRT, MSPRT, FixedSample, NeymanPearson)}
