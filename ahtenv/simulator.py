"""The hidden states and the sampling of outcomes, for a batch of episodes."""

import numpy as np

from .belief import State
from .core.arrays import Array, Bools, Floats, Ints
from .core.errors import ImpossibleOutcomeError
from .core.streams import Keys, Substream, fork_keys, generate_uniforms, sample_categorical
from .models.world import World
from .problem import Problem


class Simulator:
    """One episode of `problem` for each of `keys`. The key alone determines the hidden state and the noise."""

    def __init__(self, problem: Problem, keys: Keys) -> None:
        self.problem = problem
        self.world = problem.true_model or problem.model
        self.keys = keys
        self.hidden = sample_initial_states(self.world, keys)
        self.state = self._sample_start(keys, self.hidden)

    @property
    def truth(self) -> Array:
        """(n, ...) the true hypotheses."""
        return self.world.get_truth(self.hidden)

    def step(self, actions: Ints) -> tuple[Array, Floats, Bools]:
        """Apply the (n,) valid `actions`, and return the outcomes, the rewards and the termination flags.

        The outcome of "stop" is −1. With a `true_model`, the belief's expected loss is biased, so the rewards charge
        the realised loss. Raises `ImpossibleOutcomeError` if the belief excludes a sampled outcome.
        """
        problem, world, state = self.problem, self.world, self.state
        if world.moves:
            uniforms = generate_uniforms(fork_keys(self.keys, Substream.TRANSITIONS), state.step, 1)
            self.hidden = world.sample_next_state(self.hidden, uniforms[:, 0])
        noise = generate_uniforms(self.keys, state.step, world.noise)
        outcomes = world.sample(state, problem.experiments(actions), self.hidden, noise)
        try:
            self.state, rewards, done = problem.apply_outcomes(state, actions, outcomes)
        except ImpossibleOutcomeError as error:
            raise ImpossibleOutcomeError(f"true_model contradicts the belief's model. {error}") from None
        if problem.objective.has_stop_action:
            outcomes[actions == len(problem.model.experiments)] = -1
        if problem.true_model:
            loss = problem.objective.loss
            excess = loss.get_realised_loss(self.state, self.truth) - loss.compute_risk(self.state)
            rewards = rewards - problem.objective.get_loss_weights(self.state, done) * excess
        return outcomes, rewards, done

    def reset_rows(self, rows: Ints, keys: Keys | None = None) -> None:
        """Start new episodes in `rows`: those of `keys`, or by default the next in each row's sequence."""
        self.keys, self.hidden = self.keys.copy(), self.hidden.copy()
        self.keys[rows] = fork_keys(self.keys[rows], Substream.NEXT_EPISODE) if keys is None else keys
        self.hidden[rows] = sample_initial_states(self.world, self.keys[rows])
        self.state = self.state.replace_rows(rows, self._sample_start(self.keys[rows], self.hidden[rows]))

    def keep_rows(self, rows: Array) -> None:
        """Drop every episode but those in `rows`."""
        self.keys, self.hidden, self.state = self.keys[rows], self.hidden[rows], self.state[rows]

    def _sample_start(self, keys: Keys, hidden: Array) -> State:
        """Return the first states of the episodes of `keys`, conditioned on their initial outcomes if there are any."""
        log_likelihoods = self.world.initial_log_likelihoods
        if log_likelihoods is None or self.problem.model.initial_log_likelihoods is None:
            return self.problem.start(len(keys))
        uniforms = generate_uniforms(fork_keys(keys, Substream.INITIAL_OUTCOME), np.zeros(len(keys), np.int64), 1)
        outcomes = sample_categorical(np.exp(log_likelihoods.T[self.world.get_truth(hidden)]), uniforms[:, 0])
        return self.problem.initial_distribution[1][outcomes]


def sample_initial_states(world: World, keys: Keys) -> Array:
    """Return the (n, ...) initial hidden states of `world` in the episodes of `keys`."""
    return world.sample_initial_state(
        generate_uniforms(fork_keys(keys, Substream.TRUTH), np.zeros(len(keys), np.int64), 1)[:, 0]
    )
