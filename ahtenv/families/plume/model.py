"""The outcomes of a move towards a static source: a level of hits, or the source itself."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import entr, log_softmax, logsumexp

from ...belief import State, safe_log
from ...core.arrays import Array, Floats, Ints
from ...core.errors import InputError
from ...core.streams import sample_categorical
from ...models.base import DiscreteModel
from .context import MOVES, Position
from .features import compute_plume_features
from .hits import HitDistribution
from .offsets import gather_windows, make_offsets, sum_windows

_MIN_PROBABILITY = 1e-200  # less probable outcomes contribute nothing to an expectation


@dataclass(frozen=True, eq=False, kw_only=True)
class PlumeModel(DiscreteModel):
    """Hypothesis i puts the source in cell i. The outcomes are the hit levels, and then "found"."""

    hits: HitDistribution
    position: Position
    # The distribution of the first hit does not affect the value of a state, so these are not compared.
    prior: Floats = field(compare=False)  # given that there is a first hit, whatever its level
    first_hit_log_likelihoods: Floats = field(compare=False)  # (L − 1, M) log P(level 1, 2, … | source)

    has_branches = False
    is_stationary = False
    matches_branches = True

    @classmethod
    def from_hits(cls, size: int, hits: HitDistribution, first_hit_probabilities: Floats) -> Self:
        """Return the model of `hits` on a grid of odd `size`, with (L − 1,) `first_hit_probabilities`."""
        rows, columns = np.indices((size, size)).reshape(2, -1)
        distances = np.hypot(rows - size // 2, columns - size // 2)
        is_candidate, log_joint = distances > 0, np.full((hits.hit_levels - 1, size * size), -np.inf)
        log_posteriors = log_softmax(hits.compute_log_probabilities(distances[is_candidate])[1:], axis=1)
        log_joint[:, is_candidate] = safe_log(first_hit_probabilities)[:, None] + log_posteriors
        log_prior, top_level = logsumexp(log_joint, axis=0), hits.hit_levels - 1
        level_names = ("1 hit" if level == 1 else f"{level} hits" for level in range(top_level))
        return cls(
            hypotheses=tuple(f"r{row}c{column}" for row, column in zip(rows.tolist(), columns.tolist(), strict=True)),
            experiments=tuple(MOVES),
            outcomes=(*level_names, f"{top_level} or more hits", "found"),
            prior=np.exp(log_prior),
            costs=np.ones(len(MOVES)),
            hits=hits,
            position=Position(size=size),
            first_hit_log_likelihoods=log_joint - np.where(is_candidate, log_prior, 0),
        )

    @property
    def size(self) -> int:
        return self.position.size

    @cached_property
    def initial_log_likelihoods(self) -> Floats | None:
        """None if only one level is possible, because `prior` is then the first belief."""
        is_possible = np.isfinite(self.first_hit_log_likelihoods).any(axis=1)
        return self.first_hit_log_likelihoods if np.count_nonzero(is_possible) > 1 else None

    @cached_property
    def log_branches(self) -> Floats:
        raise InputError(
            "The likelihoods of PlumeSearch-v0 depend on the agent's position, so there is no fixed table of them. "
            "Use the policy infotaxis, space-aware-infotaxis, random or a trained agent."
        )

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        cells = self.position.get_destinations(state, experiments)
        rows, columns = np.subtract(np.divmod(truth, self.size), np.divmod(cells, self.size)) + self.size - 1
        return sample_categorical(self._likelihoods.T[rows * (2 * self.size - 1) + columns], uniforms[:, 0])

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        cells = self.position.get_destinations(state, experiments)
        return gather_windows(self._log_likelihoods, self.size, cells, outcomes)

    def get_branch_log_likelihoods(self, experiments: Ints, forecast: State | None = None) -> Floats:
        """Without `forecast`, the outcomes are those at the centre, which serve only for their shape."""
        centre, outcome_count = np.full(experiments.shape, self.size**2 // 2), len(self.outcomes)
        cells = centre if forecast is None else self.position.get_destinations(forecast, experiments)
        outcomes = np.tile(np.arange(outcome_count), cells.size)
        windows = gather_windows(self._log_likelihoods, self.size, cells.repeat(outcome_count), outcomes)
        return windows.reshape(*experiments.shape, outcome_count, -1)

    def js(self, forecast: State) -> Floats:
        """Return the (n, 4) expected decrease in entropy, which is the score of infotaxis, as H(Y) − H(Y | source)."""
        cells = self.position.get_destinations(forecast)
        sums = sum_windows(self._js_tables, self.size, cells, forecast.belief)
        hits, found = sums[:-1], forecast.belief[np.arange(len(cells))[:, None], cells]
        no_hit = np.maximum(1 - found - hits.sum(axis=0), 0)
        return np.maximum(entr(no_hit) + entr(hits).sum(axis=0) + entr(found) - sums[-1], 0)

    def compute_space_aware_costs(self, forecast: State) -> Floats:
        """Return the (n, 4) expectation of log₂(D + 2^(H − 1) − ½) after each move from `forecast`, and 0 if found.

        D is the posterior's mean Manhattan distance to the source, and H is its entropy in bits.
        """
        cells, belief, level_count = self.position.get_destinations(forecast), forecast.belief, self.hits.hit_levels
        sums = sum_windows(self._space_aware_tables, self.size, cells, belief)
        probabilities, likelihood_entropies, distances = np.split(sums, 3)
        entropy_terms = -belief * np.maximum(forecast.log_belief, -1e300)
        prior_entropies = sum_windows(self._likelihoods[:level_count], self.size, cells, entropy_terms)
        # For w = ρ × likelihood, with sum P, the posterior's entropy is log P − Σ w log w / P.
        totals = np.maximum(probabilities, _MIN_PROBABILITY)
        perplexities = totals * np.exp((likelihood_entropies + prior_entropies) / totals)
        return (probabilities * np.log2(np.maximum(distances / totals + (perplexities - 1) / 2, 1))).sum(axis=0)

    def get_action_scores(self, forecast: State) -> list[Floats]:
        """Return the (n, 4) scores that infotaxis and space-aware infotaxis maximise; 0 for a move off the grid."""
        mask = self.position.get_move_mask(forecast)
        scores = self.js(forecast), np.exp2(-self.compute_space_aware_costs(forecast))
        return [np.where(mask, score, 0) for score in scores]

    def candidates(self, forecast: State) -> Ints:
        """Return (n, 2) the move of space-aware infotaxis, and the next best to an unvisited cell, if there is one.

        Only that rule's move can revisit a cell, so the errors of a value network cannot cause a cycle.
        """
        costs = np.where(self.position.get_move_mask(forecast), self.compute_space_aware_costs(forecast), np.inf)
        costs, rows = costs.astype(np.float32), np.arange(len(forecast))  # rounded, so symmetric moves tie
        best_moves = costs.argmin(axis=1)
        costs[forecast.log_belief[rows[:, None], self.position.get_destinations(forecast)] == -np.inf] = np.inf
        costs[rows, best_moves] = np.finfo(np.float32).max
        return np.column_stack([best_moves, costs.argmin(axis=1)])

    def features(self, state: State) -> Floats:
        return compute_plume_features(state, self.size, self.position.get_cells(state), self.hits.dispersion_length)

    def instruct(self, state: State, experiment: int) -> str:
        row, column = divmod(self.position.get_destinations(state)[0, experiment], self.size)
        return f"move {self.experiments[experiment]} to r{row}c{column}"

    @cached_property
    def _log_likelihoods(self) -> Floats:
        """(Y, offsets) log P(outcome | offset from the agent to the source)."""
        distances = np.hypot(*make_offsets(self.size))
        result = np.full((len(self.outcomes), len(distances)), -np.inf)
        result[:-1, distances > 0] = self.hits.compute_log_probabilities(distances[distances > 0])
        result[-1, distances == 0] = 0
        return result

    @cached_property
    def _likelihoods(self) -> Floats:
        return np.exp(self._log_likelihoods)

    @cached_property
    def _js_tables(self) -> Floats:
        """(L, offsets) the likelihood of each positive hit level, and then the outcome's entropy."""
        return np.vstack([self._likelihoods[1:-1], entr(self._likelihoods).sum(axis=0)])

    @cached_property
    def _space_aware_tables(self) -> Floats:
        """(3 L, offsets) the likelihoods p of the hit levels, then −p log p, then p × the Manhattan distance."""
        likelihoods, distances = self._likelihoods[:-1], np.abs(make_offsets(self.size)).sum(axis=0)
        return np.vstack([likelihoods, entr(likelihoods), likelihoods * distances])
