"""The rounds of one plate, and the state of the problem after them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

import ahtenv
from ahtenv import ImpossibleOutcomeError, InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Ints
from ahtenv.core.validation import find_name_index
from ahtenv.families.pooling.limited import LimitedPlate
from ahtenv.families.pooling.record import FAILED, NEGATIVE, NO_POOL, POSITIVE
from ahtenv.families.pooling.sampling import sample_posterior
from ahtenv.problem import Problem

from ....policy import Policy
from ..designer import Design
from ..round_policy import RoundPolicy
from .records import Entry, Header, Pool, Result, ResultsEntry, RoundEntry, Sample
from .sheets import format_names, match_names
from .wells import list_wells

DEFAULT_ROUND_COUNT = 2
_OUTCOMES = {"negative": NEGATIVE, "positive": POSITIVE, "failed": FAILED}

type PlateProblem = Problem[LimitedPlate, Any]


def build_problem(env: str, arguments: dict[str, Any], samples: list[Sample]) -> PlateProblem:
    """Return the problem `env` with `arguments`, for `samples` if there are any, and in two rounds by default."""
    arguments = arguments | ({"max_rounds": DEFAULT_ROUND_COUNT} if arguments.get("max_rounds") is None else {})
    if samples:
        arguments["people"] = [sample.name for sample in samples]
    problem = cast(PlateProblem, ahtenv.make_problem(env, **arguments))
    if all(sample.risk is None for sample in samples):
        return problem
    risks = [sample.risk or default for sample, default in zip(samples, problem.model.prevalence.tolist(), strict=True)]
    return cast(PlateProblem, ahtenv.make_problem(env, **arguments | {"prevalence": risks}))


@dataclass(frozen=True, eq=False)
class PlateHistory:
    """The plate of `header` after some entries. A method that refuses its input raises `InputError`."""

    header: Header
    problem: PlateProblem
    state: State  # after the rounds that have results
    completed: tuple[tuple[list[Pool], ResultsEntry], ...] = ()
    pending: list[Pool] = field(default_factory=list)  # the round that awaits its results

    @classmethod
    def from_header(cls, header: Header) -> Self:
        """Return the history before the first round."""
        problem = build_problem(header.env, header.arguments, header.samples)
        return cls(header, problem, problem.start())

    @property
    def is_finished(self) -> bool:
        """Whether no further round is allowed."""
        return bool(self.problem.is_terminal(self.state)[0])

    @property
    def pool_prefix(self) -> str:
        """The start of the name of each pool that `plan_round` returns."""
        return f"{self.header.plate}-R{len(self.completed) + 1}-"

    @cached_property
    def posterior(self) -> State:
        """`state` with sampled marginals, which are accurate for any pools."""
        return sample_posterior(self.problem.model, self.state) if self.completed else self.state

    def format_limits(self) -> str:
        """Return the arguments that end the testing, with their values."""
        rounds, aliquots = self.problem.model.max_rounds, self.problem.model.max_pools_per_sample
        return f"max_rounds={rounds}" + f" and max_pools_per_sample={aliquots}" * (aliquots is not None)

    def apply_entry(self, entry: Entry) -> PlateHistory:
        """Return the history after `entry`."""
        if isinstance(entry, RoundEntry):
            self._check_limits(entry.pools)
            return PlateHistory(self.header, self.problem, self.state, self.completed, entry.pools)
        if entry.results.keys() != {pool.name for pool in self.pending} or not self.pending:
            raise InputError("Its pools are not those of the round before it.")
        problem, model, state = self.problem, self.problem.model, self.state
        outcomes = np.full((1, model.pools_per_round), NO_POOL)
        for members, assay in zip(*self._to_design(self.pending), strict=True):
            commit = model.commit_actions[assay, members.sum()]
            state = problem.advance(model.replace_open_pools(state, members[None]), commit, outcomes).state
        outcomes[0, : len(self.pending)] = [_OUTCOMES[entry.results[pool.name]] for pool in self.pending]
        try:
            state = problem.advance(state, model.send_action, outcomes).state
        except ImpossibleOutcomeError:
            raise InputError(
                "These results are impossible with a sensitivity or specificity of 1: a positive pool holds only "
                "samples from negative pools. Correct the result, or write failed for it."
            ) from None
        return PlateHistory(self.header, problem, state, (*self.completed, (self.pending, entry)))

    def plan_round(self, policy: Policy, seed: int) -> list[Pool]:
        """Return the pools that `policy` chooses for the next round with `seed`: none if it stops, or none is left."""
        if self.is_finished:
            return []
        model = self.problem.model
        design = (
            policy.design_round(self.posterior)
            if isinstance(policy, RoundPolicy)
            else self._collect_pools(policy, seed)
        )
        wells, width = list_wells(len(design.assays)), max(len(str(len(design.assays))), 2)
        return [
            Pool(
                name=f"{self.pool_prefix}{index + 1:0{width}}",
                assay=model.assays[assay].name,
                samples=[model.people[person] for person in np.flatnonzero(members)],
                well=wells[index] if any(sample.well for sample in self.header.samples) else "",
            )
            for index, (members, assay) in enumerate(zip(*design, strict=True))
        ]

    def check_new_pools(self, pools: list[Pool]) -> None:
        """Refuse `pools` if an earlier round has the same names and samples."""
        for number, earlier in enumerate([*(earlier for earlier, _ in self.completed), self.pending], 1):
            if {pool.name: set(pool.samples) for pool in earlier} == {pool.name: set(pool.samples) for pool in pools}:
                raise InputError(f"These pools are given twice: the log already holds them, as round {number}.")

    def match_results(self, results: dict[str, Result], file: Path, ct_cutoff: float | None) -> ResultsEntry:
        """Return the entry for `results` from `file`, which must be those of exactly the pending pools."""
        texts, names = list(results), [pool.name for pool in self.pending]
        indices = match_names(texts, names)
        for number, (pools, entry) in enumerate(self.completed, 1):
            earlier = _rename_results(results, [pool.name for pool in pools])
            # A laboratory's own pools may have the same names, and the same results, in two rounds.
            is_repeated = earlier == entry.results and entry.file == str(file)
            if is_repeated or (earlier.keys() == entry.results.keys() and max(indices, default=-1) < 0):
                change = "are given twice" if earlier == entry.results else "differ from those that were recorded"
                raise InputError(f"These results {change}: the log already holds round {number}, from {entry.file}.")
        if not names:
            raise InputError("No round is pending. Write one with --worklist, or give your own with --pools.")
        description = f"round {len(self.completed) + 1} of the plate {self.header.plate}, with {format_names(names, 2)}"
        if unknown := [text for text, index in zip(texts, indices, strict=True) if index < 0]:
            hint = " These may be another plate's results." * (len(unknown) == len(texts))
            raise InputError(f"Unknown pool(s) {format_names(unknown)}. The pending round is {description}.{hint}")
        if repeated := [names[index] for index, count in Counter(indices).items() if count > 1]:
            raise InputError(f"The pool {repeated[0]!r} appears in two spellings.")
        matched = _rename_results(results, names)
        if missing := [name for name in names if name not in matched]:
            raise InputError(f"Missing pool(s) {format_names(missing)}. Write failed for a pool that has no result.")
        return ResultsEntry(file=str(file), ct_cutoff=ct_cutoff, results={name: matched[name] for name in names})

    def _check_limits(self, pools: list[Pool]) -> None:
        model, (members, assays) = self.problem.model, self._to_design(pools)
        if self.is_finished:
            raise InputError(f"No further round is allowed by {self.format_limits()}.")
        hint = "Begin a new log with a higher limit in --set."
        if len(pools) > (capacity := int(model.get_round_capacities(self.state.record)[0])):
            raise InputError(f"The round has {len(pools):,} pools, but pools_per_round allows {capacity:,}. {hint}")
        for pool, assay in zip(pools, assays, strict=True):
            if len(pool.samples) > (limit := model.assays[assay].max_pool):
                raise InputError(
                    f"The pool {pool.name!r} has {len(pool.samples)} samples, but max_pool is {limit}. {hint}"
                )
        if (is_excess := members.sum(axis=0) > model.count_free_aliquots(self.state.record)[0]).any():
            names, limit = [model.people[person] for person in np.flatnonzero(is_excess)], model.max_pools_per_sample
            raise InputError(f"The sample(s) {format_names(names)} exceed max_pools_per_sample={limit}. {hint}")

    def _to_design(self, pools: list[Pool]) -> Design:
        model = self.problem.model
        indices = {name: index for index, name in enumerate(model.people)}
        members: Bools = np.zeros((len(pools), len(indices)), bool)
        for row, pool in zip(members, pools, strict=True):
            if unknown := [name for name in pool.samples if name not in indices]:
                raise InputError(f"The pool {pool.name!r} has the unknown sample {unknown[0]!r}.")
            row[[indices[name] for name in pool.samples]] = True
        assay_names = [assay.name for assay in model.assays]
        return Design(members, np.array([find_name_index("assay", pool.assay, assay_names) for pool in pools]))

    def _collect_pools(self, policy: Policy, seed: int) -> Design:
        """Return the pools that `policy` commits before it sends the round or stops."""
        problem, model, state = self.problem, self.problem.model, self.posterior
        rng, outcomes = np.random.default_rng([seed, len(self.completed)]), np.full((1, model.pools_per_round), NO_POOL)
        members: list[Bools] = []
        assays: list[Ints] = []
        while (action := policy.act(state, rng))[0] < model.send_action:
            problem.context.check_action(state, int(action[0]))
            if model.pool_sizes[action[0]]:
                members.append(model.members(state, action)[0])
                assays.append(model.assay_indices[action[0]])
            state = problem.advance(state, action, outcomes).state
        return Design(np.array(members), np.array(assays))


def _rename_results(results: dict[str, Result], names: list[str]) -> dict[str, Result]:
    """Return `results` with each pool that matches one of `names` spelled as there."""
    matches = zip(results.items(), match_names(list(results), names), strict=True)
    return {text if index < 0 else names[index]: result for (text, result), index in matches}
