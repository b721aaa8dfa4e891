"""The policy `bayesian-design`: overlapping pools, chosen for the rounds that remain."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from ahtenv import InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Floats
from ahtenv.families.pooling.limited import LimitedPlate
from ahtenv.families.pooling.propagation import propagate_beliefs
from ahtenv.problem import Problem

from .designer import Design, DesignInputs, RoundDesigner
from .round_policy import RoundPolicy

PREVALENCE_SHAPE = 4.0  # of the gamma prior on the factor by which a plate's prevalence differs: its mean is 1 ± 0.5
PREVALENCE_ITERATION_COUNT = 3


class BayesianDesign(RoundPolicy):
    """Takes each round's pools from a `RoundDesigner`.

    With `test_everyone`, each person who has no result yet is in a pool, even if their risk is below its cost.
    """

    name = "bayesian-design"

    def __init__(self, problem: Problem[Any], test_everyone: bool = True) -> None:
        super().__init__(problem)
        if not isinstance(test_everyone, bool):
            raise InputError(f"test_everyone must be true or false, not {test_everyone!r}.")
        self.test_everyone, self._designer = test_everyone, RoundDesigner(self.model, self.loss)

    def design_round(self, state: State) -> Design:
        model, record = self.model, state.record
        aliquots = model.count_free_aliquots(record, model.count_sent_tests(record).item())[0]
        is_required = model.find_untested_people(record)[0] & self.test_everyone
        inputs = DesignInputs(_adapt_to_prevalence(model, state), aliquots, is_required)
        round_index = model.record_layout.read_counts(record)[1].item()
        return self._designer.design_round(inputs, round_index, model.get_round_capacities(record).item())


def _adapt_to_prevalence(model: LimitedPlate, state: State) -> Floats:
    """Return the (people,) marginals of the one-row `state`, with all priors scaled to fit the plate's results.

    Without this, a plate with far more positives than expected would get overlapping pools that all test positive.
    The factor is found by expectation-maximisation.
    """
    prior_odds, masks, log_ratios = model.get_evidence(state.record, state.step)
    priors, no_queries = prior_odds / (1 + prior_odds), masks[:, :0].copy()
    odds = initial_odds = propagate_beliefs(prior_odds, masks, log_ratios, no_queries)[0]
    for _ in range(PREVALENCE_ITERATION_COUNT):
        factor = ((odds / (1 + odds)).sum() + PREVALENCE_SHAPE) / (priors.sum() + PREVALENCE_SHAPE)
        odds = propagate_beliefs(factor * prior_odds, masks, log_ratios, no_queries)[0]
    # The change is applied to the belief, which may come from a more accurate method than propagation.
    return expit(logit(state.belief) + np.log(odds + 1e-300) - np.log(initial_odds + 1e-300))[0]
