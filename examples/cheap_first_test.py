"""Find the price at which a cheap, noisy screening test before pooling breaks even.

The pooled test is noiseless and costs 1. Both arms pool with `js`, on the same plates.
"""

import sys

import numpy as np

import ahtenv
from ahtenv_agents import make_policy

PERSON_COUNT, PLATE_COUNT = 96, int(sys.argv[1]) if len(sys.argv) > 1 else 400
NOISELESS = {"sensitivity": 1, "specificity": 1, "dilution": 0}


def count_pooled_tests(prevalence, accuracy):
    """Return each plate's pooled test count, after a screening test of `accuracy`. An accuracy of ½ is no test."""
    rng = np.random.default_rng(0)
    problem = ahtenv.make_problem("GroupTestingPlate-v0", people=PERSON_COUNT, prevalence=prevalence, **NOISELESS)
    truth = rng.random((PLATE_COUNT, PERSON_COUNT)) < prevalence
    screening_results = truth ^ (rng.random(truth.shape) > accuracy)
    odds = prevalence / (1 - prevalence) * (accuracy / (1 - accuracy)) ** np.where(screening_results, 1, -1)
    policy, state = make_policy("js", problem), problem.state(np.log(odds / (1 + odds)))
    rows, counts = np.arange(PLATE_COUNT), np.zeros(PLATE_COUNT)
    while len(rows):
        actions = policy.act(state)
        results = (problem.model.members(state, problem.experiments(actions)) & truth[rows]).any(axis=1)
        state, _, is_done = problem.advance(state, actions, results.astype(int))
        counts[rows], state, rows = state.step, state[~is_done], rows[~is_done]
    return counts


for prevalence in (0.05, 0.2):
    baseline = count_pooled_tests(prevalence, 0.5)
    for accuracy in (0.8, 0.9):
        savings = baseline - count_pooled_tests(prevalence, accuracy)
        mean, half_width = savings.mean(), 1.96 * savings.std() / PLATE_COUNT**0.5
        print(
            f"prevalence {prevalence:.0%}, accuracy {accuracy:.0%}: "
            f"{mean / baseline.mean():.1%} ± {half_width / baseline.mean():.1%} "
            f"fewer than {baseline.mean():.1f} pooled tests; "
            f"pays above a price ratio of {PERSON_COUNT / mean:.1f} "
            f"({PERSON_COUNT / (mean + half_width):.1f} to {PERSON_COUNT / (mean - half_width):.1f})"
        )
