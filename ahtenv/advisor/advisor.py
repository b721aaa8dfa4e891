"""The envs' loop, with real outcomes instead of the simulator."""

from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..belief import State
from ..core.arrays import Array, Floats, Ints
from ..core.errors import InputError
from ..core.validation import check_integer, check_number
from ..problem import Problem
from .log import AdvisorLog
lazy from .log_schema import parse_entry


class AdvisorPolicy(Protocol):
    """The policy interface that `Advisor` requires. It also uses `decide` and `q_values` if they exist."""

    def act(self, state: State, rng: np.random.Generator) -> Ints: ...


class Option(NamedTuple):
    """An experiment that the action mask allows in the current state."""

    action: int
    experiment: str  # the name
    instruction: str  # the name, or the bins or people that the experiment selects in this state
    information: float  # the expected information gain, in nats
    cost: float


class ExperimentResult(NamedTuple):
    """An entry of `Advisor.history`."""

    action: int
    instruction: str
    outcome: Any  # as in an env's info["outcome"], or None if it is missing
    description: str


class Verdict(NamedTuple):
    """A decision, with its description and its posterior error."""

    decision: Any  # as in an env's info["decision"]
    description: str
    error_probability: float  # in group testing, the expected fraction of people misclassified
    expected_loss: float


def compute_verdict(problem: Problem, policy: AdvisorPolicy, state: State) -> Verdict:
    """Return the decision of `policy` in the one-row `state` of `problem`."""
    loss = problem.objective.loss
    policy_decisions = policy.decide(state) if hasattr(policy, "decide") else None
    decisions: Array = loss.decide(state) if policy_decisions is None else policy_decisions
    decision = decisions[0].copy() if decisions.ndim > 1 else decisions[0].item()
    error, risk = loss.get_claimed_errors(state, decisions)[0], loss.compute_risk(state, policy_decisions)[0]
    return Verdict(decision, problem.codec.format_decision(decision), float(error), float(risk))


class _Snapshot(NamedTuple):
    state: State
    is_done: bool
    result: ExperimentResult | None = None  # None at the start and after a stop


class Advisor:
    """Recommends the next experiment of `problem` by `policy`, and updates the belief from real outcomes.

    With a `log` path, each step is on disk before it takes effect, and an existing log is resumed. `seed` seeds
    a stochastic policy. Invalid input raises `InputError` and leaves the state unchanged.
    """

    def __init__(
        self, problem: Problem, policy: AdvisorPolicy, log: str | PathLike[str] | None = None, seed: int = 0
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"problem must come from ahtenv.make_problem or ahtenv.load_problem, not {problem!r:.80}.")
        if not hasattr(policy, "act"):
            raise InputError(f"policy must have an act method, as from ahtenv_agents.make_policy, not {policy!r:.80}.")
        self.problem, self.policy, self._seed = problem, policy, check_integer("seed", seed, 0)
        self._stop_action = len(problem.model.experiments)
        self._snapshots = [_Snapshot(problem.start(), False)]
        self._log: AdvisorLog | None = None
        if log is not None:
            self._resume_log(AdvisorLog(Path(log), problem))

    @property
    def state(self) -> State:
        return self._snapshots[-1].state

    @property
    def belief(self) -> Floats:
        """The posterior, in the order of `model.class_names`: the hypotheses, or the classes of a mixture."""
        model = self.problem.model
        return (self.state.belief if model.class_masks is None else model.marginals(self.state))[0].copy()

    @property
    def log_belief(self) -> Floats:
        return self.problem.model.get_class_log_beliefs(self.state)[0].copy()

    @property
    def done(self) -> bool:
        """Whether `stop` was called, or the objective has ended the episode, as at the horizon or at `max_error`."""
        return self._snapshots[-1].is_done

    @property
    def is_decision_due(self) -> bool:
        """Whether the episode is done or the policy recommends "stop"."""
        return self.done or self.recommend() == self._stop_action

    @property
    def history(self) -> list[ExperimentResult]:
        return [snapshot.result for snapshot in self._snapshots if snapshot.result]

    @property
    def round_count(self) -> int | None:
        """The number of rounds sent, or None if the problem has no rounds."""
        round_action = self.problem.context.round_action
        return None if round_action is None else sum(result.action == round_action for result in self.history)

    @property
    def experiment_count(self) -> int:
        """The number of experiments run. Sending a round does not count, nor does a preparatory action."""
        preparatory_actions = self.problem.context.preparatory_actions
        return sum(result.action not in preparatory_actions for result in self.history) - (self.round_count or 0)

    @property
    def cost(self) -> float:
        """The total cost of the experiments in `history`."""
        steps = ((before.state, after.result) for before, after in pairwise(self._snapshots) if after.result)
        return sum((self.problem.get_costs(state, np.array([result.action])).item() for state, result in steps), 0.0)

    def recommend(self) -> int:
        """Return the policy's action, an index into `problem.actions`. Repeated calls return the same action."""
        if self.done and self.problem.objective.has_stop_action:
            return self._stop_action
        self._check_not_done()
        return int(self.policy.act(self.state, np.random.default_rng([self._seed, len(self._snapshots)]))[0])

    def options(self, count: int = 4) -> list[Option]:
        """Return up to `count` allowed experiments: the recommended one, if any, and then the next best.

        They are ranked by the policy's Q-values, or by information against cost if it has none.
        """
        if self.done:
            return []
        model, state = self.problem.model, self.state
        actions, gains = np.arange(len(model.experiments)), model.js(model.forecast(state))[0]
        costs = self.problem.get_costs(state, actions[None])[0]
        sort_keys = [self.problem.objective.score_experiments(gains, costs)]  # the last key is the primary one
        if q_values := getattr(self.policy, "q_values", None):
            sort_keys.append(q_values(state)[0, actions])
        ranking = np.lexsort(-np.array([*sort_keys, actions == self.recommend()]))
        return [
            Option(i, model.experiments[i], model.instruct(state, i), float(gains[i]), float(costs[i]))
            for i in ranking[self.problem.get_action_mask(state)[0, ranking]][:count].tolist()
        ]

    def observe(self, action: int | str, outcome: Any = None) -> None:
        """Update the belief with the `outcome` of any `action`. None is a missing result, which only adds its cost.

        If `action` is an index, an integer `outcome` is an outcome's index, as in an env. Otherwise `outcome` is
        an outcome's name or the measured value. Raises `ImpossibleOutcomeError` if its probability is 0.
        """
        index, codec, value = self.find_action(action), self.problem.codec, outcome
        if index == self._stop_action:
            self.stop()
            return
        self._check_not_done()
        if isinstance(value, np.ndarray | np.generic) and not value.ndim:
            value = value.item()
        if isinstance(value, bool):
            value = str(value)
        elif isinstance(action, str) and isinstance(value, Integral):
            value = check_number("The outcome", value)
        parsed = None if value is None and not codec.is_deferred(index) else codec.parse_outcome(index, value)
        if isinstance(action, str):
            self.prepare_experiment(action)
        self.problem.context.check_action(self.state, index)
        snapshot, instruction = self._apply_outcome(index, parsed), self.problem.model.instruct(self.state, index)
        self._write_log(event="result", action=index, outcome=parsed, experiment=instruction, given=outcome)
        self._snapshots.append(snapshot)

    def prepare_experiment(self, text: str) -> None:
        """Take any preparatory actions of the experiment `text`, such as adding its people to the open pool."""
        actions = self.problem.codec.parse_preparations(self.state, text)
        for action in actions:  # all of them first, so that a refusal changes nothing
            self.problem.context.check_action(self.state, action)
        for action in actions:
            self.observe(action)

    def observe_strictly(self, action: int | str, outcome: Any) -> None:
        """`observe(action, outcome)`, but raise `InputError` for an `outcome` that it would ignore."""
        model, index = self.problem.model, self.find_action(action)
        if self.is_used(index):
            raise InputError(f"{model.experiments[index]!r} is once-only, and has its result. Undo to change it.")
        if isinstance(outcome, str) and index != self._stop_action and self.problem.codec.is_deferred(index):
            raise InputError(f"{model.instruct(self.state, index)!r} has no result to report now.")
        self.observe(action, outcome)

    def stop(self) -> None:
        """End the episode, regardless of the recommendation."""
        if not self.done:
            self._write_log(event="stop")
            self._snapshots.append(_Snapshot(self.state, True))

    def undo(self) -> None:
        """Revert the last result or stop. Raises `InputError` if there is none."""
        if len(self._snapshots) == 1:
            raise InputError("There is nothing to undo.")
        self._write_log(event="undo")
        self._snapshots.pop()

    def decision(self) -> Any:
        """Return the current best decision, as in an env's info["decision"]: usually a hypothesis's index."""
        return self.verdict().decision

    def verdict(self) -> Verdict:
        """Return the current best decision with its description, error probability and expected loss."""
        return compute_verdict(self.problem, self.policy, self.state)

    def find_action(self, action: int | str) -> int:
        """Return the index of `action`, a name or an index. Raises `InputError` if there is no such action."""
        problem = self.problem
        if not isinstance(action, str):
            return int(problem.check_actions(action, 1)[0])
        is_stop = action == "stop" and problem.objective.has_stop_action and action not in problem.model.experiments
        return self._stop_action if is_stop else problem.codec.parse_experiment(self.state, action)

    def is_used(self, action: int) -> bool:
        """Return whether `action` is a once-only experiment whose outcome has been observed."""
        observed_actions = (result.action for result in self.history if result.outcome is not None)
        return action in self.problem.context.once and action in observed_actions

    def _apply_outcome(self, action: int, outcome: Any) -> _Snapshot:
        problem, model, state, actions = self.problem, self.problem.model, self.state, np.array([action])
        if outcome is None:
            uniforms = np.full((1, model.noise), 0.5)
            placeholder = model.sample(state, actions, model.sample_initial_state(uniforms[:, 0]), uniforms)
            after, _, done = problem.apply_outcomes(state, actions, placeholder, np.ones(1, bool))
        else:
            if not self.is_used(action):  # a missing result may be reported later
                state = replace(state, used=state.used & (np.array(problem.context.once) != action))
            with np.errstate(over="ignore"):  # an extreme outlier has density 0, and is rejected as impossible
                after, _, done = problem.advance(state, actions, [outcome])
        description = "no result" if outcome is None else problem.codec.format_outcome(action, outcome)
        result = ExperimentResult(action, model.instruct(state, action), outcome, description)
        return _Snapshot(after, bool(done[0]), result)

    def _resume_log(self, log: AdvisorLog) -> None:
        for line_number, line in enumerate(log.read_entries(), 2):
            try:
                entry = parse_entry(line)
                if entry.event == "result":
                    self._check_not_done()
                    action = check_integer("action", self.find_action(entry.action), 0, self._stop_action - 1)
                    outcome = np.array(entry.outcome) if isinstance(entry.outcome, list) else entry.outcome
                    self._snapshots.append(self._apply_outcome(action, outcome))
                else:
                    getattr(self, entry.event)()
            except (ValueError, TypeError, IndexError) as error:  # the last two: an outcome of the wrong shape
                raise InputError(f"{log.path}, line {line_number} is damaged. Correct or delete it. {error}") from None
        self._log = log  # set last, so that the replayed steps are not written again

    def _write_log(self, **entry: Any) -> None:
        if self._log:
            self._log.append_entry(entry)

    def _check_not_done(self) -> None:
        if self.done:
            raise InputError("The experiments have ended. Take the decision, or undo the last step.")
