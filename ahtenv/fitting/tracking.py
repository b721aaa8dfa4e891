"""The `js` policy of Tracking-v0 on held-out sequences, compiled because each step depends on the previous one."""

from collections.abc import Sequence
from math import inf, log

import numpy as np

from ..core.arrays import Bools, Floats, Ints, compile_kernel
from .folds import Fold
from .predictions import Predictions
from .replay import split_sequences

TIE_TOLERANCE = 1e-9  # the relative difference below which scores are equal, as for policies
MIN_HORIZON = 50
MAX_RESET_LOSS = 0.005  # the accuracy that restarting the belief at each horizon may cost


def choose_horizon(folds: Sequence[Fold]) -> int:
    """Return the first of 50, 100, 200, … whose claimed accuracy on `folds` is nearly that of whole sequences."""

    def compute_claimed_accuracy(horizon: int) -> float:
        return Predictions.from_parts([replay_tracking(fold, horizon, inf) for fold in folds]).claimed_accuracy

    max_length = max(int(np.unique(fold.cases.sequences, return_counts=True)[1].max()) for fold in folds)
    target, horizon = compute_claimed_accuracy(max_length) - MAX_RESET_LOSS, MIN_HORIZON
    while horizon < max_length and compute_claimed_accuracy(horizon) < target:
        horizon = min(2 * horizon, max_length)
    return horizon


def replay_tracking(fold: Fold, horizon: int, penalty: float) -> Predictions:
    """Return the predictions on `fold` in episodes of `horizon` steps, at an energy weight of 1 / `penalty`."""
    model, cases = fold.problem.model, fold.cases
    is_start = np.zeros(len(cases), bool)
    is_start[split_sequences(cases.sequences, horizon)] = True
    beliefs, actions = _run_filter(
        np.ascontiguousarray(model.branches.transpose(0, 2, 1)),
        np.arange(len(model.prior)) if model.class_masks is None else model.class_masks.argmax(axis=0),
        model.costs / penalty,
        model.prior.copy(),
        model.transition_model.transition_matrix,
        np.ascontiguousarray(np.where(cases.missing, -1, cases.outcomes)),
        is_start,
    )
    return Predictions.from_beliefs(cases, beliefs, model.costs[actions])


@compile_kernel
def _run_filter(
    likelihoods: Floats,  # (K + 1, Y, M), where the last experiment is "skip"
    classes: Ints,  # (M,) the class of each state
    weighted_costs: Floats,  # (K + 1,)
    prior: Floats,
    transition: Floats,
    outcomes: Ints,  # (n, K), with −1 for a missing outcome
    is_start: Bools,  # (n,) the first row of each episode
) -> tuple[Floats, Ints]:
    """Return the (n, classes) belief after each row, and the (n,) experiment that was run on it."""
    test_count, state_count, class_count = outcomes.shape[1], len(prior), classes.max() + 1
    class_beliefs, actions = np.zeros((len(outcomes), class_count)), np.zeros(len(outcomes), np.int64)
    belief, joint = prior, np.zeros(class_count)
    for row in range(len(outcomes)):
        previous, belief, marginals = prior if is_start[row] else belief, np.zeros(state_count), class_beliefs[row]
        for i in range(state_count):
            for j in range(state_count):
                belief[j] += previous[i] * transition[i, j]
        for i in range(state_count):
            marginals[classes[i]] += belief[i]
        risk_per_nat = (1 - marginals.max()) / (1e-300 - (marginals * np.log(marginals + 1e-300)).sum())
        action, best_score = test_count, 0.0
        for test in range(test_count - 1, -1, -1):  # ties go to the lowest index
            information = 0.0
            for y in range(likelihoods.shape[1]):
                joint[:] = 0
                for i in range(state_count):
                    joint[classes[i]] += belief[i] * likelihoods[test, y, i]
                probability = joint.sum()
                for label in range(class_count):
                    if joint[label] > 1e-300:
                        information += joint[label] * log(joint[label] / probability / marginals[label])
            score = risk_per_nat * max(information, 0.0) - weighted_costs[test]
            if score >= best_score - TIE_TOLERANCE * best_score:
                action, best_score = test, score
        actions[row] = action
        if action < test_count and outcomes[row, action] >= 0:
            posterior = belief * likelihoods[action, outcomes[row, action]]
            if posterior.sum() > 0:  # an impossible outcome counts as missing
                belief, marginals[:] = posterior / posterior.sum(), 0
                for i in range(state_count):
                    marginals[classes[i]] += belief[i]
    return class_beliefs, actions
