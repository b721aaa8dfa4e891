"""The policy `voi` of AHTStopping-v0 on held-out cases."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..belief import State, safe_log
from ..core.arrays import Bools, Ints
from ..core.thresholds import StoppingPoint, sweep_thresholds
from ..objectives.stopping import select_by_value
from .folds import Fold
from .predictions import Predictions
from .replay import replay_cases

MAX_STEPS = 64  # the horizon of a replayed case, after its known facts
MIN_LOG_PROBABILITY = -700.0  # an outcome that a fold never observed must not exclude every class


def replay_stopping(fold: Fold, penalties: Sequence[float]) -> list[Predictions]:
    """Return the predictions on `fold` at each of the ascending `penalties`, from one replay at the last."""
    cases, prices = fold.cases, fold.problem.objective.loss.scale / np.array(penalties)
    table = sweep_thresholds(prices, _generate_points(fold, prices[-1]), len(cases))
    return [
        Predictions(cases.labels, cases.groups, decisions.astype(np.int64), confidences, costs)
        for decisions, confidences, costs in table.transpose(1, 2, 0)
    ]


def predict_with_all_tests(fold: Fold) -> Predictions:
    """Return the predictions on `fold` after every outcome of each case."""
    model, cases = fold.problem.model, fold.cases
    tables = np.maximum(model.log_branches_by_outcome, MIN_LOG_PROBABILITY)
    tables = np.pad(tables, [(0, 0), (0, 1), (0, 0)])  # the last outcome is uninformative
    log_weights = np.tile(safe_log(model.prior), (len(cases), 1))
    for table, codes in zip(tables, np.where(cases.missing, -1, cases.outcomes).T, strict=True):
        log_weights += table.take(codes, axis=0)
    beliefs = model.marginals(fold.problem.state(log_weights))
    return Predictions.from_beliefs(cases, beliefs, np.full(len(cases), model.costs.sum()))


def _generate_points(fold: Fold, price: float) -> Iterator[StoppingPoint]:
    """Yield each case's best value rate before each test and at the end, with its decision, confidence and cost."""
    problem, total_costs = fold.problem, np.zeros(len(fold.cases))
    next_actions = np.zeros(0, np.int64)

    def make_point(rows: Ints, state: State, is_done: Bools) -> StoppingPoint:
        nonlocal next_actions
        actions, rates = select_by_value(problem.objective.compute_value_rates(problem.model, problem.context, state))
        next_actions = np.where(rates > price, actions, len(problem.model.experiments))[~is_done]
        beliefs = problem.model.marginals(state)
        values = np.column_stack([beliefs.argmax(axis=1), beliefs.max(axis=1), total_costs[rows]])
        return StoppingPoint(rows, np.where(is_done, -np.inf, rates), values)

    yield make_point(np.arange(len(fold.cases)), problem.start(len(fold.cases)), np.zeros(len(fold.cases), bool))
    steps = replay_cases(problem, lambda state: next_actions, fold.cases, np.random.default_rng(0))
    for _, rows, actions, costs, (state, _, done) in steps:
        total_costs[rows] += costs
        is_tested = actions < len(problem.model.experiments)
        if is_tested.any():
            yield make_point(rows[is_tested], state[is_tested], done[is_tested])
