"""One step of policy improvement by simulation (Tesauro and Galperin, 1996)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats, Ints, iterate_chunks
from ahtenv.core.streams import Purpose, Substream, fork_keys, generate_uniforms, make_episode_keys, sample_categorical
from ahtenv.core.validation import check_integer
from ahtenv.problem import Problem

from ..bellman import tile_experiments
from ..estimation.exact import HASH_MULTIPLIER, find_duplicates, hash_states
from ..estimation.rollouts import run_rollouts
from ..policy import Policy, check_requirement, to_one_hot
from .greedy import EJS

DEFAULT_SIMULATIONS = 128
MAX_SIMULATIONS = 16_384
MAX_CANDIDATES = 16  # experiments that are simulated in a state
TRACKING_DEPTH = 10  # simulated steps if the hidden state moves, since later rewards hardly depend on the action
MARGIN = 1.0  # standard errors that are subtracted from an action's gain over the base policy's
MAX_CACHED_STATES = 1 << 20
SEED = 4  # of the simulations
PILOT_EPISODES = 512
MAX_AFFORDABLE_SIZE = 128  # experiments × hypotheses
MAX_AFFORDABLE_WORK = 100_000  # the pilot's distinct states × actions × mean episode length


class Rollout(Policy):
    """The action with the best mean return, in `simulations` episodes that continue with the policy `base`.

    All states and actions share their random numbers, so the policy is deterministic. If the hidden state is static,
    the k-th outcome of an experiment has the same noise in any order of experiments, which couples the returns closely.
    """

    is_baseline = True
    is_enumerable = False  # its actions are too expensive to compute at every reachable belief

    def __init__(self, base: Policy, simulations: int = DEFAULT_SIMULATIONS) -> None:
        super().__init__(problem := base.problem)
        check_supported(problem)
        check_requirement(base.decide(problem.start()) is None, "rollout", "a base policy with Bayes decisions")
        self.base, self._actions_by_key = base, dict[int, int]()
        self._keys = make_episode_keys(
            SEED, check_integer("simulations", simulations, 2, MAX_SIMULATIONS), Purpose.TUNING
        )

    def probabilities(self, state: State) -> Floats:
        if len(self._actions_by_key) > MAX_CACHED_STATES:
            self._actions_by_key.clear()
        keys = hash_states(state) + state.step * HASH_MULTIPLIER
        first_rows, inverse = find_duplicates(keys)
        new_rows = first_rows[[key not in self._actions_by_key for key in keys[first_rows].tolist()]]
        row_size = len(self._keys) * MAX_CANDIDATES * (state.belief.shape[1] + len(self.problem.actions))
        for chunk in iterate_chunks(len(new_rows), row_size, 1 << 20):
            rows = new_rows[chunk]
            self._actions_by_key.update(
                zip(keys[rows].tolist(), self._select_actions(state[rows]).tolist(), strict=True)
            )
        actions = np.array([self._actions_by_key[key] for key in keys[first_rows].tolist()], np.int64)
        return to_one_hot(actions[inverse], len(self.problem.actions))

    def _select_actions(self, state: State) -> Ints:
        problem, base_actions = self.problem, self.base.probabilities(state).argmax(axis=1)
        is_candidate = self._get_candidate_mask(state) | (np.arange(len(problem.actions)) == base_actions[:, None])
        rows, actions = is_candidate.nonzero()
        returns = np.zeros((len(rows), len(self._keys)))
        for episodes, rewards in self._simulate_rewards(state[rows], actions):
            returns.ravel()[episodes] += rewards
        gains = (returns - returns[actions == base_actions[rows]][rows]) / problem.objective.get_reward_unit(
            problem.model
        )
        scores = np.full(is_candidate.shape, -np.inf)
        scores[rows, actions] = gains.mean(axis=1) - MARGIN * gains.std(axis=1) / np.sqrt(gains.shape[1] - 1)
        return np.where(scores.max(axis=1) > 1e-9, scores.round(9).argmax(axis=1), base_actions)

    def _get_candidate_mask(self, state: State) -> Bools:
        """Return the (n, actions) mask of "stop" and the allowed experiments with the most information per cost."""
        problem, model, mask = self.problem, self.problem.model, self.problem.get_action_mask(state)
        is_allowed = mask[:, : len(model.experiments)]  # a view
        costs = problem.get_costs(state, tile_experiments(problem, len(state)))
        if problem.objective.has_stop_action:  # an experiment cannot save more than the regret
            is_allowed &= model.moves | (costs < problem.objective.loss.compute_regret(state)[:, None])
        if is_allowed.shape[1] > MAX_CANDIDATES:
            scores = problem.objective.score_experiments(model.js(model.forecast(state)), costs)
            ranks = np.where(is_allowed, -scores, np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
            is_allowed &= ranks < MAX_CANDIDATES
        return mask

    def _simulate_rewards(self, roots: State, first_actions: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Yield each step's active episodes and their rewards. Episode r × simulations + s starts in `roots[r]`."""
        problem, model, count = self.problem, self.problem.model, len(self._keys)
        episodes = np.arange(len(roots) * count)
        state, actions = roots[episodes // count], first_actions[episodes // count]
        truth = sample_categorical(state.belief, (episodes % count + 0.5) / count)  # stratified
        use_counts = np.zeros((len(episodes), len(model.experiments)), np.int32)
        for depth in range(TRACKING_DEPTH if model.moves else problem.objective.horizon):
            keys, depths = self._keys[episodes % count], np.full(len(episodes), depth)
            if depth:
                uniforms = generate_uniforms(fork_keys(keys, Substream.POLICY), depths, 1)[:, 0]
                actions = sample_categorical(self.base.probabilities(state), uniforms)
            experiments = problem.experiments(actions)
            counters = use_counts[episodes, experiments] * len(model.experiments) + experiments
            use_counts[episodes, experiments] += 1
            if model.moves:
                uniforms = generate_uniforms(fork_keys(keys, Substream.TRANSITIONS), depths, 1)[:, 0]
                truth, counters = model.sample_next_state(truth, uniforms), depths
            outcomes = model.sample(state, experiments, truth, generate_uniforms(keys, counters, model.noise))
            state, rewards, done = problem.apply_outcomes(state, actions, outcomes)
            yield episodes, rewards
            if done.all():
                return
            episodes, state, truth = episodes[~done], state[~done], truth[~done]


def is_rollout_affordable(problem: Problem) -> bool:
    """Whether the episodes of `problem` are so short, and share so many states, that `Rollout` takes seconds."""
    model = problem.model
    is_small = len(model.experiments) * len(model.hypotheses) <= MAX_AFFORDABLE_SIZE
    if not (is_small and problem.objective.is_sequential and model.is_discrete and problem.branches_are_exact):
        return False
    state_count, mean_length = 0, 0.0
    keys = make_episode_keys(SEED, PILOT_EPISODES, Purpose.TUNING)
    for step in run_rollouts(EJS(replace(problem, true_model=None)), keys):
        state_count += len(np.unique(hash_states(step.before)))
        mean_length += len(step.rows) / PILOT_EPISODES
        if state_count * len(problem.actions) * mean_length > MAX_AFFORDABLE_WORK:
            return False
    return True


def check_supported(problem: Problem) -> None:
    """Raise `InputError` unless a hidden state of `problem` can be sampled from its belief."""
    check_requirement(not problem.updater.is_approximate, "rollout", "a belief that is the exact posterior")
