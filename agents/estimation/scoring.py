"""The loss of a decision: its expectation under the true posterior if that is available, otherwise as incurred."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ahtenv.belief import State, compute_posterior, safe_log
from ahtenv.core.arrays import Array, Floats
from ahtenv.core.streams import Keys
from ahtenv.models.base import Model
from ahtenv.problem import Problem

from ..policy import Policy
from .rollouts import RolloutStep, run_rollouts


def is_belief_posterior(problem: Problem) -> bool:
    """Whether the belief of `problem` is declared to be the posterior under the model that generates episodes."""
    return not problem.true_model and problem.model.branches_are_exact


def get_exact_true_model(problem: Problem) -> Model | None:
    """Return `problem.true_model` if it is a `Model` whose filter gives its exact posterior, otherwise None."""
    true_model = problem.true_model
    if not isinstance(true_model, Model) or true_model.initial_log_likelihoods is not None:
        return None
    return true_model if true_model.branches_are_exact else None


def has_sampled_losses(problem: Problem) -> bool:
    """Whether returns in `problem` contain incurred losses, because no true posterior is available."""
    return get_exact_true_model(problem) is None if problem.true_model else problem.updater.is_approximate


def get_error_loss(problem: Problem) -> float:
    """Return the decrease in the return of `problem` from one typical wrong decision."""
    after = replace(problem.start(), step=np.ones(1, np.int64))
    return float(problem.objective.get_loss_weights(after, np.ones(1, bool))[0] * problem.objective.loss.scale)


def run_rollouts_with_posterior(
    policy: Policy, keys: Keys, batch_size: int | None = None
) -> Iterator[tuple[RolloutStep, State | None]]:
    """Yield each step of `run_rollouts`, with the true posterior after it, or None if the loss must be sampled."""
    problem, steps = policy.problem, run_rollouts(policy, keys, batch_size)
    true_model = get_exact_true_model(problem)
    if true_model is None or not get_error_loss(problem):
        is_exact = not (problem.true_model or problem.updater.is_approximate)
        yield from ((step, step.after if is_exact else None) for step in steps)
        return
    log_belief: Floats = np.empty((0, 0))
    for step in steps:
        if not len(log_belief):  # a new batch begins
            log_belief = np.tile(safe_log(true_model.prior), (len(step.rows), 1))
        # As in sampling, the policy's state determines what an experiment measures.
        log_likelihood = true_model.log_likelihood(step.before, problem.experiments(step.actions), step.outcomes)
        log_likelihood[step.actions == len(problem.model.experiments)] = 0
        log_prior, after = true_model.transition_model.predict(log_belief), step.after
        posterior, _ = compute_posterior(log_prior, log_likelihood, after.step, after.used, after.record)
        yield step, posterior
        log_belief = posterior.log_belief[~step.done]


def get_decision_losses(
    problem: Problem, state: State, decisions: Array | None, posterior: State | None, truth: Array
) -> Floats:
    """Return the (n,) losses of `decisions` (if None, Bayes in `state`), under `posterior` or else `truth`."""
    loss = problem.objective.loss
    if posterior is not None:
        return loss.get_expected_loss(state, posterior, decisions)
    return loss.get_realised_loss(state, truth) if decisions is None else loss.get_incurred_loss(decisions, truth)
