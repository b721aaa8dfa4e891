"""A decision problem, composed from its parts."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .action_features import ActionFeatureEncoder
from .belief import State, compute_posterior, safe_log
from .core.arrays import Array, Bools, Floats, Ints
from .core.errors import ImpossibleOutcomeError, InputError
from .core.validation import check_entries, check_indices
from .models.base import Model
from .models.codecs import TextCodec
from .models.contexts import Context
from .models.transitions import TransitionModel
from .models.updaters import BeliefUpdater
from .models.world import World
from .objectives.base import Objective
from .observations import ENCODERS, FullEncoder, ObservationEncoder


class Transition(NamedTuple):
    """The result of one step in n episodes."""

    state: State
    rewards: Floats
    done: Bools


@dataclass(frozen=True, eq=False)
class Problem[M: Model = Model, O: Objective = Objective, C: Context = Context]:
    """A model with its transition model, an objective, a context, a belief updater and a text codec.

    It has no access to the hidden state or to a random generator, so it serves simulation and real experiments.
    """

    model: M
    objective: O
    _: KW_ONLY
    context: C = field(default_factory=Context)  # type: ignore[assignment]
    updater: BeliefUpdater[Any] = field(default_factory=BeliefUpdater)
    codec: TextCodec = field(default=None, compare=False)  # type: ignore[arg-type]  # default: TextCodec(model)
    full_encoder: type[ObservationEncoder] = field(default=FullEncoder, compare=False)  # of observation="full"
    observation: str = "full"
    reward_shaping: bool = field(default=False, compare=False)  # of the envs' rewards; see `ahtenv.shaping`
    true_model: World | None = field(default=None, compare=False)  # the simulated world, if it is not `model`
    # Every env of this problem calls it after each step, with the transition count and the ended episodes' returns.
    on_step: Callable[[int, Floats], None] | None = field(default=None, compare=False)
    env: str = field(default="", compare=False)  # the registered id and its arguments, which rebuild the problem
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.codec is None:
            object.__setattr__(self, "codec", TextCodec(self.model))

    @property
    def transition_model(self) -> TransitionModel:
        """The dynamics of the hidden state. They belong to `model`, because `true_model` may have different ones."""
        return self.model.transition_model

    @cached_property
    def actions(self) -> tuple[str, ...]:
        """The names of the actions: the experiments, then "stop" if the objective has a stop action."""
        return self.model.experiments + ("stop",) * self.objective.has_stop_action

    @cached_property
    def costs(self) -> Floats:
        """(actions,) the cost of each action."""
        return np.append(self.model.costs, [0.0] * self.objective.has_stop_action)

    @cached_property
    def encoder(self) -> ObservationEncoder | ActionFeatureEncoder:
        if self.observation == "action_features":
            return ActionFeatureEncoder(replace(self, objective=self.objective.adapt_features(self.model)))
        encoder = self.full_encoder if self.observation == "full" else ENCODERS[self.observation]
        return encoder(self.model, self.context, self.updater, self.objective.horizon)

    @cached_property
    def branches_are_exact(self) -> bool:
        """Whether `branch` gives the distribution of the transitions of `advance`, up to quadrature.

        This concerns `model` alone: callers check `true_model` themselves.
        """
        is_bayesian = type(self) is Problem and type(self.updater) is BeliefUpdater
        has_same_rewards = self.objective.has_built_in_reward or self.has_lossless_successors
        is_recordable = self._has_branch_records or self.context.is_passive
        return is_bayesian and has_same_rewards and is_recordable and self.model.branches_are_exact

    @property
    def has_lossless_successors(self) -> bool:
        """Whether the successors of `branch` keep the order of the hypotheses, and can hold the record."""
        return not self.model.is_ranked and self._has_branch_records

    @property
    def _has_branch_records(self) -> bool:
        return self.model.is_discrete or not (self.context.record_size and self.context.reads_outcomes)

    @property
    def is_stationary(self) -> bool:
        """Whether the belief and the used experiments determine the mask, the costs and the branches."""
        return self.model.is_stationary and self.context.is_stationary

    def start(self, count: int = 1) -> State:
        """Return `count` copies of the state before any experiment, and before any initial outcome."""
        return self._initial_state[np.zeros(count, np.int64)]

    @cached_property
    def initial_distribution(self) -> tuple[Floats, State]:
        """The (S,) probabilities of the model's initial outcomes and the S states after them; without any, `start`."""
        if (log_likelihoods := self.model.initial_log_likelihoods) is None:
            return np.ones(1), self.start()
        start = self.start(len(log_likelihoods))
        context_fields = start.step, start.used, start.record
        states, log_evidence = compute_posterior(start.log_belief, log_likelihoods, *context_fields)
        return np.exp(log_evidence), states

    def state(self, log_weights: ArrayLike, step: ArrayLike = 0) -> State:
        """Return the states at `step` with unnormalised (n, M) `log_weights`. Invalid values raise `InputError`."""
        weights = np.array(log_weights, dtype=np.float64, ndmin=2, order="C")
        hypothesis_count = len(self.model.hypotheses)
        if weights.shape[1:] != (hypothesis_count,):
            raise InputError(f"log_weights must have shape (n, {hypothesis_count}), not {weights.shape}.")
        check_entries("log_weights", weights, weights < np.inf, "must be a finite number or −inf")
        if (weights.max(axis=1) == -np.inf).any():
            raise InputError("Each row of log_weights must have at least one finite entry.")
        steps = check_indices("elapsed step", np.broadcast_to(step, len(weights)), self.objective.horizon + 1)
        return self.updater.create_state(self.model, self.context, weights, steps.copy())

    @cached_property
    def observation_size(self) -> int:
        return self.encoder.encode(self._initial_state).shape[1]

    def check_observations(self, observations: Array) -> Array:
        """Return `observations`, or raise `InputError` unless they are (n, observation_size) values in [−1, 1]."""
        if observations.shape[1:] != (self.observation_size,):
            raise InputError(
                f"This problem's observations have {self.observation_size} entries, but these have shape "
                f"{observations.shape}. Build the problem with the same arguments as the env."
            )
        check_entries("observation", observations, np.abs(observations) <= 1, "must be from −1 to 1")
        return observations

    def decode_observations(self, observations: Array) -> State:
        """Return the states that (n, observation_size) `observations` encode. Raises `InputError` for invalid ones."""
        return self.encoder.decode(self.check_observations(observations))

    def get_features(self, state: State) -> Floats:
        """Return the (n, F) float32 inputs of a value function for `state`."""
        model = self.model
        parts = [self.context.get_features(state), model.features(state), self.objective.get_features(model, state)]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def get_action_mask(self, state: State) -> Bools:
        """Return an (n, actions) mask that is False for the actions that the context of `state` excludes."""
        mask = np.ones((len(state), len(self.actions)), bool)
        self.context.restrict_mask(state, mask)
        return mask

    def is_terminal(self, state: State) -> Bools:
        """Return (n,) whether the objective or the context ends an episode when an experiment leads to `state`."""
        done = self.objective.is_terminal(state)
        return done | self.context.is_terminal(state) if self.context.can_terminate else done

    def get_costs(self, state: State, actions: Ints) -> Floats:
        """Return the costs of the (n,) or (n, C) `actions` in `state`, with those that the context adds."""
        if not self.context.has_extra_costs:
            return self.costs[actions]
        extra_costs = self.context.get_extra_costs(state, self.experiments(actions).reshape(len(state), -1))
        name = f"{type(self.context).__name__}.get_extra_costs()"
        check_entries(name, extra_costs, extra_costs >= 0, "must be non-negative")
        return self.costs[actions] + extra_costs.reshape(actions.shape) * (actions < len(self.model.experiments))

    def check_actions(self, actions: Any, count: int) -> Ints:
        """Return `actions` as (count,) valid action indices, or raise `InputError`."""
        checked = check_indices("action", actions, len(self.actions))
        if len(checked) != count:
            raise InputError(f"Expected {count} action(s), one for each episode, but got {len(checked)}.")
        return checked

    def advance(self, state: State, actions: Any, outcomes: Any) -> Transition:
        """Return the transition from `state` when (n,) `actions` give `outcomes`. "stop" ignores its outcome.

        Raises `InputError` for invalid arguments or an ended episode, and `ImpossibleOutcomeError` for an outcome of
        probability 0.
        """
        actions = self.check_actions(actions, len(state))
        if (state.step >= self.objective.horizon).any():
            raise InputError(f"The episode has ended: its {self.objective.horizon} experiments have been run.")
        outcomes = np.array(outcomes, ndmin=1)
        if len(outcomes) != len(state):
            raise InputError(f"Expected {len(state)} outcome(s), one for each episode, but got {len(outcomes)}.")
        outcomes[actions == len(self.model.experiments)] = 0
        return self.apply_outcomes(state, actions, self.model.check_outcomes(outcomes))

    def apply_outcomes(self, state: State, actions: Ints, outcomes: Array, missing: Bools | None = None) -> Transition:
        """`advance` without validation of `actions` and `outcomes`: the one general implementation of the step.

        The (n,) `missing` rows are charged and counted as steps, but carry no evidence.
        """
        model, context, objective, experiments = self.model, self.context, self.objective, self.experiments(actions)
        is_stopped = actions == len(model.experiments)
        is_ignored = is_stopped if missing is None else is_stopped | missing
        record, used = context.update_record(state, experiments, outcomes), state.used
        if record is not state.record:
            if not context.is_built_in:
                context.check_record(record, len(state))
            is_unrecorded = is_ignored if context.reads_outcomes else is_stopped
            record[is_unrecorded] = state.record[is_unrecorded]
        if context.once:
            used, is_repeated = context.mark_used(used, actions)
            is_ignored = is_ignored | is_repeated
        context_fields = state.step + ~is_stopped, used, record
        after, log_evidence = self.updater.update_belief(
            model, state, experiments, outcomes, is_ignored, context_fields
        )
        done = is_stopped | self.is_terminal(after)
        if not log_evidence[row := log_evidence.argmin()] > -np.inf:
            raise ImpossibleOutcomeError(
                f"The outcome {self.codec.format_outcome(actions[row], outcomes[row])!r} of "
                f"{self.actions[actions[row]]!r} is impossible under every hypothesis that remains. "
                "The belief is unchanged."
            )
        return Transition(after, objective.reward(state, after, self.get_costs(state, actions), done), done)

    def branch(self, forecast: State, experiments: Ints, keep_record: bool = False) -> tuple[Floats, Transition]:
        """Enumerate the outcomes of the (n, C) `experiments`, from states in the form of `model.forecast`.

        Returns the (n, C, Y) probabilities of the branches, and their n × C × Y transitions. These include
        the context. A passive record, which no built-in reward reads, is computed only with `keep_record`.
        """
        model, context, objective, before = self.model, self.context, self.objective, forecast.previous
        is_recordable = model.is_discrete and (keep_record or not objective.has_built_in_reward)
        keep_record = is_recordable or not context.is_passive
        probabilities, after = self.updater.enumerate_successors(model, context, forecast, experiments, keep_record)
        costs = self.get_costs(before, experiments).repeat(probabilities.shape[2])
        done = self.is_terminal(after)
        if not objective.has_built_in_reward:
            before = before[np.arange(len(before)).repeat(probabilities[0].size)]
        return probabilities, Transition(after, objective.reward(before, after, costs, done), done)

    def get_stop_transition(self, state: State) -> Transition:
        """Return the transition of "stop" from `state`. A moving hidden state moves once more before the decision."""
        after = self.model.forecast(state) if self.model.moves else state
        done = np.ones(len(state), bool)
        return Transition(after, self.objective.reward(state, after, np.zeros(len(state)), done), done)

    def experiments(self, actions: Ints) -> Ints:
        """Return the experiment index of each of `actions`. "stop" maps to experiment 0, whose outcome is ignored."""
        return self._experiment_by_action[actions] if self.objective.has_stop_action else actions

    @cached_property
    def _experiment_by_action(self) -> Ints:
        return np.arange(len(self.actions)) % len(self.model.experiments)

    @cached_property
    def _initial_state(self) -> State:
        log_prior = safe_log(np.array(self.model.prior, np.float64, ndmin=2))
        return self.updater.create_state(self.model, self.context, log_prior, np.zeros(1, np.int64))
