"""Search as a feedback code: its rate and reliability, and the channel's bounds on them."""

from math import inf, log
from typing import Any

from ahtenv import information
from ahtenv.core.streams import Keys
from ahtenv.problem import Problem

from ..estimation.estimator import Estimate
from ..estimation.scoring import is_belief_posterior
from ..policy import Policy


def compute_rate_metrics(policy: Policy, keys: Keys, estimate: Estimate) -> dict[str, float]:
    """Return log M and log(1/ε) per query of `estimate`, in nats, and Burnashev's log M / C + log(1/ε) / C₁ (eq. 64).

    `policy` must run on a `LabelledModel`; C and C₁ are those of its least noisy setting. ε is the posterior error,
    which has the mean of the observed error and lower variance, unless `true_model` is set. Infinities are omitted.
    """
    problem: Problem[Any] = policy.problem
    model = problem.model
    query_count = float(estimate.totals[:, 1].mean())
    error = float((estimate.claimed_errors if is_belief_posterior(problem) else estimate.errors).mean())
    if query_count <= 0:
        return {}
    best_channel = model.channel.branches[model.channel.compute_divergences(1)[:, 0].argmax()]
    log_size, log_inverse_error = log(len(model.hypotheses)), -log(error) if error else inf
    capacity, c1 = information.capacity(best_channel), information.c1(best_channel)
    metrics = {
        "targeting_rate": log_size / query_count,
        "capacity": capacity,
        "reliability": log_inverse_error / query_count,
        "c1": c1,
        "queries": query_count,
        "asymptotic_queries": log_size / capacity + (0 if c1 == inf else log_inverse_error / c1),
    }
    return {name: value for name, value in metrics.items() if value < inf}
