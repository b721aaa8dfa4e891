"""The base classes of all models.

Shapes: n episodes, M hypotheses, K experiments, C candidate experiments per episode, Y branches per experiment.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, ClassVar

import numpy as np

from ..belief import Forecast, State, make_state
from ..core.arrays import Array, Bools, Floats, Ints
from ..core.errors import InputError
from ..core.streams import compute_cdf, sample_categorical
from ..core.validation import check_array, check_distribution, check_indices, check_nonnegative
from ..information.jensen_shannon import Scorer
from .features import compute_belief_features
from .transitions import MarkovChain, TransitionModel
from .world import World

_MAX_CHECKED_ENTRIES = 1 << 16  # of a table that is built only for validation
# The methods that an env step calls, and those that look-ahead calls instead.
_STEP_METHODS = ("sample_initial_state", "sample_next_state", "get_truth", "sample", "log_likelihood")
_BRANCH_METHODS = ("forecast", "branches", "log_branches_by_outcome", "get_branch_log_likelihoods")
# Methods that would be silently ignored on a model, with their replacements.
_REPLACEMENTS = {
    "draw": "sample_initial_state",
    "move": "transition_model=MarkovChain(matrix)",
    "predict": "transition_model=MarkovChain(matrix)",
    "remember": "Context.update_record",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(World):
    """P(outcome | experiment, hypothesis), with the prior and the costs. By default an outcome is one real number.

    A subclass implements `sample`, `log_likelihood` and `log_branches`. The other methods derive from those, and may
    be overridden for speed. Two models are compatible if their fields are equal, except those with `compare=False`.
    """

    hypotheses: tuple[str, ...] = field(compare=False)  # M names
    experiments: tuple[str, ...] = field(compare=False)  # K names
    prior: Floats  # (M,)
    costs: Floats  # (K,)
    transition_model: TransitionModel = field(default_factory=TransitionModel)

    has_branches: ClassVar[bool] = True  # whether `log_branches` is available
    is_stationary: ClassVar[bool] = True  # whether the branches are the same in every state
    # True declares that the methods in this class body agree with `log_branches`. It is not inherited.
    matches_branches: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        for name in _REPLACEMENTS.keys() & vars(cls).keys():
            raise InputError(f"{cls.__name__}.{name} is never called on a model. Use {_REPLACEMENTS[name]}.")

    @property
    def moves(self) -> bool:
        return not self.transition_model.is_static

    @property
    def is_discrete(self) -> bool:
        """Whether outcomes are branch indices. Otherwise the branches are quadrature nodes."""
        return False

    @property
    def is_ranked(self) -> bool:
        """Whether experiments address hypotheses by the rank of their belief, so that `forecast` sorts them."""
        return False

    @property
    def branches_are_exact(self) -> bool:
        """Whether `log_branches` describes sampling and filtering in every state, up to quadrature.

        That holds if each class that implements one of those methods declares `matches_branches`.
        """
        names = [*_STEP_METHODS, *_BRANCH_METHODS]
        if type(self).sample is not DiscreteModel.sample:  # only that method samples from `log_branches` itself
            names.append("log_branches")
        classes = {next(base for base in type(self).__mro__ if name in vars(base)) for name in names}
        is_markov = type(self.transition_model) in (TransitionModel, MarkovChain)
        return is_markov and all(vars(base).get("matches_branches") for base in classes - {World})

    @cached_property
    def support(self) -> Bools:
        """(M,) mask of the hypotheses that can be true at some step."""
        return (self.prior > 0) | self.moves

    @property
    def class_masks(self) -> Bools | None:
        """The (C, M) masks of the classes if the hypotheses are the components of a mixture, and otherwise None."""
        return None

    @property
    def class_names(self) -> tuple[str, ...]:
        """The hypotheses that users see: all, or the classes of a mixture."""
        return self.hypotheses if self.class_masks is None else self.hypotheses[: len(self.class_masks)]

    def check_fields(self) -> None:
        """Raise `InputError` unless `prior` and `costs` are non-negative arrays of shapes (M,) and (K,)."""
        axes = {"prior": {"hypothesis": len(self.hypotheses)}, "costs": {"experiment": len(self.experiments)}}
        for name, axis in axes.items():
            if not isinstance(values := getattr(self, name), np.ndarray):
                raise InputError(f"A model's {name} must be a NumPy array, not a {type(values).__name__}.")
            check_nonnegative(name, values, **axis)

    def get_derived_defaults(self) -> dict[str, Any]:
        """Return the env arguments whose defaults depend on others. A `true_model` inherits those that it omits."""
        return {}

    def sample_initial_state(self, uniform: Floats) -> Array:
        return self._prior_cdf.searchsorted(uniform, side="right")

    def sample_next_state(self, truth: Array, uniform: Floats) -> Array:
        return self.transition_model.sample(truth, uniform)

    @abstractmethod
    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        """Return (n, M) log P(outcome | hypothesis) for the (n,) `experiments` run in `state` and their `outcomes`.

        Each row may be offset by a constant. The caller modifies the result, so it must be a new array.
        """

    def check_outcomes(self, outcomes: Any) -> Array:
        """Return external `outcomes` as the (n, ...) array that `log_likelihood` takes, or raise `InputError`."""
        return check_array("outcomes", np.ravel(outcomes), episode=None)

    def encode_outcomes(self, outcomes: Array) -> Floats:
        """Return the (n, ...) `outcomes` as (n, width) network inputs in [−1, 1]."""
        return np.tanh(np.arcsinh(outcomes[:, None]) / 2)

    def marginals(self, state: State) -> Floats:
        """Return the (n, ·) probabilities to report for `state`: of each hypothesis, or of each item being positive."""
        return state.belief

    def get_class_log_beliefs(self, state: State) -> Floats:
        """Return the (n, ·) log-belief of `state` in each of `class_names`."""
        return state.log_belief

    def instruct(self, state: State, experiment: int) -> str:
        """Describe `experiment` in the one-row `state`: its name, or the bins or people that it tests."""
        return self.experiments[experiment]

    def get_observation_blocks(self, state: State) -> list[Floats]:
        """Return (n, ·) blocks in [−1, 1] to append to the observation of `state`, such as the sorted belief."""
        return []

    def features(self, state: State) -> Floats:
        """Return (n, F) float32 value-function inputs of order 1 for `state`, invariant under any model symmetry."""
        return compute_belief_features(state)

    def forecast(self, state: State) -> State:
        """Return `state` after the hidden state's next transition. Parameters named `forecast` take this form."""
        if not self.moves:
            return state
        predicted = make_state(self.transition_model.predict(state.log_belief), state.step, state.used, state.record)
        return Forecast(**vars(predicted), original=state)

    @cached_property
    @abstractmethod
    def log_branches(self) -> Floats:
        """(K, M, Y) log P(branch | experiment, hypothesis), normalised over Y. Hypotheses are in `forecast` order."""

    @cached_property
    def branches(self) -> Floats:
        """(K, M, Y) P(branch | experiment, hypothesis)."""
        return np.exp(self.log_branches)

    @cached_property
    def log_branches_by_outcome(self) -> Floats:
        """(K, Y, M) contiguous transpose of `log_branches`."""
        return np.ascontiguousarray(self.log_branches.transpose(0, 2, 1))

    def get_branch_log_likelihoods(self, experiments: Ints, forecast: State | None = None) -> Floats:
        """Return a new (..., Y, M) array of the log-likelihoods of every branch of the (...) `experiments`.

        Only a non-stationary model reads `forecast`, which then holds the n states of (n, C) `experiments`.
        """
        return self.log_branches_by_outcome.take(experiments, axis=0)

    def candidates(self, forecast: State) -> Ints:
        """Return the (n, C) experiments that a learner evaluates by look-ahead from `forecast`: by default all."""
        return np.broadcast_to(np.arange(len(self.experiments)), (len(forecast), len(self.experiments)))

    def js(self, forecast: State) -> Floats:
        """Return the (n, K) Jensen–Shannon divergence of each experiment under `forecast`, in nats."""
        return self._scorer.js(forecast)

    def ejs(self, forecast: State) -> Floats:
        """Return the (n, K) extrinsic Jensen–Shannon divergence of each experiment under `forecast`, in nats."""
        return self._scorer.ejs(forecast)

    def get_action_scores(self, forecast: State) -> list[Floats]:
        """Return one or two non-negative (n, K) scores by which greedy rules rank the experiments under `forecast`."""
        return [self.js(forecast), self.ejs(forecast)] if self.has_branches else [self.js(forecast)]

    def compute_entropy(self, state: State) -> Floats:
        """Return the (n,) entropy of the belief in `state`, in nats."""
        return -np.einsum("nm,nm->n", state.belief, np.maximum(state.log_belief, -1e300))

    def compute_divergences(self, hypothesis: int) -> Floats:
        """Return (K, M) D(pᵢ ‖ pⱼ) from i = `hypothesis` to every j.

        An outcome that is impossible under j counts as having probability 1e-9. With an infinite divergence, max-min
        designs would give the conclusive experiment a vanishing weight, and policies would never select it.
        """
        log_ratios = self._finite_log_branches[:, :, hypothesis, None] - self._finite_log_branches
        return np.maximum((self.branches[:, hypothesis, None] @ log_ratios)[:, 0], 0)

    def compute_design_divergences(self, hypothesis: int) -> Floats:
        """Return the (K, J) columns of `compute_divergences` that constrain a max-min design.

        By default those are the hypotheses in `support` that are distinguishable from `hypothesis`.
        """
        divergences = self.compute_divergences(hypothesis)
        return divergences[:, self.support & (divergences.max(axis=0) > 1e-14)]

    def compute_rival_divergences(self, leader: int, forecast: State) -> Floats:
        """Return (n, K) Σⱼ ρⱼ / (1 − ρᵢ) · D(pᵢ ‖ pⱼ), where i = `leader` is the leader in every row of `forecast`."""
        return forecast.rivals @ self.compute_divergences(leader).T

    def get_cost_bounds(self, loss: Any) -> dict[str, float]:
        """Return lower bounds on the total cost under `loss` that need no branches, keyed by method name."""
        return {}

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.branches)

    @cached_property
    def _finite_log_branches(self) -> Floats:
        return np.where(self.log_branches_by_outcome > -np.inf, self.log_branches_by_outcome, np.log(1e-9))

    @cached_property
    def _prior_cdf(self) -> Floats:
        return compute_cdf(self.prior)


@dataclass(frozen=True, eq=False, kw_only=True)
class DiscreteModel(Model):
    """A model whose outcomes are indices into `outcomes`. A subclass implements only `log_branches`."""

    outcomes: tuple[str, ...] = field(compare=False)  # Y names

    matches_branches = True

    @property
    def is_discrete(self) -> bool:
        return True

    def check_fields(self) -> None:
        """Also validate the shape and normalisation of `prior` and `branches`, unless the table is large."""
        super().check_fields()
        axes = {"experiment": len(self.experiments), "hypothesis": len(self.hypotheses), "outcome": len(self.outcomes)}
        if self.has_branches and prod(axes.values()) <= _MAX_CHECKED_ENTRIES:
            check_distribution("prior", self.prior, hypothesis=None)
            check_distribution("exp(log_branches)", self.branches, **axes)

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return sample_categorical(self.branches[experiments, truth], uniforms[:, 0])

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        return self.log_branches_by_outcome[experiments, outcomes]

    def check_outcomes(self, outcomes: Any) -> Array:
        return check_indices("outcome", outcomes, len(self.outcomes))

    def encode_outcomes(self, outcomes: Array) -> Floats:
        return (outcomes[:, None] == np.arange(len(self.outcomes))).astype(np.float32)
