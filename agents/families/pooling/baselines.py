"""Policies for group testing: the classical schemes, and JS on a plate."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from math import inf, isqrt, log2
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from ahtenv import InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Array, Floats, Ints
from ahtenv.core.validation import check_integer, check_positive
from ahtenv.families.pooling.limited import LimitedPlate
from ahtenv.families.pooling.model import PoolingModel
from ahtenv.families.pooling.plate import Plate
from ahtenv.families.pooling.record import PENDING, POSITIVE, pack_members
from ahtenv.objectives.base import get_positive_costs
from ahtenv.problem import Problem

from ...planning.units import normalise_units
from ...policy import Policy, argmax_with_ties, check_requirement, check_stop_action, to_one_hot
from . import schemes
from .cost_model import CostModel
from .schemes import Pool, PoolTester

type PoolingProblem = Problem[PoolingModel, Any]


class Progress(NamedTuple):
    """The state of a scheme after the recorded results."""

    next_pool: Pool | None  # None if the scheme has finished, or awaits the results of a round
    stage_count: int  # stages that have started
    positives: list[int] | None  # the decision, or None until the scheme finishes


class _MissingResultError(Exception):
    """A scheme needs a result that is not in the record. The argument is the pool, or None if it is pending."""


def replace_masked_actions(problem: Problem[Any], state: State, actions: Ints) -> Ints:
    """Return the (n,) `actions`, with each masked one replaced by the last allowed experiment, or else by "stop".

    That experiment sends a full round, or commits an open pool.
    """
    mask, stop_action = problem.get_action_mask(state), len(problem.model.experiments)
    for row in np.flatnonzero(~mask[np.arange(len(state)), actions]):
        actions[row] = max(np.flatnonzero(mask[row, :stop_action]), default=stop_action)
    return actions


def _minimise_cost[T](choices: Sequence[T], compute_cost: Callable[[T], float]) -> T:
    """Return the first of `choices` whose cost is minimal up to rounding."""
    return choices[argmax_with_ties(-np.array([[compute_cost(choice) for choice in choices]]))[0]]


class Scheme(Policy):
    """A classical scheme, replayed from its start on the results in each state's record."""

    is_baseline = True
    name: ClassVar[str]
    run_scheme: Callable[[PoolTester, Pool], list[int]]

    def __init__(self, problem: PoolingProblem) -> None:
        super().__init__(problem)
        check_stop_action(problem, self.name)
        self.model, self.cost_model = problem.model, CostModel(problem.model, problem.objective.loss)
        self.max_pool = self.cost_model.pool_assay.max_pool
        self._assays = [self.model.assays.index(self.cost_model.get_assay(size)) for size in range(self.max_pool + 1)]
        self._get_key, self._get_experiment = cache(self._compute_key), cache(self._find_experiment)

    def probabilities(self, state: State) -> Floats:
        actions = np.full(len(state), len(self.model.experiments))  # stop
        members, is_composed = np.zeros((len(state), len(self.model.people)), bool), np.zeros(len(state), bool)
        for row, (pool, _, positives) in enumerate(self.get_progress(state)):
            if positives is not None:
                continue
            if (action := self._get_experiment(pool) if pool else self.problem.context.round_action) is None:
                members[row, pool], is_composed[row] = True, True
            else:
                actions[row] = action
        if is_composed.any():
            assays = np.array(self._assays)[members.sum(axis=1)]
            composing_actions = cast(LimitedPlate, self.model).find_next_actions(state, members, assays)
            actions = np.where(is_composed, composing_actions, actions)
        if self.problem.context.round_action is not None:
            actions = replace_masked_actions(self.problem, state, actions)
        return to_one_hot(actions, len(self.problem.actions))

    def decide(self, state: State) -> Array:
        """Return the scheme's (n, people) decisions, or the Bayes decisions where `max_steps` truncated it."""
        decisions = self.problem.objective.loss.decide(state)
        for row, (_, _, positives) in zip(decisions, self.get_progress(state), strict=True):
            if positives is not None:
                row[:] = False
                row[positives] = True
        return decisions

    def get_progress(self, state: State) -> list[Progress]:
        """Return the progress in each row of `state`. Raises `InputError` if a row has a posterior but no record."""
        empty_rows, layout = np.flatnonzero(~state.record.any(axis=1)), self.model.record_layout
        if not np.allclose(self.model.marginals(state[empty_rows]), self.model.prevalence, atol=1e-5):
            raise InputError("A classical scheme needs the results so far, but state.record is empty.")
        slots = layout.get_used_slots(state.record, state.step)
        (experiments, results), masks = layout.read_tests(slots), self.model.read_masks(state.record, slots.shape[1])
        # A row of a history is a test's assay, or −1 without a test, then the words of its pool's mask, and its result.
        histories = np.dstack([np.where(experiments < 0, -1, self.model.assay_indices[experiments]), masks, results])
        keys = [history.tobytes() for history in histories]
        progress = {
            key: self._replay_scheme({tuple(test[:-1]): test[-1] for test in history.tolist()})
            for key, history in dict(zip(keys, histories, strict=True)).items()
        }
        return [progress[key] for key in keys]

    def _replay_scheme(self, results_by_key: dict[tuple[int, ...], int]) -> Progress:
        stage_count, is_limited = 0, isinstance(self.model, LimitedPlate)

        def get_result(pool: Pool) -> int | None:
            """With limited rounds, a failed pool is not repeated: its members go on as if it were positive."""
            key = self._get_key(pool)
            has_failed = is_limited and len(pool) > 1 and (-1, *key[1:]) in results_by_key
            return results_by_key.get(key, POSITIVE if has_failed else None)

        def test_pools(pools: Sequence[Pool]) -> list[bool]:
            nonlocal stage_count
            stage_count += bool(pools)
            results = list(map(get_result, pools))
            if None in results:
                raise _MissingResultError(pools[results.index(None)])
            if PENDING in results:
                raise _MissingResultError(None)
            return [result == POSITIVE for result in results]

        try:
            positives = self.run_scheme(test_pools, range(len(self.model.people)))
        except _MissingResultError as error:
            return Progress(error.args[0], stage_count, None)
        return Progress(None, stage_count, positives)

    def _compute_key(self, pool: Pool) -> tuple[int, ...]:
        members = np.isin(np.arange(len(self.model.people)), pool)
        return self._assays[len(pool)], *pack_members(members[None])[0].tolist()

    def _find_experiment(self, pool: Pool) -> int | None:
        """Return the experiment that tests `pool`, or None if it has to be composed as an open pool."""
        try:
            return self.model.get_experiment_index(pool, self._assays[len(pool)])
        except KeyError:
            return None

    def _set_scheme(self, run_scheme: Callable[[PoolTester, Pool], list[int]]) -> None:
        """Adopt `run_scheme`. Raises `InputError` if it exceeds the plate's limits when every result is positive."""
        self.run_scheme = run_scheme
        if not isinstance(model := self.model, LimitedPlate):
            return
        stages: list[Sequence[Pool]] = []

        def test_pools(pools: Sequence[Pool]) -> list[bool]:
            stages.extend([pools] * bool(pools))
            return [True] * len(pools)

        run_scheme(test_pools, range(len(model.people)))
        # Only the first stage is certain to be full, so each later one counts as one round.
        round_count = -(-len(stages[0]) // model.pools_per_round) + len(stages) - 1
        limits = f"max_rounds is {model.max_rounds:,}, with {model.pools_per_round:,} pools in each"
        check_requirement(round_count <= model.max_rounds, self.name, f"{round_count:,} rounds, but {limits}")
        aliquot_count = max(Counter(person for stage in stages for pool in stage for person in pool).values())
        requirement = f"{aliquot_count} aliquots of a sample, but max_pools_per_sample is {model.max_pools_per_sample}"
        check_requirement(aliquot_count <= (model.max_pools_per_sample or inf), self.name, requirement)

    def _resolve_size(
        self, name: str, size: int | None, compute_cost: Callable[[int], float], low: int = 1, high: float = inf
    ) -> int:
        """Return the validated option `name`, or if `size` is None the size from `low` to `high` of minimal cost."""
        if (high := int(min(high, self.max_pool))) < low:
            raise InputError(f"This scheme needs {name} ≥ {low}, but max_pool and people allow at most {high}.")
        if size is None:
            return _minimise_cost(range(low, high + 1), compute_cost)
        return check_integer(name, size, low, high)


class Hierarchical(Scheme):
    """`stages` lists decreasing pool sizes, such as 30-10-1. The default is the best scheme of three stages."""

    name = "hierarchical"

    def __init__(self, problem: PoolingProblem, stages: str | int | Sequence[int] | None = None) -> None:
        super().__init__(problem)
        if stages is None:
            choices = [(first, second, 1) for first in range(3, self.max_pool + 1) for second in range(2, first)]
            stages = _minimise_cost(choices, self.cost_model.compute_hierarchical_cost) if choices else self.max_pool
        parts = stages if isinstance(stages, list | tuple) and stages else str(stages).split("-")
        values = (int(part) if str(part).isdecimal() else part for part in parts)
        sizes = [check_integer("Each of stages", value, 1, self.max_pool) for value in values]
        if any(later >= earlier for earlier, later in pairwise(sizes)):
            raise InputError(f"stages must decrease, as in 30-10-1, but they are {stages}.")
        self.stages = sizes if sizes[-1] == 1 else [*sizes, 1]
        self._set_scheme(partial(schemes.run_hierarchical, stages=self.stages))


class Individual(Hierarchical):
    """Test each person once."""

    name = "individual"

    def __init__(self, problem: PoolingProblem) -> None:
        super().__init__(problem, 1)


class Dorfman(Scheme):
    """Dorfman (1943): test pools of size `pool`, then each member of the positive ones."""

    name = "dorfman"

    def __init__(self, problem: PoolingProblem, pool: int | None = None) -> None:
        super().__init__(problem)
        self.pool = self._resolve_size("pool", pool, lambda size: self.cost_model.compute_hierarchical_cost([size, 1]))
        self._set_scheme(partial(schemes.run_hierarchical, stages=sorted({self.pool, 1}, reverse=True)))


class InformativeDorfman(Scheme):
    """McMahan, Tebbs and Bilder (2012): Dorfman's scheme on people in order of risk, with a size for each pool."""

    name = "informative-dorfman"

    def __init__(self, problem: PoolingProblem) -> None:
        super().__init__(problem)
        self.pools = self.cost_model.partition_by_risk(self.model.prevalence)
        is_offered = isinstance(self.model, LimitedPlate) or None not in map(self._get_experiment, self.pools)
        check_requirement(is_offered, self.name, "max_rounds, without which a plate's pools are only runs")
        self._set_scheme(lambda test_pools, _: schemes.run_dorfman(test_pools, self.pools))


class Sterrett(Scheme):
    """Sterrett (1957): test pools of size `pool`, and pool the remainder again after each positive member."""

    name = "sterrett"

    def __init__(self, problem: PoolingProblem, pool: int | None = None) -> None:
        super().__init__(problem)
        self.pool = self._resolve_size("pool", pool, self.cost_model.compute_sterrett_cost)
        self._set_scheme(partial(schemes.run_sterrett, size=self.pool))


class BinarySplitting(Scheme):
    """Bisect a positive pool down to one person. The default size `pool` is Hwang's (1972) power of two."""

    name = "binary"

    def __init__(self, problem: PoolingProblem, pool: int | None = None) -> None:
        super().__init__(problem)
        odds = (1 - self.cost_model.prevalence) / max(self.cost_model.prevalence, 1e-9)
        self.pool = self._resolve_size("pool", pool, lambda size: abs(size - 2 ** int(log2(max(odds, 1)))))
        self._set_scheme(partial(schemes.run_nested, choose_size=lambda m, n: m // 2 or min(self.pool, n)))


class Nested(Scheme):
    """The nested scheme with the fewest expected noiseless tests: Sobel and Groll's R₁ (1959)."""

    name = "nested"

    def __init__(self, problem: PoolingProblem) -> None:
        super().__init__(problem)
        sizes = schemes.solve_sobel_groll(len(self.model.people), self.cost_model.prevalence, self.max_pool)
        self._set_scheme(partial(schemes.run_nested, choose_size=lambda m, n: sizes[m][n]))


class SquareArray(Scheme):
    """Pool the rows and columns of `side` × `side` squares, then retest the intersections of positive ones."""

    name = "array"

    def __init__(self, problem: PoolingProblem, side: int | None = None) -> None:
        super().__init__(problem)
        max_side = 2 * isqrt(len(self.model.people))
        self.side = self._resolve_size("side", side, self.cost_model.compute_array_cost, 2, max_side)
        self._set_scheme(partial(schemes.run_array, side=self.side))


class PlateJS(Policy):
    """Test the pool with the most information per cost, while its nats × penalty exceed `margin` × its cost.

    A threshold on the total risk would keep testing a large plate on which no pool is informative. In rounds, this
    adds disjoint pools, and sends the round when it is full or no further pool passes the margin. Under `max_error`
    it cannot stop, so the margin only ends a round.
    """

    is_baseline = True

    def __init__(self, problem: Problem[Plate], margin: float = 2.0) -> None:
        super().__init__(problem)
        normalised, _ = normalise_units(problem)
        self.model, self._loss = cast(Plate, normalised.model), normalised.objective.loss
        self.margin = check_positive("margin", margin)

    def probabilities(self, state: State) -> Floats:
        model, candidates = self.model, self.model.candidates(state)
        is_allowed = np.take_along_axis(self.problem.get_action_mask(state), candidates, axis=1)
        is_allowed &= model.is_free_pool(state, candidates)
        information = model.compute_information(model.compute_clean_probabilities(state, candidates), candidates)
        scores = np.where(is_allowed, information / get_positive_costs(model.costs)[candidates], 0)
        is_testing = scores.max(axis=1) * self._loss.scale > self.margin
        actions = np.full(len(state), len(model.experiments))  # stop
        has_pending = np.zeros(len(state), bool)
        if (round_action := self.problem.context.round_action) is not None:
            has_pending = model.record_layout.is_pending(state.record).any(axis=1)
            actions[has_pending] = round_action
            # A new round must also pass the margin, and it can save at most the risk.
            is_testing &= has_pending | (self._loss.compute_risk(state) > self.margin * model.costs[round_action])
        if not self.problem.objective.has_stop_action:
            is_testing |= ~has_pending
        best_pools = candidates[np.arange(len(state)), scores.argmax(axis=1)]
        return to_one_hot(np.where(is_testing, best_pools, actions), len(self.problem.actions))
